"""The names that a line may hold, and the lines of units under it."""

import re
from collections.abc import Iterator, Sequence, Set

from plumbfit.io.columns.cells import is_missing
from plumbfit.io.layout.records import Record, Row, is_value, is_word, width_of
from plumbfit.io.table import matches

_BRACKETED = re.compile(r"[(\[](.*)[)\]]")
# "Data:" or "columns:" before the names.
_LEAD_IN = re.compile(r"[^\W\d]+( \w+)?:(\s+|$)")
# Between spaces, these may name no column: words of a title, a lead-in, or the end of a name.
_PROSE = re.compile(r"vs\.?|versus|against|and|of|by|over|from|the|[=~]")
_OPENING = re.compile(r"(?i)col(umn)?s|fields|format|names|variables|header|data|plot")
_ENDING = re.compile(r"(?i)id|name|no\.?|number|code")
_TIMESTAMP = re.compile(r"\d[-/.]\d\d+ \d\d?:\d\d")
# Units that start as numbers do.
_UNIT = re.compile(r"1/[^\W\d].*|10\^.*")


def spellings(record: Record) -> list[Row]:
    """The names without a comment's mark or a lead-in; then, if that may be a name too, with it."""
    names = record.bare
    if (lead := _LEAD_IN.match(names[0])) and not names[-1].endswith(":"):
        rest = names[0][lead.end() :]
        names = [rest, *names[1:]] if rest else names[1:]
    if record.mark and len(names) == 1:  # NumPy writes "# x y" whatever separates the cells.
        return [names, re.split(r"[,;]\s*|\s+(?![(\[])", names[0])]
    names = [name.rstrip(",") for name in names]
    # Between spaces, a lone mark or a lead-in belongs to no column.
    is_cell = record.is_literal or not record.text.lstrip().startswith(f"{record.cells[0]} ")
    return [names, record.cells] if is_cell and names != record.cells else [names]


def has_names(record: Record, wanted: Sequence[str]) -> bool:
    return any(all(matches(name, names) for name in wanted) for names in spellings(record))


def may_name(record: Record, width: int) -> bool:
    """Whether the line could be the header, or the units, of so many columns."""
    names = record.bare[: width_of(record.bare)]
    is_text = is_word(names[0] or names[-1]) if names else False
    return 1 < len(names) == width and is_text and not any(map(is_value, names[1:-1]))


def is_spaced(record: Record, names: Row) -> bool:
    """Whether only spaces part the names, as they would the words of a title."""
    is_cut = record.by_spaces or len(record.bare) < len(names)
    return is_cut and " ".join(names) in " ".join(record.text.split())


def odd_name(header: Record, names: Row, row: Row, wanted: Sequence[str]) -> str | None:
    """A word between spaces that may name no column, though the count of words is right."""
    used = {j for name in wanted for j in matches(name, names)}
    for j, name in enumerate(names if is_spaced(header, names) else ()):
        before = names[j - 1] if j else ""
        if j and _TIMESTAMP.search(" ".join(row[j - 1 : j + 1])) and " " not in row[j - 1] + row[j]:
            # A date and a time are one column or two.
            if "time" not in name.lower() and (j in used or "time" in before.lower()):
                return name
        elif j not in used:
            is_key = re.match(r"#[A-Z!] ", header.text)
            is_end = j and j - 1 not in used and f"{before} {name}" in header.text
            is_part = (
                _ENDING.fullmatch(name)
                if is_end
                else j == 0 and (is_key or _OPENING.fullmatch(name))
            )
            if _PROSE.fullmatch(name) or (is_part and j < max(used, default=0)):
                return name
    return None


def name_row_labels(records: Sequence[Record]) -> None:
    """R leaves the labels of rows out of the header. Quotes or alignment must show it."""
    filled = [record for record in records[:20] if any(record.cells)]
    if len(filled) < 3 or filled[0].mark:
        return
    header, *rows = filled

    def is_labelled(row: Record) -> bool:
        if header.is_literal:
            return row.is_literal and row.text.count('"') < 2 * len(row.cells)
        name, (label, first) = header.spans(header.cells[:1])[0], row.spans(row.cells[:2])
        return row.by_spaces and label.stop < name.start and name.stop == first.stop

    is_short = all(len(row.cells) == len(header.cells) + 1 and is_labelled(row) for row in rows)
    if is_short and len({row.cells[0] for row in rows}) == len(rows):
        header.cells.insert(0, "")


def is_name(cell: str) -> bool:
    return is_word(cell) and not _BRACKETED.fullmatch(cell) and any(map(str.isalpha, cell))


def subheadings(
    below: Sequence[Record], names: Row, valued: Set[int], every_row: bool
) -> Iterator[Record]:
    """The first lines under a header that have no numbers: units, rulers and subtitles."""
    for record in below:
        row, has_brackets = record.cells, any(map(_BRACKETED.fullmatch, record.cells))
        # "1" is the unit of a pure number, and <LOD is a reading.
        if any((is_value(c) and not (c == "1" and has_brackets)) or c[:1] == "<" for c in row):
            return
        words = _units_in(row, valued)
        has_label = _has_label(row, names, valued)
        is_units = words and (names[1:] or has_brackets) and (not has_label or len({*words}) > 1)
        is_subtitle = (
            len(row) == 1 < len(names)
            and is_word(row[0])
            and (0 in valued or (valued and not every_row))
        )
        if not (is_units or is_subtitle or _is_format(record)):
            return
        yield record


def may_be_row(subheading: Record, names: Row, valued: Set[int], every_row: bool) -> bool:
    """Labels have no unit. Among new points, one word alone may stand for an unknown value."""
    row = subheading.cells
    if len(row) < len(names) or _is_format(subheading) or any(map(_BRACKETED.fullmatch, row)):
        return False
    return _has_label(row, names, valued) or (every_row and len(_units_in(row, valued)) < 2)


def units_under(header: Record, lines: Sequence[Record], names: Row) -> dict[str, str]:
    """From the one line under the header that may hold them, or the one with brackets."""
    found = [row for r in lines if not _is_format(r) and (row := _unit_row(header, r, names))]
    found = [row for row in found if any(map(_BRACKETED.fullmatch, row))] or found
    pairs = zip(names, found[0] if len(found) == 1 else (), strict=False)
    return {n: _BRACKETED.sub(r"\1", c) for n, c in pairs if not is_missing(c) and c != n}


def _unit_row(header: Record, record: Record, names: Row) -> Row | None:
    """A cell for each name, if the line has that, or has cells that each stand under one name."""
    is_percent = record.cells[0] == "%" and not record.has_lone_mark
    for row in [record.cells] if is_percent else spellings(record):
        # A comment must show by brackets, or by the shortness of symbols, that it is no remark.
        is_remark = re.search(r"[^\W\d]{5}|^[A-Z][a-z]{2}|[=:]|(^| )\d+( |$)", " ".join(row))
        if record.mark and not is_percent and is_remark and not any(map(_BRACKETED.fullmatch, row)):
            continue
        if len(row) >= len(names) >= width_of(row):
            return row
        if record.by_spaces and not record.mark and record.text.startswith("  "):
            cells = list(zip(row, map(set, record.spans(row)), strict=True))
            under = [[c for c, at in cells if at & {*span}] for span in header.spans(names)]
            if [cell for found in under for cell in found[:1]] == row:
                return ["".join(found) for found in under]
    return None


def _units_in(row: Row, valued: Set[int]) -> Row:
    return [c for j, c in enumerate(row) if j in valued and (is_word(c) or _UNIT.fullmatch(c))]


def _has_label(row: Row, names: Row, valued: Set[int]) -> bool:
    others = (cell for j, cell in enumerate(row[: len(names)]) if j not in valued)
    return any(is_name(cell) and cell not in names for cell in others)


def _is_format(record: Record) -> bool:
    """A ruler, the columns' numbers as (1) and (2), or their widths and types as 5s and 14n."""
    row = record.cells[: width_of(record.cells)]
    is_counted = all(cell == f"({j})" for j, cell in enumerate(row, 1))
    is_typed = all(re.fullmatch(r"\d{1,3}[sdn]", cell) for cell in row)
    return len(record.cells) > 1 and (
        record.is_ruler or (len(row) > 1 and (is_counted or is_typed))
    )

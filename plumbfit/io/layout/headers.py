"""The names that a line may hold, and the lines of units under it."""

import re
from collections.abc import Sequence, Set

from plumbfit.io.columns.cells import is_missing
from plumbfit.io.layout.records import Record, is_value, is_word, width_of
from plumbfit.io.table import matches

_BRACKETED = re.compile(r"[(\[](.*)[)\]]")
# "Data:" or "columns:" before the names.
_PREFIX = re.compile(r"^[^\W\d]+( \w+)?:(\s+|$)")
# Between spaces, these may name no column: words of a title, a prefix, or the end of a name.
_PROSE = re.compile(r"vs\.?|versus|against|and|of|by|over|from|the|[=~]")
_OPENING = re.compile(r"(?i)col(umn)?s|fields|format|names|variables|header|data|plot")
_ENDING = re.compile(r"(?i)id|name|no\.?|number|code")
# Units that start as numbers do, such as 1/s and 10^3 kg.
_UNIT = re.compile(r"1/[^\W\d].*|10\^.*")
# Signs that a comment is no list of units: a long or capitalised word, a key, or a number.
_REMARK = re.compile(r"[^\W\d]{5}|^[A-Z][a-z]{2}|[=:]|(^| )\d+( |$)")


def name_lists(record: Record) -> list[list[str]]:
    """The names without a comment mark or a prefix; then, if that may be a name too, with it."""
    names = record.unmarked
    if _PREFIX.match(names[0]) and not names[-1].endswith(":"):
        names = [*filter(None, [_PREFIX.sub("", names[0])]), *names[1:]]
    if record.mark and len(names) == 1:  # NumPy writes "# x y" whatever separates the cells.
        return [names, re.split(r"[,;]\s*|\s+(?![(\[])", names[0])]
    names = [name.rstrip(",") for name in names]
    may_be_name = record.is_quoted or not record.text.lstrip().startswith(f"{record.cells[0]} ")
    return [names, record.cells] if may_be_name and names != record.cells else [names]


def has_names(record: Record, wanted: Sequence[str]) -> bool:
    return bool(wanted) and any(all(matches(n, row) for n in wanted) for row in name_lists(record))


def may_be_header(record: Record, width: int) -> bool:
    """Whether the line could hold the names, or the units, of so many columns."""
    names = record.unmarked[: width_of(record.unmarked)]
    is_wide_enough = 1 < len(names) == width
    return is_wide_enough and is_word(names[0] or names[-1]) and not any(map(is_value, names[1:-1]))


def is_name(cell: str) -> bool:
    return is_word(cell) and not _BRACKETED.fullmatch(cell) and any(map(str.isalpha, cell))


def is_spaced(header: Record, names: Sequence[str]) -> bool:
    """Whether only spaces separate the names, as they would the words of a title."""
    is_split = header.by_spaces or len(header.unmarked) < len(names)
    return is_split and " ".join(names) in " ".join(header.text.split())


def misplaced_name(header: Record, names: Sequence[str], row: Record, used: Set[int]) -> str | None:
    """Of words between spaces, one that may not name the cell of `row` in its place."""
    for j, name in enumerate(names):
        before = names[j - 1] if j else ""
        if j and re.fullmatch(r"\S*\d[-/.]\d\d+ \d\d?:\d\d\S*", " ".join(row.cells[j - 1 : j + 1])):
            # The header may count a date and a time as one column.
            if "time" not in name.lower() and (j in used or "time" in before.lower()):
                return name
        elif j not in used:
            is_prefix = j == 0 and (_OPENING.fullmatch(name) or re.match(r"#[A-Z!] ", header.text))
            is_ending = j and j - 1 not in used and _ENDING.fullmatch(name)
            shifts_others = is_prefix or (is_ending and f"{before} {name}" in header.text)
            if _PROSE.fullmatch(name) or (shifts_others and j < max(used, default=0)):
                return name
    # In an aligned table, a name of two words can make up for a column that has no name.
    text, covered = header.text.lstrip("#%/ "), set[int]().union(*(at for _, at in _words(header)))
    pair = re.search(r"\S+ [^\s(\[]\S*", text)
    if (
        pair
        and pair[0] not in names
        and header.by_spaces
        and "  " in text.strip()
        and "  " in row.text
    ):
        return None if all(at & covered for _, at in _words(row)) else pair[0]
    return None


def is_subheading(record: Record, names: Sequence[str], numeric: Set[int], every_row: bool) -> bool:
    """Whether a line just under the header holds units, formats or a subtitle, and is no row."""
    row = record.cells
    has_brackets = any(map(_BRACKETED.fullmatch, row))
    # "1" is the unit of a pure number, and <LOD is a reading.
    if any((is_value(c) and not (c == "1" and has_brackets)) or c[:1] == "<" for c in row):
        return False
    if _is_format(record):
        return True
    if len(row) == 1 < len(names):
        return is_word(row[0]) and (0 in numeric or (bool(numeric) and not every_row))
    units = [c for j, c in enumerate(row) if j in numeric and (is_word(c) or _UNIT.fullmatch(c))]
    # A label has no unit, so a line with one may be a row.
    others = (cell for j, cell in enumerate(row[: len(names)]) if j not in numeric)
    if any(is_name(cell) and cell not in names for cell in others):
        return len({*units}) > 1 and (has_brackets or len(row) < len(names))
    if has_brackets or len(row) < len(names):
        return bool(units)
    # Among new points, one word alone may stand for an unknown value.
    return len(names) > 1 and len(units) >= (2 if every_row else 1)


def units_in(header: Record, lines: Sequence[Record], names: Sequence[str]) -> dict[str, str]:
    """From the one line under the header that may hold units, or the one with brackets."""
    found = [row for record in lines if (row := _unit_row(header, record, len(names)))]
    found = [row for row in found if any(map(_BRACKETED.fullmatch, row))] or found
    pairs = zip(names, found[0] if len(found) == 1 else (), strict=False)
    return {n: _BRACKETED.sub(r"\1", c) for n, c in pairs if not is_missing(c) and c != n}


def _unit_row(header: Record, record: Record, width: int) -> list[str] | None:
    """A cell for each column, if the line has that and is no remark."""
    is_comment = record.mark and (record.cells[0] != "%" or record.has_lone_mark)
    for row in name_lists(record) if is_comment else [record.cells]:
        is_remark = _REMARK.search(" ".join(row)) and not any(map(_BRACKETED.fullmatch, row))
        if len(row) >= width >= width_of(row) and not (is_comment and is_remark):
            return None if _is_format(record) else row
    if record.by_spaces and record.text.startswith("  ") and len(names := _words(header)) == width:
        # An aligned line may leave out the columns that have no unit.
        row = [next((c for c, at in _words(record) if at & span), "") for _, span in names]
        return row if [*filter(None, row)] == record.cells else None
    return None


def _words(record: Record) -> list[tuple[str, set[int]]]:
    """Each word of the line other than a comment mark, with the positions of its letters."""
    text = record.text.replace(record.mark, " " * len(record.mark), 1)
    return [(word[0], {*range(*word.span())}) for word in re.finditer(r"\S+", text)]


def _is_format(record: Record) -> bool:
    """A ruler, the columns' numbers as (1) and (2), or their widths and types as 5s and 14n."""
    row = enumerate(record.cells[: width_of(record.cells)], 1)
    is_code = [cell == f"({j})" or re.fullmatch(r"\d{1,3}[sdn]", cell) for j, cell in row]
    return len(is_code) > 1 and (record.is_ruler or all(is_code))

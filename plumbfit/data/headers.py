"""The names that a line may hold, and the lines of units under it."""

import re
from collections.abc import Iterator, Sequence, Set

from plumbfit.data.records import Record, Row, is_missing, is_value, is_word, width_of
from plumbfit.data.table import matches

_BRACKETED = re.compile(r"[(\[](.*)[)\]]")
# "Data:" or "columns:" before the names.
_LEAD_IN = re.compile(r"[^\W\d]+( \w+)?:(\s+|$)")
_PROSE = {"vs", "vs.", "versus", "against", "and", "of", "by", "over", "from", "the", "=", "~"}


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


def is_spaced(record: Record, names: Row) -> bool:
    """Whether only spaces part the names, as they would the words of a title."""
    return " ".join(names) in " ".join(record.text.split())


def is_prose(record: Record, names: Row, wanted: Sequence[str]) -> bool:
    """Such as "y against x", which has a word for each of three columns."""
    return bool(_PROSE & {*names} - {*wanted}) and is_spaced(record, names)


def is_name(cell: str) -> bool:
    return is_word(cell) and not _BRACKETED.fullmatch(cell) and any(map(str.isalpha, cell))


def subheadings(
    below: Sequence[Record], names: Row, valued: Set[int], every_row: bool
) -> Iterator[Record]:
    """The first lines under a header that cannot be rows: units, rulers and subtitles."""
    for record in below:
        row, has_brackets = record.cells, any(map(_BRACKETED.fullmatch, record.cells))
        words = [row[j] for j in valued if j < len(row) and is_word(row[j])]
        labels = [c for j, c in enumerate(row) if j not in valued and is_name(c) and c not in names]
        # "1" is the unit of a pure number, and <LOD is a reading.
        if any((is_value(c) and not (c == "1" and has_brackets)) or c[:1] == "<" for c in row):
            return
        is_units = words and (names[1:] or has_brackets) and (not labels or len({*words}) > 1)
        is_subtitle = (
            len(row) == 1 < len(names)
            and is_word(row[0])
            and (0 in valued or (valued and not every_row))
        )
        if not (is_units or is_subtitle or (record.is_ruler and names[1:])):
            return
        yield record


def units_under(following: Sequence[Record], under: Sequence[Record], names: Row) -> dict[str, str]:
    """From the line after the header, if that is a subheading or a comment with brackets."""
    record = next((record for record in following if not record.is_ruler), None)
    if record is None or not len(row := record.bare) >= len(names) >= width_of(row):
        return {}
    if record not in under and not (record.mark and any(map(_BRACKETED.fullmatch, row))):
        return {}
    pairs = zip(names, row, strict=False)
    return {n: _BRACKETED.sub(r"\1", c) for n, c in pairs if not is_missing(c) and c != n}

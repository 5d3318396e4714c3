"""Where the table lies among a file's titles, comments, units and totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from plumbfit.data import cells, dates
from plumbfit.data.checks import counted
from plumbfit.data.table import matches
from plumbfit.errors import InputError

# How far down a header is looked for, and how many rows beneath it show the table's shape.
HEAD_LINES = 1000
_SHOWN = 20

_COMMENT = re.compile(r"(#(?![A-Z/0]+[!?]|N/A|NV)|//|%)+\s*")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|average|mean|summe|gesamt):?")


class Record(NamedTuple):
    """The stripped cells of one row, and the line where it starts, counted from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """The columns of a file.

    Attributes:
        header: The line of the names, or 0 if there is none.
        start: The first line of data.
        least: How many cells a row must have. Those after may be left off, as notes often are.
        decimals: The decimal marks that the first rows show signs of.
        fit: How well this reading explains the file, to compare with others.
    """

    names: tuple[str, ...]
    header: int
    start: int
    least: int
    decimals: frozenset[str]
    fit: tuple[float, ...]
    notes: tuple[str, ...]

    def body(
        self, records: Sequence[Record], file: str, skipped: Counter[str], at_end: bool
    ) -> Iterator[Record]:
        """The records that are data. The others are counted in `skipped`."""
        totals = _totals(records) if at_end else ()
        width, names = len(self.names), list(self.names)
        for record in records:
            row = record.cells
            if not any(row):
                continue
            if _is_comment(row):
                skipped["comment line"] += 1
            elif width > 1 and not any(row[1:]) and not _is_value(row[0]):
                skipped["line of text"] += 1
            elif row[:width] == names:
                skipped["repeat of the header"] += 1
            elif record.line in totals:
                skipped["line of totals"] += 1
            elif len(row) < self.least or any(row[width:]):
                raise InputError(
                    f"Line {record.line} of {file} has {counted(_width(row) or len(row), 'cell')}, "
                    f"but the table has {counted(width, 'column')}: {' | '.join(row)[:200]!r}."
                )
            else:
                yield record if len(row) >= width else Record(record.line, row + [""] * width)


def find_layout(
    records: Sequence[Record], wanted: Sequence[str], header: int | None
) -> Layout | None:
    """The best reading of a file's first records; None if they are all blank."""
    records = [record for record in records if any(record.cells)]
    if header:
        tried: Iterable[int] = [k for k, record in enumerate(records) if record.line == header]
    else:
        tried = () if header == 0 else _mentioning(records, wanted)
    layouts = [_under(records, k, names, wanted) for k in tried for names in _spellings(records[k])]
    if records and not header:
        layouts.append(_by_shape(records, wanted, header == 0))
    return max(layouts, key=lambda layout: layout.fit, default=None)


def _mentioning(records: Sequence[Record], wanted: Sequence[str]) -> Iterator[int]:
    """The records that could name the wanted columns, before the data are well under way."""
    run, seen = 0, set()
    for k, (_, row) in enumerate(records):
        has_values = any(map(_is_value, row[:50])) and not _is_comment(row)
        run = run + 1 if has_values and len(row) == len(records[k - 1].cells) else 0
        if run > 10 * _SHOWN:
            return
        words = not all(_is_value(cell) or not cell for cell in row[:50])
        is_new = tuple(row) not in seen
        seen.add(tuple(row))
        if (
            words
            and is_new
            and any(matches(name, _spellings(records[k])[0]) for name in wanted[:5])
        ):
            yield k


def _spellings(record: Record) -> list[list[str]]:
    """The names in a record; if it starts like a comment, first without that mark."""
    first, *rest = record.cells
    if not _is_comment(record.cells):
        return [record.cells]
    bare = _COMMENT.sub("", first, count=1).strip('"')
    return [[bare, *rest] if bare or not rest else rest, record.cells]


def _by_shape(records: Sequence[Record], wanted: Sequence[str], headless: bool) -> Layout:
    """Without help from the names: the header is the first full row of words above the values."""
    rows = [record.cells for record in records if not _is_comment(record.cells)]
    valued = [row for row in rows[: 10 * _SHOWN] if any(map(_is_value, row))]
    width = Counter(map(len, valued or rows or [[""]])).most_common(1)[0][0]
    full = [
        k
        for k, (_, row) in enumerate(records[: 10 * _SHOWN])
        if len(row) == width
        and not _is_comment(row)
        and (width == 1 or any(row[1:]) or _is_value(row[0]))
    ] or [0]
    first = next((k for k in full if any(map(_is_value, records[k].cells))), full[0])
    numbered = bool(wanted) and all(re.fullmatch(r"[cC]\d+", name) for name in wanted)
    if not (headless or numbered) and (first > full[0] or not valued):
        return _under(records, full[0], records[full[0]].cells, wanted)
    return _under(records, first - 1, [f"c{j + 1}" for j in range(width)], wanted, named=False)


def _under(
    records: Sequence[Record], k: int, names: list[str], wanted: Sequence[str], named: bool = True
) -> Layout:
    """The layout if the data follow record `k`."""
    below = [r for r in records[k + 1 :] if not _is_comment(r.cells) and r.cells != names]
    units = _leading_words(below) if named else 0
    rows = [record.cells for record in below[units:]]
    shown = [row for row in rows[:_SHOWN] if len(names) == 1 or any(row[1:]) or _is_value(row[0])]
    names = names[: max(_width(names), *map(_width, shown), 1)] if _width(names) else names
    width, used = len(names), [cell for row in shown for cell in row[:50] if cell]
    regular = [row for row in shown if len(row) >= width and not any(row[width:])]
    numeric = [j for j in range(width) if regular and all(_is_value(row[j]) for row in regular)]
    marks = (cells.decimals_of(c) for row in rows[:200] for c in row[:50] if "." in c or "," in c)
    start = below[units].line if rows else records[-1].line + 1
    above = k if named else k + 1
    notes = (
        *([f"Skipped {counted(above, 'line')} above the table."] if above else []),
        *([f"Skipped {counted(units, 'line of units or text')} under the names."] if units else []),
        *([] if named else [f"There is no header, so the columns are c1 to c{width}."]),
    )
    fit = (
        sum(bool(matches(name, names)) for name in wanted),
        round(len(regular) / len(shown), 1) if shown else 0.0,
        round(sum(map(_is_value, used)) / len(used), 2) if used else 0.0,
        -units,
        not _is_comment(records[k].cells),
    )
    return Layout(
        tuple(names),
        records[k].line if named else 0,
        start,
        max(numeric, default=0) + 1,
        frozenset(mark for found in marks if len(found) == 1 for mark in found),
        fit,
        notes,
    )


def _leading_words(records: Sequence[Record]) -> int:
    """How many records of units, or of other words, stand between the names and the values."""
    for count, (_, row) in enumerate(records[:4]):
        later = {(j, c) for other in records[count + 1 :] for j, c in enumerate(other.cells[:50])}
        blank = all(re.fullmatch(cells.MISSING, cell) for cell in row) and "--" not in row[-1]
        recurs = any(cell and (j, cell) in later for j, cell in enumerate(row))
        if (
            any(_is_value(cell) and cell != "1" for cell in row)
            or blank
            or recurs
            or _all_ones(row)
        ):
            return count
    return 0


def _all_ones(row: list[str]) -> bool:
    """1 is the unit of a pure number, but only beside other units in brackets."""
    return "1" in row and not any(cell[:1] in ("(", "[") for cell in row)


def _totals(records: Sequence[Record]) -> set[int]:
    """The lines near the end that start with a word such as Total, which no other row has."""
    firsts = [(line, next(filter(None, row))) for line, row in records[-HEAD_LINES:] if any(row)]
    counts = Counter(first for _, first in firsts)
    return {line for line, first in firsts[-5:] if _TOTAL.fullmatch(first) and counts[first] == 1}


def _width(row: Sequence[Any]) -> int:
    return next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)


def _is_comment(row: Sequence[str]) -> bool:
    return bool(row) and row[0][:1] in "#/%" and bool(_COMMENT.match(row[0]))


@lru_cache(maxsize=4096)
def _is_value(cell: str) -> bool:
    return cells.is_number(cell) or dates.is_date(cell)

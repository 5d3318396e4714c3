"""Where the table lies among a file's titles, comments, units and totals."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from plumbfit.data import cells, dates
from plumbfit.data.table import letters, matches
from plumbfit.errors import InputError, counted

# How far down a header is looked for; and how many rows and columns show the table's shape.
HEAD_LINES = 1000
_SHOWN, _WIDE = 20, 50

# Not a spreadsheet's #N/A or #DIV/0!.
_COMMENT = re.compile(r"(#(?![A-Z/0]+[!?]|N/A|NV)|//|%)+\s*")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|gesamt):?")
_STATISTIC = re.compile(r"(?i)(sum|summe|average|mean):?")
_REMARK = re.compile(r"[^\W\d_]+( [^\W\d_]+)*:( .*)?")
_NO_LABEL = re.compile(r"[-:=\s]*|[(\[].*[)\]]")

type Row = list[str]


class Record(NamedTuple):
    """The stripped cells of one row, and the line where it starts, counted from 1."""

    line: int
    cells: Row


class Score(NamedTuple):
    """How well a layout explains a file. More is better, and the first fields count most."""

    names_found: int
    full_rows: float
    values: float
    nearness: int
    is_plain: bool


@dataclass(frozen=True)
class Layout:
    """The columns of a file.

    Attributes:
        start: The first line of data.
        valued: The columns that hold numbers or dates, and not labels.
        least: How many cells a row must have. Those after may be left off, as remarks often are.
        decimals: The decimal marks that the first rows show signs of.
    """

    names: tuple[str, ...]
    start: int
    valued: frozenset[int]
    least: int
    decimals: frozenset[str]
    score: Score
    notes: tuple[str, ...]

    def body(
        self, records: Sequence[Record], file: str, used: Collection[int], skipped: Counter[str]
    ) -> Iterator[Record]:
        """The records that are data. The others are counted in `skipped`."""
        totals, footer = self._totals(records, used), self._footer(records)
        width, names = len(self.names), list(self.names)
        for line, row in records:
            if not any(row):
                continue
            if is_comment(row[0]):
                skipped["comment line"] += 1
            elif width > 1 and _is_lone_text(row) and (0 in self.valued or len(row) < self.least):
                skipped["line of text"] += 1
            elif row[:width] == names:
                skipped["repeat of the header"] += 1
            elif line in totals:
                skipped["line of totals"] += 1
            elif line in footer:
                skipped["line of text"] += 1
            elif len(row) < self.least or any(row[width:]):
                raise InputError(
                    f"Line {line} of {file} has {counted(_width(row), 'cell')}, but the table has "
                    f"{counted(width, 'column')}: {' | '.join(row)[:200]!r}."
                )
            else:
                yield Record(line, row if len(row) >= width else row + [""] * width)

    def _footer(self, records: Sequence[Record]) -> set[int]:
        """The last lines, such as "Source: Smith, 2020", that have words where numbers belong."""

        def is_remark(record: Record) -> bool:
            row = record.cells
            is_prose = row[0][:1].isalpha() and not (
                _is_missing(row[0]) or any(map(_is_value, row))
            )
            return bool(_REMARK.fullmatch(row[0])) or (is_prose and len(self.names) > 1)

        ends = (record for record in reversed(records) if any(record.cells))
        return {line for line, _ in takewhile(is_remark, ends)} if 0 in self.valued else set()

    def _totals(self, records: Sequence[Record], used: Collection[int]) -> set[int]:
        """The last lines that start with a word such as Total, which no other row has."""
        ends = [record for record in records[-HEAD_LINES:] if any(record.cells)]
        firsts = [next((line, j, c) for j, c in enumerate(row) if c) for line, row in ends]
        counts = Counter(word for _, _, word in firsts)
        return {
            line
            for line, j, word in firsts[-5:]
            if counts[word] == 1
            if _TOTAL.fullmatch(word)
            or (_STATISTIC.fullmatch(word) and (j in self.valued or j not in used))
        }


def find_layout(
    records: Sequence[Record], wanted: Sequence[str], header: int | None
) -> Layout | None:
    """The best reading of a file's first records; None if they are all blank."""
    records = [record for record in records if any(record.cells)]
    if header is None:
        tried = list(_mentioning(records, wanted))
    else:
        tried = [k for k, record in enumerate(records) if record.line == header]
    layouts = [_under(records, k, names, wanted) for k in tried for names in _spellings(records[k])]
    if records and not header:
        layouts.append(_by_shape(records, wanted, header == 0))
    return max(layouts, key=lambda layout: layout.score, default=None)


def is_comment(start: str) -> bool:
    """Whether a line, or its first cell, starts a comment."""
    return start[:1] in "#/%" and bool(_COMMENT.match(start))


def _mentioning(records: Sequence[Record], wanted: Sequence[str]) -> Iterator[int]:
    """The records that could name the wanted columns, down to the first that surely does."""
    wanted, seen = wanted[:5], set()
    sought = re.compile("|".join(map(letters, wanted)))
    for k, (_, row) in enumerate(records):
        if not sought.search(letters(" ".join(row))):
            continue
        if tuple(row) in seen or all(_is_value(cell) or not cell for cell in row[:_WIDE]):
            continue
        seen.add(tuple(row))
        found = [bool(matches(name, _spellings(records[k])[0])) for name in wanted]
        if any(found):
            yield k
            below = [other for _, other in records[k + 1 : k + 2] if len(other) == len(row)]
            if all(found) and below and any(map(_is_value, below[0])) and not is_comment(row[0]):
                return


def _spellings(record: Record) -> list[Row]:
    """The names in a record; if it starts like a comment, first without that mark."""
    first, *rest = record.cells
    if not is_comment(first):
        return [record.cells]
    bare = _COMMENT.sub("", first, count=1).strip('"')
    return [[bare, *rest] if bare or not rest else rest, record.cells]


def _by_shape(records: Sequence[Record], wanted: Sequence[str], headless: bool) -> Layout:
    """Without help from the names: the header is the first full row of words above the values."""
    rows = {k: row for k, (_, row) in enumerate(records) if not is_comment(row[0])}
    rows = rows or {0: records[0].cells}
    valued = [k for k, row in rows.items() if any(map(_is_value, row[:_WIDE]))]
    width = Counter(len(rows[k]) for k in valued or rows).most_common(1)[0][0]
    full = [k for k, row in rows.items() if len(row) == width]
    full = [k for k in full if width == 1 or not _is_lone_text(rows[k])] or full
    first = min(set(full) & set(valued), default=full[0])
    numbered = bool(wanted) and all(re.fullmatch(r"[cC]\d+", name) for name in wanted)
    if not (headless or numbered) and (first > full[0] or not valued):
        return _under(records, full[0], rows[full[0]], wanted)
    # A row of values with a cell too many or too few is no title, and must not pass for one.
    ragged = (k for k in valued if k < first and len(rows[k]) > 1 and all(map(_is_value, rows[k])))
    names = [f"c{j + 1}" for j in range(width)]
    return _under(records, next(ragged, first) - 1, names, wanted, named=False)


def _under(
    records: Sequence[Record], k: int, names: Row, wanted: Sequence[str], named: bool = True
) -> Layout:
    """The layout if the data follow record `k`."""
    below = [r for r in records[k + 1 :] if not is_comment(r.cells[0]) and r.cells != names]
    first_rows = [record.cells for record in below[: 2 * _SHOWN]]
    valued = frozenset(j for j in range(len(names)) if _holds_values(first_rows, j))
    units = next((n for n, row in enumerate(first_rows[:4]) if not _is_units(row, valued)), 0)
    rows = [record.cells for record in below[units:]]
    shown = [row for row in rows[:_SHOWN] if len(names) == 1 or not _is_lone_text(row)]
    names = names[: max([1, _width(names), *map(_width, shown)])]
    width, filled = len(names), [cell for row in shown for cell in row[:_WIDE] if cell]
    full = [row for row in shown if len(row) >= width and not any(row[width:])]
    always = [j for j in valued if j < width and full and all(row[j] for row in full)]
    marked = (c for row in rows[: 10 * _SHOWN] for c in row[:_WIDE] if "." in c or "," in c)
    marks = (found for found in map(cells.decimals_of, marked) if len(found) == 1)
    above = k if named else k + 1
    notes = (
        *([f"Skipped {counted(above, 'line')} above the table."] if above else []),
        *([f"Skipped {counted(units, 'line of units or text')} under the names."] if units else []),
        *([] if named else [f"There is no header, so the columns are c1 to c{width}."]),
    )
    score = Score(
        sum(bool(matches(name, names)) for name in wanted),
        round(len(full) / len(shown), 1) if shown else 0.0,
        round(sum(map(_is_value, filled)) / len(filled), 2) if filled else 0.0,
        -units,
        not is_comment(records[k].cells[0]),
    )
    return Layout(
        tuple(names),
        below[units].line if units else records[k].line + 1 if k >= 0 else 1,
        valued,
        max(always, default=0) + 1,
        frozenset().union(*marks),
        score,
        notes,
    )


def _holds_values(rows: Sequence[Row], j: int) -> bool:
    present = [row[j] for row in rows if j < len(row) and not _is_missing(row[j])]
    return 2 * sum(map(_is_value, present)) >= len(present) > 0


def _is_units(row: Row, valued: Collection[int]) -> bool:
    """Words where values belong, and no label where labels do."""
    bracketed = any(cell[:1] in ("(", "[") or "--" in cell for cell in row)
    words = [cell for j, cell in enumerate(row) if j in valued and not _is_missing(cell)]
    return (
        (bracketed or (len(row) > 1 and bool(words)))
        and not any(_is_value(cell) and not (cell == "1" and bracketed) for cell in row)
        and all(j in valued or _NO_LABEL.fullmatch(cell) for j, cell in enumerate(row))
        and bool(valued)
    )


def _is_lone_text(row: Row) -> bool:
    return not any(row[1:]) and not _is_value(row[0]) and not _is_missing(row[0])


def _width(row: Row) -> int:
    return next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)


def _is_missing(cell: str) -> bool:
    return bool(re.fullmatch(cells.MISSING, cell))


@lru_cache(maxsize=4096)
def _is_value(cell: str) -> bool:
    return cells.is_number(cell) or dates.is_date(cell)

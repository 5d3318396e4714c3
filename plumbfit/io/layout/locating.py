"""Which line of a file names its columns, and where the rows start.

A name is given to a column only if the line that holds it has one name for each cell of a row.
"""

import math
import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile
from statistics import mode

from plumbfit.errors import counted
from plumbfit.io.columns.cells import is_missing
from plumbfit.io.columns.fills import DOUBTFUL_LABELS
from plumbfit.io.layout import headers, summaries
from plumbfit.io.layout.layout import Layout, numbered
from plumbfit.io.layout.records import Record, has_numbers, is_value, is_word, width_of
from plumbfit.io.reading import Reading
from plumbfit.io.table import Wanted, letters, matches

# How far down a header is looked for, and how many lines are tried as one.
HEAD_LINES, _MOST_TRIED = 1000, 100
# How many rows and columns are enough to show what a table is like.
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 40, 50


def find_layout(records: Sequence[Record], wanted: Wanted, reading: Reading) -> Layout | None:
    """The best layout of a file's first records; None if all are blank."""

    def rank(layout: Layout) -> tuple[object, ...]:
        # Of two tables, the first. Of two lines over one table, no comment, and then the nearer.
        header = (not layout.header.mark, layout.header.line) if layout.header else (False, 0)
        return layout.names_found, not layout.doubt, -layout.start, *header

    search = _Search([record for record in records if any(record.cells)], wanted, reading)
    layouts = sorted(search.layouts(), key=rank, reverse=True)
    if not layouts:
        return None
    best, *others = layouts
    for other in others if best.header and best.header.mark and not best.doubt else ():
        is_moved = any(matches(n, best.names) != matches(n, other.names) for n in wanted.names)
        if is_moved and best.header and other.header and rank(other)[:3] == rank(best)[:3]:
            line, own = other.header.line, best.header.line
            doubt = f"and line {line} name the columns differently. Give the right one, as"
            return replace(best, doubt=f"{doubt} header={line} or header={own}.")
    return best


@dataclass(frozen=True)
class _Search:
    records: Sequence[Record]
    wanted: Wanted
    reading: Reading

    def layouts(self) -> Iterator[Layout]:
        """Under the header that was given; or those with the model's names; or else by shape."""
        end, tried = math.inf, 0
        for k, record in enumerate(self.records):
            if record.line >= end or tried > _MOST_TRIED:
                break
            for names in self._names_in(record):
                layout, tried = self._under(k, names), tried + 1
                yield layout
                if layout.names_found == len(self.wanted.names) and not layout.doubt:
                    end = layout.start
        if end == math.inf and not self.reading.header:
            yield from self._by_shape()

    def _names_in(self, record: Record) -> list[Sequence[str]]:
        """Each way to read the record as names, if it may be the header."""
        some, reading = self.wanted.names[:5], self.reading
        if record.line == reading.header:
            return [reading.names or names for names in headers.name_lists(record)]
        if reading.header is not None or reading.names:
            return []
        text = letters(record.text)
        if not any(letters(name) in text for name in some):
            return []
        has_words = any(is_word(cell) or cell in some for _, cell in _first_cells(record))
        lists = headers.name_lists(record) if has_words else []
        return [names for names in lists if any(matches(name, names) for name in some)]

    def _by_shape(self) -> Iterator[Layout]:
        """Without help from the names: the rows start with the first line like most others."""
        records, wanted, reading = self.records, self.wanted.names, self.reading
        chosen = [record for record in records if reading.takes(record.line, record.line)]
        if not (plain := [*filter(_is_no_comment, chosen)] or chosen):
            return
        rows = [r for r in plain if any(map(is_value, r.cells[:_SAMPLE_COLUMNS]))]
        width = mode(len(record.cells) for record in rows or plain)
        numeric = _numeric([record for record in rows if len(record.cells) == width], width)

        def is_row(record: Record) -> bool:
            if len(record.cells) != width:  # A line of values of another width is no title.
                return len(record.cells) > 1 and all(map(is_value, record.cells))
            found = [record.cells[j] for j in numeric]
            return any(found) and not record.is_ruler and not any(map(is_word, found))

        first = records.index(next(filter(is_row, plain), plain[0]))
        is_numbered = wanted and all(re.fullmatch(r"[cC]\d+", name) for name in wanted)
        if not (reading.names or is_numbered or reading.header == 0):
            near = range(max(first - 4, 0), first if numeric else first + 1)
            lines = [
                (k, headers.name_lists(records[k])[0]) for k in near if not records[k].is_ruler
            ]
            full = [(k, n) for k, n in lines if len(n) == width and width_of(n) >= min(width, 2)]
            if full := [(k, n) for k, n in full if not records[k].mark] or full[-1:] * (width > 1):
                yield self._under(*full[0])
                return
        layout = self._under(first - 1, reading.names or numbered(width), has_header=False)
        if reading.names and not (numeric or layout.doubt or reading.header == 0 or reading.lines):
            doubt = "leaves open whether the first line holds names or labels. Give header=0 for"
            layout = replace(layout, doubt=f"{doubt} labels, or its number as header=.")
        yield layout

    def _under(self, k: int, names: Sequence[str], has_header: bool = True) -> Layout:
        """The layout if the rows follow record `k`."""
        wanted, reading, after = self.wanted, self.reading, self.records[k + 1 :]
        header, width = self.records[k] if has_header else None, width_of([*names])
        usable = [r for r in after if _is_no_comment(r) and r.cells != [*names]]
        below = [r for r in usable if reading.takes(r.line, r.line)][: 5 * _SAMPLE_ROWS]
        labelled = {j for name in wanted.labels for j in matches(name, names)}
        rows = _first_rows(below, labelled)
        # An empty column after the names sets off what stands beside the table.
        is_padded = len(names) > width or 2 * sum(len(r.cells) > width for r in rows) < len(rows)
        if is_padded and not any("".join(r.cells[width : width + 1]) for r in rows):
            rows = _first_rows([record.within(width) for record in below], labelled)
        names = names[: max([1, width, *(width_of(record.cells) for record in rows)])]
        numeric = _numeric(rows, len(names)) - labelled

        def is_subheading(record: Record) -> bool:
            return has_header and headers.is_subheading(record, names, numeric, wanted.every_row)

        under = [*takewhile(is_subheading, usable)]
        start = [header, *under][-1].line + 1 if header else after[0].line
        if header and header.mark:  # The comments that follow it are part of the heading.
            rest = (r for r in after if r.line >= start and not r.is_comment)
            start = next((r.line for r in rest if wanted.every_row or r in below), start)
        start = max(start, reading.first_line)
        # Of comments, only the one straight after the header may hold units.
        comment = [r for r in [r for r in after[:2] if not r.is_ruler][:1] if r.is_comment]
        among_numbers = (c for r in below for j, c in _first_cells(r) if j in numeric)
        layout = Layout(
            names=tuple(names),
            header=header,
            start=start,
            above=[r for r in self.records if r.line < start and r is not header],
            sample=[record for record in rows if record not in under][:_SAMPLE_ROWS],
            numeric=numeric,
            missing_marks=frozenset(DOUBTFUL_LABELS) & {*among_numbers},
            names_found=sum(bool(matches(name, names)) for name in wanted.names),
            units=headers.units_in(header, comment + under, names)
            if header and not reading.names
            else {},
        )
        return self._checked(layout, under) if layout.sample else layout

    def _checked(self, layout: Layout, under: Sequence[Record]) -> Layout:
        """With its doubt, if the names may not belong to the columns."""
        header, names, rows = layout.header, layout.names, layout.sample
        usual = mode(len(record.cells) for record in rows)
        row = next(record for record in rows if len(record.cells) == usual)
        if (
            header
            and not self.reading.header
            and (header.mark or not layout.full_rows or under[3:])
        ):
            lower = (record.cells[1:] for record in under if len(record.cells) == usual)
            if any(headers.is_name(cell) for cells in lower for cell in cells):
                return replace(layout, names_found=0)  # It is a title, over the true header.
        used = {j for name in self.wanted.names for j in matches(name, names)}
        example = ",".join(numbered(usual)) if usual < 13 else "c1,c2,…"
        advice = f"Name all {usual} in order, as in columns={example!r}"
        # Names may lack cells, as in x,y,note over 1,2, if those that are used come first.
        is_safe = header and not headers.is_spaced(header, names) and used == {*range(len(used))}
        is_covered = layout.full_rows or (is_safe and 0 < len(used) <= usual)
        if not is_covered or 2 * sum(layout.fits(record.cells) for record in rows) < len(rows):
            if header and usual == len(names) + 1:
                advice += f" (or {','.join(['row', *names])!r} if the first labels the rows)"
            doubt = (
                f"has {counted(len(names), 'name')}, but line {row.line} has "
                f"{counted(usual, 'cell')}, so it is unclear which column has which name. "
                f"{advice}, or give another header=."
            )
            return replace(layout, doubt=doubt)
        if header and not self.reading.header:
            for why in self._objections(layout, header, under, row, used):
                doubt = f"{why}. {advice}, or give header={header.line} if it is right."
                return replace(layout, doubt=doubt)
        return layout

    def _objections(
        self, layout: Layout, header: Record, under: Sequence[Record], row: Record, used: Set[int]
    ) -> Iterator[str]:
        """Why a line with a name for each cell may still not be the header of these rows."""
        names, width = layout.names, len(layout.names)
        is_spaced = headers.is_spaced(header, names)
        if is_spaced and (name := headers.misplaced_name(header, names, row, used)):
            yield f"has {name!r}, which may not be the name of the column in its place"
        for j in (j for j in used if names[j + 1 : j + 2] == ("",)):
            for record in (r for r in under if any(map(headers.is_name, r.cells[j + 1 : j + 2]))):
                yield f"has {names[j]!r} over several columns, which line {record.line} names"
        before = [r.cells for r in layout.above if 0 < header.line - r.line < 3]
        is_row = [len(cells) == width and all(map(is_value, cells)) for cells in before]
        if sum(is_row) == 2 and not self.reading.lines:
            yield "has rows above it as well as below"
        passed = (r for r in layout.heading[1:] if r.line < self.reading.first_line)
        for record in reversed([*dropwhile(lambda r: r.mark or r in under, passed)]):
            if headers.may_be_header(record, width) and not has_numbers(record.unmarked):
                yield f"is not the nearest header above those lines: line {record.line} is"


def _is_no_comment(record: Record) -> bool:
    """A line that starts with "# " is too often a comment to show what the rows are like."""
    return not record.is_comment and (record.is_quoted or not record.cells[0].startswith("# "))


def _first_cells(record: Record) -> Iterator[tuple[int, str]]:
    return enumerate(record.cells[:_SAMPLE_COLUMNS])


def _first_rows(below: Sequence[Record], labelled: Set[int]) -> list[Record]:
    """The lines with values, down to where another table may start; in a table of labels, all."""
    rows: list[Record] = []
    for record in below:
        if has_numbers(cell for j, cell in _first_cells(record) if j not in labelled):
            rows.append(record)
        elif rows[1:] and record.line > rows[-1].line + 1:
            break
    return rows or [record for record in below if not record.is_ruler]


def _numeric(rows: Sequence[Record], width: int) -> frozenset[int]:
    """The columns in which most cells are values, or all but the names of summaries."""
    unmarked = [record for record in rows if not record.mark] or rows

    def is_numeric(j: int) -> bool:
        column = (r.cells[j] for r in (rows if j else unmarked)[:_SAMPLE_ROWS] if j < len(r.cells))
        present = [cell for cell in column if not is_missing(cell)]
        words = list(filter(is_word, present))
        count = len(present) - len(words)
        return count >= max(len(words), 1) or (count > 1 and all(map(summaries.is_name, words)))

    return frozenset(filter(is_numeric, range(width)))

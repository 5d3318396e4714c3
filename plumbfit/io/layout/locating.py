"""Which line of a file names its columns, and where the rows start.

A name is given to a column only if the line that holds it has one name for each cell of a row.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import dropwhile, islice, product
from typing import NamedTuple

from plumbfit.errors import counted
from plumbfit.io.columns import fills
from plumbfit.io.columns.cells import is_missing
from plumbfit.io.layout import headers, summaries
from plumbfit.io.layout.layout import Layout, Score, numbered
from plumbfit.io.layout.records import Record, Row, has_numbers, is_value, is_word, width_of
from plumbfit.io.reading import Reading
from plumbfit.io.table import Wanted, letters, matches

# How far down a header is looked for; and how many rows and columns show the table's shape.
HEAD_LINES = 1000
_SHOWN, _WIDE = 40, 50
_MOST_TRIED = 100


def find_layout(records: Sequence[Record], wanted: Wanted, reading: Reading) -> Layout | None:
    """The reading of a file's first records that has the wanted names; None if all are blank."""
    search = _Search([record for record in records if any(record.cells)], wanted, reading)
    layouts = list(search.layouts())
    if not layouts:
        return None
    # Of two tables the first is taken, and reading its rows comes upon the other. Of two lines
    # over one table, it is the one that is no comment, and then the nearer.
    best = max(layouts, key=lambda one: (*one.score[:2], -one.start, *_standing(one)))
    places = [matches(name, best.names) for name in wanted.names]
    for other in layouts if best.header and best.header.mark and not best.doubt else ():
        is_rival = (other.score[:2], other.start) == (best.score[:2], best.start)
        if is_rival and places != [matches(name, other.names) for name in wanted.names]:
            line = _standing(other)[1]
            best = best.doubted(
                f"and line {line} name the columns differently. Give the right one, as "
                f"header={line} or header={_standing(best)[1]}."
            )
    above = [r for r in search.records if r.line < best.start and r is not best.header]
    return replace(best, above=above)


class _Search(NamedTuple):
    records: Sequence[Record]
    wanted: Wanted
    reading: Reading

    def layouts(self) -> Iterator[Layout]:
        records, wanted, reading = self
        if reading.header:
            for k in (k for k, record in enumerate(records) if record.line == reading.header):
                given = [list(reading.names)] if reading.names else headers.spellings(records[k])
                yield from (self._under(k, names) for names in given)
            return
        named = (
            list(self._named())
            if wanted.names and reading.header is None and not reading.names
            else []
        )
        yield from named
        if not any(layout.score[:2] == (len(wanted.names), True) for layout in named):
            yield from self._by_shape()

    def _named(self) -> Iterator[Layout]:
        """A layout under each line that has some wanted name, down to the rows of a sure one."""
        some, end, tried = self.wanted.names[:5], math.inf, 0
        sought = re.compile("|".join(map(letters, some)))
        for k, record in enumerate(self.records):
            if record.line >= end or tried > _MOST_TRIED:
                return
            if not sought.search(letters(record.text)):
                continue
            if not (any(map(is_word, record.cells[:_WIDE])) or {*some} & {*record.cells}):
                continue
            for names in headers.spellings(record):
                if any(matches(name, names) for name in some):
                    layout, tried = self._after_rows(self._under(k, names), k), tried + 1
                    yield layout
                    end = (
                        layout.start if layout.score[:2] == (len(self.wanted.names), True) else end
                    )

    def _after_rows(self, layout: Layout, k: int) -> Layout:
        """A header that comes straight after rows of its own shape may not be their start."""
        line, before = self.records[k].line, self.records[max(k - 2, 0) : k]
        rows = [
            r for r in before if len(r.cells) == len(layout.names) and all(map(is_value, r.cells))
        ]
        if len(rows) < 2 or rows[-1].line + 1 < line or self.reading.lines:
            return layout
        return layout.doubted(
            f"has rows above it as well as below. Give header={line} to read those below, or name "
            "the columns with columns= and leave this line out with skip=."
        )

    def _by_shape(self) -> Iterator[Layout]:
        """Without help from the names: the rows start with the first line like most others."""
        records, wanted, reading = self
        chosen = [record for record in records if reading.takes(record.line, record.line)]
        if not (plain := [record for record in chosen if _shows_shape(record)] or chosen):
            return
        rows = [record for record in plain if any(map(is_value, record.cells[:_WIDE]))]
        width = Counter(len(record.cells) for record in rows or plain).most_common(1)[0][0]
        valued = _valued([record for record in rows if len(record.cells) == width], width)

        def is_row(record: Record) -> bool:
            row = record.cells
            if len(row) != width:  # A line of values with a cell too many or too few is no title.
                return len(row) > 1 and all(map(is_value, row))
            has_cells = any(row[j] for j in valued) and not record.is_ruler
            return has_cells and not any(is_word(row[j]) for j in valued)

        first = records.index(next(filter(is_row, plain), plain[0]))
        is_numbered = bool(wanted.names) and all(
            re.fullmatch(r"[cC]\d+", name) for name in wanted.names
        )
        if not (reading.names or is_numbered or reading.header == 0):
            near = range(max(first - 4, 0), first if valued else first + 1)
            lines = [(k, headers.spellings(records[k])[0]) for k in near if not records[k].is_ruler]
            full = [(k, n) for k, n in lines if len(n) == width and width_of(n) >= min(width, 2)]
            if full := [(k, n) for k, n in full if not records[k].mark] or full[-1:] * (width > 1):
                yield self._under(*full[0])
                return
        layout = self._under(first - 1, list(reading.names or numbered(width)), has_header=False)
        if reading.names and not (valued or layout.doubt or reading.header == 0 or reading.lines):
            layout = layout.doubted(
                "leaves open whether the first line holds names or labels. Give header=0 for "
                "labels, or its number as header=."
            )
        yield layout

    def _under(self, k: int, names: Row, has_header: bool = True) -> Layout:
        """The layout if the rows follow record `k`."""
        records, wanted, reading = self
        header = records[k] if has_header else None
        usable = [r for r in records[k + 1 :] if _shows_shape(r) and r.cells != names]
        below = list(islice((r for r in usable if reading.takes(r.line, r.line)), 5 * _SHOWN))
        labelled, named = (
            {j for name in wanted.labels for j in matches(name, names)},
            width_of(names),
        )
        shown = _first_rows(below, labelled)
        if not any("".join(r.cells[named : named + 1]) for r in shown) and (
            len(names) > named or 2 * sum(len(r.cells) > named for r in shown) < len(shown)
        ):
            shown = _first_rows([record.within(named) for record in below], labelled)
        names = names[: max([1, named, *(width_of(record.cells) for record in shown)])]
        valued = _valued(shown, len(names)) - labelled
        under = list(headers.subheadings(usable, names, valued, wanted.every_row)) if header else []
        shown, rest = ([r for r in some if r not in under] for some in (shown, below))
        rows = [record.cells for record in shown[:_SHOWN]]
        full = [row for row in rows if len(row) >= len(names) and not any(row[len(names) :])]
        filled = [cell for row in rows for cell in row[:_WIDE] if cell]
        score = Score(
            sum(bool(matches(name, names)) for name in wanted.names),
            True,
            round(len(full) / len(rows), 1) if rows else 0.0,
            round(sum(map(is_value, filled)) / len(filled), 2) if filled else 0.0,
        )
        least = max((j for j in valued if all(row[j] for row in full)), default=0) + 1
        start = records[k + 1].line if header is None else [header, *under][-1].line + 1
        if rest and header and header.mark:  # The comments after it are part of the heading.
            after = (r for r in records[k + 1 :] if not (r.is_comment or r in under))
            start = (next(after, rest[0]) if wanted.every_row else rest[0]).line
        heading = self._heading(k, under) if header and not reading.names else []
        strays = (r for r in under if headers.may_be_row(r, names, valued, wanted.every_row))
        among = {c for r in rest for j, c in enumerate(r.cells[:_WIDE]) if j in valued}
        layout = Layout(
            names=tuple(names),
            header=header,
            start=max(start, reading.first_line),
            shown=shown,
            valued=valued,
            least=len(names) if shown and shown[0].by_spaces else least,
            score=score,
            units=headers.units_under(header, heading, names) if header else {},
            stray=next((r for r in strays if reading.takes(r.line, r.line)), None),
            lone_label=rest[0].line if rest and width_of(rest[0].cells) == 1 else None,
            gaps=frozenset(among & {*fills.DOUBTFUL_LABELS}),
        )
        return self._checked(layout, under, len(full))

    def _heading(self, k: int, under: Sequence[Record]) -> list[Record]:
        """The subheadings of record `k`, and a comment straight after it."""
        after = [record for record in self.records[k + 1 : k + 3] if not record.is_ruler][:1]
        return [*(r for r in after if r.is_comment), *(r for r in under if not r.is_comment)]

    def _checked(self, layout: Layout, under: Sequence[Record], full: int) -> Layout:
        """In doubt, unless there is a name for each cell. `full` of the first rows have that."""
        header, names, rows = layout.header, list(layout.names), layout.shown[:_SHOWN]
        usual = Counter(len(r.cells) for r in rows).most_common(1)[0][0] if rows else len(names)
        is_found = header is not None and not self.reading.header
        nearer = any(
            len(r.cells) == usual and any(map(headers.is_name, r.cells[1:])) for r in under
        )
        if header and is_found and nearer and (header.mark or not full or len(under) > 3):
            # A line further down could hold the names, so this one is a title.
            return replace(layout, score=layout.score._replace(names_found=0))
        used = {j for name in self.wanted.names for j in matches(name, names)}
        example = ",".join(numbered(usual)) if usual < 13 else "c1,c2,…"
        advice = f"Name all {usual} in order, as in columns={example!r}"
        fitting = sum(len(r.cells) >= layout.least and not any(r.cells[len(names) :]) for r in rows)
        # Whichever names have no cells, those that are used come before them.
        is_fixed = header and not headers.is_spaced(header, names) and used == {*range(len(used))}
        if 2 * fitting < len(rows) or (
            rows and not full and not (is_fixed and 0 < len(used) <= usual)
        ):
            line = next(record.line for record in rows if len(record.cells) == usual)
            if header and usual == len(names) + 1:
                advice += f" (or {','.join(['row', *names])!r} if the first labels the rows)"
            return layout.doubted(
                f"has {counted(len(names), 'name')}, but line {line} has {counted(usual, 'cell')}, "
                f"so it is unclear which column has which name. {advice}, or give another header=."
            )
        doubt = self._other_reading(layout, header, under, used) if header and is_found else ""
        if header and doubt:
            return layout.doubted(
                f"{doubt}. {advice}, or give header={header.line} if it is right."
            )
        return layout

    def _other_reading(
        self, layout: Layout, header: Record, under: Sequence[Record], used: Set[int]
    ) -> str:
        """Why a line with a name for each cell may still not name these columns."""
        names = list(layout.names)
        row = next((r.cells for r in layout.shown if len(r.cells) == len(names)), names)
        if odd := headers.odd_name(header, names, row, self.wanted.names):
            return f"has {odd!r}, which may not be the name of the column in its place"
        for record, j in product(under, used):
            if names[j + 1 : j + 2] == [""] and any(
                map(headers.is_name, record.cells[j + 1 : j + 2])
            ):
                return f"has {names[j]!r} over several columns, which line {record.line} names"
        passed = (r for r in self.records if header.line < r.line < self.reading.first_line)
        for record in reversed(list(dropwhile(lambda r: r.mark or r in under, passed))):
            if headers.may_name(record, len(names)) and not has_numbers(record.bare):
                return f"is not the nearest header above those lines: line {record.line} is"
        return ""


def _standing(layout: Layout) -> tuple[bool, int]:
    return (not layout.header.mark, layout.header.line) if layout.header else (False, 0)


def _shows_shape(record: Record) -> bool:
    """A line that starts with "# " is too often a comment to show what the rows are like."""
    return not record.is_comment and (record.is_literal or not record.cells[0].startswith("# "))


def _first_rows(below: Sequence[Record], labelled: Set[int]) -> list[Record]:
    """The lines with values, down to where another table may start; in a table of labels, all."""
    rows: list[Record] = []
    for record in below:
        row = (cell for j, cell in enumerate(record.cells[:_WIDE]) if j not in labelled)
        has_values = has_numbers(row)
        if rows[1:] and record.line > rows[-1].line + 1 and not has_values:
            break
        rows += [record] * has_values
    return rows or [record for record in below if not record.is_ruler]


def _valued(rows: Sequence[Record], width: int) -> frozenset[int]:
    """The columns in which most cells are values, or all but the names of summaries."""
    unmarked = [record for record in rows if not record.mark] or rows

    def holds_values(j: int) -> bool:
        column = (r.cells[j] for r in (rows if j else unmarked)[:_SHOWN] if j < len(r.cells))
        present = [cell for cell in column if not is_missing(cell)]
        words = list(filter(is_word, present))
        count = len(present) - len(words)
        return count >= max(len(words), 1) or (count > 1 and all(map(summaries.is_named, words)))

    return frozenset(filter(holds_values, range(width)))

"""Rows of totals and means, which look like data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plumbfit.errors import InputError
from plumbfit.io.columns import cells
from plumbfit.io.columns.cells import is_missing
from plumbfit.io.layout.records import Record, shape_of
from plumbfit.io.layout.sums import Sums
from plumbfit.io.reading import Reading

_TOTAL = r"(grand |sub-? ?)?total[se]?|totaal|suma?|somme|(zwischen|gesamt)?summe|(ins)?gesamt"
_MEAN = r"mean|average|avg\.?|median|mittelwert|moyenne|trend|st(an)?d?(ard)?[. _]*dev(iation|\.)?"
# One of these words, alone or with a group: "Total", "Mean of A", "North subtotal".
PLAIN = rf"(?i:({_TOTAL}|{_MEAN})([ :_(.-].*)?|.*[ _(]({_TOTAL}|mean|average)\)?:?)"
# These are as often labels: SD is South Dakota, and Std a standard.
_SHORT = (
    r"(?i:r?s\.?d\.?|s\.?e\.?m?|std([. _]*err(or)?)?|var(iance)?|min(imum)?|max(imum)?|range|count"
    r"|n|all|overall|slope|%? ?cv ?%?|[σμ]):?"
)

# How many of the last rows are tried as summaries without a name.
_LAST = 8
# Data often equal the least, the greatest or the median of other rows, but seldom these.
_SPREADS = {"sd", "population sd", "standard error"}
_TELLING = {"sum", "mean", *_SPREADS}

type _Verdict = Literal["data", "summary", "unclear"]


@lru_cache(maxsize=4096)
def is_named(cell: str) -> bool:
    """Whether the cell could name a summary."""
    return len(cell) < 50 and bool(re.fullmatch(f"{PLAIN}|{_SHORT}", cell))


def blanked(column: pd.Series) -> pd.Series:
    """Null where a cell plainly names a summary."""
    return column.mask(cells.matching(column.astype("str"), PLAIN))


@dataclass(frozen=True)
class Summaries:
    """How to tell the summaries in one table.

    Attributes:
        first: The table's first rows.
        valued, used: The columns that hold numbers or dates, and those that are read.
    """

    first: Sequence[Record]
    width: int
    valued: Set[int]
    used: Set[int]
    reading: Reading

    @cached_property
    def columns(self) -> list[int]:
        """Where a summary's name may stand: not in a column that has such words in every row."""
        named = {0, *self.used, *(j for j in range(self.width) if j not in self.valued)}
        return [
            j
            for j in sorted(named)
            if not 1 < len(self.first) == sum(map(is_named, self._cells(j)))
        ]

    def suspects(self, column: Any, j: int) -> set[str]:
        """The cells of an Arrow column that may name summaries."""
        labels, found = pc.unique(column), set[str]()
        labels = labels.filter(pc.match_substring_regex(labels, rf"^\s*(?:{PLAIN}|{_SHORT})\s*$"))
        named = column.filter(pc.is_in(column, labels)) if len(labels) else labels
        for pair in pc.value_counts(named).to_pylist():
            cell = pair["values"].strip()
            is_short = bool(re.fullmatch(_SHORT, cell))
            # Many rows with SD or N are a group; and "mean of two", far to the right, is a remark.
            is_group = is_short and pair["counts"] > max(20, len(column) / 500)
            is_remark = j > 1 and j not in self.used and not (is_short or _is_alone(cell))
            if is_named(cell) and not (is_group or is_remark or self._is_real(cell)):
                found.add(cell)
        return found

    def find(self, rows: Sequence[Record], file: str, is_whole: bool, is_last: bool) -> set[int]:
        """The positions of the rows that can only be summaries. Those that may be are refused."""
        named, found, unclear = self._named(rows), set[int](), dict[int, int]()
        sums = Sums(rows, sorted(self.valued & self.used), named, is_whole)
        for _, group in groupby(enumerate(sorted(named)), lambda pair: pair[1] - pair[0]):
            run = [i for _, i in group]
            is_end = is_last and run[-1] == len(rows) - 1
            is_apart = is_end and run[0] > 0 and rows[run[0]].line > rows[run[0] - 1].line + 1
            verdicts = [self._verdict(rows[i], named[i], sums.of(i), is_end, is_apart) for i in run]
            for i, verdict in zip(run, verdicts, strict=True):
                if "summary" in verdicts and verdict != "summary":  # Such as SD beside Mean.
                    is_unchecked = is_end and i - 1 in found and sums.of(i) is None
                    is_sure = is_apart or sums.of(i) or is_unchecked
                    verdict = "summary" if is_sure else "unclear"
                unclear |= {i: named[i]} if verdict == "unclear" else {}
                found |= {i} if verdict == "summary" else set()
        for i in self._unnamed(rows, sums, found) if is_last and sums.columns else ():
            j = next((j for j in (self._ids or 0, *range(self.width)) if rows[i].cells[j]), 0)
            if i not in found and not self._is_real(rows[i].cells[j]):
                unclear.setdefault(i, j)
        if unclear:
            raise self._refusal(rows, unclear, file)
        return found

    def _named(self, rows: Sequence[Record]) -> dict[int, int]:
        """For each row that has a summary's name, the first column with one."""
        named: dict[int, int] = {}
        for j in reversed(self.columns):
            if words := self.suspects(pa.array([row.cells[j] for row in rows], pa.string()), j):
                named |= {i: j for i, row in enumerate(rows) if row.cells[j] in words}
        return named

    def _verdict(
        self, row: Record, j: int, equals: Set[str] | None, is_end: bool, is_apart: bool
    ) -> _Verdict:
        """`equals` has the statistics of other rows that this one equals, if all are at hand."""
        cell = row.cells[j]
        is_total = bool(re.search(rf"(?i)(?<![^\W_])({_TOTAL})(?![^\W_])", cell))
        has_labels = j not in self.valued and any(not is_named(c) for c in self._cells(j))
        if j in self.valued & self.used:
            return "summary" if is_apart or re.fullmatch(PLAIN, cell) else "data"
        if not (is_total or _is_alone(cell)):
            is_odd = is_apart or (is_end and (equals or not has_labels))
            is_telling = len(self.valued & self.used) > 1 and _SPREADS & (equals or set())
            return (
                "unclear"
                if is_odd or is_telling or ((equals or is_end) and re.fullmatch(PLAIN, cell))
                else "data"
            )
        is_checked = not ({"sum"} if is_total else {"mean", "median", "sd"}).isdisjoint(
            equals or ()
        )
        stands_alone = all(map(is_named, self._cells(j)))
        # In a file too long to check the sums of, the place of the row must tell.
        is_placed = equals is None and j not in self.used and (is_apart or not has_labels)
        if is_checked or (_is_alone(cell) and is_end and (stands_alone or is_placed)):
            return "summary"
        is_level = j in self.used and equals == set() and not (is_total or is_apart)
        return "data" if is_level else "unclear"

    @cached_property
    def _ids(self) -> int | None:
        """The column in which rows have their labels, if there is one."""
        found = (
            j for j in range(self.width) if j not in (self.valued if j else self.valued & self.used)
        )
        return next(found, None)

    def _unnamed(self, rows: Sequence[Record], sums: Sums, found: Set[int]) -> Iterator[int]:
        """In any language: rows that have an odd label or stand apart, and equal a statistic."""
        labels = ["" if self._ids is None else row.cells[self._ids] for row in rows]
        stems = [
            re.sub(r"\d+|\b[A-Za-z]\b", "9", label) for label in labels
        ]  # Alike in A1, A2, B1.
        counts = Counter(stems)
        odd = {
            i
            for i, s in enumerate(stems)
            if counts[s] == 1 or (not s and 3 * counts[s] <= len(rows))
        }
        if self._ids == 0 and 3 * len(odd) <= len(rows) and sums.is_whole:
            parted = replace(sums, named={*sums.named, *odd})
            yield from (i for i in odd if (parted.of(i) or set()) & {"sum", "mean"})
        if self._ids is not None and len(sums.columns) > 1:
            yield from sums.subtotals()
        # Nor is it chance if a row is the sum of six others.
        if len(rows) > (4 if 0 in odd else 6) and sums.is_total_first():
            yield 0
        for i in range(max(len(rows) - _LAST, 3), len(rows)):
            is_apart = rows[i].line - rows[i - 1].line > 1 == rows[i - 1].line - rows[i - 2].line
            telling = (
                _TELLING if is_apart or i in odd else {"sum"} if i > 5 and sums.is_whole else set()
            )
            if telling and sums.above(i, i) & telling:
                yield from (k for k in range(i, len(rows)) if sums.above(k, i))
            # An id unlike all before it, after a gap or after a summary.
            is_after = (is_apart or i - 1 in found) and max(found, default=0) < i
            if self._ids == 0 and is_after and len({*labels[:i]}) == i:
                shapes = {*map(shape_of, labels[:i])}
                yield from [i] * (len(shapes) < 3 and shape_of(labels[i]) not in shapes)

    def _is_real(self, cell: str) -> bool:
        return any(mark in (cell, *cell.split()) for mark in self.reading.real_marks)

    def _cells(self, j: int) -> list[str]:
        return [r.cells[j] for r in self.first if j < len(r.cells) and not is_missing(r.cells[j])]

    def _refusal(self, rows: Sequence[Record], unclear: dict[int, int], file: str) -> InputError:
        """Names every such row at once: by its label, where many rows have that."""
        labels = {i: rows[i].cells[j] for i, j in sorted(unclear.items())}
        counts = Counter(row.cells[j] for j in {*unclear.values()} for row in rows)
        skip = dict.fromkeys(
            cell if counts[cell] > 10 and cell[:1].isalpha() and is_named(cell) else rows[i].line
            for i, cell in labels.items()
        )
        first = min(labels)
        what = "that row" if [*skip] == [rows[first].line] else "all such rows"
        return InputError(
            f"{rows[first].quoted(file)} may be a summary of other rows. Give "
            f"{self.reading.adding('skip', *skip)} to leave out "
            f"{what}, "
            f"or {self.reading.adding('real', labels[first])} if it is data."
        )


def _is_alone(cell: str) -> bool:
    return bool(re.fullmatch(rf"(?i)({_TOTAL}|{_MEAN}):?", cell))

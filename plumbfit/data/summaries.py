"""Rows of totals and means, which look like data."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plumbfit.data import cells
from plumbfit.data.reading import Reading
from plumbfit.data.records import Record, is_missing, is_word, shape_of
from plumbfit.data.sums import Sums
from plumbfit.errors import InputError

_TOTAL = r"(grand |sub-? ?)?total[se]?|totaal|suma?|somme|(zwischen|gesamt)?summe|(ins)?gesamt"
_MEAN = r"mean|average|avg\.?|median|mittelwert|moyenne|trend|st(an)?d?(ard)?[. _]*dev(iation|\.)?"
# One of these words, alone or with a group: "Total", "Mean of A", "North subtotal".
PLAIN = rf"(?i:({_TOTAL}|{_MEAN})([ :_(-].*)?|.*[ _(]({_TOTAL}|mean|average)\)?:?)"
# These are as often labels: SD is South Dakota, and Std a standard.
_SHORT = (
    r"(?i:r?s\.?d\.?|s\.?e\.?m?|std([. _]*err(or)?)?|var(iance)?|min(imum)?|max(imum)?|range|count"
    r"|n|all|overall|slope|%? ?cv ?%?|[σμ]):?"
)

# How many of the last rows are tried as summaries without a name.
_LAST = 8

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

    def suspects(self, cell: str, j: int) -> bool:
        """Past the second column, several words are a remark, such as "mean of two"."""
        return (
            is_named(cell)
            and not self._is_real(cell)
            and (j < 2 or j in self.used or _is_alone(cell))
        )

    def find(self, rows: Sequence[Record], file: str, is_whole: bool, is_last: bool) -> set[int]:
        """The positions of the rows that can only be summaries. One that may be is refused."""
        named, found = self.named(rows), set[int]()
        sums = Sums(rows, sorted(self.valued & self.used), named, is_whole)
        for _, group in groupby(enumerate(sorted(named)), lambda pair: pair[1] - pair[0]):
            run = [i for _, i in group]
            is_end = is_last and run[-1] == len(rows) - 1
            is_apart = is_end and run[0] > 0 and rows[run[0]].line > rows[run[0] - 1].line + 1
            verdicts = [self._verdict(rows[i], named[i], sums.of(i), is_end, is_apart) for i in run]
            for i, verdict in zip(run, verdicts, strict=True):
                if "summary" in verdicts and verdict != "summary":  # Such as SD beside Mean.
                    is_sure = is_apart or sums.of(i) or (is_end and i - 1 in found)
                    verdict = "summary" if is_sure else "unclear"
                if verdict == "unclear":
                    self._refuse(rows, i, named[i], file)
                found |= {i} if verdict == "summary" else set()
        for i in self._unnamed(rows, sums, found) if is_last else ():
            j = next(j for j, cell in enumerate(rows[i].cells) if cell)
            if i not in found and not self._is_real(rows[i].cells[j]):
                self._refuse(rows, i, j, file)
        return found

    def named(self, rows: Sequence[Record]) -> dict[int, int]:
        """For each row that has a summary's name, the first column with one."""
        named: dict[int, int] = {}
        for j in reversed(self.columns):
            column = pa.array([row.cells[j] for row in rows], pa.string())
            words = column.filter(pc.match_substring_regex(column, f"^(?:{PLAIN}|{_SHORT})$"))
            if words := {cell for cell in words.unique().to_pylist() if self.suspects(cell, j)}:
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
            return (
                "unclear"
                if is_odd or ((equals or is_end) and re.fullmatch(PLAIN, cell))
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

    def _unnamed(self, rows: Sequence[Record], sums: Sums, found: Set[int]) -> Iterator[int]:
        """Rows that look like summaries by their numbers or their place, in any language."""
        firsts, last = [row.cells[0] for row in rows], range(max(len(rows) - _LAST, 3), len(rows))
        has_ids = 0 not in self.valued & self.used
        odd = [i for i, c in enumerate(firsts) if (is_word(c) if 0 in self.valued else not c)]
        for i in odd if has_ids and 3 * len(odd) <= len(rows) else ():
            yield from [i] * bool((sums.of(i) or set()) & {"sum", "mean"})
        if len(rows) > 4 and len(sums.columns) > 1 and "sum" in sums.equal(0, range(1, len(rows))):
            yield 0
        for i in last:
            is_apart = rows[i].line - rows[i - 1].line > 1 == rows[i - 1].line - rows[i - 2].line
            is_new_word = firsts[i].isalpha() and firsts.count(firsts[i]) == 1
            equals = sums.equal(i, range(i)) if len(sums.columns) > 1 else set()
            if ("sum" in equals and i > 3) or ("mean" in equals and (is_apart or is_new_word)):
                yield i
            # An id unlike all before it, after a gap or after a summary.
            is_after = (is_apart or i - 1 in found) and max(found, default=0) < i
            if has_ids and is_after and len({*firsts[:i]}) == i:
                shapes = {*map(shape_of, firsts[:i])}
                yield from [i] * (len(shapes) < 3 and shape_of(firsts[i]) not in shapes)

    def _is_real(self, cell: str) -> bool:
        return any(mark in (cell, *cell.split()) for mark in self.reading.real_marks)

    def _cells(self, j: int) -> list[str]:
        return [r.cells[j] for r in self.first if j < len(r.cells) and not is_missing(r.cells[j])]

    def _refuse(self, rows: Sequence[Record], i: int, j: int, file: str) -> None:
        cell = rows[i].cells[j]
        alike = [row for row in rows if row.cells[j] == cell] if is_named(cell) else [rows[i]]
        raise InputError(
            f"{rows[i].quoted(file)} may be a summary of other rows. Give "
            f"{self.reading.adding('skip', *(row.line for row in alike[:100]))} to leave it out, "
            f"or {self.reading.adding('real', cell)} if it is data."
        )


def _is_alone(cell: str) -> bool:
    return bool(re.fullmatch(rf"(?i)({_TOTAL}|{_MEAN}):?", cell))

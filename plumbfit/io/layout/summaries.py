"""Rows of totals and means, which look like data.

A row is dropped if both its label and its numbers show it to be a summary. If only one does, it is
refused.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plumbfit.errors import InputError
from plumbfit.io.columns.cells import is_missing, matching
from plumbfit.io.layout.layout import Layout
from plumbfit.io.layout.records import Record, pattern_of
from plumbfit.io.layout.sums import Sums
from plumbfit.io.reading import Reading

_TOTAL = r"(grand |sub-? ?)?total[se]?|totaal|suma?|somme|(zwischen|gesamt)?summe|(ins)?gesamt"
_MEAN = r"mean|average|avg\.?|median|mittelwert|moyenne|trend|st(an)?d?(ard)?[. _]*dev(iation|\.)?"
_WORD = rf"(?i:({_TOTAL}|{_MEAN}):?)"
# One of these words, alone or with a group: "Total", "Mean of A", "North subtotal".
_PHRASE = rf"(?i:({_TOTAL}|{_MEAN})([ :_(.-].*)?|.*[ _(]({_TOTAL}|mean|average)\)?:?)"
# These are as often labels: SD is South Dakota, and Std a standard.
_ABBREVIATION = (
    r"(?i:r?s\.?d\.?|s\.?e\.?m?|std([. _]*err(or)?)?|var(iance)?|min(imum)?|max(imum)?|range|count"
    r"|n|all|overall|slope|%? ?cv ?%?|[σμ]):?"
)
# Data often equal the least, the greatest or the median of other rows, but seldom these.
_SPREADS = {"sd", "population sd", "standard error"}
_UNLIKELY = {"sum", "mean", *_SPREADS}
# How many of the last rows are tried as summaries, whatever their label.
_LAST = 8


@lru_cache(maxsize=4096)
def is_name(cell: str) -> bool:
    """Whether the cell could name a summary."""
    return len(cell) < 50 and bool(re.fullmatch(f"{_PHRASE}|{_ABBREVIATION}", cell))


def blanked(column: pd.Series) -> pd.Series:
    """Null where a cell plainly names a summary."""
    return column.mask(matching(column.astype("str"), _PHRASE))


class Summaries:
    """Finds the summaries in one table.

    Attributes:
        numeric: The columns of numbers that are fitted.
        labels: The columns of text.
        columns: Those in which a summary's name may stand, with the cells of their first rows.
    """

    def __init__(self, layout: Layout, used: Set[int], reading: Reading, file: str) -> None:
        self.used, self.reading, self.file = used, reading, file
        self.numeric, self.columns = layout.numeric & used, dict[int, list[str]]()
        self.labels = labels = {*range(len(layout.names))} - layout.numeric
        self._id_column = min(labels | ({0} - self.numeric), default=None)
        for j in sorted({0, *used, *labels}):
            cells = [c for r in layout.sample for c in r.cells[j : j + 1] if not is_missing(c)]
            if not 1 < len(layout.sample) == sum(map(is_name, cells)):
                self.columns[j] = cells

    def names_in(self, column: Any, j: int) -> set[str]:
        """The cells of an Arrow column that may name summaries."""
        labels, found = pc.unique(column), set[str]()
        pattern = rf"^\s*(?:{_PHRASE}|{_ABBREVIATION})\s*$"
        labels = labels.filter(pc.match_substring_regex(labels, pattern))
        named = column.filter(pc.is_in(column, labels)) if len(labels) else labels
        for pair in pc.value_counts(named).to_pylist():
            is_short = re.fullmatch(_ABBREVIATION, cell := pair["values"].strip())
            # Many rows with SD or N are a group; and "mean of two", far to the right, is a remark.
            is_group = is_short and pair["counts"] > max(20, len(column) / 500)
            is_remark = j > 1 and j not in self.used and not (is_short or re.fullmatch(_WORD, cell))
            if is_name(cell) and not (is_group or is_remark or self._is_real(cell)):
                found.add(cell)
        return found

    def find(self, rows: Sequence[Record], is_whole: bool, is_last: bool) -> set[int]:
        """The positions of the summaries in a block of rows, which may be the last or the only."""
        named, found, unclear = dict[int, int](), set[int](), dict[int, str]()
        for j in reversed(self.columns):
            if words := self.names_in(pa.array([row.cells[j] for row in rows], pa.string()), j):
                named |= {i: j for i, row in enumerate(rows) if row.cells[j] in words}
        sums, data = Sums(rows, sorted(self.numeric)), np.delete(np.arange(len(rows)), [*named])
        footer = range(data.max(initial=-1) + 1, len(rows)) if is_last else range(0)
        has_word = any(re.fullmatch(_WORD, rows[i].cells[named[i]]) for i in footer)
        for i, j in sorted(named.items()):
            cell, equals = rows[i].cells[j], _equalled(sums, i, data, is_whole)
            is_total = re.search(rf"(?i)(?<![^\W_])({_TOTAL})(?![^\W_])", cell)
            is_word, is_phrase = is_total or re.fullmatch(_WORD, cell), re.fullmatch(_PHRASE, cell)
            is_apart = i in footer and i > 0 and rows[i].line > rows[i - 1].line + 1
            is_only_label = i in footer and all(map(is_name, self.columns[j]))
            is_confirmed = equals & ({"sum"} if is_total else {"mean", "median", "sd"})
            # In a column that the model uses, Average may be a level, between Low and High.
            may_be_level = j in self.used and is_whole and not (is_total or equals)
            if j in self.numeric:  # A word that is left there is refused as not a number.
                found |= {i} if is_phrase or is_apart or i - 1 in found else set()
            elif (is_word and (is_confirmed or is_only_label)) or (
                equals and (i - 1 in found or (i in footer and has_word and not is_word))
            ):
                found.add(i)
            elif (
                (is_word and not may_be_level)
                or (is_phrase and (equals or (i in footer and j not in self.used)))
                or (i in footer and (equals or is_apart or is_only_label or j not in self.labels))
                or (equals & _SPREADS and len(self.numeric) > 1)
            ):
                unclear[i] = cell
        beside = (i for i in named if i not in found and {i - 1, i + 1} & found)
        unclear |= {i: rows[i].cells[named[i]] for i in beside}
        for i in self._unnamed(sums, data, found, is_whole) if is_last and self.numeric else ():
            label = rows[i].cells[self._id_column or 0] or next(filter(None, rows[i].cells))
            if i not in found and not self._is_real(label):
                unclear.setdefault(int(i), label)
        if unclear:
            raise self._refusal(rows, unclear)
        return found

    def _unnamed(
        self, sums: Sums, data: np.ndarray, found: Set[int], is_whole: bool
    ) -> Iterator[int]:
        """In any language: rows that equal a statistic, and have an odd label or stand apart."""
        rows, j, count = sums.rows, self._id_column, len(sums.rows)
        labels = ["" if j is None else row.cells[j] for row in rows]
        stems = [re.sub(r"\d+|\b[A-Za-z]\b", "9", label) for label in labels]  # As in A1, A2, B1.
        counts = Counter(stems)
        odd = {i for i, s in enumerate(stems) if counts[s] <= (1 if s else max(count / 3, 1))}
        if is_whole and j == 0 and 3 * len(odd) <= count:
            usual = np.setdiff1d(data, [*odd])
            yield from (i for i in odd if _equalled(sums, i, usual, True) & {"sum", "mean"})
        if is_whole and j is not None and len(self.numeric) > 1:
            yield from sums.subtotals(data)
        # Whatever its label, a row is not the sum of six others by chance.
        if is_whole and count > (4 if 0 in odd else 6) and "sum" in sums.equalled(0, data[1:], 2):
            yield 0
        for i in range(max(count - _LAST, 3), count):
            above = data[data < i]
            is_apart = rows[i].line - rows[i - 1].line > 1 == rows[i - 1].line - rows[i - 2].line
            unlikely = _UNLIKELY if is_apart or i in odd else {"sum"} if i > 5 else set()
            if is_whole and unlikely and sums.equalled(i, above, 2) & unlikely:
                yield from (k for k in range(i, count) if sums.equalled(k, above, 2))
            elif not is_whole and (is_apart or i in odd) and sums.is_huge(i, above):
                yield i
            # An id unlike all before it, after a blank line or a summary.
            is_after = (is_apart or i - 1 in found) and max(found, default=0) < i
            if j == 0 and is_after and len({*labels[:i]}) == i:
                patterns = {*map(pattern_of, labels[:i])}
                yield from [i] * (len(patterns) < 3 and pattern_of(labels[i]) not in patterns)

    def _is_real(self, cell: str) -> bool:
        return any(mark in (cell, *cell.split()) for mark in self.reading.real_marks)

    def _refusal(self, rows: Sequence[Record], labels: Mapping[int, str]) -> InputError:
        """It names every such row at once: by its label, where many rows have that."""
        counts, first = Counter(cell for row in rows for cell in row.cells), min(labels)
        skip = dict.fromkeys(
            cell if counts[cell] > 10 and cell[:1].isalpha() and is_name(cell) else rows[i].line
            for i, cell in sorted(labels.items())
        )
        return InputError(
            f"{rows[first].cited(self.file)} may be a summary of other rows. Give "
            f"{self.reading.adding('skip', *skip)} to leave out "
            f"{'that row' if [*skip] == [rows[first].line] else 'all such rows'}, "
            f"or {self.reading.adding('real', labels[first])} if it is data."
        )


def _equalled(sums: Sums, i: int, data: np.ndarray, is_whole: bool) -> set[str]:
    """The statistics that row `i` equals: of the `data` next to it or, at either end, of all."""
    at = int(np.searchsorted(data, i))
    run = data - np.arange(len(data))  # This is constant along consecutive rows.
    groups = [data[run == run[k]] for k in (at - 1, at) if 0 <= k < len(data)]
    groups += [data] * (is_whole and at in (0, len(data)))
    found = set[str]().union(*(sums.equalled(i, group) for group in groups))
    return found or ({"sum"} if not is_whole and sums.is_huge(i, data) else set())

"""Whether the numbers in a row are a statistic of other rows, such as their sum."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plumbfit.arrays import Array
from plumbfit.io.columns.cells import rough_number
from plumbfit.io.layout.records import Record


class Sums:
    """The numbers in some `columns` of the rows, which are parsed when first needed."""

    def __init__(self, rows: Sequence[Record], columns: Sequence[int]) -> None:
        self.rows, self.columns = rows, columns

    @cached_property
    def values(self) -> Array:
        found = [[rough_number(row.cells[j]) for j in self.columns] for row in self.rows]
        return np.array(found).reshape(len(self.rows), len(self.columns))

    def equalled(self, i: int, others: np.ndarray, min_columns: int = 1) -> set[str]:
        """The statistics of the `others` that row `i` equals, in each column where it has a number.

        If more than one column is asked for, those that are constant do not count.
        """
        found = []
        for value, within, column in zip(
            self.values[i], self._rounding(i), self.values[others].T, strict=True
        ):
            known = _statistics(column[np.isfinite(column)])
            if np.isfinite(value) and (min_columns == 1 or known.get("sd")):
                found.append({name for name, x in known.items() if abs(x - value) <= within})
        return set.intersection(*found) if len(found) >= min_columns else set()

    def is_huge(self, i: int, others: np.ndarray) -> bool:
        """Whether row `i` is far larger than many others, as the total of a long file is."""
        largest = np.fmax.reduce(np.abs(self.values[others]), axis=0, initial=0)
        return len(others) > 100 and bool((abs(self.values[i]) > 10 * largest).any())

    def subtotals(self, among: np.ndarray) -> list[int]:
        """If the rows fall into groups that each end, or each start, with their sum: those sums.

        The last row may be left over, as a grand total.
        """
        values, within = self.values, np.array([*map(self._rounding, range(len(self.rows)))])
        for rows in (among, among[::-1], among[:-1], among[-2::-1]):
            found, sizes = list[int](), list[int]()
            while len(rows) > 1:
                errors = abs(np.nancumsum(values[rows[:-1]], axis=0) - values[rows[1:]])
                if not (ends := np.flatnonzero((errors <= within[rows[1:]]).all(axis=1))).size:
                    break
                found, sizes = [*found, int(rows[ends[0] + 1])], [*sizes, int(ends[0]) + 1]
                rows = rows[ends[0] + 2 :]
            if not len(rows) and sum(size > 1 for size in sizes) > 1:
                return found + [among[-1]] * ("sum" in self.equalled(among[-1], np.array(found)))
        return []

    def _rounding(self, i: int) -> list[float]:
        """One in the last digit of each number in a row, but no more than a fiftieth of it."""
        digits = (re.sub(r"^[^.,]*[.,]?|[.,].*", "", self.rows[i].cells[j]) for j in self.columns)
        pairs = zip(digits, map(abs, self.values[i].tolist()), strict=True)
        return [min(0.99 * 0.1 ** len(decimals), 0.02 * x) + 1e-12 * x for decimals, x in pairs]


def _statistics(x: Array) -> dict[str, float]:
    if len(x) < 2:
        return {}
    with np.errstate(all="ignore"):
        sd = x.std(ddof=1) * bool(np.ptp(x))
        known = {"sum": x.sum(), "mean": x.mean(), "median": np.median(x), "count": len(x)}
        known |= {"sd": sd, "population sd": x.std(), "variance": sd**2}
        return known | {"standard error": sd / len(x) ** 0.5, "min": x.min(), "max": x.max()}

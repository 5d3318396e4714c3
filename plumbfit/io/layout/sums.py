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
        found = list[set[str]]()
        for k in np.flatnonzero(np.isfinite(self.values[i])).tolist():
            known = _statistics(self.values[others, k])
            if min_columns == 1 or known.get("sd"):
                found.append({name for name, x in known.items() if self._rounds_to(x, i, k)})
                if not found[-1]:
                    break
        return set.intersection(*found) if len(found) >= min_columns else set()

    def is_huge(self, i: int, others: np.ndarray) -> bool:
        """Whether row `i` is far larger than many others, as the total of a long file is."""
        largest = np.fmax.reduce(np.abs(self.values[others]), axis=0, initial=0)
        return len(others) > 100 and bool((abs(self.values[i]) > 10 * largest).any())

    def subtotals(self, among: np.ndarray) -> list[int]:
        """If the rows fall into groups that each end, or each start, with their sum: those sums.

        The last row may be left over, as a grand total.
        """
        for rows in (among, among[::-1], among[:-1], among[-2::-1]):
            found, sizes = list[int](), list[int]()
            while size := self._first_group(rows):
                found, sizes, rows = [*found, rows[size]], [*sizes, size], rows[size + 1 :]
            if not len(rows) and sum(size > 1 for size in sizes) > 1:
                return found + [among[-1]] * ("sum" in self.equalled(among[-1], np.array(found)))
        return []

    def _first_group(self, rows: np.ndarray) -> int:
        """How many of the first rows add up to the next one; 0 if none do."""
        totals = np.nancumsum(self.values[rows[:-1]], axis=0)
        is_near = np.isclose(totals, self.values[rows[1:]], rtol=0.03, atol=0).all(axis=1)
        for n in np.flatnonzero(is_near):
            if all(self._rounds_to(total, rows[n + 1], k) for k, total in enumerate(totals[n])):
                return int(n) + 1
        return 0

    def _rounds_to(self, x: float, i: int, k: int) -> bool:
        """Whether x is within one in the last digit of a number, and within a fiftieth of it."""
        error, size = abs(x - self.values[i, k]), abs(self.values[i, k])
        decimals = re.sub(r"^[^.,]*[.,]?|[.,].*", "", self.rows[i].cells[self.columns[k]])
        return bool(error <= min(0.99 * 0.1 ** len(decimals), 0.02 * size) + 1e-12 * size)


def _statistics(x: Array) -> dict[str, float]:
    if len(x := x[np.isfinite(x)]) < 2:
        return {}
    with np.errstate(all="ignore"):
        sd = x.std(ddof=1) * bool(np.ptp(x))
        known = {"sum": x.sum(), "mean": x.mean(), "median": np.median(x), "count": len(x)}
        known |= {"sd": sd, "population sd": x.std(), "variance": sd**2}
        return known | {"standard error": sd / len(x) ** 0.5, "min": x.min(), "max": x.max()}

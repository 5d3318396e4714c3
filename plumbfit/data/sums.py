"""Whether the numbers in a row are a statistic of other rows, such as their sum."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plumbfit.arrays import Array
from plumbfit.data import cells
from plumbfit.data.records import Record


@dataclass(frozen=True)
class Sums:
    """The numbers in some `columns` of the rows.

    Attributes:
        named: The rows that may be summaries, and so count towards none.
        is_whole: Whether these are all the rows of the table, and not only a block of them.
    """

    rows: Sequence[Record]
    columns: Sequence[int]
    named: Collection[int]
    is_whole: bool

    def of(self, i: int) -> set[str] | None:
        """The statistics that row `i` equals: of all others, or of the run just above or below.

        Of a block, only a sum can be told, by dwarfing the rows above it; else this is None.
        """
        plain = np.flatnonzero(self._plain & (np.arange(len(self.rows)) != i))
        if not self.is_whole:
            largest = np.fmax.reduce(np.abs(self._values[plain]), axis=0, initial=0)
            return (
                {"sum"}
                if len(plain) > 100 and (abs(self._values[i]) > 10 * largest).any()
                else None
            )
        runs = np.split(plain, np.flatnonzero(np.diff(plain) > 1) + 1)
        below = sum(len(run) > 0 and run[0] < i for run in runs)
        groups = (plain, *runs[max(below - 1, 0) : below + 1])
        return set[str]().union(*(self.equal(i, group, every=True) for group in groups))

    def equal(self, i: int, group: range | np.ndarray, every: bool = False) -> set[str]:
        """Which of sum and mean, or of `every` statistic, row `i` equals to its last digit."""
        if not self.is_whole:
            return set()
        group, found = np.asarray(group, dtype=int), list[set[str]]()
        for k, j in enumerate(self.columns):
            value, others = self._values[i, k], self._values[group[self._plain[group]], k]
            others = others[np.isfinite(others)]
            if np.isfinite(value) and len(others) < 2:
                return set()
            if np.isfinite(value) and (every or np.ptp(others)):
                places = len([*re.split("[.,]", self.rows[i].cells[j])[1:], ""][0])
                within = min(0.51 * 10.0**-places, 0.02 * abs(value)) + 1e-12 * abs(value)
                known = _statistics(others, every)
                found.append({name for name, x in known.items() if abs(x - value) <= within})
                if not found[-1]:
                    break
        return set.intersection(*found) if len(found) > (not every) else set()

    @cached_property
    def _plain(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.rows)), [*self.named])

    @cached_property
    def _values(self) -> Array:
        found = [[cells.rough_number(row.cells[j]) for j in self.columns] for row in self.rows]
        return np.array(found).reshape(len(self.rows), len(self.columns))


def _statistics(x: Array, every: bool) -> dict[str, float]:
    with np.errstate(all="ignore"):
        known: dict[str, float] = {"sum": x.sum(), "mean": x.sum() / len(x)}
        if every:
            sd = x.std(ddof=1)
            known |= {"sd": sd, "standard error": sd / len(x) ** 0.5, "variance": sd**2}
            known |= {"median": np.median(x), "min": x.min(), "max": x.max(), "count": len(x)}
    return known

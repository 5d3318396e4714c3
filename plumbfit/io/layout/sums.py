"""Whether the numbers in a row are a statistic of other rows, such as their sum."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from plumbfit.arrays import Array
from plumbfit.io.columns import cells
from plumbfit.io.layout.records import Record

# All but the digits after the decimal mark.
_DECIMALS = re.compile(r"^[^.,]*[.,]?|[.,].*")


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
    _known: dict[tuple[int, int], list[dict[str, float]]] = field(default_factory=dict, init=False)

    def of(self, i: int) -> set[str] | None:
        """The statistics that named row `i` equals: of a run beside it or, at an end, of all.

        Of a block, None unless it equals one of a run, or is shown to be a sum by its size.
        """
        at, edges = int(np.searchsorted(self._plain, i)), self._edges
        k = int(np.searchsorted(edges, at))
        runs = [(edges[n], edges[n + 1]) for n in (k - 1, k) if 0 <= n < len(edges) - 1]
        found = set[str]().union(*(self._equal(i, *run) for run in runs))
        if self.is_whole:
            is_outside = at in (0, len(self._plain))
            return found | self._equal(i, 0, len(self._plain)) if is_outside else found
        return found or ({"sum"} if self._dwarfs(i, len(self._plain)) else None)

    def above(self, i: int, end: int) -> set[str]:
        """The statistics of the rows before `end` that row `i` equals, in two columns at least."""
        stop = int(np.searchsorted(self._plain, end))
        if not self.is_whole:
            return {"sum"} if self._dwarfs(i, stop) else set()
        return self._equal(i, 0, stop, least=2)

    def is_total_first(self) -> bool:
        return self.is_whole and "sum" in self._equal(0, 1, len(self._plain), least=2)

    def subtotals(self) -> list[int]:
        """If the whole table falls into groups that each end, or each start, with their sum."""
        plain, values = self._plain, self._values
        for rows in (plain, plain[::-1], plain[:-1], plain[-2::-1]) if self.is_whole else ():
            found, sizes = list[int](), list[int]()
            while len(rows) > 1:
                gaps = abs(np.nancumsum(values[rows[:-1]], axis=0) - values[rows[1:]])
                if not (ends := np.flatnonzero((gaps <= self._within[rows[1:]]).all(axis=1))).size:
                    break
                found, sizes = [*found, int(rows[ends[0] + 1])], [*sizes, int(ends[0]) + 1]
                rows = rows[ends[0] + 2 :]
            if not len(rows) and sum(size > 1 for size in sizes) > 1:
                last = plain[-1]
                is_total = (
                    abs(values[found].sum(axis=0) - values[last]) <= self._within[last]
                ).all()
                return [*found, *[int(last)] * bool(is_total)]
        return []

    def _equal(self, i: int, start: int, stop: int, least: int = 1) -> set[str]:
        """Of a slice of the plain rows. With `least` above 1, a constant column does not count."""
        if (start, stop) not in self._known:
            self._known[start, stop] = [*map(_statistics, self._values[self._plain[start:stop]].T)]
        found = [
            {name for name, x in known.items() if abs(x - self._values[i, k]) <= self._within[i, k]}
            for k, known in enumerate(self._known[start, stop])
            if np.isfinite(self._values[i, k]) and (least == 1 or known.get("sd"))
        ]
        return set.intersection(*found) if len(found) >= least else set()

    def _dwarfs(self, i: int, stop: int) -> bool:
        largest = np.fmax.reduce(np.abs(self._values[self._plain[:stop]]), axis=0, initial=0)
        return stop > 100 and bool((abs(self._values[i]) > 10 * largest).any())

    @cached_property
    def _plain(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.rows)), [*self.named])

    @cached_property
    def _edges(self) -> list[int]:
        """Where, among the plain rows, each unbroken run starts; and where the last one ends."""
        return [0, *(np.flatnonzero(np.diff(self._plain) > 1) + 1).tolist(), len(self._plain)]

    @cached_property
    def _within(self) -> Array:
        """One in the last digit of each number, but no more than a fiftieth of it."""
        places = [[len(_DECIMALS.sub("", row.cells[j])) for j in self.columns] for row in self.rows]
        digit, size = 10.0 ** -np.reshape(places, self._values.shape), abs(self._values)
        return np.asarray(np.minimum(0.99 * digit, 0.02 * size) + 1e-12 * size)

    @cached_property
    def _values(self) -> Array:
        found = [[cells.rough_number(row.cells[j]) for j in self.columns] for row in self.rows]
        return np.array(found).reshape(len(self.rows), len(self.columns))


def _statistics(x: Array) -> dict[str, float]:
    if len(x := x[np.isfinite(x)]) < 2:
        return {}
    with np.errstate(all="ignore"):
        sd = x.std(ddof=1) * bool(np.ptp(x))
        known = {"sum": x.sum(), "mean": x.mean(), "median": np.median(x), "count": len(x)}
        known |= {"sd": sd, "population sd": x.std(), "variance": sd**2}
        return known | {"standard error": sd / len(x) ** 0.5, "min": x.min(), "max": x.max()}

"""What streaming keeps of the rows: their summary and a random sample, merged part by part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.checks import Tally
from plumbfit.design.design import Design, Observed
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary

SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 1 << 21
_FAN_IN = 4  # How many results each task of Dask merges.


def sample_size(width: int) -> int:
    """How many rows a streamed fit keeps, if it has as many."""
    return min(SAMPLE_ROWS, _SAMPLE_CELLS // width)


class _Kept(NamedTuple):
    """Each row draws a random key, and those with the smallest keys are a uniform sample."""

    summary: Summary
    sample: Rows
    keys: Array

    def thinned(self) -> "_Kept":
        """With the sample cut to size. It is a copy, so the rows that it came from can be freed."""
        size = min(sample_size(self.summary.width), len(self.keys))
        picked = np.sort(np.argpartition(self.keys, size - 1)[:size])
        return _Kept(self.summary, self.sample[picked], self.keys[picked])


@dataclass(frozen=True, eq=False)
class Reduced:
    """The count of some rows, and what is kept of the complete ones, if there are any."""

    tally: Tally
    kept: _Kept | None = None

    @classmethod
    def of(cls, rows: Rows, summary: Summary | None, tally: Tally, seed: Any) -> Self:
        """`seed` must differ from part to part, since it draws the keys of the sample."""
        if summary is None:
            return cls(tally)
        keys = np.random.default_rng(seed).random(len(rows))
        return cls(tally, _Kept(summary, rows, keys).thinned())

    def __add__(self, other: "Reduced") -> "Reduced":
        a, b = self.kept, other.kept
        if a is None or b is None:
            return Reduced(self.tally + other.tally, a or b)
        both = _Kept(
            a.summary + b.summary, Rows.joined([a.sample, b.sample]), np.r_[a.keys, b.keys]
        )
        return Reduced(self.tally + other.tally, both.thinned())

    def observed(self, design: Design) -> Observed:
        self.tally.require_rows()
        assert self.kept is not None
        (summary, sample, _), notes = self.kept, self.tally.notes
        if len(sample) < summary.n:
            notes += (
                f"Streamed: the fit is of all {summary.n:,} rows, and keeps a random sample of "
                f"{len(sample):,} for plots and checks.",
            )
        return Observed(design, sample, summary, self.tally.left_out, notes)


def fold_delayed(parts: Sequence[Any], merge: Callable[[Any, Any], Any] = add) -> Any:
    """Merge delayed results in a tree, in their order, on whichever scheduler is active."""
    import dask

    while len(parts) > 1:
        groups = [list(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        parts = [dask.delayed(reduce)(merge, group) for group in groups]
    return parts[0].compute()

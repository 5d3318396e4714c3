"""Rows too many to hold, as their summary and a sample, merged in any order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.data.checks import Tally
from plumbfit.data.design import Design, Observed
from plumbfit.data.rows import Rows
from plumbfit.data.summary import Summary

SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 1 << 21
_FAN_IN = 4


@dataclass(frozen=True, eq=False)
class Reduced:
    """Each row draws a random key, and those with the smallest keys are a uniform sample."""

    tally: Tally
    summary: Summary | None = None
    sample: Rows | None = None
    keys: Array | None = None

    @classmethod
    def of(cls, rows: Rows, summary: Summary | None, tally: Tally, seed: Any) -> Self:
        """`seed` tells these rows from the others."""
        if summary is None:
            return cls(tally)
        return cls(tally, summary, *_thinned(rows, np.random.default_rng(seed).random(len(rows))))

    def __add__(self, other: "Reduced") -> "Reduced":
        tally = self.tally + other.tally
        if self.sample is None or other.sample is None:
            only = other if self.sample is None else self
            return Reduced(tally, only.summary, only.sample, only.keys)
        assert self.summary and other.summary and self.keys is not None and other.keys is not None  # noqa: PT018
        sample, keys = Rows.joined([self.sample, other.sample]), np.r_[self.keys, other.keys]
        return Reduced(tally, self.summary + other.summary, *_thinned(sample, keys))

    def observed(self, design: Design, notes: tuple[str, ...] = ()) -> Observed:
        self.tally.require_rows()
        assert self.summary is not None
        assert self.sample is not None
        notes += self.tally.notes
        if len(self.sample) < self.summary.n:
            notes += (
                f"Streamed: the fit is of all {self.summary.n:,} rows, and keeps a random sample "
                f"of {len(self.sample):,} for plots and checks.",
            )
        return Observed(design, self.sample, self.summary, self.tally.left_out, notes)


def fold_delayed(parts: Sequence[Any], merge: Callable[[Any, Any], Any] = add) -> Any:
    """Merge delayed results in a tree, in their order, on whichever scheduler is active."""
    import dask

    while len(parts) > 1:
        groups = [list(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        parts = [dask.delayed(reduce)(merge, group) for group in groups]
    return parts[0].compute()


def _thinned(rows: Rows, keys: Array) -> tuple[Rows, Array]:
    size = min(SAMPLE_ROWS, _SAMPLE_CELLS // rows.phi.shape[1])
    picked = (
        np.arange(len(rows)) if len(rows) <= size else np.sort(np.argpartition(keys, size)[:size])
    )
    return rows[picked], keys[picked]

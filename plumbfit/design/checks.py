"""Missing values and unusable ones, whether the rows come as a table or as arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from plumbfit.arrays import Array, as_floats, as_vector
from plumbfit.errors import InputError, Place, counted


@dataclass(frozen=True)
class Tally:
    """How many rows there were, and why some are not used.

    Attributes:
        missing: The number of missing values, by column.
        first: Where the first row that lacks one is.
        skipped: The number of lines that held no data, by their kind.
    """

    given: int = 0
    left_out: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    first: str = ""
    skipped: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(
        cls, given: int, gaps: Mapping[str, np.ndarray], place: Place
    ) -> tuple[Self, np.ndarray | None]:
        """From masks of missing values. Also the positions of the complete rows, unless all are."""
        missing = +Counter({name: int(mask.sum()) for name, mask in gaps.items()})
        if not missing:
            return cls(given), None
        lacking = np.logical_or.reduce([gaps[name] for name in missing])
        kept = np.flatnonzero(~lacking)
        return cls(given, given - len(kept), missing, place(int(lacking.argmax()))), kept

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.given + other.given,
            self.left_out + other.left_out,
            self.missing + other.missing,
            self.first or other.first,
            self.skipped + other.skipped,
        )

    @property
    def notes(self) -> tuple[str, ...]:
        skipped = [f"Skipped {counted(n, kind)}." for kind, n in self.skipped.items()]
        if not self.left_out:
            return tuple(skipped)
        where = "the first is " * (self.left_out > 1) + self.first
        reason = f"with a missing value in {self._columns} ({where})"
        return (*skipped, f"Left out {counted(self.left_out, 'row')} {reason}.")

    def require_rows(self) -> None:
        if self.given == self.left_out:
            why = f": all {self.given:,} lack a value, in {self._columns}" if self.given else ""
            skipped = self.notes[: len(self.skipped)]
            raise InputError(" ".join([f"There are no rows to fit{why}.", *skipped]))

    @property
    def _columns(self) -> str:
        if len(self.missing) == 1:
            return next(iter(self.missing))
        shown = [f"{name} ({count:,})" for name, count in self.missing.most_common(5)]
        return ", ".join(shown) + " and others" * (len(self.missing) > 5)


def error_bars_of(values: Any, length: int, place: Place) -> Array | None:
    """One for each row, from a number or an array. NaN stands for a missing one."""
    if values is None:
        return None
    err = as_floats(values, "sigma")
    err = np.full(length, err) if err.ndim == 0 else as_vector(err, "sigma", length).copy()
    bad = np.flatnonzero((err <= 0) | np.isinf(err))
    if len(bad):
        raise InputError(
            f"Error bars must be positive and finite, but {place(bad[0])} has {err[bad[0]]:g}."
        )
    return err


def require_finite(matrix: Array, names: Sequence[str], place: Place) -> None:
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        what = "infinite" if np.isinf(matrix[row, column]) else "not a number"
        raise InputError(f"{names[column]} is {what} in {place(row)}.")

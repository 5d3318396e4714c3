"""Coordinates in which the likelihood and the prior are both diagonal.

With v = v0 + B u, the sum of squares is Σ (c_i u_i - d_i)² + rss and the prior's is Σ (s_i u_i)².
So for any α and β the u_i are independent, with precision β c_i² + α s_i², and w_N, V_N and the
evidence are sums of D terms (Bishop 2006, section 3.5, for a general V0). This is the generalised
SVD of the data's factor and the prior's root, so it needs neither to be invertible.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from plumbfit.analytic.linear.gsvd import diagonalise
from plumbfit.analytic.linear.squares import Squares
from plumbfit.arrays import Array
from plumbfit.spec import Prior

_STACKED = ("basis", "c", "s", "d", "intercept", "rss", "rounding", "log_unit", "constant")


@dataclass(frozen=True, eq=False)
class Spectra:
    """A likelihood and a prior, diagonalised at each of K values of θ.

    Attributes:
        n: The number of rows.
        origin: v0, the prior mean.
        both: The coordinates that the data and the prior both constrain. In those before them the
            prior is flat (s = 0), and of those after them the data say nothing (c = 0).
        basis: B, of shape (K, D, D).
        c, s, d: Of shape (K, D).
        intercept: The prior's `intercept` row, in u. Its own direction is the first, which is flat.
        rss, rounding, log_unit: As in `Squares`. So β / unit stands for β above.
        constant: The part of the log evidence that is free of α and β.
    """

    n: int
    origin: Array
    both: slice
    basis: Array
    c: Array
    s: Array
    d: Array
    intercept: Array | None
    rss: Array
    rounding: Array
    log_unit: Array
    constant: Array

    @classmethod
    def of(
        cls,
        squares: Squares,
        prior: Prior,
        log_precision: Array | None = None,
        log_ratio: float | None = None,
    ) -> Self:
        """Diagonalise.

        Args:
            log_precision: The log of a factor on α for each row of the prior's root, as (K, R).
            log_ratio: The log α/β at which to be most accurate. By default, that at which the
                data and the prior weigh alike.
        """
        n, factor, target, rss, log_unit, log_errors, rounding = squares
        (_, rank, width), root, constant = (
            factor.shape,
            prior.root[None],
            prior.log_det - log_errors,
        )
        if log_precision is not None and log_precision.any():
            log_sd = -np.clip(log_precision, -200, 200) / 2
            root, constant = root * np.exp(-log_sd)[..., None], constant - log_sd.sum(axis=1)
        if log_ratio is None:
            scale = _balance(factor, root)
        else:
            scale = np.exp(np.clip(log_ratio + log_unit, -400, 400) / 2)[:, None]
        basis, left, c, s, log_det = diagonalise(factor, scale[..., None] * root)
        both = slice(width - len(prior.root), rank)
        c[:, both], s[:, both] = np.maximum(c[:, both], 1e-100), np.maximum(s[:, both], 1e-100)
        d = np.zeros_like(c)
        d[:, :rank] = np.vecmat(target - factor @ prior.mean, left)
        s /= scale
        log_det -= np.log(c[:, : both.start]).sum(axis=1) + np.log(s[:, rank:]).sum(axis=1)
        constant = constant + log_det - n / 2 * math.log(2 * math.pi)
        intercept = None
        if prior.intercept is not None:
            # Entries that are only rounding error become 0, so that `moved` can leave them out.
            intercept = prior.intercept @ basis
            intercept[np.abs(intercept) < 1e-13 * (np.abs(prior.intercept) @ np.abs(basis))] = 0.0
        stacked = (basis, c, s, d, intercept, rss, rounding, log_unit, constant)
        return cls(n, prior.mean, both, *stacked)

    def __len__(self) -> int:
        return len(self.c)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        return replace(self, **{name: x[which] for name, x in self._stacked.items()})

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        stacks: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in parts[0]._stacked
        }
        return replace(parts[0], **stacks)

    @property
    def resolved(self) -> bool:
        """Whether c/s keeps 12 digits in every direction.

        If not, the spectra are accurate only within some ten orders of magnitude of the α/β at
        which they were made.
        """
        c = self.c[:, self.both]
        return bool(np.minimum(c**2, 1 - c**2).min(initial=1.0) > 1e-8)

    @cached_property
    def moved(self) -> int:
        """How many of the coordinates the data act on. The rest keep the prior N(0, 1/αs²)."""
        rank = self.both.stop
        reaches_further = self.intercept is not None and self.intercept[:, rank:].any()
        return int(self.c.shape[1] if reaches_further else rank)

    @cached_property
    def d_squared(self) -> Array:
        """Where both constrain. It is at least y's rounding: see `Summary.least_squares`."""
        return np.maximum(self.d[:, self.both] ** 2, self.rounding[:, None] / self.n)

    @cached_property
    def squares(self) -> Array:
        """c² and s² where both constrain, along a last axis."""
        return np.concatenate([self.c[:, self.both, None], self.s[:, self.both, None]], axis=2) ** 2

    @property
    def _stacked(self) -> dict[str, Any]:
        return {name: x for name in _STACKED if (x := getattr(self, name)) is not None}


def _balance(factor: Array, root: Array) -> Array:
    """The factor on the prior's root that makes its typical column as long as the data's."""
    data, prior = np.linalg.norm(factor, axis=1), np.linalg.norm(root, axis=1)
    shared = (data[0] > 0) & (prior[0] > 0)
    log_ratios = np.log(data[:, shared] / prior[:, shared])
    return np.asarray(np.exp(log_ratios.sum(axis=1, keepdims=True) / max(shared.sum(), 1)))

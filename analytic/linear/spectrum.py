"""Coordinates in which the likelihood and the prior are both diagonal.

With v = v0 + B u, the sum of squares is Σ (c_i u_i - d_i)² + rss and the prior's is Σ (s_i u_i)².
So for any α and β the u_i are independent, with precision β c_i² + α s_i², and w_N, V_N and the
evidence are sums of D terms (Bishop 2006, section 3.5, for a general V0). This is the generalised
SVD of the data's factor and the prior's root, so it needs neither to be invertible.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.linear.gsvd import diagonalise
from plumbfit.arrays import Array, blocks
from plumbfit.design.summary import Summary
from plumbfit.spec import Prior


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One likelihood and one prior, diagonalised. Throughout, a = log α and b = log β.

    Attributes:
        basis: B. Its columns are first the directions in which the prior is flat (s = 0), then
            those that `both` constrain, then those that the data say nothing about (c = 0).
        origin: v0, the prior mean.
        level: The prior's `level` row, in u. Its own direction is the flat one, the first.
        constant: The part of the log evidence that is free of α and β.
        resolved: Whether c/s keeps 12 digits in every direction. If not, the spectrum is accurate
            only within some ten orders of magnitude of the α/β at which it was made.
    """

    basis: Array
    origin: Array
    c: Array
    s: Array
    d: Array
    both: slice
    level: Array | None
    summary: Summary
    constant: float
    resolved: bool

    @classmethod
    def of(cls, summary: Summary, prior: Prior, log_ratio: float | None = None) -> Self:
        """Diagonalise at α/β = exp(log_ratio); by default, where data and prior weigh alike."""
        factor, target, _ = summary.least_squares
        prior.require_determined(summary)
        rank, flat = len(factor), summary.width - len(prior.root)
        scale = _balance(factor, prior.root) if log_ratio is None else math.exp(log_ratio / 2)
        basis, left, c, s, log_det = diagonalise(factor, scale * prior.root)
        both = slice(flat, rank)
        resolved = bool(np.minimum(c, s)[both].min(initial=1.0) > 1e-4)
        c[both], s[both] = np.maximum(c[both], 1e-100), np.maximum(s[both], 1e-100)
        d = np.zeros_like(c)
        d[:rank] = (target - factor @ prior.mean) @ left
        constant = prior.log_det + log_det - summary.n / 2 * math.log(2 * math.pi)
        constant -= summary.log_errors
        level = None if prior.level is None else prior.level @ basis
        if level is not None and prior.level is not None:
            # Until the rows change, the level is their mean, and so has no part beyond them.
            level[np.abs(level) < 1e-13 * (np.abs(prior.level) @ np.abs(basis))] = 0.0
        return cls(basis, prior.mean, c, s / scale, d, both, level, summary, constant, resolved)

    @property
    def moved(self) -> int:
        """How many of the coordinates the data act on. The rest keep the prior N(0, 1/αs²)."""
        rank = self.both.stop
        return len(self.c) if self.level is not None and self.level[rank:].any() else rank

    @cached_property
    def squares(self) -> Array:
        """d² where both constrain, and no less than y's rounding (see `Summary.least_squares`)."""
        return np.maximum(self.d[self.both] ** 2, self.summary.rounding / self.summary.n)

    def log_evidence(self, a: Array, b: Array) -> Array:
        """log p(y | α, β) + β rss / 2 at each pair; up to a constant, if the prior is improper."""
        parts = blocks(len(a), self.both.stop + 1)
        return np.concatenate([self._log_evidence(a[part], b[part]) for part in parts])

    def misfit(self, b: Array) -> Array:
        """β rss / 2: what the part of y that no weights can fit takes off the log evidence."""
        rss = self.summary.least_squares.rss
        return bounded_exp(b + math.log(rss / 2)) if rss else np.zeros(len(b))

    def precisions(self, a: Array, b: Array) -> tuple[Array, Array, Array]:
        """log max(α, β); and in that unit, so that no tail overflows, β and β c² + α s².

        The last has a row for each direction that both constrain, and a column for each pair.
        """
        top = np.maximum(a, b)
        relative = np.exp([b - top, a - top])
        return top, relative[0], self._squared_lengths @ relative

    @cached_property
    def _squared_lengths(self) -> Array:
        return np.column_stack([self.c[self.both], self.s[self.both]]) ** 2

    def _log_evidence(self, a: Array, b: Array) -> Array:
        flat, rank = self.both.start, self.both.stop
        top, beta, precision = self.precisions(a, b)
        log_det = np.log(precision).sum(axis=0) + (rank - flat) * (top - a) + flat * b
        log_det += 2 * np.log(self.c[:flat]).sum() + 2 * np.log(self.s[rank:]).sum()
        variance = 1 / precision
        conflict = (self.squares * self.s[self.both] ** 2) @ variance
        error = bounded_exp(a + b - top + np.log(conflict + 1e-300))
        if self.level is not None:
            # The level's prior acts as one more observation: of `level @ u`, with value 0.
            g, c, d = self.level, self.c, self.d
            mean = g[0] * d[0] / c[0] + beta * ((g * c * d)[self.both] @ variance)
            rest = bounded_exp(-top) * (g[self.both] ** 2 @ variance)
            rest += bounded_exp(-a) * np.sum((g[rank:] / self.s[rank:]) ** 2)
            log_spread = np.logaddexp(np.log1p(rest), 2 * math.log(abs(g[0]) / c[0]) - b)
            log_det += log_spread
            error += mean**2 * np.exp(-log_spread)
        return np.asarray(self.constant + 0.5 * (self.summary.n * b - log_det - error))


def _balance(factor: Array, root: Array) -> float:
    """The factor on the prior's root that makes its typical column as long as the data's."""
    data, prior = np.linalg.norm(factor, axis=0), np.linalg.norm(root, axis=0)
    shared = (data > 0) & (prior > 0)
    return float(np.exp(np.log(data[shared] / prior[shared]).mean())) if shared.any() else 1.0

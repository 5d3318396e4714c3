"""Inverse prediction: p(x | readings) ∝ p(readings | x), under a flat prior on a range of x."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from plumbfit.analytic.held_out import LOG_ROOT_2PI
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.posterior import Posterior
from plumbfit.analytic.sampled_marginals import StudentReadings, student_logpdf
from plumbfit.arrays import Array, blocks
from plumbfit.data.rows import Points

_START, _SPLIT, _ROUNDS = 1025, 4, 24


def log_likelihood(posterior: Posterior, at: Points, readings: Array, err: Array | None) -> Array:
    """log p(readings | x) at each point, with the curve and the noise integrated out.

    Gaussian readings enter through their precision-weighted mean, so the noise is that which the
    calibration found, however well they agree. Student-t readings have no such summary.
    """

    def of(points: Points) -> Array:
        def reading(bar: float | None) -> Mixture:
            found = posterior.reading(replace(points, err=bar and np.full(len(points), bar)))
            assert isinstance(found, Mixture)
            return found

        # A sampled curve has no variance within a draw.
        curve = getattr(posterior.curve(points.phi), "variances", 0.0)
        precision, pull, log_terms = np.zeros(()), np.zeros(()), np.zeros(())
        for bar in [None] if err is None else np.unique(err):
            one, values = reading(bar), readings if err is None else readings[err == bar]
            centres = one.mean[:, None] + one.offsets
            if isinstance(one, StudentReadings):
                each = (student_logpdf((y - centres) / one.scales, one.nu) for y in values)
                log_terms = log_terms + sum(each) - len(values) * np.log(one.scales)
            else:
                share = len(values) / np.maximum(one.variances - curve, 1e-16 * one.variances)
                precision, pull = precision + share, pull + share * (values.mean() - centres)
        if precision.any():
            variance = curve + 1 / precision
            log_terms = (
                -0.5 * ((pull / precision) ** 2 / variance + np.log(variance)) - LOG_ROOT_2PI
            )
        return np.asarray(logsumexp(log_terms, b=one.weight, axis=1))

    with np.errstate(over="ignore"):
        return np.concatenate([of(at[rows]) for rows in blocks(len(at), posterior.size)])


class Region(NamedTuple):
    """One piece of the region of highest density, and the probability of the peak it lies on."""

    mode: float
    lower: float
    upper: float
    probability: float


@dataclass(frozen=True, eq=False)
class Density:
    """A normalised density, linear between the points `x`."""

    x: Array
    value: Array

    @classmethod
    def of(
        cls, log_density: Callable[[Array], Array], low: float, high: float, marks: Array
    ) -> Self:
        """Split the cells beside any peak, and those that hold mass, until the density is smooth.

        `marks` are places where it may have structure too fine for an even scan of the range.
        """
        x = np.union1d(np.linspace(low, high, _START), marks[(low < marks) & (marks < high)])
        logs = log_density(x)
        for _ in range(_ROUNDS):
            rough = _rough_cells(x, logs)
            steps = np.diff(x)[rough, None] * np.arange(1, _SPLIT) / _SPLIT
            more = np.setdiff1d(x[:-1][rough, None] + steps, x)
            if not len(more):
                break
            order = np.argsort(np.r_[x, more])
            x, logs = np.r_[x, more][order], np.r_[logs, log_density(more)][order]
        value = np.exp(logs - logs.max())
        return cls(x, value / np.trapezoid(value, x))

    @cached_property
    def mean(self) -> float:
        return float(np.trapezoid(self.x * self.value, self.x))

    @property
    def sd(self) -> float:
        return math.sqrt(np.trapezoid((self.x - self.mean) ** 2 * self.value, self.x))

    def quantile(self, p: Array) -> Array:
        return np.asarray(np.interp(p, self._cumulative, self.x))

    def regions(self, prob: float) -> list[Region]:
        """The shortest set of intervals that holds `prob`, from left to right."""
        low, high = 0.0, float(self.value.max())
        for _ in range(60):
            level = (low + high) / 2
            mass = np.diff(np.interp(self._above(level), self.x, self._cumulative)).sum()
            low, high = (level, high) if mass >= prob else (low, level)
        ends = self._above(low)
        inside = [slice(*np.searchsorted(self.x, pair, "left") + np.array([0, 1])) for pair in ends]
        peaks = [part.start + int(self.value[part].argmax()) for part in inside]
        valleys = [i + int(self.value[i:j].argmin()) for i, j in pairwise(peaks)]
        masses = np.diff(self._cumulative[[0, *valleys, -1]])
        return [
            Region(*map(float, row)) for row in zip(self.x[peaks], *ends.T, masses, strict=True)
        ]

    @cached_property
    def _cumulative(self) -> Array:
        return np.r_[0.0, np.cumsum(np.diff(self.x) * (self.value[1:] + self.value[:-1]) / 2)]

    def _above(self, level: float) -> Array:
        """The two ends of each interval in which the density exceeds `level`."""
        x, gap = self.x, self.value - level
        over = gap > 0
        i = np.flatnonzero(over[1:] != over[:-1])
        crossings = x[i] + (x[i + 1] - x[i]) * gap[i] / (gap[i] - gap[i + 1])
        return np.r_[x[:1][over[:1]], crossings, x[-1:][over[-1:]]].reshape(-1, 2)


def _rough_cells(x: Array, logs: Array) -> np.ndarray:
    change, padded = np.abs(np.diff(logs)), np.pad(logs, 1, constant_values=-np.inf)
    peak = (logs >= padded[:-2]) & (logs >= padded[2:])
    # A sharp peak can lie between two points of equal height, so its other side counts too.
    steep = peak & (logs - np.minimum(np.r_[logs[0], logs[:-1]], np.r_[logs[1:], logs[-1]]) > 1e-3)
    mass = np.diff(x) * np.exp(np.maximum(logs[:-1], logs[1:]) - logs.max())
    return np.asarray(
        steep[:-1] | steep[1:] | (mass * np.minimum(change, 1) ** 2 > 1e-6 * mass.sum())
    )

"""Inverse prediction: p(x | readings) ∝ p(readings | x), under a flat prior on a range of x."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc, chdtrc, logsumexp, ndtr, stdtr

from plumbfit.analytic.components.student import student_logpdf
from plumbfit.analytic.interface import Posterior
from plumbfit.analytic.mixture import LOG_ROOT_2PI, Mixture
from plumbfit.analytic.nonlinear.posterior import CurvePosterior
from plumbfit.analytic.student_mixture import StudentMixture
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points
from plumbfit.errors import InputError

_START, _SPLIT, _ROUNDS = 1025, 4, 24
_MOST_POINTS = 300_000


@dataclass(frozen=True, eq=False)
class NewReadings:
    """Readings at one unknown x, with the curve and the noise integrated out.

    Gaussian readings enter through their precision-weighted mean, so the noise is that which the
    calibration found, however well they agree. Student-t readings have no such summary: each
    enters the likelihood, and `tail` is roughly that of their median.
    """

    posterior: Posterior
    values: Array
    err: Array | None

    def log_likelihood(self, at: Points) -> Array:
        """log p(readings | x) at each point."""
        parts = blocks(len(at), self.posterior.size)
        with np.errstate(over="ignore"):
            return np.concatenate([self._log_likelihood(at[rows]) for rows in parts])

    def coarser(self) -> Iterator[Self]:
        """With the fewer nodes that may be enough for a curve of several unknowns."""
        if isinstance(self.posterior, CurvePosterior):
            yield from (replace(self, posterior=each) for each in self.posterior.coarser())

    def tail(self, at: Points) -> Array:
        """The probability, at each point, of readings still further out on the same side."""
        one, z, _ = self._pooled(at)
        below = (stdtr(one.nu, z) if isinstance(one, StudentMixture) else ndtr(z)) @ one.weight
        return np.asarray(np.minimum(below, 1 - below))

    def agreement(self, at: Points) -> tuple[float, float]:
        """The probability that replicates at this one point would differ as much as these do.

        With it comes their spread, in units of the noise.
        Student-t noise allows for outliers, so there it asks that most lie near their median.
        """
        n = len(self.values)
        if n == 1:
            return 1.0, 0.0
        curve = getattr(self.posterior.curve_at(at), "variances", 0.0)
        groups = list(self._by_error_bar(at))
        y = np.concatenate([values for *_, values in groups])[:, None]
        variances = np.vstack(
            [np.repeat(_noise(one, curve), len(values), axis=0) for one, _, values in groups]
        )
        if isinstance(one := groups[0][0], StudentMixture):
            half = (n + 1) // 2
            squares = np.sort((y - np.median(y)) ** 2 / variances, axis=0)[-half]
            chances = betainc(half, n - half + 1, 2 * stdtr(one.nu, -np.sqrt(squares)))
        else:
            mean = np.average(y + 0 * variances, axis=0, weights=1 / variances)
            squares = np.sum((y - mean) ** 2 / variances, axis=0) / (n - 1)
            chances = chdtrc(n - 1, (n - 1) * squares)
        return float(chances @ one.weight), math.sqrt(squares @ one.weight)

    def _log_likelihood(self, at: Points) -> Array:
        one, z, sd = self._pooled(at)
        terms = -0.5 * z * z - np.log(sd) - LOG_ROOT_2PI
        if isinstance(one, StudentMixture):
            each_reading = (
                student_logpdf((y - centres) / each.scales, one.nu) - np.log(each.scales)
                for each, centres, values in self._by_error_bar(at)
                for y in values
            )
            terms = sum(each_reading, np.zeros(()))
        return np.asarray(logsumexp(terms, b=one.weight, axis=1))

    def _pooled(self, at: Points) -> tuple[Mixture, Array, Array]:
        """One reading's distribution; then the z and sd of them all, at each point and node."""
        # A sampled curve has no variance within a draw.
        curve = getattr(self.posterior.curve_at(at), "variances", 0.0)
        precision, total = np.zeros(()), np.zeros(())
        for one, centres, values in self._by_error_bar(at):
            typical = np.median(values) if isinstance(one, StudentMixture) else values.mean()
            share = len(values) / _noise(one, curve)
            precision, total = precision + share, total + share * (typical - centres)
        sd = np.sqrt(curve + 1 / precision)
        if not self.posterior.exact:
            # Precise readings would show each draw as a peak: smooth at Silverman's bandwidth.
            spread = np.ptp(np.quantile(one.offsets, [0.25, 0.75], axis=1), axis=0) / 1.34
            sd = np.maximum(sd, spread[:, None] * self.posterior.size**-0.2)
        return one, total / precision / sd, sd

    def _by_error_bar(self, at: Points) -> Iterator[tuple[Mixture, Array, Array]]:
        for bar in [None] if self.err is None else np.unique(self.err):
            one = self.posterior.reading(replace(at, err=bar and np.full(len(at), bar)))
            assert isinstance(one, Mixture)
            values = self.values if bar is None else self.values[self.err == bar]
            origin, offsets = one.centres
            yield one, origin[:, None] + offsets, values


def _noise(reading: Mixture, curve: Array | float) -> Array:
    """The part of a reading's variance, at each point and node, that is not the curve's."""
    return np.asarray(np.maximum(reading.variances - curve, 1e-16 * reading.variances))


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
            if len(x) + len(more) > _MOST_POINTS:
                raise InputError(
                    f"The curve meets the readings too many times from {low:g} to {high:g} to "
                    "resolve them all. Give a narrower range as between=."
                )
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

    @property
    def mode(self) -> float:
        return float(self.x[self.value.argmax()])

    @property
    def mass_beyond(self) -> tuple[float, float]:
        """Roughly, the most that a range reaching twice as far would add below and above."""
        reach = np.abs(self.x[[0, -1]] - self.mean) + self.sd
        below, above = self.value[[0, -1]] * reach
        return float(below), float(above)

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
        cells = np.diff(self.x) * (self.value[1:] + self.value[:-1]) / 2
        return np.cumulative_sum(cells, include_initial=True)

    def _above(self, level: float) -> Array:
        """The two ends of each interval in which the density exceeds `level`."""
        x, gap = self.x, self.value - level
        over = gap > 0
        i = np.flatnonzero(over[1:] != over[:-1])
        crossings = x[i] + (x[i + 1] - x[i]) * gap[i] / (gap[i] - gap[i + 1])
        return np.concatenate([x[:1][over[:1]], crossings, x[-1:][over[-1:]]]).reshape(-1, 2)


def _rough_cells(x: Array, logs: Array) -> np.ndarray:
    change, padded = np.abs(np.diff(logs)), np.pad(logs, 1, constant_values=-np.inf)
    peak = (logs >= padded[:-2]) & (logs >= padded[2:])
    # A sharp peak can lie between two points of equal height, so its other side counts too.
    steep = peak & (logs - np.minimum(np.r_[logs[0], logs[:-1]], np.r_[logs[1:], logs[-1]]) > 1e-6)
    mass = np.diff(x) * np.exp(np.maximum(logs[:-1], logs[1:]) - logs.max())
    return np.asarray(
        steep[:-1] | steep[1:] | (mass * np.minimum(change, 1) ** 2 > 1e-6 * mass.sum())
    )

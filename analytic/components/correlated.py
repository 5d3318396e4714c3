"""Noise that is correlated in time: ε_n = f(t_n) + white noise of variance d_n, with

    cov(f(t), f(t')) = a exp(-|t - t'| / length)
    a = share σ²        d_n = err_n² + (1 - share) σ²

In order of time, f_n = ρ_n f_{n-1} + N(0, a (1 - ρ_n²)) with ρ_n = exp(-gap_n / length). So the
differences ε_n - ρ_n ε_{n-1} have a tridiagonal covariance, whose factorisation takes O(N). It
gives the Kalman filter's innovations and their variances. The first row of a series has ρ = 0.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from plumbfit.analytic.components.coupled import (
    Conditional,
    CoupledNoise,
    scatter_variance,
    triangles,
)
from plumbfit.analytic.components.effect import Effect, effect_of
from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points
from plumbfit.spec import Correlated, Problem
from plumbfit.spec.coupled import in_time_order, series_numbers

# The least white noise, as a share of all of it. Rows at one time then have a finite density.
_LEAST_WHITE = 1e-13


@effect_of(Correlated)
class CorrelatedEffect(Effect[Correlated]):
    def coupled_noise(self, problem: Problem, columns: Array) -> CoupledNoise:
        return CorrelatedNoise(problem, columns)

    def search_marks(self, problem: Problem, key: str) -> list[float]:
        """A length from one step to the whole record."""
        if key == "share":
            return [0.0]
        gap, time = self.component.gap, problem.all_rows("This model").extras["time"]
        ends = np.array([gap * math.e, max(np.ptp(time) / 10, gap * math.e)])
        link = Link.of(self.component.length)
        return [0.0] if link.support else list(link.coordinate(ends))

    def shear(self, problem: Problem, x: Mapping[str, Array]) -> dict[str, Array]:
        """The rows determine the variances of one step of f and of the white noise.

        Those stay the same along a ridge, where σ² and the share's odds grow with the length.
        """
        component, size = self.component, "scatter" if "scatter" in x else "beta"
        length = np.maximum(Link.of(component.length).value(x["length"]), 1e-300)
        step = np.maximum(-np.expm1(-2 * component.gap / length), _LEAST_WHITE)
        odds = 0.0 if problem.parameters["share"].is_known else -np.log(step)
        share = Link.of(component.share).value(x["share"] + odds)
        return {"share": -np.log(step), size: np.log(1 - share + share * step)}


class _Scales(NamedTuple):
    """In a common unit: the length and a, each (K, 1), and d, which broadcasts to (K, N)."""

    length: Array
    a: Array
    d: Array


@dataclass(eq=False)
class CorrelatedNoise(CoupledNoise):
    def __post_init__(self) -> None:
        self.order, self.gaps = in_time_order(self.rows)

    def _prepared(self) -> Array:
        """In order of time, as (C, K, N) or (C, 1, N)."""
        columns = np.array(self.columns[..., self.order, :], ndmin=3, copy=None)
        return np.ascontiguousarray(np.moveaxis(columns, 2, 0))

    def reduce(self, theta: Theta, unit: Array) -> tuple[Array, Array]:
        innovations, variance = _innovations(self._scales(theta, unit), self.gaps, self.prepared)
        innovations /= np.sqrt(variance)
        by_theta = innovations.swapaxes(0, 1)
        gram = np.vecdot(by_theta[:, None], by_theta[:, :, None])
        return triangles(gram), np.log(variance).sum(axis=1) / 2

    def whiten(self, theta: Theta, matrix: Array) -> Array:
        scales = self._scales(theta, np.ones(1))
        innovations, variance = _innovations(scales, self.gaps, matrix[self.order].T[:, None])
        return np.asarray((innovations[:, 0] / np.sqrt(variance)).T[self._ranks])

    def left_out(self, theta: Theta, positions: np.ndarray) -> Conditional:
        ranks, gaps = self._ranks[positions], np.r_[self.gaps, np.inf]
        mean, variance, scales = self._between(
            theta, (ranks - 1, gaps[ranks]), (ranks + 1, gaps[ranks + 1])
        )
        return Conditional(
            mean, variance + (scales.d if scales.d.shape[1] == 1 else scales.d[:, ranks])
        )

    def at(self, theta: Theta, points: Points, variance: Array) -> Conditional:
        """A point with no time, or of a series that is new, has no neighbours."""
        numbers, labels = series_numbers(self.rows)
        series, time = (
            np.zeros(len(points)),
            points.extras.get("time", np.full(len(points), np.nan)),
        )
        if labels:
            known = {label: number for number, label in enumerate(labels)}
            given = points.extras.get("series", [None] * len(points))
            series = np.array([known.get(label, -1) for label in given])
        series, time = np.where(np.isnan(time), -1, series), np.nan_to_num(time)
        # Complex numbers sort by their real parts, and then by their imaginary ones.
        rows = (numbers + 1j * self.rows.extras["time"])[self.order]
        after = np.searchsorted(rows, series + 1j * time, side="right")
        rows = np.r_[rows, -2]  # One more row, of no series, stands beyond both ends.
        neighbours = [
            (k, np.where(rows[k].real == series, np.abs(rows[k].imag - time), np.inf))
            for k in (after - 1, after)
        ]
        mean, unknown, scales = self._between(theta, *neighbours)
        return Conditional(mean, unknown + np.maximum(variance - scales.a, _LEAST_WHITE * scales.a))

    def _between(
        self, theta: Theta, before: tuple[np.ndarray, Array], after: tuple[np.ndarray, Array]
    ) -> tuple[Array, Array, _Scales]:
        """The mean and variance of f at points between two rows, each given by rank and distance.

        The rows up to the first and the rows from the second are independent given f there.
        """
        scales, (width, count, n) = self._scales(theta, np.ones(1)), self.prepared.shape
        mean = np.empty((len(scales.a), len(before[0]), width))
        variance = np.empty(mean.shape[:2])
        for part in blocks(len(mean), width * n):
            some = _Scales(*(x[part] for x in scales))
            backwards = some._replace(d=some.d[:, ::-1]), np.r_[np.inf, self.gaps[:0:-1]]
            columns = self.prepared[:, part if count > 1 else slice(None)]
            first, u = _predicted(some, self.gaps, columns, *before)
            second, w = _predicted(*backwards, columns[..., ::-1], n - 1 - after[0], after[1])
            total = np.maximum(u + w - u * w, 1e-300)
            mean[part] = np.moveaxis((w * first + u * second) / total, 0, -1)
            variance[part] = some.a * u * w / total
        return mean, variance, scales

    def _scales(self, theta: Theta, unit: Array) -> _Scales:
        parameters, err = self.problem.parameters, self.rows.err
        length, share = (Link.of(parameters[k].prior).value(theta[k]) for k in ("length", "share"))
        variance = (scatter_variance(theta) if "scatter" in theta else 1.0) / unit[:, None]
        white = np.maximum(1 - share, _LEAST_WHITE) * variance
        if err is not None:
            white = white + err[self.order] ** 2 / unit[:, None]
        return _Scales(np.maximum(length, 1e-300), np.maximum(share * variance, 1e-300), white)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Each row's place in the order of time."""
        return np.argsort(self.order)


def _innovations(scales: _Scales, gaps: Array, columns: Array) -> tuple[Array, Array]:
    """What the rows before leave unpredicted of each column (C, K, N), and its variance (K, N).

    The K systems are laid end to end as one, since each starts with ρ = 0.
    """
    with np.errstate(over="ignore"):
        decay = -np.expm1(-gaps / scales.length)
    rho, d = 1 - decay, np.broadcast_to(scales.d, decay.shape)
    below = np.zeros_like(rho)
    np.multiply(rho[:, 1:], -d[:, :-1], out=below[:, 1:])
    diagonal = scales.a * decay * (2 - decay) + d - rho * below
    # SciPy wants an element below the diagonal even where there is one row.
    variance, factor, _ = lapack.dpttrf(
        diagonal.ravel(), below.ravel()[min(below.size - 1, 1) :], 1, 1
    )
    differences = np.empty((len(columns), *rho.shape))
    differences[..., 0] = columns[..., 0]
    np.multiply(rho[:, 1:], columns[..., :-1], out=differences[..., 1:])
    np.subtract(columns[..., 1:], differences[..., 1:], out=differences[..., 1:])
    bands = np.empty((rho.size, 2))
    bands[1:, 0] = factor
    flat = differences.reshape(len(columns), -1).T
    solved, _ = lapack.dtbtrs(bands.T, flat, uplo="U", trans="T", diag="U", overwrite_b=1)
    return solved.T.reshape(differences.shape), variance.reshape(rho.shape)


def _predicted(
    scales: _Scales, gaps: Array, columns: Array, last: np.ndarray, distance: Array
) -> tuple[Array, Array]:
    """The mean and the variance / a of f, at a distance from the `last` row, given those to it."""
    innovations, variance = _innovations(scales, gaps, columns)
    d = np.broadcast_to(scales.d, variance.shape)[:, last]
    with np.errstate(over="ignore"):
        gain, rho = d / variance[:, last], np.exp(-distance / scales.length)
        renewed = -np.expm1(-2 * distance / scales.length)
    filtered = columns[..., last] - gain * innovations[..., last]
    return rho * filtered, renewed + rho**2 * np.clip(d * (1 - gain) / scales.a, 0, 1)

"""Errors in x, whose true values are Gaussian with the mean γ·z_n and the sd τ (Kelly 2007).

With the true values integrated out, the slope b and error bars sx, sy of correlation ρ:

    x_n ~ N(γ·z_n, t_n)                          t_n = τ² + sx²
    y_n | x_n ~ N(w·φ_n + u_n (γ·z_n - x_n), s_n)    u_n = (b sx² - ρ sx sy) / t_n
                                                 s_n = σ² + (1 - ρ²) sy² + τ² (b sx - ρ sy)² / t_n

φ_n has the measured x. Given b, τ and σ this is linear in w and γ. So b is part of θ as well as of
w, and γ is integrated out here, which is what makes the rows' noise dependent.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plumbfit.analytic.components.coupled import (
    PINNED,
    Conditional,
    CoupledNoise,
    Pinned,
    scatter_variance,
    triangles,
)
from plumbfit.analytic.components.effect import Effect, effect_of
from plumbfit.analytic.hyperpriors import Link, coordinate_prior
from plumbfit.analytic.integrate import integrate
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points
from plumbfit.design.summary import Summary
from plumbfit.spec import ErrorsInX, Problem, Unknown
from plumbfit.spec.scaled import WEAK_WIDTH


@effect_of(ErrorsInX)
class ErrorsInXEffect(Effect[ErrorsInX]):
    def coupled_noise(self, problem: Problem, columns: Array) -> CoupledNoise:
        return NoiseFromX(problem, columns, component=self.component)

    def search_marks(self, problem: Problem, key: str) -> list[float]:
        spread = self.component.spread
        return list(Link.of(self.component.x_sd).coordinate(np.array([spread / 3, spread])))


class _Terms(NamedTuple):
    """At M points: x less its centre and z, and then u and s, each (K, M)."""

    x: Array
    z: Array
    u: Array
    s: Array


@dataclass(eq=False, kw_only=True)
class NoiseFromX(CoupledNoise):
    """z is scaled so that the prior of γ is N(0, I), and x is measured from its centre."""

    component: ErrorsInX

    def __post_init__(self) -> None:
        rows, basis, spread = self.rows, self.problem.basis, self.component.spread
        self.j = basis.terms.index(self.component.term)
        fitted = Summary.of(self._others(rows), rows.y).least_squares
        self.to_z = fitted.solve(np.eye(fitted.rank)) * (math.sqrt(len(rows)) * WEAK_WIDTH * spread)
        self.x_and_z, self._has_y = self._x_and_z(rows), rows.extras.get("has_y", True)
        # The slope is measured from that of least squares, in units of its standard error.
        summary, row = self.problem.summary.unweighted, basis.to_named[self.j]
        least_squares, bars = summary.least_squares, 0.0 if rows.err is None else rows.err.min()
        slope = float(row @ least_squares.solve(least_squares.target))
        noise = math.sqrt((least_squares.rss + summary.rounding) / len(rows) + bars**2)
        noise = math.hypot(noise, slope * rows.extras["x_err"].min())
        unit = noise / (spread * math.sqrt(len(rows)))
        steepest = (abs(slope) + noise / spread) * spread / self.x_and_z[0].std()
        self.pinned = Pinned(row, slope, unit, max(math.asinh(steepest / unit) - 1.5, 0.0))

    def reduce(self, theta: Theta, unit: Array) -> tuple[Array, Array]:
        r, log_det, g = *self._triangles(theta, unit), self.to_z.shape[1]
        log_det += np.log(np.abs(np.linalg.diagonal(r[:, :g, :g]))).sum(axis=1)
        return r[:, g:, g:], log_det

    def whiten(self, theta: Theta, matrix: Array) -> Array:
        return np.asarray(matrix / np.sqrt(self._terms(theta, self.rows).s.T))

    def mean(self, theta: Theta) -> Array:
        x, z = self.x_and_z
        r = self._population(theta["x_sd"])[0][0]
        return np.asarray(
            self._terms(theta, self.rows).u[0] * (z @ np.linalg.solve(r[:-1, :-1], r[:-1, -1]) - x)
        )

    def left_out(self, theta: Theta, positions: np.ndarray) -> Conditional:
        """The row's y is left out, and its x is kept."""
        terms = self._terms(theta, self.rows[positions])
        mean, variance = self._given_all(theta, terms)
        slack = (1 - variance / terms.s)[..., None]
        own = self.columns[positions]
        return Conditional(own - (own - mean) / slack, terms.s / slack[..., 0])

    def at(self, theta: Theta, points: Points, variance: Array) -> Conditional:
        """Where a point has no error bar in x, its x is the true one."""
        terms = self._terms(theta, points)
        mean, from_gamma = self._given_all(theta, terms)
        # `variance` holds σ² + sy², or is NaN for want of an error bar, or replaces the noise.
        err = 0.0 if points.err is None or self.rows.err is None else points.err
        return Conditional(
            mean, from_gamma + terms.s + (variance - scatter_variance(theta) - err**2)
        )

    def log_normaliser(self) -> float:
        """log p(x)."""
        prior = self.component.x_sd

        def log_density(u: Array) -> Array:
            r, log_det = self._population(u[:, None])
            log_det += np.log(np.linalg.diagonal(r)[:, :-1]).sum(axis=1)
            log_prior = (
                coordinate_prior(prior).log_density(u) if isinstance(prior, Unknown) else 0.0
            )
            return np.asarray(log_prior - log_det - r[:, -1, -1] ** 2 / 2)

        middle = Link.of(prior).coordinate(np.array(self.component.spread)).item()
        span = (middle - 5, middle) if isinstance(prior, Unknown) else math.log(prior)
        return integrate(log_density, [span]).log_integral

    def _triangles(self, theta: Theta, unit: Array) -> tuple[Array, Array]:
        """Of the least-squares problem in γ and then the `columns`, with ½ Σ log (t_n s_n / unit).

        Sums of squares are in units of `unit`, as the solver takes those of y to be.
        """
        (x, z, u, s), (g, n) = self._terms(theta, self.rows), self.x_and_z[1].shape[::-1]
        of_x, log_det = self._population(theta["x_sd"])
        weight = np.sqrt(unit[:, None] / s)
        log_weight = np.where(self._has_y, np.log(weight), np.log(unit)[:, None] / 2)
        log_det -= log_weight.sum(axis=1) + g * np.log(unit) / 2
        weight *= self._has_y
        u = u * weight
        stack = np.zeros((len(s), g + self.columns.shape[1], g + 1 + n))
        of_x = of_x.mT * np.sqrt(unit)[:, None, None]
        stack[:, :g, : g + 1], stack[:, -1, : g + 1] = of_x[:, :g], of_x[:, g]
        np.multiply(u[:, None], z.T, out=stack[:, :g, g + 1 :])
        np.multiply(weight[:, None], self.columns.T, out=stack[:, g:, g + 1 :])
        stack[:, -1, g + 1 :] += u * x
        return np.linalg.qr(stack.mT, mode="r"), log_det

    def _population(self, x_sd: Array) -> tuple[Array, Array]:
        """The triangles of [z x] / √t with the prior of γ, and ½ Σ log t_n, at each coordinate."""
        distinct, which = np.unique(x_sd[:, 0], return_inverse=True)
        tau, columns = self._tau(distinct), np.column_stack(self.x_and_z[::-1])
        gram, log_det = np.empty((len(tau), *columns.shape[1:] * 2)), np.empty(len(tau))
        for part in blocks(len(tau), columns.size):
            t = tau[part, None] ** 2 + self.rows.extras["x_err"] ** 2
            gram[part], log_det[part] = columns.T / t[:, None] @ columns, np.log(t).sum(axis=1) / 2
        prior = np.diag(np.r_[np.ones(columns.shape[1] - 1), 0.0])
        return triangles(gram + prior)[which], log_det[which]

    def _given_all(self, theta: Theta, terms: _Terms) -> tuple[Array, Array]:
        """The mean and the variance of u (γ·z - x), given every row."""
        g, count = self.to_z.shape[1], len(terms.u)
        parts = blocks(count, len(self.rows) * (g + self.columns.shape[1]))
        some = ({key: x[part] for key, x in theta.items()} for part in parts)
        r = np.concatenate([self._triangles(at, np.ones(len(at[PINNED])))[0][:, :g] for at in some])
        loadings = terms.u[..., None] * (terms.z @ np.linalg.inv(r[..., :g]))
        mean = loadings @ r[..., g:]
        mean[..., -1] -= terms.u * terms.x
        return mean, np.sum(loadings**2, axis=2)

    def _terms(self, theta: Theta, points: Points) -> _Terms:
        assert self.pinned
        sx, rho = (np.nan_to_num(points.extras.get(role, 0.0)) for role in ("x_err", "x_rho"))
        sy = 0.0 if points.err is None or self.rows.err is None else points.err
        tau, sx = self._tau(theta["x_sd"]), sx + np.zeros(len(points))
        along = self.pinned.value(theta[PINNED]) * sx - rho * sy * (sx > 0)
        ratio = along / (tau**2 + sx**2)
        s = scatter_variance(theta) + (1 - rho**2 * (sx > 0)) * sy**2 + tau**2 * along * ratio
        x, z = self.x_and_z if points is self.rows else self._x_and_z(points)
        return _Terms(x, z, ratio * sx, s + 1e-300)

    def _tau(self, u: Array) -> Array:
        spread = self.component.spread
        return Link.of(self.component.x_sd).value(u).clip(1e-20 * spread, 1e20 * spread)

    def _x_and_z(self, points: Points) -> tuple[Array, Array]:
        x = self.problem.basis.named_columns(points.phi)[:, self.j] - self.component.centre
        return x, self._others(points) @ self.to_z

    def _others(self, points: Points) -> Array:
        return np.column_stack([np.ones(len(points)), np.delete(points.phi, self.j, axis=1)])

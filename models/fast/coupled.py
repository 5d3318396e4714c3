"""The pilot of a model whose rows have a `JointLikelihood`.

Given a few scalars, such a model is linear and Gaussian, so their posterior has a closed form. The
pilot fits a `TriangularMap` to that, and tabulates the mean and scale of the weights on its grid.
Nothing here enters the density: a poor guess only slows the sampler.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array, blocks
from plumbfit.models.effects import JointLikelihood, Tensor
from plumbfit.models.fast.graphs import directions, shared
from plumbfit.models.fast.hyperpriors import LogDensity, natural
from plumbfit.models.fast.quantiles import QuantileMap
from plumbfit.models.fast.triangular import TriangularMap
from plumbfit.models.fast.whitening import Coordinates, Linear
from plumbfit.spec import Problem, Unknown

# The key of the scalar that stands for the weight on which the covariance depends.
_WEIGHT = "weight"


@dataclass(frozen=True, eq=False)
class Conditional:
    """The Gaussian posterior of the latent coefficients and u, given the scalars.

    v = centre + B u. If the covariance depends on a weight, only the last u moves that weight, and
    that u is one of the scalars.
    """

    problem: Problem
    likelihood: JointLikelihood
    coordinates: Coordinates

    @cached_property
    def priors(self) -> dict[str, LogDensity]:
        found = {key: p.prior for key, p in self.problem.parameters.items()}
        return {key: LogDensity.of(p) for key, p in found.items() if isinstance(p, Unknown)}

    @cached_property
    def keys(self) -> list[str]:
        """Those of the scalars. The size of the noise and α come last, as they are the simplest."""
        parameters = self.problem.parameters
        last = [key for key in reversed(self.priors) if parameters[key].name in ("alpha", "beta")]
        weight = [] if self.likelihood.weight is None else [_WEIGHT]
        return [*(key for key in self.priors if key not in last), *weight, *last]

    @cached_property
    def residual(self) -> Linear:
        return self.coordinates.misfit(self.likelihood.phi, self.likelihood.y)

    @cached_property
    def z(self) -> Linear:
        return self.coordinates.from_prior_mean(self.problem.prior.stacked)

    def x(self, points: Array) -> dict[str, Array]:
        """Every parameter's coordinate, from points that have a column for each of `keys`."""
        known = {key: p.prior for key, p in self.problem.parameters.items()}
        logs = {
            k: np.full(len(points), math.log(p))
            for k, p in known.items()
            if isinstance(p, int | float)
        }
        return logs | dict(zip(self.keys, points.T, strict=True))

    def log_posterior(self, points: Array) -> Array:
        """That of the scalars, up to a constant."""
        found = np.empty(len(points))
        for part in self.parts(len(points)):
            squares, log_p = self.squares(points[part])
            lower = _cholesky(squares)
            diagonal = np.diagonal(lower, axis1=1, axis2=2)
            found[part] = log_p - np.log(diagonal[:, :-1]).sum(axis=1) - diagonal[:, -1] ** 2 / 2
        return found

    def parts(self, count: int) -> list[slice]:
        width = len(self.problem.basis) + self.likelihood.latent_size + 1
        return list(blocks(count, width**2, 1 << 21))

    def squares(self, points: Array) -> tuple[Array, Array]:
        """Q and c, where the log density is c - qᵀ Q q / 2 for q = (latent, u, 1)."""
        problem, likelihood, x = self.problem, self.likelihood, self.x(points)
        theta = {key: natural(p, x[key], np) for key, p in problem.parameters.items()}
        if (j := likelihood.weight) is not None:
            v = self.coordinates.centre[j] + self.coordinates.basis[j, -1] * x[_WEIGHT]
            theta["weight"] = problem.basis.to_named[j, j] * v
        squares, log_det = likelihood.squares(
            theta, np.c_[self.residual.slopes, self.residual.at_centre]
        )
        z, shrunk = np.c_[self.z.slopes, self.z.at_centre], len(problem.prior.root)
        own = slice(likelihood.latent_size, None)
        squares[:, own, own] += theta["alpha"][:, None, None] * (z[:shrunk].T @ z[:shrunk])
        squares[:, own, own] += z[shrunk:].T @ z[shrunk:]
        if j is not None:
            squares[:, -2] = squares[:, -1] + x[_WEIGHT][:, None] * squares[:, -2]
            squares[:, :, -2] = squares[:, :, -1] + x[_WEIGHT][:, None] * squares[:, :, -2]
            squares = squares[:, :-1, :-1]
        log_prior = sum(prior(x[key]) for key, prior in self.priors.items())
        return squares, log_prior + (shrunk * x["alpha"] - log_det) / 2


@dataclass(frozen=True, eq=False)
class CoupledPilot:
    """Coordinates for everything: x = scalars(t), and (latent, u) = (I + g shear) axes (m + L e).

    Attributes:
        shear: How u follows the latent coefficients, up to the factor g.
        g, m, log_l: At each node of `scalars`. L is diagonal.
    """

    conditional: Conditional
    scalars: TriangularMap
    shear: Array
    axes: Array
    g: Array
    m: Array
    log_l: Array

    @classmethod
    def of(cls, problem: Problem, likelihood: JointLikelihood) -> Self:
        problem.prior.require_determined(problem.summary)
        coordinates, ranges = _as_if_independent(problem, likelihood.weight)
        conditional = Conditional(problem, likelihood, coordinates)
        starts = [ranges[key] for key in conditional.keys]
        scalars = TriangularMap.fitted(conditional.log_posterior, starts)
        nodes, size = scalars.nodes, likelihood.latent_size

        # The first scalar at both ends of its likely range, and the rest at their medians.
        first = (*scalars.shape, 1)[0]
        lines = nodes.reshape(first, len(nodes) // first, len(starts))
        ends = lines[[first // 4, -1 - first // 4], lines.shape[1] // 2]
        shear = np.pad(_regression(conditional.squares(ends)[0], size)[0], ((size, 0), (0, 0)))
        shear = np.pad(shear, ((0, 0), (0, len(shear) - size))) / (np.linalg.norm(shear) or 1.0)

        def sheared(points: Array) -> tuple[Array, Array, Array]:
            """g, and the precision and information that the shear by g leaves."""
            squares = conditional.squares(points)[0]
            g = np.sum(_regression(squares, size) * shear[size:, :size], axis=(1, 2))
            matrix = np.eye(len(shear)) + g[:, None, None] * shear
            return g, matrix.mT @ squares[:, :-1, :-1] @ matrix, -matrix.mT @ squares[:, :-1, -1:]

        # L is diagonal at both of those ends, and so nearly diagonal throughout.
        one, other = sheared(ends)[1]
        root = np.linalg.inv(_cholesky(one)).T
        axes = root @ np.linalg.eigh(root.T @ other @ root)[1]
        tables = []
        for part in conditional.parts(len(nodes)):
            g, precision, information = sheared(nodes[part])
            precision = _definite(axes.T @ precision @ axes)
            m = np.linalg.solve(precision, axes.T @ information)[..., 0]
            tables.append((g[:, None], m, -0.5 * np.log(np.diagonal(precision, axis1=1, axis2=2))))
        return cls(
            conditional, scalars, shear, axes, *map(np.concatenate, zip(*tables, strict=True))
        )

    @property
    def target_accept(self) -> float | None:
        """A higher one than usual, where the coordinates leave enough unevenness to call for it."""
        if max(self.scalars.shape, default=0) > 40:
            return 0.98
        return 0.95 if self.scalars.is_refined or len(self.scalars.shape) > 3 else None

    @property
    def problem(self) -> Problem:
        return self.conditional.problem

    @property
    def median(self) -> dict[str, Array]:
        middle = self.scalars.nodes[len(self.m) // 2]
        return {key: x[0] for key, x in self.conditional.x(np.array([middle])).items()}

    @property
    def weights(self) -> tuple[Array, Array]:
        """The mean of v at the median, and a square root of its covariance."""
        coordinates, (mean, scale) = self.conditional.coordinates, self._gaussian
        u = slice(self.conditional.likelihood.latent_size, None)
        root = np.linalg.qr(scale[u].T, mode="r").T
        return coordinates.centre + coordinates.basis @ mean[u], coordinates.basis @ root

    @property
    def latent(self) -> dict[str, tuple[Array, Array]]:
        """The same for any latent coefficients, by their name."""
        likelihood, (mean, scale) = self.conditional.likelihood, self._gaussian
        if not (size := likelihood.latent_size):
            return {}
        root = np.linalg.qr(scale[:size].T, mode="r").T
        return {likelihood.latent_name: (likelihood.latent_centre + mean[:size], root)}

    @property
    def _gaussian(self) -> tuple[Array, Array]:
        g, m, log_l = (table[len(table) // 2] for table in (self.g, self.m, self.log_l))
        axes = self.axes + g * self.shear @ self.axes
        mean, scale = axes @ m, axes * np.exp(log_l)
        if _WEIGHT not in self.conditional.keys:
            return mean, scale
        u = self.scalars.quantiles[self.conditional.keys.index(_WEIGHT)]
        scale = np.pad(scale, (0, 1))
        scale[-1, -1] = u.flat[u.size // 2 + 1] - u.flat[u.size // 2]
        return np.r_[mean, u.flat[u.size // 2]], scale

    def declare(self) -> tuple[dict[str, Tensor], Tensor, Tensor, Tensor]:
        """x, the latent coefficients less their centre, u and the log Jacobian, in a model."""
        conditional, size = self.conditional, len(self.axes)
        x, log_jacobian, g, m, log_l = self.declare_scalars()
        u = shared(self.axes, "axes") @ (m + pt.exp(log_l) * directions(size))
        log_jacobian += pt.sum(log_l) + shared(np.linalg.slogdet(self.axes)[1], "axes_log_det")
        if conditional.likelihood.latent_size:
            u += g * (shared(self.shear, "shear") @ u)
        if _WEIGHT in x:
            u = pt.concatenate([u, x.pop(_WEIGHT)[None]])
        if not conditional.likelihood.latent_size:
            return x, None, u, log_jacobian
        split = shared(conditional.likelihood.latent_size, "latent_size", np.int64)
        return x, u[:split], u[split:], log_jacobian

    def declare_scalars(self) -> tuple[dict[str, Tensor], Tensor, Tensor, Tensor, Tensor]:
        """x and its log Jacobian, in a model; and g, m and log L there."""
        names, keys = {k: p.name for k, p in self.problem.parameters.items()}, self.conditional.keys
        values, log_jacobian, g, m, log_l = self._interpolated(
            [pm.Flat(f"t_{names.get(key, key)}") for key in keys]
        )
        x = {key: shared(value, f"log_{key}") for key, value in self.median.items()}
        return x | dict(zip(keys, values, strict=True)), log_jacobian, g, m, log_l

    def _interpolated(self, t: list[Tensor]) -> tuple[list[Tensor], Tensor, Tensor, Tensor, Tensor]:
        """The scalars, their log Jacobian, g, m and log L."""
        if not t:
            g, m, log_l = (shared(x[0], "table") for x in (self.g, self.m, self.log_l))
            return [], 0.0, g[0], m, log_l
        from plumbfit.models.fast.spline import Spline  # It loads Numba.

        (nodes, trend), size = self.scalars.detrended(), len(t)
        table = shared(np.hstack([nodes, self.g, self.m, self.log_l]), "table")
        counts = shared(self.scalars.shape, "counts", np.int64)
        # Far beyond the knots t counts for less and less, or else one long step of NUTS could reach
        # a wall as steep as exp(-exp(t)).
        far = (pt.stack(t) / 7) ** 6
        softened, log_slopes = (
            pt.stack(t) * (1 + far) ** -0.125,
            pt.log1p(far / 4) - 1.125 * pt.log1p(far),
        )
        found = Spline()(softened, counts, table, shared(trend, "trend"))
        split = shared(size + 2 + len(self.axes), "split", np.int64)
        values = [found[k] for k in range(size)]
        log_jacobian = found[size] + pt.sum(log_slopes)
        return values, log_jacobian, found[size + 1], found[size + 2 : split], found[split:]


def _as_if_independent(
    problem: Problem, weight: int | None
) -> tuple[Coordinates, dict[str, tuple[float, float]]]:
    """Coordinates u from least squares, and the range in which to look first for each scalar."""
    summary, prior = problem.summary, problem.prior
    factor, target, rss = summary.least_squares
    misfit = rss or max(float(np.sum((target - factor @ prior.mean) ** 2)), summary.rounding)
    variance = misfit / summary.n  # Of the noise, as a multiple of each squared error bar.
    if problem.noise.kind == "absolute":
        variance = max(variance, 1.0)
    ranges = {_WEIGHT: (-10.0, 10.0)}
    for key, p in problem.parameters.items():
        if isinstance(p.prior, Unknown) and p.name == "beta":
            errors = 1.0 if key == "beta" else summary.n / summary.precision
            ranges[key] = (-math.log(variance * errors) - 3, -math.log(variance * errors) + 3)
        elif isinstance(p.prior, Unknown):
            density = LogDensity.of(p.prior)
            quantiles = QuantileMap.fitted(density, density.centre).values
            ranges[key] = (quantiles[8], quantiles[-3])
        elif isinstance(p.prior, float) and p.name == "beta" and p.prior != 1:
            variance = max(
                variance, (1.0 if key == "beta" else summary.precision / summary.n) / p.prior
            )
    alpha = math.exp(sum(ranges["alpha"]) / 2) if isinstance(prior.alpha, Unknown) else prior.alpha
    scaled = replace(summary, r=summary.r / math.sqrt(variance))
    coordinates = Coordinates.of(scaled, prior, np.full(len(prior.root), alpha))
    centre, basis = coordinates.conditional(np.zeros(()), np.zeros(()))
    if weight is not None:
        basis = basis @ np.linalg.qr(basis[weight][:, None], mode="complete")[0][:, ::-1]
        basis[weight, :-1] = 0.0
    return replace(coordinates, centre=centre, basis=basis), ranges


def _regression(squares: Array, size: int) -> Array:
    """The slopes of the mean of u in the first `size` coefficients, for each matrix Q."""
    if not size:
        return squares[:, :-1, :0]
    return -np.linalg.solve(_definite(squares[:, size:-1, size:-1]), squares[:, size:-1, :size])


def _definite(matrices: Array) -> Array:
    """With the diagonal raised by a little more than rounding error can have lowered it."""
    return matrices * (1 + 1e-11 * np.eye(matrices.shape[-1])) + 1e-300 * np.eye(matrices.shape[-1])


def _cholesky(matrices: Array) -> Array:
    """NaN for each matrix that has no factor, as happens far out in the tails."""
    try:
        return np.linalg.cholesky(_definite(matrices))
    except np.linalg.LinAlgError:
        if matrices.ndim == 2 or len(matrices) == 1:
            return np.full_like(matrices, np.nan)
        return np.concatenate([_cholesky(half) for half in np.array_split(matrices, 2)])

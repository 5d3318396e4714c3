"""Independent draws from the exact posterior of a linear model."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import logsumexp

from plumbfit.analytic.grid import Grid
from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array, blocks
from plumbfit.spec import Problem

# Each step of a grid is cut into this many cells.
_SUBDIVISIONS = 16


def draw_from_grid(grid: Grid, count: int, rng: np.random.Generator) -> Array:
    """Columns of coordinates, from the density between the nodes and not the nodes alone.

    Each coordinate is drawn given those before it. The log density is interpolated by splines onto
    cells of some 0.03 sd, and is taken as flat within a cell, which adds under 1e-4 to a variance.
    """
    supports = [_support(grid.log_marginal(k)) for k in range(len(grid.axes))]
    # Draws that fell in the same cells so far form a group, and share a table over the other axes.
    tables = np.maximum(grid.log_weight, grid.log_weight.max() - min(60, grid.accuracy.depth + 5))[
        None, *supports
    ]
    group, x = np.zeros(count, dtype=np.intp), np.empty((len(grid.axes), count))
    for k, (axis, support) in enumerate(zip(grid.axes, supports, strict=True)):
        if axis.fixed:
            x[k], tables = axis.x[0], tables[:, 0]
            continue
        centres, spline = _cells(axis.t[support])
        lines = tables.reshape(*tables.shape[:2], -1)
        cell = pick(logsumexp(lines, axis=2) @ spline.T, group, rng)
        x[k] = axis.to_x(centres[cell] + (centres[1] - centres[0]) * (rng.random(count) - 0.5))
        if lines.shape[2] == 1:
            tables = tables[:, 0]
            continue
        pairs, group = np.unique(group * len(centres) + cell, return_inverse=True)
        old, cell = np.divmod(pairs, len(centres))
        parts = [np.vecmat(spline[cell[p]], lines[old[p]]) for p in blocks(len(old), lines[0].size)]
        tables = np.concatenate(parts).reshape(-1, *tables.shape[2:])
    return x


def draw_weights(integrand: Integrand, x: Array, rng: np.random.Generator) -> Array:
    """A draw of v from N(w_N, V_N) at each column of coordinates, as `Integrand.unsheared` gives.

    Each θ costs a pass over the rows, so it is rounded to 0.01 for the rows' relative weights,
    though not for their common scale. That errs high or low at random, and changes a moment of the
    draws by under 1e-5.
    """
    outer, width = x[:-2].T, len(integrand.problem.basis)
    z = rng.standard_normal((len(outer), width))
    if not integrand.has_unknown_theta:
        at = slice(None) if integrand.hyperpriors else slice(1)
        gaussians = Gaussians.at(integrand.typical_spectrum, x[None, -2, at], x[None, -1, at])
        return from_gaussians(gaussians, z.T[None]).squeeze(0).T
    is_rounded = np.isin(integrand.keys[:-2], integrand.problem.outer)
    log_beta = x[-1] - integrand.reducer.log_unit(integrand.theta(outer))
    outer = np.where(is_rounded, outer.round(2), outer)
    order = np.lexsort(outer.T)
    for part in blocks(len(order), width**2, 1 << 20):
        draws = order[part]
        distinct, which = np.unique(outer[draws], axis=0, return_inverse=True)
        spectra = integrand.diagonalise(distinct)[which]
        gaussians = Gaussians(spectra, x[-2, draws, None], log_beta[draws, None])
        z[draws] = from_gaussians(gaussians, z[draws, :, None])[..., 0]
    return z


def from_gaussians(gaussians: Gaussians, z: Array) -> Array:
    """v, from standard normals of shape (K, D, P)."""
    spectra, u = gaussians.spectra, gaussians.unwhiten(z)
    u[:, : spectra.moved] += gaussians.mean
    return np.asarray(spectra.origin[:, None] + spectra.basis @ u)


def named_draws(problem: Problem, theta: Theta) -> dict[str, Array]:
    """Each of `problem.hyperparameters`, from coordinates. A scalar has no second axis."""
    found = {}
    for name, (key, power, _) in problem.hyperparameters.items():
        parameter, x = problem.parameters[key], theta[key]
        values = (
            parameter.basis.named(x)
            if parameter.basis
            else Link.of(parameter.prior, power).value(x)
        )
        found[name] = values if parameter.elements else values[:, 0]
    return found


def coordinates(problem: Problem, draws: Mapping[str, Array], count: int) -> dict[str, Array]:
    """The inverse of `named_draws`, for each parameter that is known or among the `count` draws.

    Working weights are used where they are given, as named weights can lose their digits.
    """
    theta = {}
    for key, p in problem.parameters.items():
        if isinstance(p.prior, int | float):
            theta[key] = np.full((count, 1), math.log(p.prior))
        elif p.working and p.working in draws:
            theta[key] = np.reshape(draws[p.working], (count, -1))
        elif p.name in draws:
            values = np.reshape(draws[p.name], (count, -1))
            theta[key] = p.basis.working(values) if p.basis else Link.of(p.prior).coordinate(values)
    return theta


def _support(log_mass: Array) -> slice:
    found = np.flatnonzero(log_mass > math.log(1e-14))
    return slice(max(found[0] - 2, 0), found[-1] + 3)


def _cells(t: Array) -> tuple[Array, Array]:
    """The centres of the cells, and the matrix that interpolates values at `t` to them."""
    from scipy.interpolate import CubicSpline

    centres = np.linspace(t[0], t[-1], (len(t) - 1) * _SUBDIVISIONS + 1)
    return centres, CubicSpline(t, np.eye(len(t)))(centres)


def pick(log_mass: Array, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each draw, a column chosen by the masses in its group's row."""
    cumulative = np.exp(log_mass - log_mass.max(axis=1, keepdims=True)).cumsum(axis=1)
    # With its row's number added, one search serves every row.
    ladder = cumulative / cumulative[:, -1:] + np.arange(len(cumulative))[:, None]
    found = np.searchsorted(ladder.ravel(), group + rng.random(len(group)), side="right")
    return np.asarray(found - group * log_mass.shape[1])

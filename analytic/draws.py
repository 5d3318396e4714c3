"""Independent draws: of α and β from a settled grid, and of everything from the prior."""

import math

import numpy as np

from plumbfit.analytic.axis import STEP, Axis
from plumbfit.analytic.hyperpriors import bounded_exp, log_precision
from plumbfit.analytic.integrate import Grid
from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.spec import Hyperprior, Precision, Prior, Problem, Unknown

_SUBDIVISIONS = 16


def draw_from_grid(grid: Grid, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """(a, b) from the density between the nodes, not from the nodes alone: b, then a given b.

    The log density is interpolated by splines onto cells of some 0.03 sd, and is taken as flat
    within a cell, which adds under 1e-4 to a variance.
    """
    log_weight = np.maximum(grid.log_weight, grid.log_weight.max() - 60)
    mass = np.exp(log_weight)
    rows, columns = (_support(mass.sum(axis=other)) for other in (1, 0))
    t_b, by_b = _subdivided(grid.b, columns, log_weight[rows, columns].T)
    cell_b = _pick(np.exp(by_b).sum(axis=1), rng.random(count))
    a, order = np.empty(count), np.argsort(cell_b, kind="stable")
    cells, starts = np.unique(cell_b[order], return_index=True)
    t_a, by_a = _subdivided(grid.a, rows, by_b[cells].T)
    for conditional, which in zip(by_a.T, np.split(order, starts[1:]), strict=True):
        a[which] = t_a[_pick(np.exp(conditional), rng.random(len(which)))]
    return _within_cell(grid.a, a, rng), _within_cell(grid.b, t_b[cell_b], rng)


def draw_prior(problem: Problem, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws of `v` and of each hyperparameter, from a proper prior."""
    prior, noise = problem.prior, problem.noise
    if prior.flat_directions:
        raise InputError("Cannot draw from an improper prior: the prior on the weights is flat.")
    each = len(prior.root) if prior.kind == "ard" else 1
    a = _draw_log(prior.alpha, count * each, rng).reshape(count, each)
    b = _draw_log(noise.beta, count, rng)
    values = {
        "v": _draw_weights(prior, a, rng),
        "alpha": bounded_exp(a if prior.kind == "ard" else a[:, 0]),
        "beta": bounded_exp(b),
        "sigma": bounded_exp(-b / 2),
    }
    if isinstance(noise.nu, Hyperprior):
        values["nu"] = bounded_exp(_draw_log(Unknown(noise.nu), count, rng))
    if noise.gamma and problem.design.noise_basis:
        g = _draw_weights(noise.gamma, np.zeros((count, 1)), rng)
        values["gamma"] = problem.design.noise_basis.named(g)
    return {name: values[name] for name in ("v", *problem.hyperparameters)}


def _draw_log(precision: Precision, count: int, rng: np.random.Generator) -> Array:
    if not isinstance(precision, Unknown):
        return np.full(count, math.log(precision))
    draw = log_precision(precision).draw
    if draw is None:
        raise InputError(f"Cannot draw from an improper prior: {precision.hyperprior}.")
    return draw(rng, count)


def _draw_weights(prior: Prior, a: Array, rng: np.random.Generator) -> Array:
    root = prior.stacked
    z = rng.standard_normal((len(a), len(root)))
    z[:, : len(prior.root)] *= bounded_exp(-a / 2)
    return np.asarray(prior.mean + np.linalg.solve(root, z.T).T)


def _support(mass: Array) -> slice:
    found = np.flatnonzero(mass > 1e-14)
    return slice(max(found[0] - 2, 0), found[-1] + 3)


def _subdivided(axis: Axis, nodes: slice, values: Array) -> tuple[Array, Array]:
    """The centres of the cells in t, and `values` interpolated to them along the first axis."""
    if axis.fixed:
        return np.zeros(1), values
    from scipy.interpolate import CubicSpline

    t = axis.t[nodes]
    fine = np.linspace(t[0], t[-1], (len(t) - 1) * _SUBDIVISIONS + 1)
    return fine, CubicSpline(t, values)(fine)


def _pick(mass: Array, uniform: Array) -> np.ndarray:
    cumulative = np.cumsum(mass)
    return np.asarray(np.searchsorted(cumulative, uniform * cumulative[-1]))


def _within_cell(axis: Axis, t: Array, rng: np.random.Generator) -> Array:
    if axis.fixed:
        return np.full(len(t), axis.x[0])
    return axis.to_x(t + STEP / _SUBDIVISIONS * (rng.random(len(t)) - 0.5))

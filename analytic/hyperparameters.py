"""The marginal posterior of each of α, β and θ."""

import numpy as np

from plumbfit.analytic.axis import Axis
from plumbfit.analytic.axis_marginal import AxisMarginal
from plumbfit.analytic.grid import UNSEEN, Grid, LogFunction
from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.integrate import covering
from plumbfit.analytic.interface import Hyperparameter
from plumbfit.analytic.resampling import resampled
from plumbfit.arrays import Array


def hyperparameter_marginals(integrand: Integrand, grid: Grid) -> dict[str, Hyperparameter]:
    """Their moments can lie far out in a tail, so the grid is taken there only for them."""
    problem = integrand.problem
    reported = {name: r for name, r in problem.hyperparameters.items() if r.key in integrand.keys}
    links = {n: Link.of(problem.parameters[r.key].prior, r.power) for n, r in reported.items()}
    finite = {
        name: 2 if links[name].support else integrand.tails.moments(r.key, r.power)
        for name, r in reported.items()
    }
    axis = {name: integrand.keys.index(r.key) for name, r in reported.items()}
    unbounded = (name for name in reported if finite[name] and not links[name].support)
    means = [_power(integrand, axis[n], finite[n] * links[n].power) for n in unbounded]
    orders = {r.key: finite[name] for name, r in reported.items() if r.power == 1}
    far = [integrand.plateau_peak(key, orders.get(key, 0)) for key in integrand.keys]
    grid = covering(grid, integrand.log_density, means, far)
    along = {k: _along(integrand, grid, k) for k in set(axis.values())}
    return {
        name: Hyperparameter(
            r.labels,
            AxisMarginal(*along[axis[name]][0], links[name], finite[name], along[axis[name]][1]),
        )
        for name, r in reported.items()
    }


def _power(integrand: Integrand, axis: int, power: float) -> LogFunction:
    """The log of a power of the parameter on one axis."""
    return lambda *axes: power * integrand.mesh(*axes)[axis]


def _along(
    integrand: Integrand, grid: Grid, k: int
) -> tuple[tuple[Axis, Array], tuple[Array, Array]]:
    """For the parameter on axis k: an axis with log masses, and nodes with log weights."""
    x = integrand.mesh(*grid.x)[k]
    if x.size == len(grid.x[k]) and grid.accuracy.is_fine:
        log_mass = grid.log_marginal(k)
        return (grid.axes[k], log_mass), (x.ravel(), log_mass)

    def shift(*axes: Array) -> Array:
        return integrand.mesh(*axes[:k], np.zeros(1), *axes[k + 1 :])[k]

    seen = grid.log_weight > UNSEEN / 2
    return resampled(grid, k, shift), (np.broadcast_to(x, seen.shape)[seen], grid.log_weight[seen])

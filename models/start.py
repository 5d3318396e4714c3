"""Where samplers and optimisers start on the textbook form: at the pilot's rough fit."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point

from plumbfit.arrays import Array
from plumbfit.models import log_sigma
from plumbfit.models.pilot import Pilot
from plumbfit.models.symbolic import Tensor


def guesses(pilot: Pilot) -> dict[str, tuple[Array, Array | None]]:
    """A centre for each free variable of the textbook form, and for weights a scale."""
    problem, (a, theta), (v, scale) = pilot.guess.problem, pilot.precisions.median, pilot.weights
    found: dict[str, tuple[Array, Array | None]] = {
        "w": (problem.basis.named(v), problem.basis.to_named @ scale),
        "alpha_log__": (a, None),
        "beta_log__": (theta, None),
        "sigma_log__": (np.asarray(-theta / 2), None),
    }
    if pilot.log_nu is not None:
        found["nu_log__"] = (np.array(pilot.log_nu.median), None)
    if basis := problem.design.noise_basis:
        found["gamma"] = (basis.named(theta), basis.to_named @ log_sigma.spread(problem))
    return found


def start_at_guess(model: pm.Model, pilot: Pilot) -> None:
    """Make the guess PyMC's initial point of a textbook model.

    PyMC starts a variable at its `support_point`, usually the prior's mean. Under a vague prior
    that is hopelessly far off: exp(50) times the spread of y, for the default σ. An `initval` would
    mend that, but `pm.do`, `pm.observe` and `model.copy` refuse a model that has one. So each
    variable's distribution is made a subclass of itself that differs only in its `support_point`.
    """
    guessed = guesses(pilot)
    for variable in model.free_RVs:
        centre = guessed[model.rvs_to_values[variable].name][0]
        start = centre if model.rvs_to_transforms[variable] is None else np.exp(centre)
        op = variable.owner.op
        subclass = type(type(op).__name__, (_Started, type(op)), {"start": start})
        variable.owner.op = object.__new__(subclass)
        vars(variable.owner.op).update(vars(op))


class _Started:
    start: ClassVar[Array]


def _start(op: _Started, *_: Any) -> Tensor:
    return pt.as_tensor(op.start)


_support_point.register(_Started, _start)

"""Where samplers and optimisers start on the textbook form: at the pilot's rough fit."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point

from plumbfit.arrays import Array
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.coupled import CoupledPilot
from plumbfit.models.fast.hyperpriors import natural
from plumbfit.models.fast.pilot import Pilot


def guesses(pilot: Pilot | CoupledPilot) -> dict[str, tuple[Array, Array | None]]:
    """A centre for each of the textbook form's value variables, and for weights a scale."""
    problem, (v, scale) = pilot.problem, pilot.weights
    found: dict[str, tuple[Array, Array | None]] = {
        "w": (problem.basis.named(v), problem.basis.to_named @ scale)
    }
    for name, (key, power, _) in problem.hyperparameters.items():
        x, parameter = pilot.median[key], problem.parameters[key]
        if isinstance(pilot, Pilot) and (basis := parameter.basis):
            found[name] = (basis.named(x), basis.to_named @ pilot.scales[key])
        else:
            # PyMC calls the same logit by two names, for a Beta and for a Uniform.
            for transform in ("logodds", "interval") if parameter.support else ("log",):
                found[f"{name}_{transform}__"] = (np.asarray(power * x), None)
    return found if isinstance(pilot, Pilot) else found | pilot.latent


def starting_point(model: pm.Model, pilot: Pilot | CoupledPilot) -> dict[str, Array]:
    """The guess at each free variable of a textbook model, by name."""
    guessed, point, problem = guesses(pilot), {}, pilot.problem
    for variable in model.free_RVs:
        centre = guessed[model.rvs_to_values[variable].name][0]
        if model.rvs_to_transforms[variable] is not None:
            parameter = problem.parameters[problem.hyperparameters[variable.name].key]
            centre = natural(parameter, centre, np)
        point[variable.name] = centre
    return point


def start_at(model: pm.Model, point: Mapping[str, Array]) -> None:
    """Make this PyMC's initial point.

    PyMC starts a variable at its `support_point`, usually the prior's mean. Under a vague prior
    that is hopelessly far off: exp(50) times the spread of y, for the default σ. An `initval` would
    mend that, but `pm.do`, `pm.observe` and `model.copy` refuse a model that has one. So each
    variable's distribution is made a subclass of itself that differs only in its `support_point`.
    """
    for variable in model.free_RVs:
        model.set_initval(variable, None)
        op = variable.owner.op
        subclass = type(type(op).__name__, (_Started, type(op)), {"start": point[variable.name]})
        variable.owner.op = object.__new__(subclass)
        vars(variable.owner.op).update(vars(op))


class _Started:
    start: ClassVar[Array]


def _start(op: _Started, *_: Any) -> Tensor:
    return pt.as_tensor(op.start)


_support_point.register(_Started, _start)

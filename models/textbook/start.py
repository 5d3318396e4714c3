"""Where samplers and optimisers start on the textbook form: at the pilot's rough fit."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point

from plumbfit.arrays import Array
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.coupled import CoupledPilot
from plumbfit.models.fast.curve_pilot import AnyPilot, CurvePilot
from plumbfit.models.fast.hyperpriors import natural
from plumbfit.models.fast.pilot import Pilot
from plumbfit.models.fast.unknowns import Bounds
from plumbfit.spec import Beta, Parameter, Unknown


class Guess(NamedTuple):
    """A value variable is roughly `centre` + Σ scales[name] @ z[name], where each z is N(0, I).

    There is a z for each value variable, by name. With no `scales` the guess is only a place.
    """

    centre: Array
    scales: Mapping[str, Array] = {}


def guesses(pilot: AnyPilot) -> dict[str, Guess]:
    """For each of the textbook form's value variables."""
    problem, basis, median = pilot.problem, pilot.problem.basis, pilot.median
    linear = pilot.linear if isinstance(pilot, CurvePilot) else pilot
    found: dict[str, Guess] = {}
    for name, (key, power, _) in problem.hyperparameters.items():
        parameter = problem.parameters[key]
        if isinstance(linear, Pilot) and (own := parameter.basis):
            found[name] = Guess(own.named(median[key]), {name: own.to_named @ linear.scales[key]})
        elif key in median:
            found[_transformed(name, parameter)] = Guess(np.asarray(power * median[key]))
    if isinstance(pilot, CurvePilot):
        centre, scale, v, follow, spread = pilot.laplace(Bounds.of(problem))
        names = [_transformed(key, problem.parameters[key]) for key in problem.curve_keys]
        for name, y, row in zip(names, centre, scale, strict=True):
            found[name] = Guess(np.asarray(y), dict(zip(names, row, strict=True)))
        scales = dict(zip(names, (basis.to_named @ follow).T, strict=True))
    else:
        (v, spread), scales = pilot.weights, {}
    found["w"] = Guess(basis.named(v), scales | {"w": basis.to_named @ spread})
    latent = pilot.latent if isinstance(pilot, CoupledPilot) else {}
    return found | {name: Guess(x, {name: scale}) for name, (x, scale) in latent.items()}


def _transformed(name: str, parameter: Parameter) -> str:
    """What PyMC calls the coordinate. The same logit has another name for a Beta."""
    if not parameter.support:
        return f"{name}_log__"
    is_beta = isinstance(parameter.prior, Unknown) and isinstance(parameter.prior.hyperprior, Beta)
    return f"{name}_{'logodds' if is_beta else 'interval'}__"


def starting_point(model: pm.Model, pilot: AnyPilot) -> dict[str, Array]:
    """The guess at each free variable of a textbook model, by name."""
    guessed, point, problem = guesses(pilot), {}, pilot.problem
    for variable in model.free_RVs:
        centre = guessed[model.rvs_to_values[variable].name].centre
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

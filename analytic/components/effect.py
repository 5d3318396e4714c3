"""What a component does to the Gaussian model, given θ; and the registry of those effects.

`plumbfit.models.effects` says the same in PyMC, independently.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plumbfit.analytic.components.coupled import CoupledNoise
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.spec import Component, Problem


@dataclass(frozen=True, eq=False)
class Effect[C: Component]:
    """A subclass overrides what its component changes. The defaults change nothing."""

    component: C

    def variance(self, theta: Theta, points: Points, variance: Array) -> Array:
        """β σ_n² at N points, from what it is without this component. Both broadcast to (K, N).

        It must not depend on `points.phi`, which some callers give in another basis.
        """
        return variance

    def log_prior_precision(self, theta: Theta, log_precision: Array) -> Array:
        """The log of a factor on α for each of the R rows of the prior's root, as (K, R)."""
        return log_precision

    def coupled_noise(self, problem: Problem, columns: Array) -> CoupledNoise:
        """For a component that `couples_rows`."""
        raise NotImplementedError

    def shear(self, problem: Problem, x: Mapping[str, Array]) -> dict[str, Array]:
        """By key, what to add to the grid's coordinates `x` to give those of the parameters.

        This lets a grid follow a ridge of the posterior. So that volumes are kept, the shifts must
        have an order in which each depends only on the coordinates before it.
        """
        return {}

    def search_marks(self, problem: Problem, key: str) -> list[float]:
        """Coordinates between which the data could put a mode of one parameter.

        The search for modes covers these and the mode of the hyperprior.
        """
        return []

    def noise_growth(self, direction: Mapping[str, Array]) -> Array | float:
        """How fast the rows' log precision grows, as the coordinates go far in each `direction`.

        This decides whether the posterior is proper and which moments exist. At the default of 0
        the likelihood levels off, and the hyperprior alone decides.
        """
        return 0.0

    def nearest_exact(self, problem: Problem) -> Problem:
        """For a component with no closed form: `problem`, which lacks it, made most like it."""
        return problem


_EFFECTS: dict[type[Component], type[Effect[Any]]] = {}


def effect_of[E: type[Effect[Any]]](kind: type[Component]) -> Callable[[E], E]:
    """A class decorator that registers the effect of one kind of component."""

    def register(effect: E) -> E:
        _EFFECTS[kind] = effect
        return effect

    return register


def effects(problem: Problem) -> list[Effect[Any]]:
    """One for each of the problem's components, in order."""
    for component in problem.components:
        if type(component) not in _EFFECTS:
            raise TypeError(f"plumbfit.analytic has no effect for {type(component).__name__}.")
    return [_EFFECTS[type(component)](component) for component in problem.components]


def noise_terms(problem: Problem, theta: Theta, points: Points) -> tuple[Array, bool]:
    """The noise variance at N points as (K, N), and whether it is yet to be divided by β.

    It is NaN where the model needs error bars and the points have none. In a model without error
    bars, `points.err` replaces the fitted noise.
    """
    has_error_bars = problem.noise.has_error_bars
    if points.err is None and has_error_bars:
        return np.full((len(theta["beta"]), len(points)), np.nan), True
    variance = np.ones((1, len(points))) if points.err is None else points.err[None] ** 2
    is_fitted = has_error_bars or points.err is None
    for effect in effects(problem) if is_fitted else ():
        variance = effect.variance(theta, points, variance)
    return np.broadcast_to(variance, (len(theta["beta"]), len(points))), is_fitted


def noise_variance(problem: Problem, theta: Theta, points: Points) -> Array:
    """σ_n² at N points, as (K, N). Under Student-t noise it is the square of the scale."""
    variance, is_fitted = noise_terms(problem, theta, points)
    return variance * bounded_exp(-theta["beta"]) if is_fitted else variance


def log_prior_precision(problem: Problem, theta: Theta) -> Array:
    """The log of the components' factor on α for each row of the prior's root, as (K, R)."""
    log_precision = np.zeros((len(theta["alpha"]), len(problem.prior.root)))
    for effect in effects(problem):
        log_precision = effect.log_prior_precision(theta, log_precision)
    return log_precision

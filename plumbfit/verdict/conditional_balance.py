"""Stein's identity for hyperparameters whose conditional has no closed form.

Right draws satisfy E[f ∂log p + ∂f] = 0 for any smooth f, but the gradient can have tails too heavy
to average. The same identity holds for a finite step d, with terms that lie between -1 and 1:

    E[A(θ, θ + d) f(θ + d/2) - A(θ, θ - d) f(θ - d/2)] = 0        A(θ, θ') = p(θ') / (p(θ) + p(θ'))

as both halves integrate p(θ) p(θ + d) / (p(θ) + p(θ + d)) f(θ + d/2). With f = 1 it tests where the
draws lie, and with f = tanh how widely. The step is one conditional sd, 1 / rms(∂log p).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from plumbfit.analytic.hyperpriors import coordinate_prior
from plumbfit.arrays import Array
from plumbfit.sampled.density import log_density, log_gaussians, prior_squares
from plumbfit.sampled.state import State
from plumbfit.spec import Problem, Relevance
from plumbfit.verdict.checks import Checks, average_checks

# Under right draws the terms have an sd of 0.2 to 0.4. A stuck chain must not claim less.
_LEAST_SD = 0.15
# The derivative is taken over this fraction of an sd, at about this many draws.
_NUDGE, _SLOPE_DRAWS = 1e-3, 500


class Balance(NamedTuple):
    """The identity's terms for M quantities, each of shape (S, M).

    Attributes:
        place, width: The terms for f = 1 and f = tanh, which are positive for too high or too wide.
        unit: What `width` averages if the variance is twice what it should be, roughly.
    """

    place: Array
    width: Array
    unit: Array


def joint_balance(
    problem: Problem,
    state: State,
    powers: dict[str, float],
    resolved: Callable[[State], np.ndarray],
) -> Balance:
    """Of the parameters with these keys: the log of that power of each, or its named weights.

    Each moves the others with it as they are correlated in the draws, so the test is of its
    distribution given w alone. A curve's unknowns are all but fixed by w, so there w moves too.
    f is zero where the draws are not `resolved`.
    """
    theta = np.hstack([state.theta[key] for key in powers])
    theta = np.hstack([theta, state.v]) if problem.curve_keys else theta
    edges = np.cumsum([state.theta[key].shape[1] for key in powers])
    x = np.hstack([
        basis.named(state.theta[key]) if (basis := problem.parameters[key].basis)
        else power * state.theta[key]
        for key, power in powers.items()
    ])  # fmt: skip
    centred = x - x.mean(axis=0)
    directions = (theta - theta.mean(axis=0)).T @ centred / (np.sum(centred**2, axis=0) + 1e-300)
    here = log_density(problem, state)

    def moved(by: Array) -> State:
        *parts, v = np.hsplit(theta + by, edges)
        return State(
            v if v.size else state.v, {**state.theta, **dict(zip(powers, parts, strict=True))}
        )

    def rise(by: Array) -> Array:
        return np.where(resolved(moved(by / 2)), log_density(problem, moved(by)) - here, -np.inf)

    some = np.flatnonzero(resolved(state))[:: max(1, len(state) // _SLOPE_DRAWS)]
    nudges = _NUDGE * x.std(axis=0)
    rises = [log_density(problem, moved(by)[some]) - here[some] for by in (directions * nudges).T]
    score = np.column_stack(rises) / nudges
    score[np.isneginf(score)] = 0.0  # The nudge left the prior's support.
    return _balance(x, score, lambda step: np.column_stack([*map(rise, (directions * step).T)]))


def relevance_balance(problem: Problem, state: State) -> Balance:
    """Of each log α under ard. They are independent given w, so all can step at once."""
    ard, log_alpha = problem.component(Relevance), state.theta["relevance"]
    assert ard
    hyperprior, squares = coordinate_prior(ard.alpha), prior_squares(problem.prior, state.v)

    def given_w(x: Array) -> Array:
        return hyperprior.log_density(x) + log_gaussians(x, 1, squares)

    here = given_w(log_alpha)
    score = (given_w(log_alpha + _NUDGE) - here) / _NUDGE
    return _balance(log_alpha, score, lambda step: given_w(log_alpha + step) - here)


def balance_checks(names: list[str], place: Array, width: Array, unit: Array) -> list[Checks]:
    """From terms of shape (M, chain, draw), restated as a shift in sds and a ratio of sds."""
    (mean, sd), (spread, _) = _average("mean", names, place), _average("sd", names, width)
    shift = mean.sampled / sd
    ratio = np.sqrt(np.maximum(1 + spread.sampled / unit.mean(axis=(1, 2)), 1e-4))
    return [
        replace(mean, sampled=shift, error=shift),
        replace(spread, exact=np.ones(len(names)), sampled=ratio, error=ratio - 1),
    ]


def _balance(x: Array, score: Array, rise: Callable[[Array], Array]) -> Balance:
    """`rise` gives the change in log p when each column of x in turn takes its step."""
    step = np.nan_to_num(len(score) ** 0.5 / np.linalg.norm(score, axis=0), nan=1.0, posinf=1.0)
    up, down = expit(rise(step)), expit(rise(-step))
    centre, scale = x.mean(axis=0), np.maximum(x.std(axis=0), step)
    above, below = (np.tanh((x - centre + half) / scale) for half in (step / 2, -step / 2))
    return Balance(down - up, down * below - up * above, (above - below) * (up + down) / 2)


def _average(kind: str, names: list[str], terms: Array) -> tuple[Checks, Array]:
    centred = terms - terms.mean(axis=(1, 2), keepdims=True)
    sd = np.maximum(centred.std(axis=(1, 2)), _LEAST_SD)
    # A mean over its own sd is skewed twice as much as the mean is, and the other way.
    skew = -2 * np.mean(centred**3, axis=(1, 2)) / sd**3
    return average_checks("hyperparameters", kind, names, terms, 0.0, sd, skew), sd

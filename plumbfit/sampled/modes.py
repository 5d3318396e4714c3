"""Whether draws of a curve leave out a mode that the global search found."""

from typing import NamedTuple

import numpy as np

from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.nonlinear.reducer import unknowns
from plumbfit.arrays import Array
from plumbfit.sampled.density import log_density
from plumbfit.sampled.state import State
from plumbfit.spec import Problem

# A minimum matters if it has this share of the posterior, by the search's rough estimate.
_LEAST_SHARE = 0.01
# Densities are compared at about this many draws.
_SOME_DRAWS = 64


class Missed(NamedTuple):
    """A good fit that no draw comes near.

    Attributes:
        gain: How far the log density there exceeds that at a typical draw.
    """

    words: str
    gain: float


def missed_mode(problem: Problem, state: State) -> Missed | None:
    """The largest, if there is any.

    Each draw belongs to the minimum whose Gaussian is highest there. Draws that belong to one may
    still be in a mode too poor for the search to have kept. Then moving them to the minimum raises
    the log density of every one, by more than the number of parameters.
    """
    if not (curve := problem.design.curve) or not curve.unknowns:
        return None
    minima, theta = problem.minima, unknowns(problem, state.theta)
    ranges, rivals = minima.profile.ranges, np.flatnonzero(minima.shares > _LEAST_SHARE)
    rivals, x = rivals[np.argsort(-minima.shares[rivals])], ranges.x(theta)

    def height(k: int) -> Array:
        offsets, precision = x - minima.points.x[k], minima.precision[k]
        log_peak = np.log(minima.shares[k]) + np.linalg.slogdet(precision)[1] / 2
        return np.asarray(log_peak - np.vecdot(offsets @ precision, offsets) / 2)

    visited = rivals[np.argmax([*map(height, rivals.tolist())], axis=0)] if len(rivals) else rivals
    some = state[:: max(1, len(state) // _SOME_DRAWS)]
    for k in rivals.tolist():
        with np.errstate(all="ignore"):
            gains = log_density(problem, _moved(problem, some, k)) - log_density(problem, some)
        is_elsewhere = gains.min() > curve.weight_count + len(curve.unknowns) + 1
        if is_elsewhere or k not in visited:
            there, here = (
                ", ".join(
                    f"{name} = {value:.6g}" for name, value in zip(curve.unknowns, at, strict=True)
                )
                for at in (minima.theta[k], theta[len(theta) // 2])
            )
            words = (
                f"the chains are in another mode, near {here}, and the curve fits better at {there}"
                if is_elsewhere
                else f"the chains miss a mode: no draw comes near {there}, which holds roughly "
                f"{minima.shares[k]:.0%} of the posterior"
            )
            return Missed(words, float(np.median(gains)))
    return None


def _moved(problem: Problem, state: State, k: int) -> State:
    """With the curve of minimum k, and each draw's own noise."""
    minima, theta = problem.minima, dict(state.theta)
    for key, value in zip(problem.curve_keys, minima.theta[k], strict=True):
        theta[key] = np.full_like(
            theta[key], Link.of(problem.parameters[key].prior).coordinate(value)
        )
    return State(np.tile(minima.profile.weights(minima.points.x[[k]]), (len(state), 1)), theta)

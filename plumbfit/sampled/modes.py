"""Whether draws of a curve leave out a mode that the global search found."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.nonlinear.reducer import unknowns
from plumbfit.arrays import Array
from plumbfit.design.curve.projection import orthonormalised, solved, zeroed
from plumbfit.sampled.density import log_density
from plumbfit.sampled.state import State
from plumbfit.search import Minima, search
from plumbfit.spec import Nonlinear, Problem

# A minimum matters if it has this share of the posterior, by the search's rough estimate.
_LEAST_SHARE = 0.01
# That estimate knows only least squares. The model's own log density may be this far down, at most.
_HOPELESS = 25.0
# Densities are compared at about this many draws.
_SOME_DRAWS = 64
# Under Student-t noise: the share of y that is extreme at each end, and the rounds of reweighting.
_EXTREME, _REWEIGHTINGS = 0.05, 20


class Missed(NamedTuple):
    """A good fit that no draw comes near.

    Attributes:
        gain: How far the log density there exceeds that at a typical draw.
    """

    words: str
    gain: float


def missed_mode(problem: Problem, state: State) -> Missed | None:
    """The largest, if there is any.

    Draws may be in a mode too poor for the search to have kept. Then moving them to a minimum
    raises the log density of every one, by more than the number of parameters.
    """
    curve, component = problem.design.curve, problem.component(Nonlinear)
    if not (curve and component and curve.unknowns):
        return None
    theta, searches = unknowns(problem, state.theta), [problem.minima]
    if state.nu is not None:  # Least squares may have fitted the outliers.
        profile = problem.minima.profile
        y = profile.y.clip(*np.quantile(profile.y, [_EXTREME, 1 - _EXTREME]))
        searches.append(component.in_order(search(replace(profile, y=y), None)))
    rivals = [rival for minima in searches for rival in _rivals(minima, theta)]
    some = state[:: max(1, len(state) // _SOME_DRAWS)]
    with np.errstate(all="ignore"):
        there = [log_density(problem, _moved(problem, some, at)) for at, _ in rivals]
        gains = np.nan_to_num(there - log_density(problem, some), nan=0.0)
    typical = np.median(gains, axis=1)

    in_words = partial(curve.in_words, digits=6)
    best = int(typical.argmax())
    if gains[best].min() > curve.weight_count + len(curve.unknowns) + 1:
        here, better = in_words(theta[len(theta) // 2]), in_words(rivals[best][0])
        words = (
            f"the chains are in another mode, near {here}, and the curve fits better at {better}"
        )
        return Missed(words, float(typical[best]))
    for (at, unvisited), gain in zip(rivals, typical.tolist(), strict=True):
        if unvisited and gain > typical[best] - _HOPELESS:
            words = f"no draw comes near {in_words(at)}, which holds roughly {unvisited:.0%} of it"
            return Missed(f"the chains miss a mode of the posterior: {words}", gain)
    return None


def _rivals(minima: Minima, theta: Array) -> list[tuple[Array, float]]:
    """Each minimum that matters, the largest first; and its share, or 0 if it has any of the draws.

    A draw belongs to the minimum whose Gaussian is highest there.
    """
    x, shares = minima.profile.ranges.x(theta), minima.shares
    kept = np.argsort(-shares)[: max(1, np.count_nonzero(shares > _LEAST_SHARE))]
    heights = []
    for k in kept:
        offsets, precision = x - minima.points.x[k], minima.precision[k]
        log_peak = np.log(shares[k]) + np.linalg.slogdet(precision)[1] / 2
        heights.append(log_peak - np.vecdot(offsets @ precision, offsets) / 2)
    visited = kept[np.argmax(heights, axis=0)]
    return [(minima.theta[k], float(shares[k]) * (k not in visited)) for k in kept]


def _moved(problem: Problem, state: State, there: Array) -> State:
    """With these unknowns, the weights that fit best there, and each draw's own noise."""
    rows, theta, curve = problem.all_rows("This model"), dict(state.theta), problem.design.curve
    assert curve is not None
    assert rows.inputs is not None
    for key, value in zip(problem.curve_keys, there, strict=True):
        theta[key] = np.full_like(
            theta[key], Link.of(problem.parameters[key].prior).coordinate(value)
        )
    columns, first = curve.columns(rows.inputs, there[None]), state[:1]
    columns[:, -1] = rows.y - columns[:, -1]
    zeroed(columns)
    columns, weight = columns[0] / first.scale(problem, rows), np.ones(len(rows))
    for _ in range(1 if first.nu is None else _REWEIGHTINGS):
        r = orthonormalised((columns * np.sqrt(weight))[None], curve.weight_count)
        v = solved(r[..., :-1], r[..., -1])
        if first.nu is not None:
            weight = 1 / (first.nu + (columns[-1] - v @ columns[:-1]) ** 2)[0]
    return State(np.tile(v, (len(state), 1)), theta)

"""Scale a curve's default prior, so that it says nothing of θ.

A prior that suits only the best fit would hold θ there, wherever a change in θ needs very different
weights: in A exp(-E / T), or where a weight cancels an offset. So it is made to suit every θ that
the search found to fit well.
"""

import math
from dataclasses import replace

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.curve.projection import ROUNDING
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.search import Minima
from plumbfit.spec.nonlinear import Nonlinear
from plumbfit.spec.prior import Prior

# ε is this share of the least that a needed column shrinks to, so adds 1% to its precision.
SLACK = 0.1
# The rows need a direction in the weights if they put it this many sds from the prior's mean.
_NEEDED = 4.0
_LEAST_FLOOR = 1e-60


def furthest(minima: Minima, mean: Array) -> float:
    """How far, as an rms over the rows, any good fit's weights take the curve from `mean`'s."""
    along = _triangles(minima, minima.plausible, mean)[0][..., -1]
    return float(np.linalg.norm(along, axis=1).max()) / math.sqrt(len(minima.profile))


def following(owner: Nonlinear, prior: Prior, minima: Minima, summary: Summary) -> Nonlinear:
    """With the weak prior taken at each θ, and a floor for where columns vanish or coincide."""
    if not minima.theta.size or not (factor := summary.unweighted.least_squares.factor).size:
        return owner
    width = float(np.abs(factor).max() / np.abs(prior.root[: len(factor)]).max())
    floors = SLACK * least_needed(minima, minima.plausible, prior) / width
    for k in np.flatnonzero(floors < _LEAST_FLOOR):
        if _has_spike(minima, minima.plausible[k]):
            floors[k] = np.inf
            continue
        where = minima.profile.curve.in_words(minima.plausible[k])
        raise InputError(
            f"The rows are fitted nearly as well at {where}, with weights over 1e59 times as "
            "large. Narrow the ranges to what you know."
        )
    return replace(owner, width=width, floor=min(float(floors.min()), SLACK))


def least_needed(minima: Minima, theta: Array, prior: Prior) -> Array:
    """At each θ, the least singular value of Φ root⁻¹ among the directions that the rows need."""
    r, rss = _triangles(minima, theta, prior.mean)
    left, values, _ = np.linalg.svd(r[..., :-1] @ np.linalg.inv(prior.root))
    noise = np.sqrt(rss[:, None] / max(len(minima.profile) - r.shape[1] - theta.shape[1], 1))
    is_needed = np.abs(np.vecmat(r[..., -1], left)) > _NEEDED * noise
    values = np.maximum(values, ROUNDING * values[:, :1] * (values > 0))
    return np.asarray(np.where(is_needed & (values > 0), values, np.inf).min(axis=1))


def _has_spike(minima: Minima, theta: Array) -> bool:
    """Whether a column is all in one row, as is the far tail of a peak that fits an outlier."""
    squares = minima.profile.curve.columns(minima.profile.inputs, theta[None])[0, :-1] ** 2
    return bool((squares.max(axis=1) > 0.999 * squares.sum(axis=1)).any())


def _triangles(minima: Minima, theta: Array, mean: Array) -> tuple[Array, Array]:
    """[R, Qᵀ (y - offset - Φ mean)] and the rss at each θ, with no regard to error bars."""
    r, rss = replace(minima.profile, err=None).triangles(theta)
    r[..., -1] -= r[..., :-1] @ mean
    return r, rss

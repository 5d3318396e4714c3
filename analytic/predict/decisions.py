"""The prediction d that minimises the expected loss, ∫ L(y, d) p(y) dy (Bishop 2006, 1.5.5).

Integrals run over z, with y = Q(Φ(z)) and Q the quantile function, so they suit any distribution.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr

from plumbfit.analytic.interface import Marginals
from plumbfit.arrays import Array
from plumbfit.errors import InputError

type Loss = Callable[[Array, float], Array]

# Quantiles are computed at the knots, and a user's loss at the finer steps between them.
_KNOTS, _STEPS = np.linspace(-7.0, 7.0, 57), np.linspace(-7.0, 7.0, 8001)
# An integral is taken to diverge if the tails beyond this probability give this share of it.
_TAIL, _TAIL_SHARE = 1e-7, 0.05


def squared(marginals: Marginals) -> tuple[Array, Array]:
    """The mean, and the variance as its expected loss."""
    return marginals.mean, marginals.sd**2


def linear(marginals: Marginals, under: float, over: float) -> tuple[Array, Array]:
    """For a cost of `under` a unit by which d falls short of y, and `over` a unit it exceeds y.

    The best d is the quantile under / (under + over). Each side of it has its own tanh-sinh rule.
    """
    level, t = under / (under + over), np.linspace(-3.0, 3.0, 37)[:, None]
    share = 1 / (1 + np.exp(-np.pi * np.sinh(t)))
    weight = (t[1] - t[0]) * np.pi * np.cosh(t) * share * share[::-1]
    best = marginals.quantile(level)
    above = np.minimum(1 - (1 - level) * share, 1 - 1e-15)
    terms = weight * (
        over * level * (best - marginals.quantile(level * share))
        + under * (1 - level) * (marginals.quantile(above) - best)
    )
    return best, _total(terms, share[:, 0] < _TAIL)


def custom(marginals: Marginals, loss: Loss) -> tuple[Array, Array]:
    """For any `loss(y, d)` that takes an array of outcomes y and one prediction d."""
    from scipy.interpolate import PchipInterpolator

    knots = marginals.quantile(ndtr(_KNOTS)[:, None])
    table = np.full((2, knots.shape[1]), np.nan)
    for m in np.flatnonzero(np.isfinite(knots).all(axis=0)):
        # In asinh y, a tail that is a power of y grows no faster than z².
        centre, unit = knots[28, m], knots[32, m] - knots[24, m] or 1.0
        smooth = PchipInterpolator(_KNOTS, np.arcsinh((knots[:, m] - centre) / (4 * unit)))
        outcomes = centre + 4 * unit * np.sinh(smooth(_STEPS))
        table[:, m] = _minimise(partial(_terms, loss, outcomes), outcomes[::125], unit)
    return table[0], table[1]


def _minimise(
    terms: Callable[[float], Array], candidates: Array, unit: float
) -> tuple[float, float]:
    from scipy.optimize import minimize_scalar

    start = min(candidates, key=lambda d: terms(d).sum())
    with np.errstate(all="ignore"):
        found = minimize_scalar(lambda t: terms(start + unit * (t - 1)).sum(), (1, 1.05), tol=1e-6)
    if not abs(found.x) < 1e12:
        raise InputError("The expected loss has no minimum: it falls without end as d moves away.")
    best = start + unit * (found.x - 1)
    return best, float(_total(terms(best), ndtr(-np.abs(_STEPS)) < _TAIL))


_WEIGHTS = np.exp(-0.5 * _STEPS**2) / np.exp(-0.5 * _STEPS**2).sum()


def _terms(loss: Loss, outcomes: Array, d: float) -> Array:
    try:
        with np.errstate(over="ignore"):
            terms = _WEIGHTS * loss(outcomes, d)
    except (TypeError, ValueError) as error:
        raise InputError(
            "loss(y, d) must take an array of outcomes y and a prediction d, and give a loss for "
            f"each outcome (use np.where in place of if). It raised: {error}"
        ) from error
    if np.isnan(terms).any():
        raise InputError(f"loss(y, d) is NaN at y = {outcomes[np.isnan(terms)][0]:g}, d = {d:g}.")
    return np.asarray(terms)


def _total(terms: Array, in_tails: np.ndarray) -> Array:
    diverges = np.abs(terms[in_tails]).sum(axis=0) > _TAIL_SHARE * np.abs(terms).sum(axis=0)
    return np.where(diverges, np.inf, terms.sum(axis=0))

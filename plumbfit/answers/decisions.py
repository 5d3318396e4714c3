"""Quantiles, tail probabilities and best predictions, from the predictive distribution."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from plumbfit.analytic import Marginals
from plumbfit.analytic.predict import decisions
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array, as_floats, as_vector, blocks
from plumbfit.design.rows import Points
from plumbfit.errors import InputError

type Target = Literal["reading", "curve"]


def quantile(fit: Fitted, p: Any, at: Points, of: Target) -> xr.DataArray:
    probs = as_floats(p, "p")
    if probs.ndim > 1 or not probs.size or not ((probs > 0) & (probs < 1)).all():
        raise InputError(f"p must be one or more probabilities between 0 and 1, not {p!r}.")
    table = _answers(fit, at, of, probs.size, lambda m, _: m.quantile(probs.reshape(-1, 1)))
    each = [_labelled(fit, at, of, value=values)["value"] for values in table]
    found = xr.concat(each, "quantile").assign_coords(quantile=probs.ravel())
    return found if probs.ndim else found.isel(quantile=0)


def exceedance(fit: Fitted, threshold: Any, at: Points, of: Target) -> xr.DataArray:
    limit = as_floats(threshold, "The threshold")
    if np.isnan(limit).any():
        raise InputError("The threshold must be a number, not NaN.")
    limit = as_vector(limit, "The threshold", len(at)) if limit.ndim else np.full(len(at), limit)
    (below,) = _answers(fit, at, of, 1, lambda m, rows: m.cdf(limit[rows]))
    return _labelled(fit, at, of, exceedance=np.clip(1 - below, 0, 1))["exceedance"]


def decide(fit: Fitted, loss: Any, at: Points, of: Target) -> xr.Dataset:
    rule = _decision_rule(loss)
    best, cost = _answers(fit, at, of, 2, lambda m, _: rule(m))
    return _labelled(fit, at, of, prediction=best, expected_loss=cost)


def _answers(
    fit: Fitted, at: Points, of: Target, count: int, answer: Callable[[Marginals, slice], Any]
) -> Array:
    """The `count` numbers that `answer` gives for each point, a block of points at a time."""
    if of not in ("reading", "curve"):
        raise InputError(f"of= must be 'reading' or 'curve', not {of!r}.")
    if of == "reading" and at.err is None and fit.problem.noise.has_error_bars:
        raise InputError(
            "This fit has error bars, so a new reading needs its own: give sigma=, or ask "
            "about the curve with of='curve'."
        )
    posterior, table = fit.posterior, np.empty((count, len(at)))
    for rows in blocks(len(at), (posterior.size + len(fit.terms)) // (16 if at.extras else 1)):
        part = at[rows]
        marginals = posterior.reading(part) if of == "reading" else posterior.curve_at(part)
        table[:, rows] = answer(marginals, rows)
    return table


def _labelled(fit: Fitted, at: Points, of: Target, **values: Array) -> xr.Dataset:
    found, attrs = at.labelled(values), {"method": fit.method, "of": of}
    return found.map(lambda array: array.assign_attrs(attrs)).assign_attrs(attrs)


def _decision_rule(loss: Any) -> Callable[[Marginals], tuple[Array, Array]]:
    match loss:
        case "squared":
            return decisions.squared
        case "absolute":
            return partial(decisions.linear, under=1.0, over=1.0)
        case (_, _):
            under, over = as_floats(loss, "loss=")
            if not (under > 0 and over > 0 and 1e-9 <= under / over <= 1e9):
                raise InputError(
                    f"loss=(under, over) needs two positive costs, within a factor of 1e9 of each "
                    f"other, not {loss!r}."
                )
            return partial(decisions.linear, under=under, over=over)
    if callable(loss):
        return partial(decisions.custom, loss=loss)
    raise InputError(
        f"loss= must be 'squared', 'absolute', a pair of costs (under, over) or a function "
        f"loss(y, d), not {loss!r}."
    )

"""The mean and covariance of the weights, and independent draws."""

from functools import lru_cache

import numpy as np
import xarray as xr

from plumbfit.analytic.prior_draws import draw_prior
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array, check_count, seeded
from plumbfit.draws import as_dataset
from plumbfit.errors import InputError


def mean(fit: Fitted) -> xr.DataArray:
    return _over_terms(fit, fit.problem.basis.named(fit.posterior.mean), "term")


def covariance(fit: Fitted) -> xr.DataArray:
    matrix = fit.posterior.covariance(fit.problem.basis.to_named)
    return _over_terms(fit, matrix, "term", "term_bis")


def draw(fit: Fitted, draws: int, chains: int, seed: int | None, group: str) -> xr.DataTree:
    count = check_count("draws", draws) * check_count("chains", chains)
    rng = seeded(seed)
    if group == "prior":
        values = draw_prior(fit.problem, count, rng)
    elif group == "posterior":
        values = fit.exact_posterior("fit.draw()").draw(count, rng)
    else:
        raise InputError(f"group= must be 'posterior' or 'prior', not {group!r}.")
    values = {"w": fit.problem.basis.named(values.pop("v")), **values}
    shaped = {name: x.reshape(chains, draws, *x.shape[1:]) for name, x in values.items()}
    return xr.DataTree.from_dict({group: as_dataset(fit.problem, shaped)})


def _over_terms(fit: Fitted, values: Array, *dims: str) -> xr.DataArray:
    labelled = _template(fit.problem.basis.terms, dims).copy(deep=False, data=values.copy())
    labelled.attrs = {"method": fit.method}
    return labelled


@lru_cache(maxsize=16)
def _template(terms: tuple[str, ...], dims: tuple[str, ...]) -> xr.DataArray:
    """Building the index is most of the cost of a small DataArray, so fits share it."""
    empty = np.broadcast_to(np.nan, [len(terms)] * len(dims))
    return xr.DataArray(empty, dict.fromkeys(dims, np.array(terms)), dims)

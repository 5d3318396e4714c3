"""The posterior of the weights and of the hyperparameters."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from plumbfit.analytic.draws import draw_prior
from plumbfit.analytic.predict.bands import tails
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array, check_count, seeded
from plumbfit.draws import as_dataset
from plumbfit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def mean(fit: Fitted) -> "xr.DataArray":
    return _over_terms(fit, fit.problem.basis.named(fit.posterior.mean), "term")


def covariance(fit: Fitted) -> "xr.DataArray":
    matrix = fit.posterior.covariance(fit.problem.basis.to_named)
    return _over_terms(fit, matrix, "term", "term_bis")


def summary(fit: Fitted, prob: float) -> "pd.DataFrame":
    import pandas as pd

    ends, basis = tails(prob), fit.problem.basis
    labels, marginals = list(basis.terms), [fit.posterior.curve(basis.to_named)]
    for names, marginal in fit.posterior.hyperparameters.values():
        labels += [f"{name} (hyperparameter)" if name in basis.terms else name for name in names]
        marginals.append(marginal)
    columns = ["mean", "sd", "lower", "upper", *([] if fit.exact else ["mcse"])]
    table = [
        [m.mean, m.sd, *m.quantile(ends), *(getattr(m, name) for name in columns[4:])]
        for m in marginals
    ]
    frame = pd.DataFrame(np.hstack(table).T, index=labels, columns=columns)
    frame.attrs = {"method": fit.method, "prob": prob}
    return frame


def draw(fit: Fitted, draws: int, chains: int, seed: int | None, group: str) -> "xr.DataTree":
    import xarray as xr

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


def _over_terms(fit: Fitted, values: Array, *dims: str) -> "xr.DataArray":
    labelled = _template(fit.problem.basis.terms, dims).copy(deep=False, data=values.copy())
    labelled.attrs = {"method": fit.method}
    return labelled


@lru_cache(maxsize=16)
def _template(terms: tuple[str, ...], dims: tuple[str, ...]) -> "xr.DataArray":
    """Building the index is most of the cost of a small DataArray, so fits share it."""
    import xarray as xr

    empty = np.broadcast_to(np.nan, [len(terms)] * len(dims))
    return xr.DataArray(empty, dict.fromkeys(dims, np.array(terms)), dims)

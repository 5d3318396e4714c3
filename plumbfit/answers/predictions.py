"""The curve and new readings at given points."""

from typing import TYPE_CHECKING, Any

import numpy as np

from plumbfit.analytic.predict.bands import bands
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import check_count, seeded
from plumbfit.design import design
from plumbfit.design.basis import Basis
from plumbfit.design.rows import Points
from plumbfit.errors import InputError
from plumbfit.spec import Problem

if TYPE_CHECKING:
    import xarray as xr


def points(problem: Problem, new: Any, sigma: Any, reading: dict[str, Any]) -> Points:
    if new is not None:
        return design.points(problem.design, new, sigma, reading)
    if sigma is not None:
        raise InputError("sigma= gives the error bars of new points, so it needs those points.")
    return problem.all_rows("Predicting at the fitted rows")


def predict(fit: Fitted, at: Points, prob: float) -> "xr.Dataset":
    return at.labelled(bands(fit.posterior, at, prob)).assign_attrs(method=fit.method, prob=prob)


def design_matrix(basis: Basis, at: Points) -> "xr.DataArray":
    """Always of two dimensions: the points of a grid are rows too."""
    import xarray as xr

    coords = {} if at.grid else _places(at).coords
    phi = xr.DataArray(basis.named_columns(at.phi).copy(), coords, ("obs", "term"), "phi")
    return phi.assign_coords(term=list(basis.terms))


def curves(fit: Fitted, at: Points, draws: int, seed: int | None) -> "xr.DataArray":
    import xarray as xr

    count, rng, places = check_count("draws", draws), seeded(seed), _places(at)
    values = (fit.posterior.draw(count, rng)["v"] @ at.phi.T).reshape(count, *places.shape)
    dims = ("draw", *places.dims)
    return xr.DataArray(values, places.coords, dims, "curve", {"method": fit.method})


def _places(at: Points) -> "xr.DataArray":
    """An array with the dimensions and coordinates of the points."""
    return at.labelled({"position": np.zeros(len(at))})["position"]

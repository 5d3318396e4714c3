"""The curve and new readings at given points."""

import numpy as np
import xarray as xr

from plumbfit.analytic.predict.bands import bands
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import check_count, seeded
from plumbfit.design.design import Design
from plumbfit.design.rows import Points
from plumbfit.errors import InputError
from plumbfit.sampled.state import drawn


def predict(fit: Fitted, at: Points, prob: float) -> xr.Dataset:
    return at.labelled(bands(fit.posterior, at, prob)).assign_attrs(method=fit.method, prob=prob)


def design_matrix(design: Design, at: Points) -> xr.DataArray:
    """Always of two dimensions: the points of a grid are rows too."""
    if design.curve:
        raise InputError(
            "An equation, or a formula with unknown=, has no one design matrix. For the curve at "
            "these points, use fit.predict() or fit.curves()."
        )
    coords = {} if at.grid else _places(at).coords
    phi = xr.DataArray(design.design_matrix(at).copy(), coords, ("obs", "term"), "phi")
    return phi.assign_coords(term=list(design.basis.terms))


def curves(fit: Fitted, at: Points, draws: int, seed: int | None) -> xr.DataArray:
    count, rng, places = check_count("draws", draws), seeded(seed), _places(at)
    values = (
        drawn(fit.problem, fit.posterior, count, rng)
        .curve(fit.problem, at)
        .reshape(count, *places.shape)
    )
    dims = ("draw", *places.dims)
    return xr.DataArray(values, places.coords, dims, "curve", {"method": fit.method})


def _places(at: Points) -> xr.DataArray:
    """An array with the dimensions and coordinates of the points."""
    return at.labelled({"position": np.zeros(len(at))})["position"]

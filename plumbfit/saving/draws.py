"""The `draws` part of a file: those behind a fit with no closed form, and NUTS's statistics."""

import numpy as np
import xarray as xr

from plumbfit.draws import WORKING, as_dataset
from plumbfit.saving.netcdf import Json, Variables
from plumbfit.spec import Problem
from plumbfit.verdict.origin import stamped


def write_draws(problem: Problem, draws: xr.DataTree, variables: Variables) -> Json:
    for name in _names(problem):
        array, short = draws["posterior"][name], WORKING.get(name)
        dims = [str(dim) for dim in array.dims]
        variables.put(f"draws_{name}", array.to_numpy(), *dims)
        if short and short in draws.children.get("working", ()):
            variables.put(f"draws_{short}", draws["working"][short].to_numpy(), *dims)
    statistics = {}
    if "sample_stats" in draws.children:
        for key, array in draws["sample_stats"].data_vars.items():
            if array.dims == ("chain", "draw") and array.dtype.kind in "biuf":
                statistics[str(key)] = {"b": "flag", "f": "number"}.get(array.dtype.kind, "count")
                variables.put(f"stats_{key}", array.to_numpy().astype(float), "chain", "draw")
    return {"statistics": statistics}


def read_draws(saved: Json, variables: Variables, problem: Problem) -> xr.DataTree:
    values = {name: variables[f"draws_{name}"].values for name in _names(problem)}
    no_weights = np.empty((*next(iter(values.values())).shape[:2], 0))
    posterior = as_dataset(problem, {"w": no_weights} | values)
    types = {"flag": bool, "count": int, "number": float}
    statistics = {
        name: xr.Variable(("chain", "draw"), variables[f"stats_{name}"].values.astype(types[kind]))
        for name, kind in saved["statistics"].items()
    }
    groups = {"posterior": posterior}
    if working := {
        short: posterior[name].copy(data=variables[f"draws_{short}"].values)
        for name, short in WORKING.items()
        if f"draws_{short}" in variables
    }:
        groups["working"] = xr.Dataset(working)
    if statistics:
        coords = {dim: posterior[dim] for dim in ("chain", "draw")}
        groups["sample_stats"] = xr.Dataset(statistics, coords)
    return stamped(problem, xr.DataTree.from_dict(groups))


def _names(problem: Problem) -> list[str]:
    """NetCDF has no empty dimensions, so a curve with no weights is saved without `w`."""
    return [*["w"] * bool(problem.basis.terms), *problem.hyperparameters]

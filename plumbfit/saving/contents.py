"""A whole saved fit, from its parts."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from plumbfit.design.design import Design
from plumbfit.errors import InputError
from plumbfit.saving import model, netcdf
from plumbfit.saving.curve import require_matching_component
from plumbfit.saving.design import read_design, write_design
from plumbfit.saving.migration import migrate
from plumbfit.saving.netcdf import Json, Variables
from plumbfit.saving.rows import read_rows, write_rows
from plumbfit.saving.summary import read_summary, write_summary
from plumbfit.spec import Problem

if TYPE_CHECKING:
    import xarray as xr

# The fields of `Problem` that say what the model is.
_MODEL = ("prior", "noise", "components", "options", "unsettled")


class Contents(NamedTuple):
    """What a file holds. Only a fit with no closed form has `draws`."""

    problem: Problem
    left_out: int
    call: Mapping[str, str]
    seed: int
    draws: "xr.DataTree | None"


def check_savable(design: Design) -> None:
    """Refuse a design that `load` would refuse, by taking it there and back."""
    if design.curve and design.curve.own:
        raise InputError(
            f"This fit cannot be saved, because its curve calls your own {design.curve.own[0].name}"
            "(), and a saved fit holds no code. Write that out in the equation, with arithmetic "
            "and functions such as exp; or keep the fit with pickle, for your own use only."
        )
    try:
        read_design(json.loads(json.dumps(write_design(design))))
    except InputError as error:
        raise InputError(
            f"This fit cannot be saved, because it could not be loaded safely: {error}. "
            "Compute that as a column of the table, and name the column in the formula."
        ) from None


def save(contents: Contents, path: str | os.PathLike[str]) -> None:
    """Write a fit whose design has passed `check_savable`."""
    variables = Variables()
    netcdf.write(path, _header(contents, variables), variables)


def load(path: str | os.PathLike[str]) -> Contents:
    """Read a fit. No code in the file is run."""
    try:
        return _contents(*netcdf.read(path))
    except InputError as error:
        reason = str(error).removesuffix(".")
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as e:
        reason = f"it does not follow the format of a saved fit ({type(e).__name__}: {e})"
    raise InputError(f"Cannot load {os.fspath(path)}: {reason}.")


def _header(contents: Contents, variables: Variables) -> Json:
    problem, call = contents.problem, dict(contents.call)
    if problem.noise.has_error_bars and problem.design.error_column is None:
        call["sigma"] = "<array>"  # Error bars belong to the rows.
    header = {
        "design": write_design(replace(problem.design, ranges=problem.ranges)),
        "model": {name: model.write(getattr(problem, name), variables, name) for name in _MODEL},
        "summary": write_summary(problem.summary, variables),
        "rows": write_rows(problem.all_rows("Saving"), variables) if problem.needs_rows else None,
        "draws": None,
        "left_out": contents.left_out,
        "call": call,
        "seed": contents.seed,
    }
    if contents.draws is not None:
        from plumbfit.saving.draws import write_draws

        header["draws"] = write_draws(problem, contents.draws, variables)
    return header


def _contents(header: Json, variables: Variables) -> Contents:
    migrate(header, variables)
    design = read_design(header["design"])
    summary = read_summary(header["summary"], variables, len(design.basis))
    problem = Problem(
        design=design,
        summary=summary,
        rows=header["rows"] and read_rows(header["rows"], variables, design, summary.n),
        **{name: model.read(header["model"][name], variables) for name in _MODEL},
    )
    require_matching_component(problem)
    model.require_consistent(problem)
    draws = None
    if problem.sampled_because:
        from plumbfit.saving.draws import read_draws

        draws = read_draws(header["draws"], variables, problem)
    call = {name: str(text) for name, text in header["call"].items()}
    return Contents(problem, int(header["left_out"]), call, int(header["seed"]), draws)

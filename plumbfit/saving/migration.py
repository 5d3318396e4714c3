"""Bring the contents of an older file up to the current format, one version at a time."""

from plumbfit.design.summary import Summary
from plumbfit.saving import model
from plumbfit.saving.design import add_spline_reach
from plumbfit.saving.netcdf import Json, Variables

_WITH_ERROR_BARS = ("absolute", "relative", "scatter")


def migrate(header: Json, variables: Variables) -> None:
    """Change both in place. The fit keeps its numbers."""
    for step in (_from_version_1, _from_version_2)[header["format_version"] - 1 :]:
        step(header, variables)


def _from_version_1(header: Json, variables: Variables) -> None:
    design, noise, call = header["design"], header["noise"], header["call"]
    has_error_bars = noise["kind"] in _WITH_ERROR_BARS
    # Error bars were a column or numbers, and were always those of the response.
    bars = {"text": design.pop("error_column"), "expression": None, "of": None}
    design["error_bars"] = bars if has_error_bars and design["formula"] else None
    design["ranges"], design["units"], design["spellings"] = {}, {}, {}
    for clock in design["dates"].values():
        clock["calendar"] = clock["date_format"] = None
    for basis in filter(None, (design["basis"], design["response"], design["noise_basis"])):
        if basis["columns"]:
            basis["columns"]["counts_truths"] = False
    was_given = "beta" in call or ("sigma" in call and not has_error_bars)
    noise["is_default"] = noise["kind"] != "absolute" and not was_given
    header["summary"]["squared_errors"] = None
    if "rows_err" in variables:
        rows = (variables[f"rows_{name}"].values for name in ("phi", "y", "err"))
        header["summary"] |= model.write_unweighted(Summary.observed(*rows), variables)


def _from_version_2(header: Json, variables: Variables) -> None:
    add_spline_reach(header["design"])

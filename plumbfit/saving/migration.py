"""Bring the contents of an older file up to the current format, one version at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from plumbfit import spec
from plumbfit.design.basis import Basis
from plumbfit.design.summary import Summary
from plumbfit.saving import model
from plumbfit.saving.design import add_spline_reach, read_design
from plumbfit.saving.netcdf import Json, Variables
from plumbfit.saving.summary import write_unweighted

_WITH_ERROR_BARS = ("absolute", "relative", "scatter")


def migrate(header: Json, variables: Variables) -> None:
    """Change both in place. The fit keeps its numbers."""
    for step in (_from_version_1, _from_version_2, _from_version_3)[header["format_version"] - 1 :]:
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
        header["summary"] |= write_unweighted(Summary.observed(*rows), variables)


def _from_version_2(header: Json, variables: Variables) -> None:
    """Components were kinds of prior and of noise, and the user's options were not kept."""
    add_spline_reach(header["design"])
    header["design"]["extras"] = {}
    design, old = read_design(header["design"]), header["noise"]
    kind, beta, is_default = old["kind"], _precision(old["beta"]), bool(old["is_default"])
    prior, components = _prior(header["prior"], variables, "prior"), list[spec.Component]()
    options = _prior_options(prior, design.basis, "alpha" in header["call"])
    if prior.kind == "ard" and isinstance(prior.alpha, spec.Unknown):
        components.append(spec.Relevance(prior.alpha, tuple(header["prior"]["shrunk"])))
        prior = replace(prior, alpha=1.0)
    if old["nu"] is not None:
        components.append(spec.StudentT(nu := _precision(old["nu"])))
        options["nu"] = _as_given(nu)
    if kind in _WITH_ERROR_BARS:
        options |= {"sigma": "error bars", "errors": kind}
    if kind != "absolute" and not is_default:
        on_sd = isinstance(beta, spec.Unknown) and beta.on == "sd"
        options["sigma" if on_sd else "beta"] = _as_given(beta)
    if kind == "log_sigma":
        components.append(spec.LogSigma(_prior(old["gamma"], variables, "gamma")))
        kind, options["log_sigma"] = "constant", design.noise_formula
    if kind == "scatter":
        components.append(spec.Scatter(beta, is_default))
        kind, beta, is_default = "absolute", 1.0, False
    parts = {
        "prior": prior,
        "noise": spec.Noise(kind, beta, is_default),
        "components": tuple(components),
        "options": spec.Options(**options),
        "unsettled": False,
    }
    header["model"] = {name: model.write(part, variables, name) for name, part in parts.items()}


def _from_version_3(header: Json, _: Variables) -> None:
    """Every model was linear."""
    header["design"]["curve"] = None


def _precision(saved: float | Json) -> spec.Precision:
    if not isinstance(saved, dict):
        return float(saved)
    hyperprior = model.hyperpriors()[saved["distribution"]](*saved["parameters"])
    return spec.Unknown(hyperprior, saved.get("on", "precision"))


def _as_given(precision: spec.Precision) -> float | spec.Hyperprior:
    return precision.hyperprior if isinstance(precision, spec.Unknown) else precision


def _prior(saved: Json, variables: Variables, name: str) -> spec.Prior:
    mean, root, level = (variables.get(f"{name}_{part}") for part in ("mean", "root", "level"))
    assert mean
    return spec.Prior(
        saved["kind"],
        mean.values,
        root.values if root else np.zeros((0, len(mean.values))),
        _precision(saved["alpha"]),
        level.values if level else None,
        float(saved["log_det"]),
        saved["reason"],
    )


def _prior_options(prior: spec.Prior, basis: Basis, alpha_was_given: bool) -> dict[str, Any]:
    """Keywords that give this prior."""
    alpha = {"alpha": _as_given(prior.alpha)} if alpha_was_given and len(prior.root) else {}
    if prior.kind != "normal":
        return {"prior": "auto" if prior.reason or prior.kind == "alpha" else prior.kind, **alpha}
    mean, root = basis.named(prior.mean), basis.named_columns(prior.root)
    if not prior.flat_directions:
        inverse = np.linalg.solve(prior.root.T, basis.to_named.T)
        return {"prior": spec.Normal(mean, cov=inverse.T @ inverse)}
    # Only a prior given by its sds can be flat in places, so each row is one weight over its sd.
    sd, own = np.full(len(basis), np.inf), np.abs(root).argmax(axis=1)
    sd[own] = 1 / root[np.arange(len(root)), own]
    return {"prior": spec.Normal(mean, sd=sd)}

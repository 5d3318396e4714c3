"""The `prior`, `noise` and `summary` parts of a file, as they were fixed at the first fit."""

from dataclasses import astuple
from typing import Any

import numpy as np

from plumbfit import spec
from plumbfit.design.design import Design
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.saving.netcdf import Json, Variables
from plumbfit.spec import Hyperprior, Noise, Prior, Unknown

_DISTRIBUTIONS: dict[str, type[Hyperprior]] = {
    "Exponential": spec.Exponential,
    "Gamma": spec.Gamma,
    "HalfCauchy": spec.HalfCauchy,
    "HalfFlat": spec.HalfFlat,
    "HalfNormal": spec.HalfNormal,
    "HalfStudentT": spec.HalfStudentT,
    "Jeffreys": spec.Jeffreys,
    "LogNormal": spec.LogNormal,
}
_PRIORS = ("alpha", "normal", "flat", "weak", "shrink", "ard")
_NOISES = ("constant", "absolute", "relative", "scatter", "log_sigma")


def write_summary(summary: Summary, variables: Variables) -> Json:
    variables.put("summary_r", summary.r, "summary_row", "summary_column")
    sums = {"n": summary.n, "log_errors": summary.log_errors, "precision": summary.precision}
    return sums | write_unweighted(summary, variables)


def write_unweighted(summary: Summary, variables: Variables) -> Json:
    if summary.without_errors is None:
        return {"squared_errors": None}
    variables.put("unweighted_r", summary.unweighted.r, "summary_row", "summary_column")
    return {"squared_errors": summary.squared_errors}


def read_summary(saved: Json, variables: Variables, width: int) -> Summary:
    r = variables.floats("summary_r", min(saved["n"], width + 1), width + 1)
    n, without_errors = int(saved["n"]), None
    if saved["squared_errors"] is not None:
        unweighted = Summary(variables.floats("unweighted_r", *r.shape), n, 0.0, float(n))
        without_errors = unweighted, float(saved["squared_errors"])
    return Summary(r, n, float(saved["log_errors"]), float(saved["precision"]), without_errors)


def write_prior(
    prior: Prior, variables: Variables, name: str = "prior", over: str = "term"
) -> Json:
    variables.put(f"{name}_mean", prior.mean, over)
    if len(prior.root):
        variables.put(f"{name}_root", prior.root, f"{name}_row", over)
    if prior.level is not None:
        variables.put(f"{name}_level", prior.level, over)
    return {
        "kind": prior.kind,
        "alpha": _write_precision(prior.alpha),
        "shrunk": list(prior.shrunk),
        "log_det": prior.log_det,
        "reason": prior.reason,
    }


def read_prior(saved: Json, variables: Variables, width: int, name: str = "prior") -> Prior:
    root, level = f"{name}_root", f"{name}_level"
    return Prior(
        kind=_one_of(saved["kind"], _PRIORS),
        mean=variables.floats(f"{name}_mean", width),
        root=variables.floats(root, None, width) if root in variables else np.zeros((0, width)),
        alpha=_read_precision(saved["alpha"]),
        level=variables.floats(level, width) if level in variables else None,
        shrunk=tuple(saved["shrunk"]),
        log_det=float(saved["log_det"]),
        reason=saved["reason"],
    )


def write_noise(noise: Noise, variables: Variables) -> Json:
    return {
        "kind": noise.kind,
        "beta": _write_precision(noise.beta),
        "nu": _write_distribution(noise.nu) if isinstance(noise.nu, Hyperprior) else noise.nu,
        "gamma": noise.gamma and write_prior(noise.gamma, variables, "gamma", "noise_term"),
        "is_default": noise.is_default,
    }


def read_noise(saved: Json, variables: Variables, design: Design) -> Noise:
    nu, basis = saved["nu"], design.noise_basis
    return Noise(
        kind=_one_of(saved["kind"], _NOISES),
        beta=_read_precision(saved["beta"]),
        nu=_read_distribution(nu) if isinstance(nu, dict) else nu and float(nu),
        gamma=read_prior(saved["gamma"], variables, len(basis), "gamma") if basis else None,
        is_default=bool(saved["is_default"]),
    )


def _write_precision(precision: float | Unknown) -> float | Json:
    if isinstance(precision, Unknown):
        return {**_write_distribution(precision.hyperprior), "on": precision.on}
    return precision


def _read_precision(saved: float | Json) -> float | Unknown:
    if isinstance(saved, dict):
        return Unknown(_read_distribution(saved), _one_of(saved["on"], ("precision", "sd")))
    return float(saved)


def _write_distribution(hyperprior: Hyperprior) -> Json:
    for name, kind in _DISTRIBUTIONS.items():
        if type(hyperprior) is kind:
            return {"distribution": name, "parameters": list(astuple(hyperprior))}
    raise InputError(f"{hyperprior} is not one of plumbfit's own hyperpriors")


def _read_distribution(saved: Json) -> Hyperprior:
    return _DISTRIBUTIONS[saved["distribution"]](*saved["parameters"])


def _one_of(value: Any, choices: tuple[str, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"{value!r} is not one of {choices}")
    return value

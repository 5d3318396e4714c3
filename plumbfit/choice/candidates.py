"""The models that a user wants compared, as fits of the same rows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from plumbfit.design.covariance import read_covariance
from plumbfit.design.curve.draft import QUOTED
from plumbfit.design.tables.request import whole_table
from plumbfit.errors import InputError, counted
from plumbfit.fitting import Fit, fit
from plumbfit.io.table import Table
from plumbfit.spec import Options
from plumbfit.spec.nonlinear import read_unknown

_MODEL_KEYWORDS = {"seed", *(field.name for field in fields(Options))}


def fit_all(models: Any, data: Any, options: Mapping[str, Any]) -> dict[Any, Fit]:
    """Fit those that are not fits yet, reading `data` once, and check that all share their rows."""
    named = _named(models)
    unfitted = {name: _keywords(name, m) for name, m in named.items() if not isinstance(m, Fit)}
    if unfitted and data is None:
        raise InputError(f"{next(iter(unfitted))!r} is not a fit, so it needs data.")
    if not unfitted and (data is not None or options):
        raise InputError("These models are fits already, so they take no data or options.")
    shared, reading = split_options(options)
    if (unknown := shared.pop("unknown", None)) is not None:
        unfitted = _with_unknown(unfitted, dict(read_unknown(unknown)))
    unfitted = {name: shared | keywords for name, keywords in unfitted.items()}
    for keywords in unfitted.values():
        if (
            keywords.get("cov") is not None
        ):  # Its labels are matched now, while the data have theirs.
            keywords["cov"] = read_covariance(keywords["cov"], data)
    given = (model.get(key) for model in unfitted.values() for key in ("formula", "log_sigma"))
    if formulas := [text for text in given if isinstance(text, str)]:
        if reading.get("stream"):
            raise InputError("stream=True keeps only a summary, and comparing needs every row.")
        named |= _fit_to_table(unfitted, whole_table(data, reading, formulas), reading)
    else:
        named |= _fit_each(unfitted, data, reading)
    _require_same_rows(named)
    return named


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that choose a model, and those that say how to read a file."""
    model = {name: value for name, value in options.items() if name in _MODEL_KEYWORDS}
    return model, {name: value for name, value in options.items() if name not in model}


def _named(models: Any) -> dict[Any, Any]:
    if isinstance(models, str | Fit) or not isinstance(models, Iterable):
        raise InputError("Give the models as a list or a dict, of formulas or fits.")
    if not isinstance(models, Mapping):
        listed, models = list(models), {}
        for position, model in enumerate(listed):
            name = _description(model) or f"model {position}"
            models[f"{name} ({position})" if name in models else name] = model
    if not models:
        raise InputError("There are no models to compare.")
    return dict(models)


def _description(model: Any) -> str:
    if isinstance(model, Fit):
        call = split_options(model.call)[0]
        formula = model.problem.design.formula
    elif isinstance(model, Mapping):
        call = {name: repr(value) for name, value in model.items() if name != "formula"}
        call = {name: text if len(text) <= 60 else "…" for name, text in call.items()}
        formula = model.get("formula")
    else:
        formula, call = model, {}
    keywords = [f"{name}={text}" for name, text in call.items()]
    return ", ".join([formula, *keywords]) if isinstance(formula, str) else ""


def _keywords(name: Any, model: Any) -> dict[str, Any]:
    """The arguments of `fit` that a model stands for."""
    if isinstance(model, Mapping) and "formula" not in model:
        raise InputError(f"The keywords of the model {name!r} need a 'formula'.")
    return dict(model) if isinstance(model, Mapping) else {"formula": model}


def _with_unknown(
    unfitted: Mapping[Any, dict[str, Any]], shared: Mapping[str, Any]
) -> dict[Any, dict[str, Any]]:
    """Each model takes those of the shared unknowns that it mentions, unless it gives its own."""
    found, unused = {}, set(shared)
    for label, keywords in unfitted.items():
        text = keywords["formula"] if isinstance(keywords["formula"], str) else ""
        # Not a module's attribute, a function or a keyword.
        words = re.findall(rf"{QUOTED}|(?<![\w.])\w+\b(?!\s*(?:\(|=[^=]))", text)
        taken = {name: x for name, x in shared.items() if name in words or f"`{name}`" in words}
        own = keywords.get("unknown")
        found[label] = keywords | {"unknown": taken | dict(read_unknown(own or ()))}
        unused -= taken.keys()
    if unused:
        raise InputError(f"unknown= names {min(unused)!r}, which is in none of the models.")
    return found


def _fit_each(
    unfitted: Mapping[Any, dict[str, Any]], data: Any, reading: Mapping[str, Any]
) -> dict[Any, Fit]:
    fits = {}
    for name, keywords in unfitted.items():
        try:
            fits[name] = fit(data=data, **keywords, **reading)
        except InputError as error:
            raise InputError(f"In the model {name!r}: {error}") from None
    return fits


def _fit_to_table(
    unfitted: Mapping[Any, dict[str, Any]], table: Table, reading: Mapping[str, Any]
) -> dict[Any, Fit]:
    """A row that one model must leave out is left out of all."""
    if not table.frame.index.is_unique:
        table = replace(table, frame=table.frame.reset_index(drop=True))
    fits, index = _fit_each(unfitted, table, reading), table.frame.index
    if not any(f.left_out for f in fits.values()):
        return fits
    shared = np.all([index.isin(f.problem.all_rows("Comparing").labels) for f in fits.values()], 0)
    if all(f.n == shared.sum() for f in fits.values()):
        return fits
    for keywords in unfitted.values():
        by_row = {"sigma", "correlated", "within", "cov", "x_sigma", "x_rho"} & keywords.keys()
        keywords |= {name: _of_rows(keywords[name], shared) for name in by_row}
    lost = int(np.sum(~shared))
    note = f"Left out {counted(lost, 'row')} in which some model lacks a value."
    table = replace(table[shared], notes=(*table.notes, note))
    return _fit_each(unfitted, table, reading)


def _of_rows(value: Any, kept: np.ndarray) -> Any:
    """A keyword's value for some of the rows."""
    if isinstance(value, Mapping):
        return {key: _of_rows(each, kept) for key, each in value.items()}
    return np.asarray(value)[np.ix_(*[kept] * np.ndim(value))] if np.ndim(value) else value


def _require_same_rows(fits: Mapping[Any, Fit]) -> None:
    rows = {name: f.problem.all_rows(f"Comparing {name!r}") for name, f in fits.items()}
    (first, ours), *others = rows.items()
    for name, theirs in others:
        if len(theirs) != len(ours):
            why = f"they have {len(ours):,} and {len(theirs):,} rows"
        elif (differs := theirs.y != ours.y).any():
            i = differs.argmax()
            a, b = (fits[k].problem.design.response_name for k in (first, name))
            why = f"at position {i} they have {a} = {ours.y[i]:g} and {b} = {theirs.y[i]:g}"
        else:
            continue
        raise InputError(
            f"{first!r} and {name!r} cannot be compared: {why}. Models must be fitted to the same "
            "response, in the same rows and order."
        )

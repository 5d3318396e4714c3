"""The `design` part of the header: how columns become Φ."""

import ast
from dataclasses import asdict

import pandas as pd

from plumbfit.design import expression
from plumbfit.design.basis import Basis
from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars
from plumbfit.design.factors import declared_width, is_code, is_stateful
from plumbfit.design.formula import Columns, Side
from plumbfit.design.polynomial import MAX_DEGREE, Polynomial
from plumbfit.errors import InputError
from plumbfit.io.columns.clock import Clock
from plumbfit.saving.allowed import check_formula
from plumbfit.saving.netcdf import Json
from plumbfit.saving.values import decode, encode


def write_design(design: Design) -> Json:
    return {
        "formula": design.formula,
        "basis": _write_basis(design.basis),
        "response": design.response and _write_basis(design.response),
        "noise_formula": design.noise_formula,
        "noise_basis": design.noise_basis and _write_basis(design.noise_basis),
        "error_bars": design.error_bars and _write_error_bars(design.error_bars),
        "text_columns": list(design.text_columns),
        "dates": {name: asdict(clock) for name, clock in design.dates.items()},
        "labelled": design.labelled,
        "ranges": {name: list(ends) for name, ends in design.ranges.items()},
        "units": dict(design.units),
        "spellings": {name: list(labels) for name, labels in design.spellings.items()},
    }


def read_design(saved: Json) -> Design:
    return Design(
        basis=_read_basis(saved["basis"]),
        formula=saved["formula"],
        response=saved["response"] and _read_basis(saved["response"]),
        error_bars=saved["error_bars"] and _read_error_bars(saved["error_bars"]),
        noise_formula=saved["noise_formula"],
        noise_basis=saved["noise_basis"] and _read_basis(saved["noise_basis"]),
        text_columns=tuple(saved["text_columns"]),
        dates={name: Clock(**clock) for name, clock in saved["dates"].items()},
        labelled=saved["labelled"],
        ranges={name: (float(low), float(high)) for name, (low, high) in saved["ranges"].items()},
        units={name: str(unit) for name, unit in saved["units"].items()},
        spellings={name: tuple(map(str, labels)) for name, labels in saved["spellings"].items()},
    )


def _write_error_bars(bars: ErrorBars) -> Json:
    expression = bars.side and _write_columns(Columns(bars.side))
    return {"text": bars.text, "expression": expression, "of": bars.of}


def _read_error_bars(saved: Json) -> ErrorBars:
    side = saved["expression"] and _read_columns(saved["expression"]).side
    return ErrorBars(saved["text"], side, saved["of"])


def _write_basis(basis: Basis) -> Json:
    return {
        "terms": list(basis.terms),
        "intercept": basis.intercept,
        "polynomials": [
            {
                "start": p.start,
                "degree": p.degree,
                "centre": p.centre,
                "radius": p.radius,
                "intercept": p.intercept,
            }
            for p in basis.polynomials
        ],
        "columns": basis.columns and _write_columns(basis.columns),
    }


def _read_basis(saved: Json) -> Basis:
    terms = tuple(map(str, saved["terms"]))
    polynomials = tuple(
        Polynomial(p["start"], p["degree"], p["centre"], p["radius"], p["intercept"])
        for p in saved["polynomials"]
    )
    for p in polynomials:
        if not (0 <= p.start <= len(terms) - p.degree and p.degree <= MAX_DEGREE and p.radius > 0):
            raise ValueError(f"{p} does not suit {len(terms)} terms")
    columns = saved["columns"] and _read_columns(saved["columns"])
    return Basis(terms, saved["intercept"], columns, polynomials)


def _write_columns(columns: Columns) -> Json:
    side = columns.side
    return {
        "formula": side.text,
        "variables": list(side.variables),
        "counts_truths": side.counts_truths,
        "constants": {
            name: encode(value, f"{name!r} in its formula") for name, value in side.scope.items()
        },
        "state": {
            factor: {call: encode(state, f"the state of {call}") for call, state in calls.items()}
            for factor, calls in columns.state.items()
        },
        "levels": {
            factor: encode(levels, f"a level of {factor}")
            for factor, levels in columns.levels.items()
        },
    }


def _read_columns(saved: Json) -> Columns:
    constants = {name: decode(value) for name, value in saved["constants"].items()}
    side = Side(saved["formula"], tuple(saved["variables"]), constants, saved["counts_truths"])
    check_formula(side)
    state = {
        factor: {call: dict(decode(state)) for call, state in calls.items()}
        for factor, calls in saved["state"].items()
    }
    levels = {factor: tuple(decode(levels)) for factor, levels in saved["levels"].items()}
    columns = Columns(side, state, levels)
    _check_calls(columns)
    return columns


def _check_calls(columns: Columns) -> None:
    """None may be too wide, nor lack its state: it would learn another from the rows to predict."""
    side = columns.side
    no_rows = pd.DataFrame(columns=list(side.variables), dtype=float)
    for factor in filter(is_code, side.factors):
        declared_width(factor, side, no_rows)
        for call in expression.calls(factor.expr):
            stateful = is_stateful(expression.PROVIDED.get(str(expression.function_name(call))))
            if stateful and ast.unparse(call) not in columns.state.get(factor.expr, {}):
                raise InputError(f"it lacks the state of {ast.unparse(call)}")

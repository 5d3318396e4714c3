"""The `design` part of the header: how columns become Φ."""

import ast
from dataclasses import asdict

import pandas as pd

from plumbfit.design.basis import Basis
from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars
from plumbfit.design.extras import KEYWORDS
from plumbfit.design.formula.factors import stateful_calls
from plumbfit.design.formula.side import Side
from plumbfit.design.formula.transforms import widened
from plumbfit.design.formula.widths import declared_widths
from plumbfit.design.polynomial import MAX_DEGREE, Polynomial
from plumbfit.errors import InputError
from plumbfit.io.columns.clock import Clock
from plumbfit.saving.allowed import check_formula
from plumbfit.saving.curve import read_curve, write_curve
from plumbfit.saving.netcdf import Json
from plumbfit.saving.values import decode, encode


def write_design(design: Design) -> Json:
    curve = design.curve
    return {
        "formula": design.formula,
        "basis": _write_basis(design.basis),
        "response": design.response and _write_basis(design.response),
        "noise_formula": design.noise_formula,
        "noise_basis": design.noise_basis and _write_basis(design.noise_basis),
        "error_bars": design.error_bars and _write_error_bars(design.error_bars),
        "text_columns": list(design.text_columns),
        "dates": {name: asdict(clock) for name, clock in design.dates.items()},
        "labelled": design.has_column_names,
        "ranges": {name: list(ends) for name, ends in design.ranges.items()},
        "units": dict(design.units),
        "spellings": {name: list(labels) for name, labels in design.spellings.items()},
        "extras": dict(design.extras),
        "curve": curve and write_curve(curve) | {"inputs": _write_basis(curve.inputs)},
    }


def read_design(saved: Json) -> Design:
    basis, curve = _read_basis(saved["basis"]), saved.get("curve")
    return Design(
        basis=basis,
        formula=saved["formula"],
        response=saved["response"] and _read_basis(saved["response"]),
        error_bars=saved["error_bars"] and _read_error_bars(saved["error_bars"]),
        noise_formula=saved["noise_formula"],
        noise_basis=saved["noise_basis"] and _read_basis(saved["noise_basis"]),
        text_columns=tuple(saved["text_columns"]),
        dates={name: Clock(**clock) for name, clock in saved["dates"].items()},
        has_column_names=saved["labelled"],
        ranges={name: (float(low), float(high)) for name, (low, high) in saved["ranges"].items()},
        units={name: str(unit) for name, unit in saved["units"].items()},
        spellings={name: tuple(map(str, labels)) for name, labels in saved["spellings"].items()},
        extras={role: saved["extras"][role] for role in KEYWORDS if role in saved["extras"]},
        curve=read_curve(curve, _read_basis(curve["inputs"]), len(basis)) if curve else None,
    )


def add_spline_reach(saved: Json) -> None:
    """From format 2 to 3, in place: each spline's state gains the `reach` that its knots imply."""
    for basis in filter(None, (saved["basis"], saved["response"], saved["noise_basis"])):
        for calls in basis["columns"]["state"].values() if basis["columns"] else ():
            for text, encoded in calls.items():
                if "knots" in (state := dict(decode(encoded))):
                    state["reach"] = _reach(state, text)
                    calls[text] = encode(state, text)


def _reach(state: Json, call: str) -> list[float] | None:
    bounds = state["lower_bound"], state["upper_bound"]
    rows = state.pop("low", bounds[0]), state.pop("high", bounds[1])
    if state.get("cyclic") and "lower_bound=" in call and "upper_bound=" in call:
        return None
    intervals = len(set(state["knots"])) - 1
    return widened(*(rows if intervals > 1 else bounds), intervals)


def _write_error_bars(bars: ErrorBars) -> Json:
    return {"text": bars.text, "expression": bars.side and _write_side(bars.side), "of": bars.of}


def _read_error_bars(saved: Json) -> ErrorBars:
    side = saved["expression"] and _read_side(saved["expression"])
    return ErrorBars(saved["text"], side, saved["of"])


def _write_basis(basis: Basis) -> Json:
    return {
        "terms": list(basis.terms),
        "intercept": basis.intercept,
        "polynomials": [asdict(polynomial) for polynomial in basis.polynomials],
        "columns": basis.side and _write_side(basis.side),
    }


def _read_basis(saved: Json) -> Basis:
    terms = tuple(map(str, saved["terms"]))
    polynomials = tuple(Polynomial(**fields) for fields in saved["polynomials"])
    for p in polynomials:
        if not (0 <= p.start <= len(terms) - p.degree and p.degree <= MAX_DEGREE and p.radius > 0):
            raise ValueError(f"{p} does not suit {len(terms)} terms")
    side = saved["columns"] and _read_side(saved["columns"])
    return Basis(terms, saved["intercept"], side, polynomials)


def _write_side(side: Side) -> Json:
    return {
        "formula": side.text,
        "variables": list(side.variables),
        "counts_truths": side.counts_truths,
        "constants": {
            name: encode(value, f"{name!r} in its formula") for name, value in side.scope.items()
        },
        "state": {
            factor: {call: encode(state, f"the state of {call}") for call, state in calls.items()}
            for factor, calls in side.state.items()
        },
        "levels": {
            factor: encode(levels, f"a level of {factor}") for factor, levels in side.levels.items()
        },
    }


def _read_side(saved: Json) -> Side:
    side = Side(
        text=saved["formula"],
        variables=tuple(saved["variables"]),
        scope={name: decode(value) for name, value in saved["constants"].items()},
        counts_truths=saved["counts_truths"],
        state={
            factor: {call: dict(decode(state)) for call, state in calls.items()}
            for factor, calls in saved["state"].items()
        },
        levels={factor: tuple(decode(levels)) for factor, levels in saved["levels"].items()},
    )
    check_formula(side)
    # This refuses a call that asks for too many columns.
    declared_widths(side, pd.DataFrame(columns=list(side.variables), dtype=float))
    for factor in side.factors:
        # A call without its state would learn another from the rows to predict.
        for call in map(ast.unparse, stateful_calls(side, factor)):
            if call not in side.state.get(factor, {}):
                raise InputError(f"it lacks the state of {call}")
    return side

"""The rows of a new curve. Its inputs are read as an ordinary formula's terms, then set apart."""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from plumbfit.design.curve.draft import Draft, Parameters, sides_of
from plumbfit.design.curve.equation import draft_equation, parsed
from plumbfit.design.curve.formula import draft_formula, right_side
from plumbfit.design.curve.rewriting import free_names
from plumbfit.design.design import Observed
from plumbfit.design.formula.parsing import split
from plumbfit.design.formula.side import Side, caller_scope
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.io.limits import check_curve_weights
from plumbfit.io.reading import Reading
from plumbfit.io.sources import open_source
from plumbfit.io.table import Wanted


def observe_curve(
    text: str, given: Parameters, data: Any, reading: Reading, read: Callable[[str], Observed]
) -> Observed:
    """`read` gives the rows of an ordinary formula. Φ is left empty, for want of a reference."""
    made = _draft(text, given, data, reading)
    observed = read(made.formula)
    design, rows = observed.design, observed.rows
    curve, basis = made.finish(design.basis, rows.phi)
    check_curve_weights(len(basis))
    if not (len(basis) or curve.unknowns):
        raise InputError(
            f"{text!r} has nothing to fit: each of its names is a column or a constant."
        )
    return observed._replace(
        design=replace(design, formula=text, basis=basis, curve=curve),
        rows=replace(rows, inputs=rows.phi, phi=np.empty((len(rows), 0))),
    )


def _draft(text: str, given: Parameters, data: Any, reading: Reading) -> Draft:
    """The table's header says which names are columns."""
    scope, codes = caller_scope(), list[ast.expr]()
    if sides := sides_of(text):
        response, codes = free_names(parsed(sides[0])), [parsed(sides[1])]
    else:
        factors = Side(right_side(text), (), {}).factors
        codes = [code or ast.Name(factor) for factor, code in factors.items()]
        response = list(Side.of(str(split(text)[0]), scope, ()).variables)
    columns = open_source(data, Wanted(response), reading).names
    names = [name for code in codes for name in free_names(code)]
    for name in (*given.unknown, *given.fixed):
        if name in response:
            raise InputError(f"{name} is in unknown=, so it cannot be on the left side too.")
        if name not in names:
            raise InputError(
                f"unknown= names {name!r}, which is not in {text!r}.{suggestion(name, names)}"
            )
        if name in columns:
            raise InputError(
                f"unknown= names {name!r}, which is also a column. Give the parameter another "
                f"name. The columns are {listing(columns)}."
            )
    return (draft_equation if sides else draft_formula)(text, given, columns, scope)

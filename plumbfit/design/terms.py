"""The terms of one side of a formula: their `Basis`, and their matrix in the working basis."""

import ast
import math
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd

from plumbfit.arrays import EPS, Array
from plumbfit.design.basis import Basis
from plumbfit.design.formula.categories import Category
from plumbfit.design.formula.factors import Values, check_row_by_row, flattened, values_of
from plumbfit.design.formula.model_matrix import model_matrix
from plumbfit.design.formula.parsing import is_intercept, parsed
from plumbfit.design.formula.side import Side
from plumbfit.design.formula.widths import declared_widths, least_weights
from plumbfit.design.polynomial import FAR, MAX_DEGREE, Polynomial
from plumbfit.errors import InputError, Place
from plumbfit.io.limits import check_matrix

# Shorter names for the columns of `powers` and `fourier`.
_RENAMINGS = (
    (r"powers\((`[^`]*`|[^,()]+(?:\([^()]*\))?), [^()]*\)\[1\]", r"\1"),
    (r"powers\((\w+(?:\([^()]*\))?|`[^`]*`), [^()]*\)\[(\d+)\]", r"\1^\2"),
    (r"powers\(([^,()]+), [^()]*\)\[(\d+)\]", r"(\1)^\2"),
    (r"fourier\((`[^`]*`|[^,()]+), [^()]*\)\[(\w+)\]", r"\2(\1)"),
)


def learn(
    side: Side, frame: pd.DataFrame, place: Place, most_bytes: float = math.inf
) -> tuple[Basis, Array]:
    """Learn from these rows any state and levels that `side` lacks; with their working matrix.

    Raises:
        TooLarge: If that would take more than `most_bytes`.
    """
    levels = dict(side.levels)
    state = {factor: deepcopy(side.state.get(factor, {})) for factor in side.factors}
    side = replace(side, state=state, levels=levels)  # Both are filled in below.
    widths = declared_widths(side, frame)
    narrow = [factor for factor in widths if widths[factor] == 1]
    values: dict[str, Values] = {}
    # Narrow factors first, so that too many weights are refused before a wide one is made.
    for factors in (narrow, [factor for factor in widths if widths[factor] > 1]):
        for factor in factors:
            values[factor] = found = values_of(side, factor, frame)
            if isinstance(found, Category) and factor not in levels:
                levels[factor] = found.ordered_levels(factor)
            check_row_by_row(side, factor, frame, found)
            widths[factor] = len(levels[factor] if factor in levels else flattened(found))
        least = least_weights(side, widths, levels)
        check_matrix(len(frame), least, most_bytes)
    phi, names = model_matrix(side, values, len(frame), least, place)
    if not names:
        raise InputError(f"The formula {side.text!r} has no terms to fit.")
    has_intercept = is_intercept(parsed(side.text)[0])
    basis = Basis(
        short_names(names),
        0 if has_intercept else None,
        replace(side, state={factor: kept for factor, kept in state.items() if kept}),
        tuple(_polynomials(side, names, phi, has_intercept)),
    )
    return basis, _in_working_basis(basis, phi)


def evaluate(basis: Basis, frame: pd.DataFrame, place: Place) -> Array:
    """The working design matrix of other rows."""
    side = basis.side
    assert side is not None
    if not len(frame):
        return np.empty((0, len(basis)))
    values = {factor: values_of(side, factor, frame) for factor in side.factors}
    phi, _ = model_matrix(side, values, len(frame), len(basis), place)
    if phi.shape[1] != len(basis):
        raise InputError(f"The formula gives {phi.shape[1]} columns here, not {len(basis)}.")
    return _in_working_basis(basis, phi)


def _polynomials(
    side: Side, names: list[str], phi: Array, has_intercept: bool
) -> Iterator[Polynomial]:
    """One for each term that is just a call of `powers`, or just a column far from zero."""
    position = {name: j for j, name in enumerate(names)}
    alone = [t.factors[0].expr for t in parsed(side.text) if t.degree == len(t.factors) == 1]
    for factor in alone:
        match code := side.factors[factor]:
            case None if has_intercept and factor in position:
                x = phi[:, position[factor]]
                if abs(x[-1] - x[0]) < FAR * abs(x[0]) and 2 * EPS < np.ptp(x) / abs(x[0]) < FAR:
                    yield Polynomial.over(x, position[factor], 1, has_intercept)
            case ast.Call(ast.Name("powers")) if f"{factor}[2]" in position:
                state = side.state[factor][ast.unparse(code)]
                ends = np.array([state["low"], state["high"]])
                degree = sum(f"{factor}[{k + 1}]" in position for k in range(MAX_DEGREE))
                with np.errstate(over="ignore"):
                    is_finite = np.isfinite(ends**degree).all()
                if is_finite:
                    yield Polynomial.over(ends, position[f"{factor}[1]"], degree, has_intercept)


def _in_working_basis(basis: Basis, phi: Array) -> Array:
    with np.errstate(all="ignore"):
        for polynomial in basis.polynomials:
            polynomial.replace_powers(phi)
    return phi


def short_names(names: list[str]) -> tuple[str, ...]:
    """`powers(x, 3)[2]` becomes `x^2`, and `fourier(t, 1, 2)[sin1]` `sin1(t)`, if still unique."""
    for pattern, replacement in _RENAMINGS:
        renamed = [re.sub(pattern, replacement, name) for name in names]
        names = renamed if len(set(renamed)) == len(names) else names
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two terms are named {twice!r}. Rename the column.")
    return tuple(names)

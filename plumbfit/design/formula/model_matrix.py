"""From one side of a formula to its design matrix in the working basis.

formulaic codes the categories, leaves out the columns that would be redundant, multiplies the
factors and names the columns. This file adds the limits on size, and the working basis.
"""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.parser.types import Factor, Term
from formulaic.transforms import C

from plumbfit.arrays import EPS, Array, blocks
from plumbfit.design.basis import Basis
from plumbfit.design.formula.categories import Category
from plumbfit.design.formula.factors import (
    Values,
    check_row_by_row,
    declared_width,
    flattened,
    map_columns,
    values_of,
)
from plumbfit.design.formula.parsing import parsed
from plumbfit.design.formula.side import Side
from plumbfit.design.polynomial import FAR, MAX_DEGREE, Polynomial
from plumbfit.errors import InputError, Place
from plumbfit.io.limits import check_matrix, check_weights

# formulaic copies its result twice, so it is given this many cells, or this many rows, at a time.
_BLOCK_CELLS, _BLOCK_ROWS = 1 << 17, 2048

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
    widths = {factor: declared_width(side, factor, frame) for factor in side.factors}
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
    phi, names = _multiplied(side, values, len(frame), least, place)
    if not names:
        raise InputError(f"The formula {side.text!r} has no terms to fit.")
    first = parsed(side.text)[0]
    has_intercept = first.degree == 0 and first == "1"
    basis = Basis(
        _short_names(names),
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
    phi, _ = _multiplied(side, values, len(frame), len(basis), place)
    if phi.shape[1] != len(basis):
        raise InputError(f"The formula gives {phi.shape[1]} columns here, not {len(basis)}.")
    return _in_working_basis(basis, phi)


def least_weights(side: Side, widths: Mapping[str, int], levels: Mapping[str, Any]) -> int:
    """The fewest weights that any coding needs. Refuses a term, or a sum, that needs too many."""
    least = 0
    for term in parsed(side.text):
        names = [factor.expr for factor in term.factors if factor.expr in widths]
        check_weights(math.prod(widths[name] for name in names), f"The term {term}")
        least += math.prod(widths[name] - (name in levels) for name in names)
    check_weights(least, f"The formula, with {max(widths, key=widths.__getitem__, default='')},")
    return least


def _multiplied(
    side: Side, values: Mapping[str, Values], length: int, width: int, place: Place
) -> tuple[Array, list[str]]:
    """formulaic's matrix of these factors, which has about `width` columns, and their names."""
    numbers, categories = {}, {}
    for name, found in values.items():
        if name in side.levels:
            coding = found if isinstance(found, Category) else Category(flattened(found)[0])
            categories[name] = replace(
                coding, data=coding.categorical(name, side.levels[name], place)
            )
        elif isinstance(found, Category):
            raise InputError(f"{name} held numbers in the first fit, but now holds labels.")
        else:
            numbers[name] = found
    terms = parsed(side.text)
    if len(terms) == 1 and len(terms[0].factors) == 1:
        # A response is one column, which is not worth the time that formulaic takes to start.
        for name, found in numbers.items():
            if not isinstance(found, dict):
                return found[:, None].copy(), [name]
    for rows in blocks(length, width, max(_BLOCK_CELLS, _BLOCK_ROWS * width)):
        block = _block(side, numbers, categories, rows)
        if rows.start == 0:
            check_weights(block.shape[1], "The formula")
            phi, names = (
                np.empty((length, block.shape[1]), order="F"),
                block.model_spec.column_names,
            )
        phi[rows] = block
    return phi, list(names)


def _block(
    side: Side, numbers: Mapping[str, Any], categories: Mapping[str, Category], rows: slice
) -> Any:
    context = {name: map_columns(itemgetter(rows), found) for name, found in numbers.items()}
    for name, found in categories.items():
        context[name] = C(found.data[rows], found.contrasts, spans_intercept=found.spans_intercept)
    spec = ModelSpec(_looked_up(side.text), na_action="ignore", output="numpy")
    materializer = spec.get_materializer(pd.DataFrame(index=range(rows.stop - rows.start)), context)
    try:
        with np.errstate(all="ignore"):
            return materializer.get_model_matrix(spec)
    except (TypeError, ValueError, AttributeError) as error:
        if not (coded := [name for name, c in categories.items() if c.contrasts is not None]):
            raise
        raise InputError(f"Cannot use the contrasts of {' or '.join(coded)}: {error}") from None
    finally:
        # formulaic leaves both in reference cycles, which would hold the rows until Python next
        # collects garbage. Streaming would then take more memory the longer it ran.
        context.clear()
        vars(materializer).clear()


@lru_cache(maxsize=256)
def _looked_up(text: str) -> SimpleFormula:
    """The same formula, in which the code of each factor is only the name of its values."""

    def by_name(factor: Factor) -> Factor:
        is_code = factor.eval_method is Factor.EvalMethod.PYTHON
        return Factor(factor.expr, eval_method="lookup") if is_code else factor

    return SimpleFormula([Term(map(by_name, term.factors)) for term in parsed(text)])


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


def _short_names(names: list[str]) -> tuple[str, ...]:
    """`powers(x, 3)[2]` becomes `x^2`, and `fourier(t, 1, 2)[sin1]` `sin1(t)`, if still unique."""
    for pattern, replacement in _RENAMINGS:
        renamed = [re.sub(pattern, replacement, name) for name in names]
        names = renamed if len(set(renamed)) == len(names) else names
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two terms are named {twice!r}. Rename the column.")
    return tuple(names)

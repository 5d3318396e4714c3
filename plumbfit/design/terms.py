"""From the factors of a formula to its design matrix, written once and in place."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.parser.types import Factor, Term

from plumbfit.arrays import EPS, Array
from plumbfit.design import expression
from plumbfit.design.basis import Basis
from plumbfit.design.categories import Category, Level
from plumbfit.design.factors import (
    Numbers,
    Values,
    check_row_by_row,
    declared_width,
    is_code,
    values_of,
    with_state,
    within_range,
)
from plumbfit.design.formula import Columns, Side
from plumbfit.design.polynomial import Polynomial
from plumbfit.design.rounding import FAR
from plumbfit.errors import InputError, Place, listing
from plumbfit.io.columns.labels import folded
from plumbfit.io.limits import check_matrix, check_weights

type LevelsOf = Mapping[str, tuple[Level, ...]]


class Block(NamedTuple):
    """Adjacent columns: `scale` times a product of factors, some without their first level."""

    factors: tuple[tuple[str, bool], ...]
    scale: float = 1.0


class _Coded(NamedTuple):
    """A factor's columns. A categorical one has a row for each level, which `codes` picks."""

    columns: Mapping[str, Array]
    codes: np.ndarray | None = None


def learn(
    columns: Columns, frame: pd.DataFrame, place: Place, most_bytes: float = math.inf
) -> tuple[Basis, Array]:
    """Fix from these rows whatever `columns` leaves open; return their working design matrix.

    Raises:
        TooLarge: If that would take more than `most_bytes`.
    """
    side, levels = columns.side, dict(columns.levels)
    state = {f.expr: deepcopy(columns.state.get(f.expr, {})) for f in side.factors}
    widths = {factor.expr: declared_width(factor, side, frame) for factor in side.factors}
    wide = {name for name, width in widths.items() if width > 1}
    values: dict[str, Values] = {}
    # Narrow factors first, so that too many weights are refused before a wide one is made.
    for is_wide in (False, True):
        for factor in (factor for factor in side.factors if (factor.expr in wide) == is_wide):
            name, call = factor.expr, with_state(state[factor.expr])
            values[name] = found = values_of(factor, side, frame, call)
            if isinstance(found, Category) and name not in levels:
                levels[name] = found.found(name).in_order()
            check_row_by_row(factor, side, frame, call, found)
            widths[name] = len(levels[name] if isinstance(found, Category) else found.columns)
        check_matrix(len(frame), check_terms(side, widths, levels), most_bytes)
    columns = Columns(side, {name: kept for name, kept in state.items() if kept}, levels)
    blocks = _coded_blocks(columns, values, place)
    names = [_names(coded) for coded in blocks.values()]
    widest = max(zip(map(len, names), blocks, strict=True), default=(0, Block(())))[1]
    check_weights(sum(map(len, names)), f"The formula, with {':'.join(dict(widest.factors))},")
    if not any(names):
        raise InputError(f"The formula {side.text!r} has no terms to fit.")
    intercept = next(iter(blocks)) == Block(())
    sizes = dict(zip(blocks, map(len, names), strict=True))
    basis = Basis(
        _short_names([name for block in names for name in block]),
        0 if intercept else None,
        columns,
        tuple(_polynomials(columns, sizes, values, intercept)),
    )
    return basis, _matrix(basis, blocks, len(frame))


def evaluate(basis: Basis, frame: pd.DataFrame, place: Place) -> Array:
    """The working design matrix of other rows."""
    assert basis.columns is not None
    if not len(frame):
        return np.empty((0, len(basis)))
    blocks = _coded_blocks(basis.columns, factor_values(basis.columns, frame), place)
    return _matrix(basis, blocks, len(frame))


def factor_values(columns: Columns, frame: pd.DataFrame) -> dict[str, Values]:
    """Each factor on these rows, with the state that it has learnt."""
    caller = within_range if columns.bounded else with_state
    calls = {f: caller(dict(columns.state.get(f.expr, {}))) for f in columns.side.factors}
    return {f.expr: values_of(f, columns.side, frame, call) for f, call in calls.items()}


def check_terms(side: Side, widths: Mapping[str, int], levels: LevelsOf) -> int:
    """The fewest weights that any coding needs. Refuses a term, or a sum, that needs too many."""
    least = 0
    for term in side.formula:
        names = [factor.expr for factor in term.factors if factor.expr in widths]
        check_weights(math.prod(widths[name] for name in names), f"The term {term}")
        least += math.prod(widths[name] - (name in levels) for name in names)
    check_weights(least, f"The formula, with {max(widths, key=widths.__getitem__, default='')},")
    return least


def _coded_blocks(
    columns: Columns, values: Mapping[str, Values], place: Place
) -> dict[Block, list[_Coded]]:
    values = {
        name: Category(next(iter(found.columns.values())))
        if name in columns.levels and not isinstance(found, Category)
        else found
        for name, found in values.items()
    }
    spanning = frozenset(
        name
        for name, found in values.items()
        if (found.spans_intercept if isinstance(found, Category) else found.redundant)
    )
    blocks = _blocks(columns.side.text, spanning)
    coded = {
        (name, reduced): _coded(name, values[name], reduced, columns.levels, place)
        for name, reduced in dict.fromkeys(key for block in blocks for key in block.factors)
    }
    return {block: [coded[key] for key in block.factors] for block in blocks}


def _coded(name: str, values: Values, reduced: bool, levels: LevelsOf, place: Place) -> _Coded:
    if not isinstance(values, Category):
        dropped = values.redundant if reduced else None
        return _Coded({key: column for key, column in values.columns.items() if key != dropped})
    if name not in levels:
        raise InputError(f"{name} held numbers in the first fit, but now holds labels.")
    codes = values.codes(levels[name])
    if (codes < 0).any():
        row = int(codes.argmin())
        label = pd.Series(values.data).iloc[row]
        shown = f"{label:.15g}" if isinstance(label, float) else str(label)
        is_twin = folded(shown) in {folded(str(level)) for level in levels[name]}
        raise InputError(
            f"{name} has the unknown level {shown!r} in {place(row)}. "
            f"The fit's levels are {listing(levels[name])}."
            + " Give ignore_case=True if letter case makes no difference."
            * is_twin
        )
    return _Coded(values.coding(name, levels[name], reduced), codes)


@lru_cache(maxsize=256)
def _blocks(text: str, spanning: frozenset[str]) -> tuple[Block, ...]:
    """The terms, coded as formulaic codes them so that no direction is spanned twice."""
    side = Side(text, (), {})
    stand_ins = {factor: Factor(factor.expr, eval_method="lookup") for factor in side.factors}
    terms = [[f for f in term.factors if f.expr != "1" or f in stand_ins] for term in side.formula]
    if not spanning and all(factor in stand_ins for term in terms for factor in term):
        return tuple(Block(tuple((factor.expr, False) for factor in term)) for term in terms)
    rows = {f.expr: ["a", "b"] if f.expr in spanning else [0.0, 1.0] for f in side.factors}
    formula = SimpleFormula([Term(stand_ins.get(f, f) for f in t.factors) for t in side.formula])
    spec = formula.get_model_matrix(pd.DataFrame(rows, index=[0, 1]), output="numpy").model_spec
    return tuple(
        Block(tuple((f.factor.expr, f.reduced) for f in scoped.factors), float(scoped.scale or 1))
        for term in spec.structure
        for scoped in term.scoped_terms
    )


def _combinations(factors: Sequence[_Coded]) -> Iterator[tuple[str, ...]]:
    """A column name from each factor; the first varies fastest."""
    return (keys[::-1] for keys in product(*(factor.columns for factor in reversed(factors))))


def _names(factors: Sequence[_Coded]) -> list[str]:
    return [":".join(keys) or "Intercept" for keys in _combinations(factors)]


def _matrix(basis: Basis, blocks: Mapping[Block, Sequence[_Coded]], length: int) -> Array:
    phi = np.empty((length, len(basis)), order="F")
    products = [
        (b.scale, coded, keys) for b, coded in blocks.items() for keys in _combinations(coded)
    ]
    if len(products) != len(basis):
        raise InputError(f"The formula gives {len(products)} columns here, not {len(basis)}.")
    with np.errstate(all="ignore"):
        for out, (scale, factors, keys) in zip(phi.T, products, strict=True):
            parts = [
                f.columns[key] if f.codes is None else f.columns[key][f.codes]
                for f, key in zip(factors, keys, strict=True)
            ]
            np.multiply(parts[0] if parts else 1.0, scale, out=out)
            for part in parts[1:]:
                out *= part
        for polynomial in basis.polynomials:
            polynomial.replace_powers(phi)
    return phi


def _polynomials(
    columns: Columns, widths: Mapping[Block, int], values: Mapping[str, Values], intercept: bool
) -> Iterator[Polynomial]:
    """A stand-in for each term that is a call of `powers`, or a column far from zero, alone."""
    plain = {Block(((f.expr, False),)): f.expr for f in columns.side.factors if not is_code(f)}
    powers = {
        Block(((factor.expr, False),)): factor.expr
        for factor in columns.side.factors
        if is_code(factor) and expression.function_name(expression.tree(factor.expr)) == "powers"
    }
    start = 0
    for block, width in widths.items():
        if intercept and block in plain and isinstance(found := values[plain[block]], Numbers):
            x = found.columns[plain[block]]
            if abs(x[-1] - x[0]) < FAR * abs(x[0]) and 2 * EPS < np.ptp(x) / abs(x[0]) < FAR:
                yield Polynomial.over(x, start, 1, intercept)
        elif block in powers and width > 1:
            own = columns.state[powers[block]][expression.spelling(powers[block])]
            ends = np.array([own["low"], own["high"]])
            with np.errstate(over="ignore"):
                if np.isfinite(ends**width).all():
                    yield Polynomial.over(ends, start, width, intercept)
        start += width


def _short_names(names: list[str]) -> tuple[str, ...]:
    """`powers(x, 3)[2]` becomes `x^2`, and `fourier(t, 1, 2)[sin1]` `sin1(t)`, if still unique."""
    rules = [
        (r"powers\((`[^`]*`|[^,()]+(?:\([^()]*\))?), [^()]*\)\[1\]", r"\1"),
        (r"powers\((\w+(?:\([^()]*\))?|`[^`]*`), [^()]*\)\[(\d+)\]", r"\1^\2"),
        (r"powers\(([^,()]+), [^()]*\)\[(\d+)\]", r"(\1)^\2"),
        (r"fourier\((`[^`]*`|[^,()]+), [^()]*\)\[(\w+)\]", r"\2(\1)"),
    ]
    short = names
    for pattern, replacement in rules:
        renamed = [re.sub(pattern, replacement, name) for name in short]
        short = renamed if len(set(renamed)) == len(names) else short
    if len(set(short)) < len(short):
        twice = next(name for name in short if short.count(name) > 1)
        raise InputError(f"Two terms are named {twice!r}. Rename the column.")
    return tuple(short)

"""A formula with unknowns in it, such as `y ~ t + fourier(t, P, 2)`.

Each factor that has an unknown is replaced by a column of ones, so that categories and interactions
are coded as usual. The columns that result are inputs, which the factor's own then multiply.
"""

import ast
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.curve.curve import Curve
from plumbfit.design.curve.draft import Draft, Parameters
from plumbfit.design.curve.expression import INPUT, WEIGHT, filled, literal, numbers_in, symbol
from plumbfit.design.curve.rewriting import Rewriter, as_formula, free_names
from plumbfit.design.formula import expression, transforms
from plumbfit.design.formula.operators import refuse_arithmetic
from plumbfit.design.formula.parsing import ANY_COLUMNS, is_intercept, parsed, split, with_dot
from plumbfit.design.formula.side import Side
from plumbfit.design.terms import short_names
from plumbfit.errors import InputError
from plumbfit.io.limits import check_curve_weights

# From the inputs at the rows to the columns of one factor, by what follows its text in their names.
type _Columns = Callable[[Array], dict[str, ast.expr]]

_SHAPES = {"rbf": "exp(-0.5 * ((A - B) / C) ** 2)", "sigmoids": "expit((A - B) / C)"}


def right_side(text: str) -> str:
    left, right = split(text)
    if left is None:
        raise InputError(f"The formula {text!r} has no response: write it as 'y ~ x'.")
    if with_dot(right, ANY_COLUMNS) != right:
        raise InputError("A formula with unknown= must name its columns, and cannot use '.'.")
    refuse_arithmetic(right)
    return right


def draft_formula(
    text: str, given: Parameters, columns: Sequence[str], scope: Mapping[str, Any]
) -> Draft:
    right, named = right_side(text), dict.fromkeys((*given.unknown, *given.fixed), 1.0)
    side = Side.of(right, {**scope, **named}, columns)
    if alone := [name for name in side.variables if name in named]:
        raise InputError(
            f"In a formula, {alone[0]} stands where a column must. To add it to the curve, write "
            "an equation, with = in place of ~."
        )
    numbers = {n: float(x) for n, x in side.scope.items() if isinstance(x, Real) and n not in named}
    constants = {**side.scope, **numbers, **given.fixed}
    has_intercept = is_intercept(parsed(right)[0])
    rewriter = Rewriter((), given.unknown, side.variables, constants, scope, int(has_intercept))
    varying, stand_ins = dict[str, _Columns](), dict[str, str]()
    for factor, code in side.factors.items():
        if code is None or not named.keys() & set(free_names(code)):
            stand_ins[factor] = as_formula(code or ast.Name(factor))
            continue
        column = next((name for name in free_names(code) if name in side.variables), None)
        if column is None:
            raise InputError(f"{factor} must give one value for each row, but has no column.")
        varying[factor], name = _columns(code, rewriter), as_formula(ast.Name(column))
        stand_ins[factor] = f"I(({name} == {name}) + 0 * {len(varying)})"
    terms = [
        ":".join(stand_ins.get(factor.expr, factor.expr) for factor in term.factors)
        for term in parsed(right)
        if not is_intercept(term)
    ]
    # Terms of one factor keep their order, so these come first. Two calls keep them apart from all.
    inputs = [f"I(I({each}))" for each in rewriter.inputs]

    def finish(basis: Basis, values: Array) -> tuple[Curve, Basis]:
        found = {factor: columns_of(values) for factor, columns_of in varying.items()}
        spelt = {factor: parsed(f"0 + {stand_ins[factor]}")[0].factors[0].expr for factor in found}
        names, summands, moved = list[str](), list[str](), dict[int, int]()
        for q, term in enumerate(basis.terms):
            if 0 <= q - has_intercept < len(inputs):
                continue
            moved[q], own = len(names), [factor for factor in found if spelt[factor] in term]
            check_curve_weights(len(names) + math.prod(len(found[factor]) for factor in own))
            for combination in product(*(found[factor].items() for factor in own)):
                name, tree = term, symbol(WEIGHT, len(names))
                is_bare = term == ":".join(spelt[factor] for factor in own)
                column: ast.expr = tree if is_bare else filled("A * B", tree, symbol(INPUT, q))
                for factor, (suffix, part) in zip(own, combination, strict=True):
                    name, column = (
                        name.replace(spelt[factor], factor + suffix),
                        filled("A * B", column, part),
                    )
                names.append(name)
                summands.append(ast.unparse(column))
        shown = {name: x for name, x in numbers.items() if name != "pi"} | dict(given.fixed)
        curve = Curve(
            tuple(summands), len(names), given.unknown, basis, tuple(rewriter.own.values()), shown
        )
        polynomials = tuple(replace(p, start=moved[p.start]) for p in basis.polynomials)
        return curve, Basis(short_names(names), basis.intercept, basis.side, polynomials)

    joined = " + ".join([str(int(has_intercept)), *inputs, *terms])
    return Draft(f"{text.partition('~')[0]}~ {joined}", finish)


def _columns(code: ast.expr, rewriter: Rewriter) -> _Columns:
    """One column, unless the code is a call of a basis."""
    name = expression.function_name(code)
    if not isinstance(code, ast.Call) or name not in ("fourier", "powers", *_SHAPES):
        tree = rewriter(code)
        return lambda _: {"": tree}
    try:
        keywords = {str(keyword.arg): keyword.value for keyword in code.keywords}
        given = inspect.signature(transforms.BASES[name]).bind(*code.args, **keywords).arguments
    except TypeError as error:
        raise InputError(f"Cannot evaluate {as_formula(code)}: {error}.") from None
    x, size = rewriter(given["x"]), given.get("harmonics", given.get("degree", given.get("count")))
    number = 1.0 if size is None else rewriter.number(size)
    if not (number >= 1 and number.is_integer()):
        raise InputError(f"{name}() needs a whole number of at least 1, not {number:g}.")
    check_curve_weights(number)
    counts = range(1, int(number) + 1)
    if name == "powers":
        return lambda _: {f"[{k}]": filled(f"A ** {k}", x) for k in counts}
    if name == "fourier":
        turns = filled("A / B", x, rewriter(given["period"]))
        waves = product(counts, ("sin", "cos"))
        found = {f"[{f}{k}]": filled(f"{f}({2 * math.pi * k} * A)", turns) for k, f in waves}
        return lambda _: found
    if rewriter.has_parameters(given["x"]) or "width" not in given:
        raise InputError(f"In {as_formula(code)}, only the width can be an unknown.")
    width, (q,) = rewriter(given["width"]), numbers_in(x, INPUT)
    bounds = {key: rewriter.number(given[key]) for key in given if key.endswith("_bound")}

    def evenly_spaced(values: Array) -> dict[str, ast.expr]:
        low = bounds.get("lower_bound", float(np.min(values[:, q])))
        centres = transforms.centres(
            low, bounds.get("upper_bound", float(np.max(values[:, q]))), len(counts)
        )
        return {
            f"[{k}]": filled(_SHAPES[name], x, literal(float(centre)), width)
            for k, centre in zip(counts, centres, strict=True)
        }

    return evenly_spaced

"""An equation, `y = a * exp(-t / tau) + c`: each name is a column, an unknown or a weight."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.curve.curve import Curve
from plumbfit.design.curve.draft import QUOTED, Draft, Parameters, sides_of
from plumbfit.design.curve.expression import INPUT, UNKNOWN, WEIGHT, numbers_in
from plumbfit.design.curve.linearity import ONE, NotLinear, linear_parts
from plumbfit.design.curve.rewriting import Rewriter, as_formula, free_names
from plumbfit.design.formula import expression
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.io import units
from plumbfit.io.limits import check_size
from plumbfit.io.table import matches


def parsed(side: str) -> ast.expr:
    """One side, in which ^ is a power."""
    check_size(f"I({side})" if side.count("+") < 20 else side)
    python = re.sub(rf"({QUOTED})|\^", lambda found: found[1] or "**", side)
    try:
        return expression.tree(" ".join(python.splitlines()))
    except (SyntaxError, ValueError, RecursionError):
        raise InputError(
            f"Cannot read {side.strip()[:200]!r} in the equation. Write it as Python, as in "
            "'y = a * exp(-t / tau) + c', with every * written out, and a name with spaces or "
            "signs, or one that Python reserves such as lambda, between backticks."
        ) from None


def response_of(left: str) -> str:
    """As the left side of a formula."""
    code = parsed(left)
    return as_formula(code) if isinstance(code, ast.Name | ast.Call) else f"I({as_formula(code)})"


def draft_equation(
    text: str, given: Parameters, columns: Sequence[str], scope: Mapping[str, Any]
) -> Draft:
    """A name that differs from a column in letter case is a parameter, if it can be one."""
    left, right = sides_of(text) or ("", "")
    code, response = parsed(right), free_names(parsed(left))
    names = [name for name in free_names(code) if name not in (*given.unknown, *given.fixed)]
    bare = {*columns, *map(units.without_unit, columns)}
    strict = [name for name in names if name in bare]
    taken = {j for name in (*strict, *response) for j in matches(name, columns)}
    lenient = [n for n in names if n in strict or set(matches(n, columns)) - taken]
    try:
        if strict or not lenient:
            return _draft(left, code, given, strict, columns, scope)
    except _NeedsRange:
        if lenient == strict:
            raise
    return _draft(left, code, given, lenient, columns, scope)


class _NeedsRange(InputError):
    """A parameter is not linear, and has no range."""


def _draft(
    left: str,
    code: ast.expr,
    given: Parameters,
    used: Sequence[str],
    columns: Sequence[str],
    scope: Mapping[str, Any],
) -> Draft:
    constants = {"pi": math.pi, "π": math.pi} | dict(given.fixed)
    constants = {name: x for name, x in constants.items() if name not in (*used, *given.unknown)}
    weights = [name for name in free_names(code) if name not in (*used, *given.unknown, *constants)]
    # The inputs' formula has an intercept, so that it has a term even if the curve has no column.
    rewriter = Rewriter(weights, given.unknown, used, constants, scope, first_input=1)
    tree = rewriter(code)
    _require_linear(tree, weights, columns, scope)

    def finish(inputs: Basis, _: Array) -> tuple[Curve, Basis]:
        if len(inputs) != 1 + len(rewriter.inputs) or (inputs.side and inputs.side.levels):
            raise InputError(
                "Each part of an equation must give one number for each row. For a column of "
                "labels, write (g == 'a'); for a basis or a weight for each level, use a formula, "
                "as in 'y ~ C(g) + C(g):exp(-t / tau)'."
            )
        curve = Curve((ast.unparse(tree),), len(weights), given.unknown, inputs)
        curve = replace(curve, own=tuple(rewriter.own.values()), constants=dict(given.fixed))
        constant = (j for j, part in enumerate(curve.parts[:-1]) if _is_constant(part))
        return curve, Basis(tuple(weights), next(constant, None), inputs.side)

    terms = "".join(f" + I({each})" for each in rewriter.inputs)
    return Draft(f"{response_of(left)} ~ 1{terms}", finish)


def _is_constant(part: ast.expr) -> bool:
    return part is ONE or not (numbers_in(part, INPUT) or numbers_in(part, UNKNOWN))


def _require_linear(
    tree: ast.expr, weights: Sequence[str], columns: Sequence[str], scope: Mapping[str, Any]
) -> None:
    """Name as few parameters as must be given ranges, for the rest to be linear."""
    linear, others = {f"{WEIGHT}{j}": name for j, name in enumerate(weights)}, list[str]()
    while True:
        try:
            linear_parts(tree, linear)
            break
        except NotLinear as error:
            others.append(linear.pop(error.args[1][0]))
    if not others:
        return
    others.sort(key=weights.index)
    ranges = ", ".join(f"{name!r}: (low, high)" for name in others)
    its, does = ("its range", "does") if len(others) == 1 else ("their ranges", "do")
    advice = "".join(
        f" Is {n!r} a column?{hint}" for n in others if (hint := suggestion(n, columns))
    )
    if own := [name for name in others if isinstance(scope.get(name), int | float)]:
        advice += (
            f" Your own variable {own[0]} is not used; to fix {own[0]} at its value, give "
            f"unknown={{{own[0]!r}: {own[0]}}}."
        )
    raise _NeedsRange(
        f"{listing(others)} {does} not enter the equation linearly, so give {its} in "
        f"unknown={{{ranges}}}. The columns are {listing(columns)}.{advice}"
    )

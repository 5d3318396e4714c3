"""Formulas: parse one, learn its state from a table, and evaluate it on any other."""

import ast
import inspect
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names

from plumbfit.arrays import Array
from plumbfit.data.bases import BASES
from plumbfit.data.basis import Basis
from plumbfit.data.polynomial import Polynomial
from plumbfit.errors import InputError


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a formula, parsed but not evaluated.

    Attributes:
        variables: The columns that it reads.
        scope: The caller's functions, modules and numbers that it mentions. A column of the
            same name takes precedence over a number.
    """

    formula: SimpleFormula
    variables: tuple[str, ...]
    scope: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Columns:
    """One side of a formula, with the state (knots, means, levels) of the first fit."""

    side: Side
    spec: ModelSpec


def parse(text: str, scope: Mapping[str, Any]) -> tuple[Side | None, Side]:
    """The left side, if there is one, and the right side."""
    try:
        formula: Any = Formula(text)
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"Cannot read the formula {text!r}: {_first_line(error)}") from None
    left, right = getattr(formula, "lhs", None), getattr(formula, "rhs", formula)
    if not isinstance(right, SimpleFormula) or not isinstance(left, SimpleFormula | None):
        raise InputError(f"The formula {text!r} has several parts; '|' is not supported.")
    return (None if left is None else _side(left, scope)), _side(right, scope)


def caller_scope() -> Mapping[str, Any]:
    """The names visible where the user's code called into plumbfit."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "plumbfit":
        frame = frame.f_back
    return {**frame.f_globals, **frame.f_locals} if frame else {}


def learn(side: Side, frame: pd.DataFrame) -> tuple[Basis, Array]:
    """Fix the basis from the rows of the first fit, and return their working design matrix."""
    spec = ModelSpec(formula=side.formula, output="numpy", na_action="ignore")
    phi, spec = _materialise(Columns(side, spec), frame)
    names = list(spec.column_names)
    intercept = bool(names) and str(next(iter(spec.terms))) == "1"
    polynomials = tuple(
        Polynomial.over(phi[:, found[0]], found[0], len(found), intercept)
        for term, found in spec.term_indices.items()
        if len(term.factors) == 1 and len(found) > 1 and _called(term.factors[0].expr) == "powers"
        if np.isfinite(phi[:, found[-1]]).all()
    )
    basis = Basis(_short_names(names), 0 if intercept else None, Columns(side, spec), polynomials)
    return basis, _to_working(basis, phi)


def evaluate(basis: Basis, frame: pd.DataFrame) -> Array:
    """The working design matrix of other rows."""
    assert basis.columns is not None
    return _to_working(basis, _materialise(basis.columns, frame)[0])


def _to_working(basis: Basis, phi: Array) -> Array:
    for polynomial in basis.polynomials:
        polynomial.replace_powers(phi)
    return phi


def _materialise(columns: Columns, frame: pd.DataFrame) -> tuple[Array, ModelSpec]:
    context = {**BASES, **columns.side.scope}
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            matrix: Any = columns.spec.get_model_matrix(frame, context=context)
        return np.asarray(matrix, dtype=np.float64), matrix.model_spec
    except DataMismatchWarning as warning:
        levels = re.search(r"\{(.*)\}", str(warning))
        raise InputError(
            f"Unknown level {levels[1] if levels else ''}: the first fit had no row with it."
        ) from None
    except (FormulaicError, ValueError, TypeError) as error:
        raise InputError(_first_line(error)) from None


def _side(formula: SimpleFormula, scope: Mapping[str, Any]) -> Side:
    variables: dict[str, None] = {}
    used: dict[str, Any] = {}
    for factor in (factor for term in formula for factor in term.factors):
        if factor.eval_method.value == "lookup":
            variables[factor.expr] = None
        elif factor.eval_method.value == "python":
            for name, is_value in _names(factor.expr):
                known = scope.get(name)
                if is_value and isinstance(known, Real):
                    used[name] = known
                elif is_value:
                    variables[name] = None
                elif name not in TRANSFORMS | BASES and (
                    callable(known) or isinstance(known, ModuleType)
                ):
                    used[name] = known
    return Side(formula, tuple(variables), used)


def _names(expression: str) -> list[tuple[str, bool]]:
    """Each name in Python code, and whether it stands for a value and not a function."""
    aliases: dict[str, str] = {}
    nodes = list(ast.walk(ast.parse(sanitize_variable_names(expression, {}, aliases), mode="eval")))
    code = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    code |= {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
    return [
        (aliases.get(node.id, node.id), id(node) not in code)
        for node in nodes
        if isinstance(node, ast.Name)
    ]


def _called(expression: str) -> str | None:
    """The name of the function, if the expression is one call."""
    node = (
        ast.parse(sanitize_variable_names(expression, {}, {}), mode="eval").body
        if expression.endswith(")") and expression.startswith("powers(")
        else None
    )
    return getattr(getattr(node, "func", None), "id", None)


def _short_names(names: list[str]) -> tuple[str, ...]:
    """`powers(x, 3)[2]` becomes `x^2`, and `fourier(t, 1, 2)[sin1]` `sin1(t)`, if still unique."""
    rules = [
        (r"powers\(([^,()]+(?:\([^()]*\))?), [^()]*\)\[1\]", r"\1"),
        (r"powers\((\w+(?:\([^()]*\))?|`[^`]*`), [^()]*\)\[(\d+)\]", r"\1^\2"),
        (r"powers\(([^,()]+), [^()]*\)\[(\d+)\]", r"(\1)^\2"),
        (r"fourier\(([^,()]+), [^()]*\)\[(\w+)\]", r"\2(\1)"),
    ]
    short = names
    for pattern, replacement in rules:
        renamed = [re.sub(pattern, replacement, name) for name in short]
        short = renamed if len(set(renamed)) == len(names) else short
    return tuple(short)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]

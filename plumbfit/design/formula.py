"""Formulas as text: their two sides, and the columns and the caller's names that they mention."""

import inspect
import math
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import ASTNode, Factor

from plumbfit.design import expression
from plumbfit.design.categories import Level
from plumbfit.design.expression import BUILT_IN, MATHS, PROVIDED, Role
from plumbfit.errors import InputError, suggestion
from plumbfit.io.limits import MAX_WEIGHTS, check_size, check_weights

# Expanding `*`, `:` and `**` makes this many products in about a second.
_MOST_PRODUCTS = 20 * MAX_WEIGHTS

# Until the columns are known, these stand in for ".".
ANY_COLUMNS = ("_any_column", "_any_other_column")

# What to write for the functions of R, Bambi and pocket calculators.
_ELSEWHERE = {
    **dict.fromkeys(("factor", "c"), " Write C(g) for labels, and [1, 2] for a list."),
    "T": " Write C(g, Treatment('level')).",
    "S": " Write C(g, Sum).",
    "ln": " The natural logarithm is log().",
    "ns": " A natural spline is cr(x, df=5).",
    "offset": " Subtract it from the response: I(y - z) ~ x.",
}


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a formula. Making one evaluates nothing.

    Attributes:
        text: That side alone, with `.` written out.
        variables: The columns that it reads.
        scope: The caller's functions, modules, numbers and lists that it mentions.
        counts_truths: Whether true is 1 in arithmetic. Fits of format 1 were made with NumPy's
            rule instead, by which the sum of two truth values is their "or".
    """

    text: str
    variables: tuple[str, ...]
    scope: Mapping[str, Any]
    counts_truths: bool = True

    @property
    def formula(self) -> SimpleFormula:
        return _parsed(self.text)

    @property
    def factors(self) -> tuple[Factor, ...]:
        """Each factor once, but for literal numbers."""
        return _factors(self.text)


@dataclass(frozen=True, eq=False)
class Columns:
    """One side of a formula, with what it learnt from the rows of the first fit.

    Attributes:
        state: Knots, ranges and means, by factor and then by call.
        levels: The levels of each categorical factor, in order.
        bounded: Whether to refuse rows that lie beyond the range of a local basis.
    """

    side: Side
    state: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    levels: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)
    bounded: bool = False


def caller_scope() -> Mapping[str, Any]:
    """The names visible where the user's code called into plumbfit."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "plumbfit":
        frame = frame.f_back
    return ChainMap(dict(frame.f_locals), frame.f_globals) if frame else {}


@lru_cache(maxsize=256)
def split(text: str) -> tuple[str | None, str]:
    """The text of the left side, if there is one, and of the right side."""
    check_size(text)
    tildes = _operators(text, "~")
    if not tildes:
        return None, text
    left, right = text[: tildes[0]].strip(), text[tildes[0] + 1 :].strip()
    if len(tildes) > 1 or not right:
        raise InputError(f"Cannot read the formula {text!r}: write it as 'y ~ x'.")
    if _operators(left, "-"):
        raise InputError(
            f"In a formula, '-' drops a term. Write I({left}) to subtract, or `{left}` for a "
            "column of that name."
        )
    return f"0 + {left}" if left else None, right


@lru_cache(maxsize=256)
def with_dot(text: str, columns: tuple[str, ...]) -> str:
    """The text with `.` replaced by the sum of `columns`."""
    dots = _operators(text, ".")
    if dots:
        check_weights(len(columns), "With a weight for each other column, '.'")
    terms = " + ".join(name if name.isidentifier() else f"`{name}`" for name in columns)
    for position in reversed(dots):
        text = f"{text[:position]}({terms or 1}){text[position + 1 :]}"
    return text


def mentioned(text: str, scope: Mapping[str, Any]) -> list[str]:
    """The names that only a column can supply, known before the table is."""
    names = side_of(with_dot(text, ANY_COLUMNS), scope, ()).variables
    return [name for name in names if name not in ANY_COLUMNS]


def side_of(text: str, scope: Mapping[str, Any], columns: Collection[str]) -> Side:
    """Decide which names are columns. A column comes before the caller's name."""
    variables: dict[str, None] = {}
    captured: dict[str, Any] = {}
    for name, role in _names(text):
        known = scope.get(name, math.pi if name == "pi" else None)
        if role == "function":
            if name in PROVIDED:
                continue
            # math.sqrt takes one number, and means what np.sqrt does.
            is_usual = name in MATHS and any(known is getattr(m, name, ()) for m in (np, math))
            if callable(known) and not is_usual:
                captured[name] = known
            elif name not in BUILT_IN:
                hint = _ELSEWHERE.get(name) or suggestion(name, [*PROVIDED, *MATHS])
                raise InputError(f"There is no function {name}().{hint}")
        elif role in ("column", "category") or name in columns:
            variables[name] = None
        elif name in PROVIDED or name in ("bool", "float", "int", "str"):
            continue
        elif callable(known) or isinstance(known, ModuleType | Real | str):
            captured[name] = known
        elif role == "option" and isinstance(known, list | tuple | range | dict | np.ndarray):
            captured[name] = deepcopy(known)
        else:
            variables[name] = None
    return Side(text, tuple(variables), {k: v for k, v in captured.items() if k not in variables})


def labels(side: Side) -> set[str]:
    """The columns that the formula declares categorical."""
    return {name for name, role in _names(side.text) if role == "category"}


def _names_in(factor: Factor) -> list[tuple[str, Role]]:
    """Each name in the factor, with the part that it plays."""
    if factor.eval_method is Factor.EvalMethod.PYTHON:
        return list(expression.names(expression.tree(factor.expr)))
    return [(factor.expr, "column")]


@lru_cache(maxsize=256)
def _names(text: str) -> Sequence[tuple[str, Role]]:
    return [found for factor in _factors(text) for found in _names_in(factor)]


@lru_cache(maxsize=256)
def _factors(text: str) -> tuple[Factor, ...]:
    factors = (factor for term in _parsed(text) for factor in term.factors)
    return tuple(dict.fromkeys(f for f in factors if f.eval_method is not f.EvalMethod.LITERAL))


@lru_cache(maxsize=256)
def _parsed(text: str) -> SimpleFormula:
    check_size(text)
    try:
        if any(mark in text for mark in "*:^/"):
            _check_operators(DefaultFormulaParser().get_ast(text), text)
        formula = Formula(text)
    except (FormulaicError, SyntaxError) as error:
        raise _unreadable(text, error) from None
    if not isinstance(formula, SimpleFormula):
        raise InputError(f"The formula {text!r} has several parts; '|' is not supported.")
    return formula


def _check_operators(root: Any, text: str) -> None:
    """Refuse operators that would make a vast number of terms."""
    nodes, counts = [root], dict[int, float]()
    for node in nodes:
        nodes += node.args if isinstance(node, ASTNode) else ()
    for node in reversed(nodes):
        counts[id(node)] = count = _products(node, counts) if isinstance(node, ASTNode) else 1.0
        if count > _MOST_PRODUCTS:
            shown = text if len(text) < 80 else f"{text[:40]} … {text[-30:]}"
            raise InputError(
                f"The interactions in {shown!r} make over {_MOST_PRODUCTS:,} products, and the "
                f"limit is {MAX_WEIGHTS:,} weights."
            )


def _products(node: ASTNode, counts: Mapping[int, float]) -> float:
    sizes = [counts[id(argument)] for argument in node.args]
    match node.operator.symbol, str(list(node.args)[-1]):
        case "*", _:
            return math.prod(size + 1 for size in sizes) - 1
        case ":", _:
            return math.prod(sizes)
        case "**" | "^", power if power.isdecimal():
            return max(float(sizes[0] ** min(int(power), 20)), min(int(power), 10**9))
    return sum(sizes)


def _operators(text: str, symbol: str) -> list[int]:
    """Where `symbol` stands as an operator, and not inside a name or code."""
    try:
        tokens = list(tokenize(text)) if symbol in text else []
    except FormulaicError as error:
        raise _unreadable(text, error) from None
    return [position for token in tokens for position in _within(token, text, symbol)]


def _within(token: Any, text: str, symbol: str) -> Iterator[int]:
    if token.token == symbol or token.kind is token.Kind.OPERATOR:
        span = range(token.source_start, token.source_end + 1)
        yield from (position for position in span if text[position] == symbol)


def _unreadable(text: str, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0]
    if "Operator `|`" in reason:
        return InputError(
            "Group-level terms such as (1|g) are not supported. Write C(g) for an intercept for "
            "each group, and x:C(g) for a slope."
        )
    return InputError(
        f"Cannot read the formula at {text.removeprefix('0 + ')!r}: {reason} "
        "Arithmetic goes inside I(), and a name with spaces or signs between backticks, as in "
        "`mass (kg)`."
    )

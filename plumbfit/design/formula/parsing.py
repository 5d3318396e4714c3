"""The text of a formula, read by formulaic's parser within limits on its size."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos import tokenize
from formulaic.parser.types import ASTNode, Term

from plumbfit.errors import InputError
from plumbfit.io.limits import MAX_WEIGHTS, check_size, check_weights

# Expanding `*`, `:` and `**` makes this many products in about a second.
_MOST_PRODUCTS = 20 * MAX_WEIGHTS

# Until the columns are known, these stand in for ".".
ANY_COLUMNS = ("_any_column", "_any_other_column")


@lru_cache(maxsize=256)
def split(text: str) -> tuple[str | None, str]:
    """The text of the left side, if there is one, and of the right side."""
    check_size(text)
    tildes = _positions(text, "~")
    if not tildes:
        return None, text
    left, right = text[: tildes[0]].strip(), text[tildes[0] + 1 :].strip()
    if len(tildes) > 1 or not right:
        raise InputError(f"Cannot read the formula {text!r}: write it as 'y ~ x'.")
    if _positions(left, "-"):
        raise InputError(
            f"In a formula, '-' drops a term. Write I({left}) to subtract, or `{left}` for a "
            "column of that name."
        )
    return f"0 + {left}" if left else None, right


@lru_cache(maxsize=256)
def with_dot(text: str, columns: tuple[str, ...]) -> str:
    """The text with `.` replaced by the sum of `columns`."""
    dots = _positions(text, ".")
    if dots:
        check_weights(len(columns), "With a weight for each other column, '.'")
    terms = " + ".join(name if name.isidentifier() else f"`{name}`" for name in columns)
    for position in reversed(dots):
        text = f"{text[:position]}({terms or 1}){text[position + 1 :]}"
    return text


@lru_cache(maxsize=256)
def parsed(text: str) -> SimpleFormula:
    """formulaic's reading of one side."""
    check_size(text)
    try:
        if any(mark in text for mark in "*:^/"):
            _check_products(DefaultFormulaParser().get_ast(text), text)
        formula = Formula(text)
    except (FormulaicError, SyntaxError) as error:
        if _positions(text, "|"):
            raise InputError(
                "Group-level terms such as (1|g) are not supported. Write C(g) for an intercept "
                "for each group, and x:C(g) for a slope."
            ) from None
        raise _unreadable(text, error) from None
    if not isinstance(formula, SimpleFormula):
        raise InputError(f"The formula {text!r} has several parts; '|' is not supported.")
    return formula


def is_intercept(term: Term) -> bool:
    """Whether the term is the number 1, and not a column of that name."""
    return bool(term.degree == 0 and term == "1")


def leaves_first(root: Any) -> list[Any]:
    """The nodes of formulaic's syntax tree, each after its operands. A long sum is too deep to
    walk by recursion.
    """
    nodes = [root]
    for node in nodes:
        nodes += node.args if isinstance(node, ASTNode) else ()
    return nodes[::-1]


def _check_products(root: Any, text: str) -> None:
    """Refuse operators that would make a vast number of terms."""
    counts: dict[int, float] = {}
    for node in leaves_first(root):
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


def _positions(text: str, symbol: str) -> list[int]:
    """Where `symbol` stands as an operator, and not inside a name or code."""
    try:
        tokens = list(tokenize(text)) if symbol in text else []
    except FormulaicError as error:
        raise _unreadable(text, error) from None
    signs = [t for t in tokens if t.token == symbol or t.kind is t.Kind.OPERATOR]
    return [k for t in signs for k in range(t.source_start, t.source_end + 1) if text[k] == symbol]


def _unreadable(text: str, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0]
    return InputError(
        f"Cannot read the formula at {text.removeprefix('0 + ')!r}: {reason} "
        "Arithmetic goes inside I(), and a name with spaces or signs between backticks, as in "
        "`mass (kg)`."
    )

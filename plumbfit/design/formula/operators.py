"""A formula's operators act on terms. Refuse those that were meant as arithmetic on values."""

from functools import lru_cache
from typing import NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from plumbfit.design.formula.parsing import ANY_COLUMNS, leaves_first, with_dot
from plumbfit.errors import InputError


class _Operand(NamedTuple):
    """The factors and the plain numbers in one part of a formula."""

    factors: set[str]
    numbers: set[str]

    def __str__(self) -> str:
        return min(self.factors or self.numbers)


@lru_cache(maxsize=256)
def refuse_arithmetic(text: str, categories: frozenset[str] | None = None) -> None:
    """Raise `InputError` where an operator would silently lose a term, as in `x*x` or `x - z`.

    Once the factors that are `categories` are known, `x/z` of two numbers is refused too.
    """
    if not any(mark in text for mark in "*:^/-%"):
        return
    try:
        root = DefaultFormulaParser().get_ast(with_dot(text, ANY_COLUMNS))
    except (FormulaicError, SyntaxError):
        return  # Parsing it for use says what is wrong.
    found: dict[int, _Operand] = {}
    for node in leaves_first(root):
        if not isinstance(node, ASTNode):
            is_number = node is None or node.kind is node.Kind.VALUE
            own = {str(node)}
            found[id(node)] = _Operand(set(), own) if is_number else _Operand(own, set())
            continue
        operands = [found[id(argument)] for argument in node.args] or [_Operand(set(), set())]
        if complaint := _complaint(node.operator.symbol, operands[0], operands[-1], categories):
            raise InputError(f"In a formula, {complaint}")
        found[id(node)] = whole = (
            _Operand(*map(set, operands[-1])) if len(operands) < 2 else operands[0]
        )
        if node.operator.symbol not in ("-", "**", "^"):
            whole.factors.update(operands[-1].factors)
            whole.numbers.update(operands[-1].numbers)


def _complaint(
    symbol: str, left: _Operand, right: _Operand, categories: frozenset[str] | None
) -> str | None:
    """What is wrong with this operation, if anything."""
    can_nest = left.factors if categories is None else left.factors & {*categories, *ANY_COLUMNS}
    lone = [side for side in (left, right) if len(side.factors) == 1]
    match symbol:
        case "**" | "^" if len(left.factors) == 1 and right.numbers != {"1"}:
            return (
                f"{symbol}{right} crosses {left} with itself, and adds nothing. Write "
                f"I({'(…)' if left.numbers else left}**{right}) for that power, or powers(x, M) "
                "for all up to M."
            )
        case "/" if not can_nest:
            return f"'/' nests terms within a category. To divide, write I({left} / {right})."
        case "*" | ":" | "/" | "in" if lone and left.factors & right.factors:
            return (
                f"{symbol!r} crosses terms, and crossing {lone[0]} with itself adds nothing. "
                f"Arithmetic goes inside I(), as in I({lone[0]}**2)."
            )
        case "*" if left.numbers or right.numbers:
            return "'*' crosses terms, and a number is not one. To multiply, write I(2 * x)."
        case "-" if ANY_COLUMNS[0] not in left.factors and (
            absent := (right.factors - left.factors) | (right.numbers - {"0", "1"})
        ):
            return (
                f"'-' drops a term, and {min(absent)} is not among those before it. To subtract, "
                f"write I(… - {min(absent)}); for a column with '-' in its name, use backticks."
            )
    return None

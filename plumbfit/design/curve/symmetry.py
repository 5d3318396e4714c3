"""Unknowns that can change places, with their weights, and leave the curve as it is."""

import ast
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

from plumbfit.design.curve.curve import Curve
from plumbfit.design.curve.expression import UNKNOWN, numbers_in

# The most unknowns in one of the parts that change places, such as a peak.
_MOST_IN_PART = 4


class Swap(NamedTuple):
    """The pairs of unknowns that change places, and the new order of the weights."""

    pairs: tuple[tuple[int, int], ...]
    weights: tuple[int, ...]


def swaps(curve: Curve) -> list[Swap]:
    """Those that exchange the unknowns of one column, or of one term of the offset, for another's.

    Expressions are compared as written, but for the order within a sum or a product.
    """
    *columns, offset = curve.parts
    pieces = [*columns, *_operands(offset, ast.Add)]
    owned = list(dict.fromkeys(frozenset(numbers_in(piece, UNKNOWN)) for piece in pieces))
    before, found = [_form(part, {}) for part in curve.parts], {}
    for one, other in combinations(owned, 2):
        first, second = sorted(one - other), sorted(other - one)
        if not 0 < len(first) == len(second) <= _MOST_IN_PART:
            continue
        for order in permutations(second):
            pairs = tuple(sorted((min(pair), max(pair)) for pair in zip(first, order, strict=True)))
            renamed = {f"{UNKNOWN}{a}": f"{UNKNOWN}{b}" for p in pairs for a, b in (p, p[::-1])}
            after = [_form(part, renamed) for part in curve.parts]
            if after[-1] == before[-1] and sorted(after[:-1]) == sorted(before[:-1]):
                found[pairs] = Swap(pairs, tuple(before.index(form) for form in after[:-1]))
    return list(found.values())


def _operands(node: ast.expr, operator: type) -> Iterator[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, operator):
        yield from (*_operands(node.left, operator), *_operands(node.right, operator))
    else:
        yield node


def _form(node: ast.expr, renamed: dict[str, str]) -> str:
    """One spelling for expressions that differ only in order, or in where a minus stands."""
    match node:
        case ast.Name(name):
            return renamed.get(name, name)
        case ast.BinOp(_, ast.Add()):
            return f"sum({','.join(sorted(_form(x, renamed) for x in _operands(node, ast.Add)))})"
        case ast.BinOp(_, ast.Mult() | ast.Div()) | ast.UnaryOp():
            factors = sorted(_factors(node, renamed, 1))
            is_negative = factors.count("-") % 2
            rest = [factor for factor in factors if factor != "-"]
            return "-" * is_negative + (rest[0] if len(rest) == 1 else f"product({','.join(rest)})")
        case ast.Call(ast.Name(name), arguments):
            return f"{name}({','.join(_form(x, renamed) for x in arguments)})"
        case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]):
            return f"{type(op).__name__}({_form(a, renamed)}, {_form(b, renamed)})"
    return ast.unparse(node)


def _factors(node: ast.expr, renamed: dict[str, str], power: int) -> list[str]:
    match node:
        case ast.UnaryOp(_, operand):
            return ["-", *_factors(operand, renamed, power)]
        case ast.BinOp(left, ast.Mult() | ast.Div() as op, right):
            inverted = -power if isinstance(op, ast.Div) else power
            return _factors(left, renamed, power) + _factors(right, renamed, inverted)
    return ["1/" * (power < 0) + _form(node, renamed)]

"""Write an expression as offset + Σ weight × column, or say which names prevent that."""

import ast
from collections.abc import Collection

from plumbfit.design.curve.expression import filled

ZERO, ONE = ast.Constant(0.0), ast.Constant(1.0)

# By the name of each weight, what multiplies it; and under None, the offset.
type Parts = dict[str | None, ast.expr]


class NotLinear(Exception):
    """Its `args` are the smallest part that is not linear, and the weights that make it so."""


def linear_parts(node: ast.expr, weights: Collection[str]) -> Parts:
    """Raises `NotLinear` where a weight is inside a function, or multiplies or divides another."""

    def parts(inner: ast.expr) -> Parts:
        return linear_parts(inner, weights)

    def among(*nodes: ast.expr) -> list[str]:
        names = (n.id for each in nodes for n in ast.walk(each) if isinstance(n, ast.Name))
        return list(dict.fromkeys(name for name in names if name in weights))

    if not among(node):
        return {None: node}
    match node:
        case ast.Name(name):
            return {name: ONE}
        case ast.UnaryOp(ast.USub(), inner):
            return {key: filled("-A", x) for key, x in parts(inner).items()}
        case ast.BinOp(left, ast.Add(), right):
            return added(parts(left), parts(right))
        case ast.BinOp(left, ast.Sub(), right):
            return added(parts(left), parts(filled("-A", right)))
        case ast.BinOp(left, ast.Mult(), right):
            first, second = parts(left), parts(right)
            if among(left) and among(right):
                raise NotLinear(node, among(right) + among(left))
            linear, factor = (first, right) if among(left) else (second, left)
            return {
                k: factor if x is ONE else filled("A * B", x, factor) for k, x in linear.items()
            }
        case ast.BinOp(left, ast.Div(), right):
            if among(right):
                raise NotLinear(node, among(right))
            return {key: filled("A / B", x, right) for key, x in parts(left).items()}
        case ast.Call(ast.Name("where"), [condition, yes, no]) if not among(condition):
            first, second = parts(yes), parts(no)
            return {
                key: filled(
                    "where(A, B, C)", condition, first.get(key, ZERO), second.get(key, ZERO)
                )
                for key in first | second
            }
        case ast.Call(ast.Name("where"), [condition, *_]):
            raise NotLinear(condition, among(condition))
    raise NotLinear(node, among(node))


def added(first: Parts, second: Parts) -> Parts:
    shared = {key: filled("A + B", first[key], x) for key, x in second.items() if key in first}
    return first | second | shared

"""True and false inside a formula's code: 1 and 0 in arithmetic, and themselves in logic.

NumPy adds two truth values as "or", and a column of them reaches a formula as 1.0 and 0.0.
"""

import ast
from typing import Any

import numpy as np


def as_number(value: Any) -> Any:
    return value.astype(np.float64) if _kind(value) == "b" else value


def as_truth(value: Any) -> Any:
    if _kind(value) != "f":
        return value
    if not np.isin(value, (0, 1)).all():
        raise TypeError(
            "&, | and ~ take true or false. Put each comparison in brackets: (x > 2) & (z < 3)"
        )
    return value == 1


CONVERSIONS = {"__as_number__": as_number, "__as_truth__": as_truth}
_LOGIC = (ast.BitAnd, ast.BitOr, ast.Invert)


class Converting(ast.NodeTransformer):
    """Wrap each operand in the conversion that its operator needs."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        # `x > 1 & a` is `x > (1 & a)`: left as it is, that fails and gives no wrong number.
        if isinstance(node.op, _LOGIC) and any(map(_is_number, (node.left, node.right))):
            return node
        return ast.BinOp(_converted(node.left, node.op), node.op, _converted(node.right, node.op))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """NumPy's arithmetic functions, as `np.add(…)` or routed as `__call__(text, "exp", …)`."""
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(_, name)) | ast.Call(_, [_, ast.Constant(str(name)), *_]):
                is_logic = name.startswith(("logical", "bitwise", "invert"))
                if isinstance(getattr(np, name, None), np.ufunc) and not is_logic:
                    node.args = [_converted(argument, ast.Add()) for argument in node.args]
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return ast.UnaryOp(node.op, _converted(node.operand, node.op))


def _converted(operand: ast.expr, operator: ast.AST) -> ast.expr:
    if isinstance(operand, ast.Constant | ast.Starred) or isinstance(
        operator, ast.BitXor | ast.Not
    ):
        return operand
    name = "__as_truth__" if isinstance(operator, _LOGIC) else "__as_number__"
    return ast.Call(ast.Name(name, ast.Load()), [operand], [])


def _is_number(node: ast.expr) -> bool:
    return isinstance(getattr(node, "operand", node), ast.Constant)


def _kind(value: Any) -> str:
    return str(getattr(getattr(value, "dtype", None), "kind", ""))

"""The expressions of a `Curve` in PyTensor: as syntax trees, which can be printed, and as graphs.

The trees are interpreted here, and never given to Python to run.
"""

import ast
import hashlib
import operator
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar.basic as ps
import pytensor.tensor as pt
from pytensor.tensor.elemwise import Elemwise

from plumbfit.design.curve.expression import FUNCTIONS, OwnFunction, filled
from plumbfit.models.effects import Tensor

# PyTensor has every other function under NumPy's name.
_SPELT = {
    "cbrt": "pt.sign(A) * pt.abs(A) ** (1 / 3)",
    "hypot": "pt.sqrt(A**2 + B**2)",
    "expit": "pt.sigmoid(A)",
}
_COMPARISONS = {
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "neq",
}
_OPERATORS: Mapping[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def in_pytensor(tree: ast.expr, names: Mapping[str, ast.expr]) -> ast.expr:
    """The same expression with the functions of `pt`, and with these in place of its names."""

    class Translating(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return names.get(node.id, node)

        def visit_Compare(self, node: ast.Compare) -> ast.expr:
            template = f"pt.cast(pt.{_COMPARISONS[type(node.ops[0])]}(A, B), 'float64')"
            return filled(template, self.visit(node.left), self.visit(node.comparators[0]))

        def visit_Call(self, node: ast.Call) -> ast.expr:
            name, arguments = ast.unparse(node.func), [*map(self.visit, node.args)]
            if name not in FUNCTIONS:
                return ast.Call(self.visit(node.func), arguments, [])
            usual = f"pt.{name}({', '.join('ABC'[: len(arguments)])})"
            return filled(_SPELT.get(name, usual), *arguments)

    translated: ast.expr = Translating().visit(deepcopy(tree))
    return translated


def graph(tree: ast.expr, values: Mapping[str, Any]) -> Tensor:
    """The value of a tree from `in_pytensor`, given that of each name."""
    match tree:
        case ast.Constant(value):
            return value if isinstance(value, str) else pt.constant(value, dtype="float64")
        case ast.Name(name):
            return values[name]
        case ast.Attribute(_, name):
            return getattr(pt, name)
        case ast.Subscript(vector, ast.Constant(position)):
            return graph(vector, values)[position]
        case ast.UnaryOp(ast.USub(), a):
            return -graph(a, values)
        case ast.BinOp(a, op, b):
            return _OPERATORS[type(op)](graph(a, values), graph(b, values))
        case ast.Call(function, arguments):
            return graph(function, values)(*(graph(x, values) for x in arguments))
    raise TypeError(f"no graph for {ast.unparse(tree)}")


def black_box(function: Callable[..., Any]) -> Any:
    """A NumPy function of numbers and columns as an operation, with a gradient by differences.

    NUTS uses the gradient only to propose moves, so its error costs speed and not accuracy.
    """

    class BlackBox(pytensor.graph.Op):  # type: ignore[misc]
        def make_node(self, *inputs: Tensor) -> Any:
            inputs = tuple(pt.cast(x, "float64") for x in inputs)
            return pytensor.graph.Apply(self, inputs, [pt.add(0.0, *inputs).type()])

        def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
            shape = np.broadcast_shapes(*map(np.shape, inputs))
            with np.errstate(all="ignore"):
                found = function(*(np.array(x) if np.ndim(x) else float(x) for x in inputs))
            outputs[0][0] = (found + np.zeros(shape or 1)).reshape(shape)

        def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
            found = []
            for k, x in enumerate(inputs):
                step = 1e-7 * pt.switch(pt.eq(x, 0), 1.0, pt.abs(x))
                rise = self(*inputs[:k], x + step, *inputs[k + 1 :]) - outputs[0]
                each = cotangents[0] * rise / step
                found.append(each if x.ndim else each.sum())
            return found

    return BlackBox()


def operation(own: OwnFunction) -> Any:
    """The user's function in a graph. Of a number that is copied `for_each_row`, it takes one."""
    box = black_box(own.once)
    return lambda *given: box(
        *(x if by_row or not x.ndim else x[0] for x, by_row in zip(given, own.by_row, strict=True))
    )


def for_each_row(unknown: Tensor, zeros: Tensor) -> Tensor:
    """Copies of a number. A row whose gradient is not finite then counts for nothing in its own.

    A curve can be finite where the chain rule gives 0 × ∞, as (x / K) ** n does at x = 0. `zeros`
    must be an input of the graph, or PyTensor would simplify them away.
    """
    return Elemwise(_FiniteGradient())(unknown + zeros)


class _FiniteGradient(ps.UnaryScalarOp):  # type: ignore[misc]
    nfunc_spec = ("positive", 1, 1)
    # Compiled code is kept under a digest of its graph, in which this stands for the operation.
    source_digest = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()

    def impl(self, x: Any) -> Any:
        return x

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [ps.switch(ps.lt(abs(cotangents[0]), np.inf), cotangents[0], 0.0)]

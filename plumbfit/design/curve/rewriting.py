"""Rewrite the user's code as an expression of weights, unknowns and inputs."""

import ast
import builtins
import math
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from plumbfit.design.curve.expression import (
    FUNCTIONS,
    INPUT,
    OWN,
    UNKNOWN,
    WEIGHT,
    OwnFunction,
    argument_count,
    filled,
    literal,
    symbol,
)
from plumbfit.design.formula import expression
from plumbfit.errors import InputError, counted, suggestion

# Other functions and spellings, in terms of `FUNCTIONS`. So only a comparison or `floor` can jump.
_DEFINED = {
    "I": "A",
    "ln": "log(A)",
    "asin": "arcsin(A)",
    "acos": "arccos(A)",
    "atan": "arctan(A)",
    "atan2": "arctan2(A, B)",
    "absolute": "abs(A)",
    "fabs": "abs(A)",
    "square": "A ** 2",
    "power": "A ** B",
    "pow": "A ** B",
    "max": "maximum(A, B)",
    "min": "minimum(A, B)",
    "clip": "minimum(maximum(A, B), C)",
    "radians": f"A * {math.pi / 180}",
    "deg2rad": f"A * {math.pi / 180}",
    "sinc": f"where(A == 0, 1, sin({math.pi} * A) / ({math.pi} * A))",
    "sign": "(A > 0) - (A < 0)",
    "heaviside": "(A > 0) + B * (A == 0)",
    "ceil": "-floor(-A)",
    "mod": "A - B * floor(A / B)",
}
_OPERATORS = {
    ast.Mod: _DEFINED["mod"],
    ast.FloorDiv: "floor(A / B)",
    ast.BitAnd: "A * B",
    ast.And: "A * B",
    ast.BitOr: "maximum(A, B)",
    ast.Or: "maximum(A, B)",
    ast.UAdd: "A",
    ast.USub: "-A",
    ast.Invert: "1 - A",
    ast.Not: "1 - A",
}
_LIBRARIES = {"np": np, "numpy": np, "math": math, "special": special}


def free_names(code: ast.AST) -> list[str]:
    """The names that stand for values, in the order written: not functions, and not modules."""
    nodes = list(ast.walk(code))
    others = {id(n.func) for n in nodes if isinstance(n, ast.Call)}
    others |= {id(n.value) for n in nodes if isinstance(n, ast.Attribute)}
    found = (n for n in _in_order(code) if isinstance(n, ast.Name) and id(n) not in others)
    return list(dict.fromkeys(node.id for node in found))


def as_formula(code: ast.expr) -> str:
    """The code as text, with backticks around any name that needs them."""
    code = deepcopy(code)
    for node in ast.walk(code):
        if isinstance(node, ast.Name) and not node.id.isidentifier():
            node.id = f"`{node.id}`"
    return ast.unparse(code)


@dataclass(eq=False)
class Rewriter:
    """It collects the inputs and the user's own functions that the code needs.

    Attributes:
        constants: The value of each name that is neither a parameter nor a column.
        scope: The caller's names, for their functions and modules.
        first_input: The number of the first input.
        inputs: The code of each, as text.
    """

    weights: Sequence[str]
    unknowns: Sequence[str]
    columns: Collection[str]
    constants: Mapping[str, Any]
    scope: Mapping[str, Any]
    first_input: int
    inputs: list[str] = field(default_factory=list)
    own: dict[str, OwnFunction] = field(default_factory=dict)

    def __call__(self, node: ast.expr) -> ast.expr:
        if not self.has_parameters(node) and not self._is_ours_alone(node):
            return self._input(node) if self._has_columns(node) else literal(self.number(node))
        match node:
            case ast.Name(name) if name in self.unknowns:
                return symbol(UNKNOWN, self.unknowns.index(name))
            case ast.Name(name):
                return symbol(WEIGHT, self.weights.index(name))
            case ast.BinOp(_, ast.BitXor(), _):
                raise InputError(f"In {as_formula(node)}, a power is written ** and not ^.")
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return filled(_OPERATORS[type(op)], self(left), self(right))
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), right):
                return ast.BinOp(self(left), node.op, self(right))
            case ast.UnaryOp(op, operand):
                return filled(_OPERATORS[type(op)], self(operand))
            case ast.BoolOp(op, [first, *rest]):
                second = rest[0] if len(rest) == 1 else ast.BoolOp(op, rest)
                return filled(_OPERATORS[type(op)], self(first), self(second))
            case ast.Compare(left, [op], [right]) if not isinstance(
                op, ast.In | ast.Is | ast.NotIn
            ):
                return ast.Compare(self(left), [op], [self(right)])
            case ast.Compare(left, [op, *ops], [middle, *rest]) if ops:
                both = ast.Compare(left, [op], [middle]), ast.Compare(middle, ops, rest)
                return filled("A * B", *map(self, both))
            case ast.IfExp(condition, yes, no):
                return filled("where(A, B, C)", self(condition), self(yes), self(no))
            case ast.Call():
                return self._call(node)
        raise InputError(
            f"A parameter cannot stand in {as_formula(node)}. Use arithmetic, comparisons and "
            "functions, which may be your own."
        )

    def has_parameters(self, node: ast.AST) -> bool:
        return any(name in self.unknowns or name in self.weights for name in free_names(node))

    def constant(self, node: ast.expr) -> Any:
        """The value of code that has no parameter and no column."""
        if self.has_parameters(node) or self._has_columns(node):
            raise InputError(f"{as_formula(node)} must be a constant where it stands.")
        known = {**expression.BUILT_IN, **FUNCTIONS, **_LIBRARIES}
        used = (n.id for n in ast.walk(node) if isinstance(n, ast.Name))
        known |= {name: self.scope[name] for name in used if name in self.scope}
        code = deepcopy(node)
        for part in ast.walk(code):  # A float overflows where a whole number would never return.
            if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Pow):
                part.left = filled("1.0 * A", part.left)
        try:
            with np.errstate(all="ignore"):
                compiled = compile(ast.fix_missing_locations(ast.Expression(code)), "", "eval")
                return eval(compiled, known | dict(self.constants))
        except Exception as error:  # It is the user's code, and may raise anything.
            raise InputError(f"Cannot evaluate {as_formula(node)}: {error}.") from None

    def number(self, node: ast.expr) -> float:
        value = self.constant(node)
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"{as_formula(node)} must be one finite number, or a column.")
        return float(value)

    def _has_columns(self, node: ast.AST) -> bool:
        return any(name in self.columns for name in free_names(node))

    def _is_ours_alone(self, node: ast.expr) -> bool:
        """Whether the code needs more than an ordinary formula offers, such as `erf` or `and`."""
        for part in ast.walk(node):
            if isinstance(part, ast.BoolOp | ast.IfExp) or len(getattr(part, "ops", ())) > 1:
                return True
            name = expression.function_name(part) or ""
            is_usual = name in (*expression.PROVIDED, *expression.MATHS, "abs")
            if not is_usual and name in (*FUNCTIONS, *_DEFINED) and self._usual_name(part.func):  # type: ignore[attr-defined]
                return True
        return False

    def _input(self, node: ast.expr) -> ast.expr:
        class Inlining(ast.NodeTransformer):
            def visit_Name(inner, name: ast.Name) -> ast.expr:
                value = self.constants.get(name.id)
                return (
                    ast.parse(repr(float(value)), mode="eval").body
                    if isinstance(value, float)
                    else name
                )

        if (text := as_formula(Inlining().visit(deepcopy(node)))) not in self.inputs:
            self.inputs.append(text)
        return symbol(INPUT, self.first_input + self.inputs.index(text))

    def _usual_name(self, called: ast.expr) -> str | None:
        """The name of a function that is ours, or NumPy's or a like library's of the same name."""
        match called:
            case ast.Name(name) if name in (*FUNCTIONS, *_DEFINED):
                theirs = self.scope.get(name)
                homes = (*_LIBRARIES.values(), builtins)
                is_usual = any(theirs is getattr(home, name, ()) for home in homes)
                return (
                    name
                    if is_usual or not callable(theirs) or name in expression.PROVIDED
                    else None
                )
            case ast.Attribute(ast.Name(module), name) if name in (*FUNCTIONS, *_DEFINED):
                found = self.scope.get(module, _LIBRARIES.get(module))
                is_usual = isinstance(found, ModuleType) and found in _LIBRARIES.values()
                return name if is_usual else None
        return None

    def _call(self, call: ast.Call) -> ast.expr:
        shown = ast.unparse(call.func)
        if name := self._usual_name(call.func):
            template = _DEFINED.get(name) or f"{name}({', '.join('ABC'[: argument_count(name)])})"
            count = len({letter for letter in template if letter in "ABC"})
            if call.keywords or len(call.args) != count:
                raise InputError(
                    f"In {as_formula(call)}, {shown}() takes {counted(count, 'plain argument')}."
                )
            return filled(template, *map(self, call.args))
        if shown in expression.PROVIDED:
            raise InputError(
                f"A parameter cannot stand where it does in {as_formula(call)}. In a formula, it "
                "can be the period of fourier(), the width of rbf() or sigmoids(), or in the first "
                "argument of fourier() or powers()."
            )
        if isinstance(call.func, ast.Name) and not callable(self.scope.get(shown)):
            hint = (
                f" To multiply, write {shown} * (…)."
                if len(shown) < 3
                else suggestion(shown, [*FUNCTIONS, *_DEFINED])
            )
            raise InputError(f"There is no function {shown}().{hint}")
        given: dict[int | str, ast.expr] = dict(enumerate(call.args))
        given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
        varying = {k: x for k, x in given.items() if self.has_parameters(x) or self._has_columns(x)}
        fixed = {key: self.constant(x) for key, x in given.items() if key not in varying}
        arguments = [self(x) for x in varying.values()]
        # Calls that differ only in what varies are one function, so that their symmetry shows.
        key = repr([shown, *(k if k in varying else (k, ast.unparse(x)) for k, x in given.items())])
        by_row = tuple(map(self._has_columns, varying.values()))
        own = OwnFunction(shown, self.constant(call.func), fixed, tuple(varying), by_row)
        self.own.setdefault(key := f"{key} {by_row}", own)
        return ast.Call(symbol(OWN, list(self.own).index(key)), arguments, [])


def _in_order(node: ast.AST) -> list[ast.AST]:
    """Depth first, which is nearly the order in which the code is written."""
    return [node, *(inner for child in ast.iter_child_nodes(node) for inner in _in_order(child))]

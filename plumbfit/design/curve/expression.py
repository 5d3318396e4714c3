"""Arithmetic on weights, unknowns and inputs, and its value on arrays.

An expression is a Python syntax tree of few kinds of node: numbers, the names below, + - * / **,
one comparison at a time (1 if true, else 0), and calls of `FUNCTIONS` or of the user's own. It is
interpreted here, and never given to Python to run.
"""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from plumbfit.arrays import Array
from plumbfit.errors import InputError

# The first letter of a name, which its number follows: w0 is the first weight.
WEIGHT, UNKNOWN, INPUT, OWN = "w", "u", "x", "f"

_OF_NUMPY = """abs sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan
    sinh cosh tanh arcsinh arccosh arctanh floor arctan2 hypot logaddexp maximum minimum"""
FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _OF_NUMPY.split()},
    **{name: getattr(special, name) for name in ("erf", "erfc", "expit")},
    "where": np.where,
}
_OPERATORS: Mapping[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: lambda base, power: np.asarray(base) ** power,  # It is quick for a square.
    ast.USub: np.negative,
    ast.Lt: lambda a, b: 1.0 * (a < b),
    ast.LtE: lambda a, b: 1.0 * (a <= b),
    ast.Gt: lambda a, b: 1.0 * (a > b),
    ast.GtE: lambda a, b: 1.0 * (a >= b),
    ast.Eq: lambda a, b: 1.0 * (a == b),
    ast.NotEq: lambda a, b: 1.0 * (a != b),
}


def symbol(kind: str, number: int) -> ast.Name:
    return ast.Name(f"{kind}{number}", ast.Load())


def numbers_in(node: ast.AST, kind: str) -> set[int]:
    """Those of the weights, the unknowns or the inputs that an expression mentions."""
    names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    return {int(name[1:]) for name in names if name[0] == kind and name[1:].isdecimal()}


def filled(template: str, *parts: ast.expr) -> ast.expr:
    """The expression `template`, with `parts` in place of A, B, C and so on."""

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return parts[ord(node.id) - ord("A")] if node.id.isupper() else node

    tree: ast.expr = Filling().visit(ast.parse(template, mode="eval").body)
    return tree


def literal(number: float) -> ast.expr:
    """A negative one is a minus and a number. As a constant, it would be printed as -2 ** x."""
    return filled("-A", ast.Constant(-number)) if number < 0 else ast.Constant(number)


def argument_count(name: str) -> int:
    return 3 if name == "where" else int(getattr(FUNCTIONS[name], "nin", 1))


@dataclass(frozen=True, eq=False)
class OwnFunction:
    """A call of the user's own function, which need not broadcast over values of θ.

    Attributes:
        fixed: Its arguments that are constants, by position or by keyword.
        varying: The position or the keyword of each of the others.
        by_row: Which of those have a value for each row. The rest are passed as plain numbers.
    """

    name: str
    function: Callable[..., Any]
    fixed: Mapping[int | str, Any]
    varying: tuple[int | str, ...]
    by_row: tuple[bool, ...]

    def __call__(self, *values: Any) -> Array:
        """Each value is an input (N,), a function of θ (K, 1), or of both (K, N)."""
        shape = np.broadcast_shapes((1, 1), *map(np.shape, values))
        result = np.empty(shape)
        for k in range(shape[0]):
            each = (x[k] if np.ndim(x) == 2 else x for x in values)
            pairs = zip(each, self.by_row, strict=True)
            result[k] = self.once(
                *(np.array(x) if row else float(np.ravel(x)[0]) for x, row in pairs)
            )
        return result

    def once(self, *values: Any) -> Any:
        """At one θ: a number or a vector for each of the `varying` arguments."""
        given = {**self.fixed, **dict(zip(self.varying, values, strict=True))}
        positional = [given[k] for k in sorted(k for k in given if isinstance(k, int))]
        try:
            found = self.function(
                *positional, **{k: x for k, x in given.items() if isinstance(k, str)}
            )
            if np.iscomplexobj(found):
                found = np.where(np.imag(found) == 0, np.real(found), np.nan)
            return np.broadcast_to(
                np.asarray(found, np.float64), np.broadcast_shapes((1,), *map(np.shape, values))
            )
        except ArithmeticError:
            return np.nan
        except Exception as error:  # It is the user's code, and may raise anything.
            numbers = ", ".join(f"{x:.6g}" for x in values if not np.ndim(x))
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{self.name}() must give one number for each row. Called with "
                f"{numbers or 'the rows'}, it raised {type(error).__name__}: {reason}"
            ) from error


class Program:
    """Expressions as a list of steps, in which a part that they share is worked out once."""

    def __init__(self, trees: Iterable[ast.expr], own: Sequence[OwnFunction] = ()) -> None:
        self._functions = {**FUNCTIONS, **{f"{OWN}{k}": f for k, f in enumerate(own)}}
        # A number, a name, or a function with the positions of the steps that give its arguments.
        self._steps: dict[float | str | tuple[Any, ...], int] = {}
        self._results = [self._added(tree) for tree in trees]

    def __call__(self, values: Mapping[str, Any]) -> list[Any]:
        """Each expression, from the value of each name. They broadcast against each other."""
        done: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self._steps:
                if isinstance(step, tuple):
                    done.append(step[0](*(done[k] for k in step[1:])))
                else:
                    done.append(values[step] if isinstance(step, str) else step)
        return [done[k] for k in self._results]

    def _added(self, node: ast.expr) -> int:
        step: float | str | tuple[Any, ...]
        match node:
            case ast.Constant(int() | float() as number):
                step = float(number)
            case ast.Name(name):
                step = name
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in _OPERATORS:
                step = (_OPERATORS[type(op)], self._added(a), self._added(b))
            case ast.UnaryOp(ast.USub(), a):
                step = (np.negative, self._added(a))
            case ast.Call(ast.Name(name), arguments, []) if name in self._functions and (
                name not in FUNCTIONS or len(arguments) == argument_count(name)
            ):
                step = (self._functions[name], *map(self._added, arguments))
            case _:
                raise InputError(f"a curve cannot hold {ast.unparse(node)[:80]!r}")
        return self._steps.setdefault(step, len(self._steps))

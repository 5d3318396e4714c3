"""The user's equation, in their own names: as a function of PyMC variables, and as source."""

import ast
import keyword
import re
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.curve.draft import is_equation
from plumbfit.design.curve.expression import (
    INPUT,
    OWN,
    UNKNOWN,
    WEIGHT,
    OwnFunction,
    Program,
    filled,
    numbers_in,
)
from plumbfit.design.formula import expression
from plumbfit.design.rows import Rows
from plumbfit.errors import InputError
from plumbfit.models.effects import Tensor, data_of
from plumbfit.models.expressions import black_box, for_each_row, graph, in_pytensor, operation
from plumbfit.models.fast.graphs import shared
from plumbfit.models.textbook.script import Printer, Written
from plumbfit.spec import Problem


class Equation(Written):
    """equation(w, *θ, *x), with the weights in place: it does not use the columns of Φ.

    Args:
        for_nuts: Whether to keep the gradient finite, which fixes the number of rows.

    Attributes:
        x: The data that it takes, by their names in the model. These are the user's own columns,
            and any term that is not plain arithmetic on those.
    """

    def __init__(self, problem: Problem, rows: Rows, for_nuts: bool = False) -> None:
        design, curve = problem.design, problem.design.curve
        assert curve is not None
        self.x: dict[str, Array] = {}
        self._zeros = shared(np.zeros(len(rows)), "zeros") if for_nuts else None
        self._formula, self._taken = design.formula, _taken(problem, rows)
        self._identifiers = ["w", "pt", "equation", "black_box"]
        self._arguments = [self._identifier(label) for label in curve.unknowns]
        names = {f"{UNKNOWN}{k}": name for k, name in enumerate(self._arguments)}
        self._own = {self._identifier(f"{own.name}_op"): own for own in curve.own}
        self._boxes = {name: operation(own) for name, own in self._own.items()}
        names |= {f"{OWN}{k}": name for k, name in enumerate(self._own)}
        terms = problem.basis.terms
        self._weights = [*map(self._identifier, terms)] if is_equation(str(self._formula)) else []
        weights = self._weights or [f"w[{j}]" for j in range(len(terms))]
        names |= {f"{WEIGHT}{j}": name for j, name in enumerate(weights)}
        trees = {symbol: ast.parse(name, mode="eval").body for symbol, name in names.items()}
        self._columns: dict[str, ast.expr] = {}
        whole = reduce(lambda a, b: filled("A + B", a, b), curve.trees)
        inputs = design.named_inputs(rows)
        for q in sorted(numbers_in(whole, INPUT)):
            text = "1" if q == curve.inputs.intercept else curve.inputs.terms[q]
            trees[f"{INPUT}{q}"] = self._input(text, inputs[:, q], rows)
        self._tree = in_pytensor(whole, trees)
        if not self.x:  # The curve is a constant, which each row still needs.
            self._tree = filled("A * B", self._tree, self._column("ones", np.ones(len(rows))))

    def __call__(self, w: Tensor, *rest: Tensor) -> Tensor:
        if self._zeros is not None:
            rest = tuple(x if x.ndim else for_each_row(x, self._zeros) for x in rest)
        values = {"w": w, **self._boxes, **{name: w[j] for j, name in enumerate(self._weights)}}
        return graph(self._tree, values | dict(zip(self._arguments, rest, strict=True)))

    def define(self, printer: Printer) -> str:
        for name, own in self._own.items():
            text = f"{name} = {printer.function(black_box)}({_as_lambda(own, printer)})"
            printer.definitions[name] = text
        lines = [
            f"def equation({', '.join(['w', *self._arguments])}):",
            repr(self._formula),
            *(f"{name} = w[{j}]" for j, name in enumerate(self._weights)),
            f"return {ast.unparse(self._tree)}",
        ]
        printer.definitions["equation"] = "\n    ".join(lines)
        return "equation"

    def _input(self, term: str, values: Array, rows: Rows) -> ast.expr:
        """As arithmetic on the user's columns, if that gives its values; or else as data."""
        # A factor with an unknown stands in the inputs as a column of ones.
        term = re.sub(
            r":I\(\(\S+ == \S+\) \+ 0 \* \d+\)|I\(\(\S+ == \S+\) \+ 0 \* \d+\):", "", term
        )
        code = re.sub(r"\bnp\.|\bI(?=\()", "", term).replace("^", "**")
        with suppress(SyntaxError, InputError, KeyError, TypeError, ValueError):
            tree, frame = expression.tree(code), rows.frame
            used = [str(name) for name in getattr(frame, "columns", ()) if _mentions(tree, name)]
            columns = {name: frame[name].to_numpy(np.float64) for name in used}  # type: ignore[index]
            if np.allclose(Program([tree])(columns)[0], values, rtol=1e-14, atol=0):
                return in_pytensor(tree, {k: self._column(k, x) for k, x in columns.items()})
        return self._column(re.sub(r"^(I\()?I\((.*?)\)(?(1)\))$", r"\2", term), values)

    def _column(self, text: str, values: Array) -> ast.expr:
        if text not in self._columns:
            name = re.sub("/|::|^:|:$", "_", text)
            while name in (*self._taken, *self.x):
                name += "_"
            self.x[name] = values
            self._arguments.append(self._identifier(text))
            self._columns[text] = ast.Name(self._arguments[-1])
        return self._columns[text]

    def _identifier(self, text: str) -> str:
        name = text if text.isidentifier() else re.sub(r"\W+|^(?=\d)", "_", text, flags=re.ASCII)
        while name in self._identifiers or keyword.iskeyword(name):
            name += "_"
        self._identifiers.append(name)
        return name


def _taken(problem: Problem, rows: Rows) -> set[str | None]:
    """The model's other names. A column `time` that the noise runs along is shared with it."""
    taken = {"w", "y", "y_data", "curve", "obs", "term", "ordered", "C" * bool(problem.coupling)}
    taken |= {"err" * (rows.err is not None), *rows.extras, *data_of(problem, rows)}
    frame: Any = {} if rows.frame is None else rows.frame
    if "time" in rows.extras and np.array_equal(frame.get("time"), rows.extras["time"]):
        taken.discard("time")
    return taken | {x for p in problem.parameters.values() for x in (p.name, p.sd, p.dim)}


def _mentions(tree: ast.expr, name: object) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))


def _as_lambda(own: OwnFunction, printer: Printer) -> str:
    """The user's call, as a function of those of its arguments that vary."""
    varying = {key: f"arg{i}" for i, key in enumerate(own.varying)}
    given = varying | {key: printer.value(x, f"{own.name}_{key}") for key, x in own.fixed.items()}
    arguments = [given[k] for k in sorted(k for k in given if isinstance(k, int))]
    arguments += [f"{k}={text}" for k, text in given.items() if isinstance(k, str)]
    called = printer.value(own.function, own.name)
    return f"lambda {', '.join(varying.values())}: {called}({', '.join(arguments)})"

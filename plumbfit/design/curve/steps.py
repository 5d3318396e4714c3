"""Where a curve jumps as an unknown changes, as `x > c` does whenever c passes a row."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.curve.curve import Curve, by_name
from plumbfit.design.curve.expression import UNKNOWN, Program, filled, numbers_in
from plumbfit.design.curve.linearity import ZERO, NotLinear, linear_parts


@dataclass(frozen=True, eq=False)
class Steps:
    """The jumps of one curve.

    Attributes:
        jumping: The numbers of the unknowns in which it jumps. It has no gradient in those.
        crossings: For those of them whose jumps can be solved for, a program for where they are.
        level: Those of the `crossings` between whose jumps the curve does not change at all.
    """

    jumping: frozenset[int]
    crossings: dict[int, Program]
    level: frozenset[int]

    @classmethod
    def of(cls, curve: Curve, inputs: Array, low: Array, high: Array) -> Self:
        """A comparison that only makes a kink, as in `(x > c) * (x - c)`, is no jump."""
        switches = {ast.unparse(node): node for tree in curve.trees for node in _switches(tree)}
        real = [node for node in switches.values() if _jumps(curve, node, inputs, low, high)]
        jumping = frozenset(k for node in real for k in numbers_in(node, UNKNOWN))
        crossings, level = {}, set()
        for k in jumping:
            own = [node for node in switches.values() if k in numbers_in(node, UNKNOWN)]
            solved = [_crossing(node, k) for node in own]
            if all(tree or node not in real for tree, node in zip(solved, own, strict=True)):
                crossings[k] = Program(filter(None, solved), curve.own)
                if all(solved) and not any(_moves_smoothly(tree, k) for tree in curve.trees):
                    level.add(k)
        return cls(jumping, crossings, frozenset(level))

    def places(self, k: int, inputs: Array, low: float, high: float) -> Array:
        """The values of unknown k at which the curve jumps at one of these points, and its ends."""
        found = self.crossings[k](by_name(inputs, np.empty((1, 0))))
        x = np.concatenate([np.ravel(each) for each in found])
        return np.unique(np.r_[low, x[(low < x) & (x < high)], high])


def _is_switch(node: ast.AST) -> bool:
    is_floor = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "floor"
    return is_floor or (isinstance(node, ast.Compare) and not isinstance(node.ops[0], ast.Eq))


def _switches(tree: ast.expr) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.expr) and _is_switch(node) and numbers_in(node, UNKNOWN):
            yield node


def _moves_smoothly(node: ast.AST, k: int) -> bool:
    """Whether unknown k is anywhere outside a comparison."""
    if isinstance(node, ast.Name):
        return node.id == f"{UNKNOWN}{k}"
    children = () if isinstance(node, ast.Compare) else ast.iter_child_nodes(node)
    return any(_moves_smoothly(child, k) for child in children)


def _crossing(node: ast.expr, k: int) -> ast.expr | None:
    """The value of unknown k at which a comparison turns, if it is linear in that one alone."""
    if not isinstance(node, ast.Compare) or numbers_in(node, UNKNOWN) != {k}:
        return None
    try:
        parts = linear_parts(filled("A - B", node.left, node.comparators[0]), {f"{UNKNOWN}{k}"})
    except NotLinear:
        return None
    return filled("-A / B", parts.get(None, ZERO), parts[f"{UNKNOWN}{k}"])


def _jumps(curve: Curve, node: ast.expr, inputs: Array, low: Array, high: Array) -> bool:
    """Close in on a few places where the switch turns, and see whether the curve is continuous."""
    rng, switch = np.random.default_rng(0), Program([node], curve.own)
    inputs = inputs[np.unique(np.linspace(0, len(inputs) - 1, 32).astype(int))]

    def states(theta: Array) -> Array:
        return np.broadcast_to(switch(by_name(inputs, theta))[0], (len(theta), len(inputs)))

    # Half of the pairs are spread in the log, for a range of many decades.
    a, b = low + (high - low) * rng.random((2, 16, len(low))) ** np.repeat([1, 8], 8)[:, None]
    a[0], b[0] = low, high
    turns = (states(a) != states(b)).any(axis=1)
    a, b = a[turns], b[turns]
    first = curve.columns(inputs, np.vstack([a, b]))
    for _ in range(50):
        middle = (a + b) / 2
        is_beyond = (states(a) != states(middle)).any(axis=1)[:, None]
        a, b = np.where(is_beyond, a, middle), np.where(is_beyond, middle, b)
    with np.errstate(all="ignore"):
        below, above = curve.columns(inputs, a), curve.columns(inputs, b)
        size = np.fmax(np.abs(below), np.abs(above)).max(axis=2, keepdims=True, initial=0.0)
        typical = (
            np.nan_to_num(np.abs(first), posinf=0.0).mean(axis=(0, 2))[:, None] if len(a) else 0
        )
        return bool((np.abs(below - above) > 1e-6 * np.maximum(size, 1e-3 * typical)).any())

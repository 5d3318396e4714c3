"""A curve offset(θ) + Φ(θ) w, and its columns at any θ."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from typing import Any

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.curve.expression import (
    INPUT,
    UNKNOWN,
    WEIGHT,
    OwnFunction,
    Program,
)
from plumbfit.design.curve.linearity import ZERO, added, linear_parts
from plumbfit.errors import InputError

# A curve that reaches beyond this counts as not finite, since its squares would overflow.
LARGEST = 1e140


@dataclass(frozen=True, eq=False)
class Curve:
    """The right side of an equation, or of a formula with unknowns in it.

    Attributes:
        summands: The curve is the sum of these expressions, in w0, w1, …, u0, … and x0, ….
        weight_count: D, which may be 0.
        unknowns: The user's name for each of u0, u1, …, which together are θ.
        inputs: The terms whose columns are x0, x1, …. Points hold those as their `inputs`.
        own: The calls f0, f1, … of the user's own functions.
        constants: The numbers that it took by name, to be shown.
        reference: The θ at which `Points.phi` and the summary are made: the best fit.
    """

    summands: tuple[str, ...]
    weight_count: int
    unknowns: tuple[str, ...]
    inputs: Basis
    own: tuple[OwnFunction, ...] = ()
    constants: Mapping[str, float] = field(default_factory=dict)
    reference: tuple[float, ...] | None = None

    @cached_property
    def trees(self) -> list[ast.expr]:
        """The `summands`, parsed."""
        return [ast.parse(text, mode="eval").body for text in self.summands]

    @cached_property
    def parts(self) -> list[ast.expr]:
        """The expression of each column of Φ, and last that of the offset."""
        weights = [f"{WEIGHT}{j}" for j in range(self.weight_count)]
        found = reduce(added, (linear_parts(tree, set(weights)) for tree in self.trees))
        return [found.get(key, ZERO) for key in (*weights, None)]

    @cached_property
    def program(self) -> Program:
        return Program(self.parts, self.own)

    def columns(self, inputs: Array, theta: Array) -> Array:
        """Φᵀ and then the offset, as (K, D + 1, N), for inputs (N, Q) and values of θ (K, d)."""
        stack = np.empty((len(theta), self.weight_count + 1, len(inputs)))
        for j, column in enumerate(self.program(by_name(inputs, theta))):
            stack[:, j] = column
        return stack

    def require_row_by_row(self, inputs: Array, theta: Array) -> None:
        """Refuse a function of the user's whose value at a row depends on the other rows."""
        if not self.own:
            return
        some = slice(len(inputs) // 2, None, 2)
        together, apart = self.columns(inputs, theta), self.columns(inputs[some], theta)
        # An adaptive solver takes other steps for other rows, and may differ by its tolerance.
        allowed = 0.01 * np.ptp(together, axis=2) + 1e-9 * np.abs(together).max(axis=2)
        if not (np.abs(apart - together[..., some]) <= allowed[..., None]).all():
            names = " or ".join(dict.fromkeys(f"{each.name}()" for each in self.own))
            raise InputError(
                f"{names} depends on other rows than its own, so it would mean something else at "
                "new points. Give it any mean, first value or starting time as a number."
            )

    def values(self, inputs: Array, theta: Array, v: Array) -> Array:
        """The curve as (K, N), for K values of θ and of the working weights."""
        stack = self.columns(inputs, theta)
        with np.errstate(all="ignore"):
            return np.asarray(np.vecmat(v, stack[:, :-1]) + stack[:, -1])

    def in_words(self, theta: Array, digits: int = 4) -> str:
        """One θ, as "mu = 4, s = 0.7"."""
        return ", ".join(f"{n} = {x:.{digits}g}" for n, x in zip(self.unknowns, theta, strict=True))

    def at_reference(self, inputs: Array) -> tuple[Array, Array]:
        """Φ and the offset."""
        stack = self.columns(inputs, np.array([self.reference], dtype=np.float64))[0]
        return stack[:-1].T, stack[-1]

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def by_name(inputs: Array, theta: Array) -> dict[str, Array]:
    """What a `Program` takes: each input as (N,), and each unknown as (K, 1)."""
    named = {f"{INPUT}{q}": column for q, column in enumerate(inputs.T)}
    return named | {f"{UNKNOWN}{k}": column[:, None] for k, column in enumerate(theta.T)}

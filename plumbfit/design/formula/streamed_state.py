"""The means, ranges, knots and levels that a formula would learn from all the rows at once,
found in passes over the parts of a table that is too large to hold.
"""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic.transforms import scale

from plumbfit.arrays import Array, as_floats
from plumbfit.design.formula.categories import Category, Level, distinct
from plumbfit.design.formula.expression import names
from plumbfit.design.formula.factors import run, stateful_calls, values_of
from plumbfit.design.formula.side import Side
from plumbfit.design.formula.widths import declared_widths, least_weights
from plumbfit.errors import InputError

# Finds some things about one part of the table. Each can be added to that of the other parts.
type Measure = Callable[[pd.DataFrame], dict[Any, Any]]

# The transforms that centre a column, with the ddof of the sd by which they then divide it.
_CENTRING = {"center": None, "scale": 1, "standardize": 0}


def learn_in_passes(
    sides: Sequence[Side], head: pd.DataFrame, totals: Callable[[Measure], Mapping[Any, Any]]
) -> list[Side]:
    """The sides with their state and levels. `head` is the first rows, and `totals` makes a pass.

    Each round settles one more stateful call of every factor, the innermost first, and after
    those its levels. A round takes one pass, and a second if a call needs more than the moments
    of its argument, as a spline's quantiles do. A formula with neither needs no pass.
    """
    for side in sides:
        least_weights(side, declared_widths(side, head), ())

    def one_pass(measures: Mapping[int, Callable[[pd.DataFrame], Any]]) -> Mapping[int, Any]:
        return totals(lambda part: {k: m(part) for k, m in measures.items()}) if measures else {}

    factors = [[_Factor(side, name) for name in side.factors] for side in sides]
    pending = dict(enumerate(factor for group in factors for factor in group))
    while pending:
        found = one_pass({k: m for k, f in pending.items() if (m := f.next_measure(head))})
        pending = {k: pending[k] for k in found}
        unsettled = {k: f.all_values for k, f in pending.items() if not f.settle(found[k])}
        for k, parts in one_pass(unsettled).items():
            pending[k].settle_from(np.concatenate(parts))
    return [
        replace(
            side,
            state={factor.name: factor.state for factor in group},
            levels={factor.name: factor.levels for factor in group if factor.levels is not None},
        )
        for side, group in zip(sides, factors, strict=True)
    ]


@dataclass(frozen=True)
class _Moments:
    """Of the first argument of a stateful call. `squares` is summed about the mean."""

    n: int
    mean: float
    squares: float
    low: float
    high: float

    @classmethod
    def of(cls, x: Array) -> Self:
        with np.errstate(all="ignore"):
            return cls(len(x), x.mean(), x.var() * len(x), np.fmin.reduce(x), np.fmax.reduce(x))

    def __add__(self, other: "_Moments") -> "_Moments":
        n, step = self.n + other.n, float(other.mean) - float(self.mean)
        squares = self.squares + other.squares + step * step * self.n * other.n / n
        ends = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return _Moments(n, self.mean + step * other.n / n, squares, *ends)


@dataclass(frozen=True)
class _Labels:
    """The distinct labels of the factor `name`."""

    name: str
    labels: pd.Index

    def __add__(self, other: "_Labels") -> "_Labels":
        return _Labels(self.name, distinct(self.labels.append(other.labels), self.name))


@dataclass(eq=False)
class _Factor:
    """A factor, with as much of its state and levels as is settled."""

    side: Side
    name: str
    state: dict[str, Any] = field(default_factory=dict)
    levels: tuple[Level, ...] | None = None

    @property
    def so_far(self) -> Side:
        return replace(self.side, state={self.name: self.state})

    @property
    def call(self) -> Any:
        """The innermost stateful call that has no state yet, or None."""
        calls = stateful_calls(self.side, self.name)
        return next((call for call in calls if ast.unparse(call) not in self.state), None)

    def next_measure(self, head: pd.DataFrame) -> Callable[[pd.DataFrame], Any] | None:
        """What the next pass must find for this factor, if anything."""
        if self.call:
            return self.moments
        values = values_of(self.so_far, self.name, head)
        is_open = isinstance(values, Category) and values.levels is None and self.levels is None
        return self.labels if is_open else None

    def labels(self, frame: pd.DataFrame) -> _Labels:
        values = values_of(self.so_far, self.name, frame)
        assert isinstance(values, Category)
        return _Labels(self.name, distinct(values.data, self.name))

    def moments(self, frame: pd.DataFrame) -> _Moments:
        return _Moments.of(self._argument(frame))

    def all_values(self, frame: pd.DataFrame) -> list[Array]:
        return [self._argument(frame).copy()]  # A view would keep the other columns alive.

    def settle(self, found: _Labels | _Moments) -> bool:
        """Take in the total of `next_measure`. False if the call needs `all_values` instead."""
        if isinstance(found, _Labels):
            self.levels = Category(found.labels).ordered_levels(self.name)
            return True
        call, low, high = self.call, found.low, found.high
        if call.func.id in _CENTRING and len(call.args) == 1 and not call.keywords:
            ddof = _CENTRING[call.func.id]
            sd = ddof is not None and math.sqrt(found.squares / max(found.n - ddof, 1))
            # All three keep their state through `scale`, which can be told the mean and sd.
            self.state[ast.unparse(call)] = state = dict[str, Any]()
            scale(np.empty(0), center=found.mean, scale=sd, _state=state)
            return True
        # Try the call on two unlike sets of values that have this range. If both give one state, as
        # for `rbf` but not for `bs(x, df=5)`, the range is all that the call needs.
        spreads = np.linspace(0, 1, 8)[:-1], np.linspace(0, 1, 13)[:-1] ** 3
        try:
            even, skewed = (self._state_from(np.r_[low + (high - low) * u, high]) for u in spreads)
        except InputError:  # So few values may not be enough for the call.
            return False
        if is_settled := repr(even) == repr(skewed):
            self.state[ast.unparse(call)] = even
        return is_settled

    def settle_from(self, x: Array) -> None:
        self.state[ast.unparse(self.call)] = self._state_from(x)

    def _argument(self, frame: pd.DataFrame) -> Array:
        call = self.call
        used = (name for part in (*call.args[1:], *call.keywords) for name, _ in names(part))
        x: Any = run(self.so_far, self.name, call.args[0], frame) if call.args else None
        if np.ndim(x) != 1 or any(name in self.side.variables for name in used):
            raise InputError(
                f"{ast.unparse(call)} needs all the rows of several columns at once, and these "
                "are streamed. Pass stream=False to hold the rows in memory."
            )
        return as_floats(x, ast.unparse(call))

    def _state_from(self, x: Array) -> Any:
        """The state of the call, had `x` been its first argument."""
        call, state = self.call, dict[str, Any]()
        arguments = [ast.Name("its argument", ast.Load()), *call.args[1:]]
        code = ast.Call(call.func, arguments, call.keywords)
        frame = pd.DataFrame({"its argument": x}, copy=False)
        run(replace(self.side, state={self.name: state}), self.name, code, frame)
        return state[ast.unparse(code)]

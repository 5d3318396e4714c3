"""The ranges, means and levels of all the rows, gathered a part at a time."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor

from plumbfit.arrays import Array, as_floats
from plumbfit.design import expression
from plumbfit.design.categories import Category, Levels
from plumbfit.design.factors import declared_width, is_stateful, values_of, with_state
from plumbfit.design.formula import Columns, Side
from plumbfit.design.terms import check_terms
from plumbfit.errors import InputError

# The transforms that centre a column, with the ddof of the sd by which they then divide it.
_CENTRING = {"center": None, "scale": 1, "standardize": 0}

type _Key = tuple[int, Factor]
type _States = Mapping[_Key, dict[str, Any]]


class _Moments(NamedTuple):
    """Of the first argument of a stateful call. `squares` is summed about the mean."""

    n: int
    mean: float
    squares: float
    low: float
    high: float

    def merged(self, other: "_Moments") -> "_Moments":
        n, step = self.n + other.n, other.mean - self.mean
        squares = self.squares + other.squares + step**2 * self.n * other.n / n
        ends = float(np.fmin(self.low, other.low)), float(np.fmax(self.high, other.high))
        return _Moments(n, self.mean + step * other.n / n, squares, *ends)


class _Unsettled(InputError):
    """Stops the evaluation of a factor at the first call that has no state yet."""

    def __init__(self, text: str, x: Any, learn: Callable[..., Any]) -> None:
        self.text, self.x, self.learn = text, x, learn

    def argument(self) -> Array:
        x = None if isinstance(self.x, Mapping) else as_floats(self.x, self.text)
        if x is None or x.ndim != 1:
            raise _refusal(self.text)
        return x

    def learnt(self, x: Array) -> dict[str, Any]:
        """The call's state, had `x` been its first argument."""
        state: dict[str, Any] = {}
        try:
            with np.errstate(all="ignore"):
                self.learn(x, state)
        except (ValueError, TypeError) as error:
            raise InputError(f"Cannot evaluate {self.text}: {error}") from None
        return state


def settled(sides: Sequence[Side], head: pd.DataFrame, survey: Callable[..., Any]) -> list[Columns]:
    """The state and levels that all the rows would give.

    `survey(look, merge)` makes a pass. One is needed for each depth of nested stateful calls,
    and none if the formula has neither those nor labels. A call that learns more than moments,
    such as a spline's quantiles, takes a further pass, which gathers its one argument.
    """
    states: dict[_Key, dict[str, Any]] = {
        (k, f): {} for k, s in enumerate(sides) for f in s.factors
    }
    for side in sides:
        check_terms(side, {f.expr: declared_width(f, side, head) for f in side.factors}, {})
    levels: dict[_Key, Levels] = {}
    pending = list(states)
    while pending:
        waiting = {key: _next_need(sides, states, key, head) for key in pending}
        needs = {key: need for key, need in waiting.items() if need is not None}
        look = partial(_look, sides, states)
        found = survey(partial(look, tuple(needs), _moments), _merged) if needs else {}
        greedy: dict[_Key, _Unsettled] = {}
        for key, need in needs.items():
            if not isinstance(need, _Unsettled):
                levels[key] = found[key]
            elif (state := _state(need, found[key], key[1], sides[key[0]])) is None:
                greedy[key] = need
            else:
                states[key][need.text] = state
        found = survey(partial(look, tuple(greedy), _gathered), add) if greedy else {}
        for key, need in greedy.items():
            states[key][need.text] = need.learnt(np.concatenate(found.pop(key)))
        pending = [key for key in needs if key not in levels]
    return [
        Columns(
            side,
            {f.expr: states[k, f] for f in side.factors},
            {f.expr: levels[k, f].in_order() for f in side.factors if (k, f) in levels},
        )
        for k, side in enumerate(sides)
    ]


def _next_need(
    sides: Sequence[Side], states: _States, key: _Key, frame: pd.DataFrame
) -> _Unsettled | Category | None:
    def call(text: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if is_stateful(function) and text not in states[key]:

            def learn(x: Any, state: dict[str, Any]) -> None:
                function(x, *arguments[1:], **keywords, _state=state)

            raise _Unsettled(text, arguments[0], learn)
        return with_state(states[key])(text, function, *arguments, **keywords)

    try:
        values = values_of(key[1], sides[key[0]], frame, call)
    except _Unsettled as need:
        return need.with_traceback(None)  # or a cycle would keep the rows alive
    return values if isinstance(values, Category) else None


def _look(
    sides: Sequence[Side],
    states: _States,
    keys: Sequence[_Key],
    measure: Callable[[Array], Any],
    frame: pd.DataFrame,
) -> dict[_Key, Any]:
    """For each factor, its levels, or the `measure` of what its next call is given."""
    found = {}
    for key in keys:
        need = _next_need(sides, states, key, frame)
        if isinstance(need, Category):
            found[key] = need.found(key[1].expr)
        elif need is not None:
            found[key] = measure(need.argument())
    return found


def _merged(first: Any, second: Any) -> Any:
    return first.merged(second)


def _gathered(x: Array) -> list[Array]:
    return [x.copy()]  # A view would keep the other columns alive.


def _moments(x: Array) -> _Moments:
    with np.errstate(all="ignore"):
        ends = float(np.fmin.reduce(x)), float(np.fmax.reduce(x))
        return _Moments(len(x), float(x.mean()), float(x.var() * len(x)), *ends)


def _state(
    need: _Unsettled, moments: _Moments, factor: Factor, side: Side
) -> dict[str, Any] | None:
    """What the call would have learnt from all the rows, if their moments tell."""
    node = next(call for call in expression.calls(factor.expr) if ast.unparse(call) == need.text)
    options = [*node.args[1:], *node.keywords]
    if any(name in side.variables for option in options for name, _ in expression.names(option)):
        raise _refusal(need.text)
    function = expression.function_name(node)
    if function in _CENTRING and not options:
        ddof = _CENTRING[function]
        sd = None if ddof is None else math.sqrt(moments.squares / max(moments.n - ddof, 1))
        return {"ddof": 1 if ddof is None else ddof, "center": moments.mean, "scale": sd}
    # A state that is the same for two sets of values with this range depends on the range alone.
    spreads = np.linspace(0, 1, 8)[:-1], np.linspace(0, 1, 13)[:-1] ** 3
    low, high = moments.low, moments.high
    try:
        even, skewed = (need.learnt(np.r_[low + (high - low) * u, high]) for u in spreads)
    except InputError:  # They may be too few for it.
        return None
    return even if repr(even) == repr(skewed) else None


def _refusal(text: str) -> InputError:
    return InputError(
        f"{text} needs all the rows of several columns at once, and these are streamed. Pass "
        "stream=False to hold the rows in memory."
    )

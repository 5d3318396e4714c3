"""The values of one factor of a formula on some rows, and the checks on them.

The factor's code is run here, and formulaic is handed its values. Its own evaluator would give
`a b` and `a-b` one state, let a column hide a function, and add two truth values as "or".
"""

import ast
import inspect
from collections.abc import Callable, Iterator
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from formulaic.utils.cast import as_columns

from plumbfit.arrays import Array, as_floats
from plumbfit.design.formula import expression
from plumbfit.design.formula.categories import Category, unhidden
from plumbfit.design.formula.side import Side
from plumbfit.design.formula.transforms import require_within_reach
from plumbfit.errors import InputError

# One column, several by name, or labels.
type Values = Array | dict[Any, Any] | Category


def values_of(side: Side, factor: str, frame: pd.DataFrame) -> Values:
    """With one value for each row. A call that has no state yet learns it from these rows."""
    code = side.factors[factor]
    raw = frame[factor] if code is None else run(side, factor, code, frame)
    if getattr(getattr(raw, "dtype", None), "kind", "f") in "OUST":
        raw = Category(raw)

    def checked(column: Any) -> Any:
        if np.shape(column) != (len(frame),):
            raise InputError(
                f"{factor} must give one value for each of the {len(frame):,} rows, but has "
                f"shape {np.shape(column)}."
            )
        return column

    if isinstance(raw, Category):
        checked(raw.data)
        return raw
    found: Values = map_columns(
        lambda x: as_floats(checked(getattr(x, "values", x)), factor), as_columns(raw)
    )
    return found


def run(side: Side, factor: str, code: ast.expr, frame: pd.DataFrame) -> Any:
    """The value of the factor's code, or of a part of it."""
    state = side.state.get(factor, {})

    def call(text: str, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        function = side.function(name)
        if is_stateful(function):
            keywords["_state"] = state.setdefault(text, {})
            if side.bounded:
                require_within_reach(text, state[text], arguments, keywords)
        return function(*arguments, **keywords)

    try:
        with np.errstate(all="ignore"):
            return expression.value(code, (side.scope, frame), call, side.counts_truths)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The formula is the user's code, and may raise anything.
        raise InputError(f"Cannot evaluate {factor}: {_reason(error, code, frame)}") from error


def map_columns(function: Callable[[Any], Any], values: Any) -> Any:
    """Apply the function to each column, and keep what formulaic notes about a set of them."""
    if not isinstance(values, dict):
        return function(values)
    mapped = copy(values)
    mapped.clear()
    mapped.update({unhidden(key): map_columns(function, inner) for key, inner in values.items()})
    return mapped


def flattened(values: Values) -> list[np.ndarray]:
    """Each column of numbers, or the labels as text."""
    if isinstance(values, Category):
        return [np.asarray(pd.Series(values.data).astype(str), dtype=object)]
    if isinstance(values, dict):
        return [column for inner in values.values() for column in flattened(inner)]
    return [values]


def is_stateful(function: Any) -> bool:
    """Whether it is a transform in formulaic's sense, which keeps what it learns in `_state`."""
    return inspect.isfunction(function) and _takes_state(function)


def stateful_calls(side: Side, factor: str) -> Iterator[ast.Call]:
    """Those in the factor's code, each after any that it contains."""
    for name, call in reversed(expression.calls(side.factors[factor])):
        if is_stateful(side.function(name)):
            yield call


def check_row_by_row(side: Side, factor: str, frame: pd.DataFrame, values: Values) -> None:
    """Refuse a factor that looks at other rows without keeping what it saw.

    Its `values` on the whole frame must be those that three of the rows give alone.
    """
    if _is_plain(side.factors[factor]) or not (together := flattened(values)):
        return
    first = together[0]
    order = pd.factorize(first)[0] if first.dtype == object else np.nan_to_num(first)
    for row in {int(order.argmin()), int(order.argmax()), len(frame) // 2}:
        try:
            alone = flattened(values_of(side, factor, frame.iloc[[row]]))
        except InputError:
            alone = []
        if len(alone) != len(together) or not all(
            _same(one[0], column, row) for one, column in zip(alone, together, strict=True)
        ):
            raise InputError(
                f"{factor} depends on other rows than its own, so it would mean something "
                "else at new points. Use center() or scale(), or make it a column first."
            )


@lru_cache(maxsize=256)
def _takes_state(function: Any) -> bool:
    return "_state" in inspect.signature(function).parameters


def _is_plain(code: ast.expr | None) -> bool:
    """Whether it is a column, or a provided function of one and of constants, as `bs(x, df=5)`."""
    match code:
        case ast.Call(ast.Name(name), [ast.Name(), *options], keywords):
            options += [keyword.value for keyword in keywords]
            is_provided = name in expression.PROVIDED and name != "lag"
            return is_provided and all(isinstance(option, ast.Constant) for option in options)
    return code is None


def _same(alone: Any, column: np.ndarray, row: int) -> bool:
    if column.dtype == object:
        return str(alone) == str(column[row])
    size = np.abs(column[np.isfinite(column)][:1000]).max(initial=0.0)
    return bool(np.isclose(alone, column[row], rtol=1e-9, atol=1e-12 * size, equal_nan=True))


def _reason(error: Exception, code: ast.expr, frame: pd.DataFrame) -> str:
    for node in ast.walk(code):
        if isinstance(node, ast.BitXor):
            return "inside a call, a power is written ** and not ^."
        if isinstance(node, ast.Attribute) and node.attr == "dt":
            return "in a formula, dates are numbers. Make the month or the weekday a column first."
    used = [name for name, role in expression.names(code) if role != "function" and name in frame]
    text = [name for name in used if frame[name].dtype != np.float64]
    reason = str(error).partition("\n")[0].rstrip(".")
    return f"{reason}." + (f" The column {text[0]!r} holds labels, not numbers." if text else "")

"""The value of one factor of a formula on some rows."""

import ast
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor
from formulaic.utils.cast import as_columns

from plumbfit.arrays import Array, as_floats
from plumbfit.design import expression
from plumbfit.design.categories import Category
from plumbfit.design.expression import Caller
from plumbfit.design.formula import Side
from plumbfit.errors import InputError
from plumbfit.io.limits import check_weights

# The second argument of these sets their number of columns: its name, and the columns for each.
_SIZED = {
    **dict.fromkeys(("bs", "cr", "cs", "cc"), ("df", 1)),
    **dict.fromkeys(("rbf", "sigmoids"), ("count", 1)),
    **dict.fromkeys(("powers", "poly"), ("degree", 1)),
    "fourier": ("harmonics", 2),
    "hashed": ("levels", 1),
}


class Numbers(NamedTuple):
    """A numeric factor. If its columns sum to one, `redundant` is the one that can go."""

    columns: dict[str, Array]
    redundant: str | None = None


type Values = Numbers | Category


def with_state(state: dict[str, Any]) -> Caller:
    """Call transforms with their state, which they fill in if it is empty."""

    def call(text: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if is_stateful(function):
            keywords["_state"] = state.setdefault(text, {})
        return function(*arguments, **keywords)

    return call


def within_range(state: dict[str, Any]) -> Caller:
    """As `with_state`, but refuse values where a local basis has nothing to describe them with."""

    def call(text: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if ends := _reach(text, state.get(text, {}), arguments, keywords):
            x = as_floats(arguments[0], text)
            if (outside := (x < ends[0]) | (x > ends[1])).any():
                raise InputError(
                    f"{text} was laid out for the rows of the first fit, and holds from "
                    f"{ends[0]:.6g} to {ends[1]:.6g}; these rows reach {x[outside][0]:.6g}. Fit "
                    "all the rows together, or give the call a lower_bound= and an upper_bound= "
                    "that cover them all, and for a spline its knots= too."
                )
        return with_state(state)(text, function, *arguments, **keywords)

    return call


def _reach(
    text: str, state: Mapping[str, Any], arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> tuple[float, float] | None:
    """Bumps, steps and splines hold for one spacing of their centres or knots beyond each end."""
    if text.startswith(("rbf(", "sigmoids(")):
        low, high = state["low"], state["high"]
        count = arguments[1] if len(arguments) > 1 else keywords["count"]
    elif "knots" in state:
        low, high, count = state["lower_bound"], state["upper_bound"], len(set(state["knots"]))
        if count > 2:  # Knots that were not given lie among the first rows, whatever the bounds.
            low, high = state.get("low", low), state.get("high", high)
    else:
        return None
    # A cyclic spline repeats, which is right if its period was given and not learnt.
    if state.get("cyclic") and {"lower_bound", "upper_bound"} <= keywords.keys():
        return None
    spacing = (high - low) / max(count - 1, 1)
    return low - spacing, high + spacing


def is_stateful(function: Any) -> bool:
    return bool(getattr(function, "__is_stateful_transform__", False))


def is_code(factor: Factor) -> bool:
    return factor.eval_method is Factor.EvalMethod.PYTHON


def values_of(factor: Factor, side: Side, frame: pd.DataFrame, call: Caller) -> Values:
    """Numeric columns by their full names, or labels."""
    name = factor.expr
    raw = _run(name, expression.tree(name), side, frame, call) if is_code(factor) else frame[name]
    if isinstance(raw, Category):
        _check_shape(name, raw.data, len(frame))
        return raw
    if getattr(getattr(raw, "dtype", None), "kind", "f") in "OUST":
        _check_shape(name, raw, len(frame))
        return Category(raw)
    about, columns = getattr(raw, "__formulaic_metadata__", None), as_columns(raw)
    named = dict(_flattened(name, columns))
    for column in named.values():
        _check_shape(name, column, len(frame))
    return Numbers(
        {key: as_floats(getattr(c, "values", c), key) for key, c in named.items()},
        f"{name}[{about.drop_field}]" if about and about.spans_intercept else None,
    )


def declared_width(factor: Factor, side: Side, frame: pd.DataFrame) -> int:
    """The number of columns that the factor asks for, or else 1. Refuses too many."""
    width = 1
    for call in expression.calls(factor.expr) if is_code(factor) else ():
        function = expression.function_name(call)
        if function not in _SIZED:
            continue
        keyword, each = _SIZED[function]
        position = 2 if function == "fourier" else 1
        given = [k.value for k in call.keywords if k.arg in (keyword, "degree")]
        for node in [*call.args[position : position + 1], *given]:
            size = _run(factor.expr, node, side, frame, with_state({}))
            if isinstance(size, int | float | np.number):
                check_weights(each * float(min(size, 1e300)), ast.unparse(call))
                if call is expression.tree(factor.expr) and size > 0:
                    width = max(width, int(each * size))
    return width


def check_row_by_row(
    factor: Factor, side: Side, frame: pd.DataFrame, call: Caller, values: Values
) -> None:
    """Refuse a factor that looks at other rows without keeping what it saw."""
    if not is_code(factor) or _is_one_transform(factor.expr):
        return
    together = _comparable(values)
    if not together:
        return
    first = together[0]
    order = pd.factorize(first)[0] if first.dtype == object else np.nan_to_num(first)
    for row in {int(order.argmin()), int(order.argmax()), len(frame) // 2}:
        try:
            alone = _comparable(values_of(factor, side, frame.iloc[[row]], call))
        except InputError:
            alone = []
        if len(alone) != len(together) or not all(
            _same(one[0], column, row) for one, column in zip(alone, together, strict=True)
        ):
            raise InputError(
                f"{factor.expr} depends on other rows than its own, so it would mean something "
                "else at new points. Use center() or scale(), or make it a column first."
            )


def _is_one_transform(text: str) -> bool:
    """Whether the code is a provided function of a column and constants, as `bs(x, df=5)`."""
    node = expression.tree(text)
    if not isinstance(node, ast.Call) or not node.args or not isinstance(node.args[0], ast.Name):
        return False
    function = expression.function_name(node)
    options = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
    constant = all(isinstance(option, ast.Constant) for option in options)
    return constant and function in expression.PROVIDED and function != "lag"


def _comparable(values: Values) -> list[np.ndarray]:
    if isinstance(values, Category):
        return [np.asarray(pd.Series(values.data).astype(str), dtype=object)]
    return list(values.columns.values())


def _same(alone: Any, column: np.ndarray, row: int) -> bool:
    if column.dtype == object:
        return str(alone) == str(column[row])
    size = np.abs(column[np.isfinite(column)][:1000]).max(initial=0.0)
    return bool(np.isclose(alone, column[row], rtol=1e-9, atol=1e-12 * size, equal_nan=True))


def _run(name: str, node: ast.expr, side: Side, frame: pd.DataFrame, call: Caller) -> Any:
    columns: Any = frame
    try:
        with np.errstate(all="ignore"):
            return expression.value(node, columns, side.scope, call, side.counts_truths)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The formula is the user's code, and may raise anything.
        raise InputError(f"Cannot evaluate {name}: {_reason(error, node, side, frame)}") from error


def _reason(error: Exception, node: ast.expr, side: Side, frame: pd.DataFrame) -> str:
    used = [name for name, _ in expression.names(node) if name in side.variables]
    if "extend beyond" in str(error):
        return (
            "a value lies outside the range that the spline was made for. To go beyond it, fit "
            "with lower_bound= and upper_bound=, or with extrapolation='extend', in the call."
        )
    if any(isinstance(inner, ast.BitXor) for inner in ast.walk(node)):
        return "inside a call, a power is written ** and not ^."
    if ".dt accessor" in str(error):
        return "in a formula, dates are numbers. Make the month or the weekday a column first."
    text = [name for name in used if frame[name].dtype != np.float64]
    reason = str(error).partition("\n")[0].rstrip(".")
    return f"{reason}." + (f" The column {text[0]!r} holds labels, not numbers." if text else "")


def _flattened(name: str, columns: Any) -> list[tuple[str, Any]]:
    if not isinstance(columns, Mapping):
        return [(name, columns)]
    return [pair for key, inner in columns.items() for pair in _flattened(f"{name}[{key}]", inner)]


def _check_shape(name: str, values: Any, length: int) -> None:
    if np.shape(values) != (length,):
        raise InputError(
            f"{name} must give one value for each of the {length:,} rows, but has shape "
            f"{np.shape(values)}."
        )

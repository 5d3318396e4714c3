"""Error bars from a table: a column or an expression, carried through a transformed response."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from plumbfit.arrays import EPS, Array, as_floats
from plumbfit.design.checks import error_bars_of
from plumbfit.design.formula import expression
from plumbfit.design.formula.categories import Category
from plumbfit.design.formula.factors import (
    check_row_by_row,
    flattened,
    run,
    stateful_calls,
    values_of,
)
from plumbfit.design.formula.side import Side, caller_scope
from plumbfit.errors import InputError, listing
from plumbfit.io.limits import check_size
from plumbfit.io.table import Table, matches


@dataclass(frozen=True, eq=False)
class ErrorBars:
    """Where a table's error bars come from, and whose they are.

    Attributes:
        text: The column or the expression, as `sigma=` gave it. None for numbers.
        side: The expression, parsed. None for a column.
        of: The column that they belong to, if they must be propagated to the response.
        values: The numbers: one, or one for each row. A fit does not keep these.
    """

    text: str | None = None
    side: Side | None = None
    of: str | None = None
    values: Any = None

    @classmethod
    def given(cls, sigma: Any, columns: Sequence[str]) -> Self | None:
        """Text is a column if one has that very name, and else an expression of the columns."""
        if not isinstance(sigma, str):
            return None if sigma is None else cls(values=sigma)
        if sigma in columns or not is_expression(sigma):
            return cls(sigma if sigma in columns else sigma.strip("`"))
        is_column = bool(matches(sigma, columns))
        try:
            side = Side.of(f"0 + I({sigma})", caller_scope(), columns)
        except InputError as error:
            if is_column:
                return cls(sigma)
            raise InputError(
                f"sigma={sigma!r} is neither a column nor an expression. {error}"
            ) from None
        if is_column and not all(matches(name, columns) for name in side.variables):
            return cls(sigma)
        return cls(sigma, side)

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that give the error bars, before any propagation."""
        if self.side:
            return self.side.variables
        return () if self.text is None else (self.text,)

    def with_owner(self, sigma_of: str | None, response: Side, predictors: Sequence[str]) -> Self:
        """With `of` from `sigma_of=`, which a response that transforms its column requires."""
        (name, code), own = next(iter(response.factors.items())), response.variables
        if sigma_of is None:
            if (measured := _transformed(code, own, predictors)) is None:
                return self
            raise InputError(
                f"The response is {name}, so say whose error bars sigma= gives: "
                f"sigma_of={measured!r} to have them propagated, or sigma_of={name!r} if they are "
                "those of the response already."
            )
        if _spelling(sigma_of) in (_spelling(name), _spelling(f"({name.removeprefix('I')})")):
            return replace(self, of=None)
        if len(found := matches(str(sigma_of).strip("`"), own)) != 1:
            raise InputError(
                f"sigma_of= must be the response or one of its columns "
                f"({listing(dict.fromkeys([name, *own]))}), not {sigma_of!r}."
            )
        return replace(self, of=own[found[0]] if code else None)

    def read(self, table: Table, missing: Mapping[str, np.ndarray]) -> Array | None:
        """As given, one for each row. `missing` marks the rows that lack a value, by column."""
        if self.side is None:
            values = self.values if self.text is None else table.frame[self.text].to_numpy()
            return error_bars_of(values, len(table), table.place)
        masks = [missing[name] for name in self.columns if name in missing]
        rows = ~np.logical_or.reduce(masks) if masks else slice(None)
        values = np.full(len(table), np.nan)
        if len(part := table[rows]):
            values[rows] = _evaluated(self.side, part.frame)
            _require_positive(values[rows], f"sigma={self.text!r}", part)
        return values

    def propagated(self, err: Array, table: Table, response: Side) -> Array:
        """Those of the response f, to first order: err × |∂f / ∂of|."""
        assert self.of is not None
        result = err * np.abs(_slope(response, table.frame, self.of, err))
        known = ~np.isnan(err) & table.frame[list(response.variables)].notna().all(axis=1)
        what = f"The error bar of {self.of}, propagated to {next(iter(response.factors))},"
        _require_positive(np.where(known, result, 1.0), what, table)
        return result


def columns_named(sigma: Any) -> list[str]:
    """The column that `sigma=` is sure to mean, if any, before the table's columns are known."""
    return [sigma.strip("`")] if isinstance(sigma, str) and not is_expression(sigma) else []


def is_expression(text: str) -> bool:
    """Whether the text could be code, and not only a name."""
    check_size(f"I({text})")
    try:
        return not isinstance(expression.tree(text.strip()), ast.Name)
    except (SyntaxError, ValueError, IndexError):
        return False


def _evaluated(side: Side, frame: pd.DataFrame) -> Array:
    factor, code = next(iter(side.factors.items()))
    if call := next(stateful_calls(side, factor), None):
        raise InputError(
            f"sigma= cannot use {ast.unparse(call)}, which depends on other rows than its own."
        )
    if code and not side.variables:
        return np.full(len(frame), as_floats(run(side, factor, code, frame), "sigma"))
    values = values_of(side, factor, frame)
    if isinstance(values, Category) or len(flattened(values)) != 1:
        raise InputError(f"sigma= must give one number for each row, and {factor} does not.")
    check_row_by_row(side, factor, frame, values)
    return flattened(values)[0]


def _require_positive(values: Array, what: str, table: Table) -> None:
    if (bad := ~((values > 0) & (values < np.inf))).any():
        row = int(bad.argmax())
        raise InputError(
            f"Error bars must be positive and finite. {what} is {values[row]:g} in "
            f"{table.place(row)}."
        )


def _slope(response: Side, frame: pd.DataFrame, name: str, err: Array) -> Array:
    """The derivative of the response by the column `name`, or NaN where it is not reliable.

    By central differences. No one step suits every function, so each row takes its best of six.
    """

    def at(x: Array) -> Array:
        factor = next(iter(response.factors))
        return flattened(values_of(response, factor, frame.assign(**{name: x})))[0]

    x = frame[name].to_numpy(np.float64)
    best, least, previous = (np.full(len(x), fill) for fill in (np.nan, np.inf, np.nan))
    with np.errstate(all="ignore"):
        for shrink in 100.0 ** np.arange(6):
            step = np.maximum(err, 1e-2 * np.abs(x)) / shrink
            above, below = at(x + step), at(x - step)
            slope = (above - below) / ((x + step) - (x - step))
            # Truncation falls as the square of the step, and rounding grows as it shrinks.
            error = 1e-4 * np.abs(previous / slope - 1) + EPS * np.abs(above / (above - below))
            better = error < least
            best, least, previous = np.where(better, slope, best), np.fmin(error, least), slope
    return np.where(least < 1e-5, best, np.nan)


def _transformed(
    code: ast.expr | None, variables: Sequence[str], predictors: Sequence[str]
) -> str | None:
    """The column whose error bars the user most likely gave, if the response transforms it.

    None for a plain column, and for a sum such as I(y - z), which has the error bars of y.
    """
    if code is None:
        return None
    addends = list(_addends(code))
    inside = [name for node in addends for name, _ in expression.names(node)]
    bare = {node.id for node in addends if isinstance(node, ast.Name)}
    measured = [name for name in variables if name not in predictors] or variables
    return measured[0] if any(n not in bare or inside.count(n) > 1 for n in measured) else None


def _addends(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            yield from (*_addends(left), *_addends(right))
        case ast.UnaryOp(ast.USub(), inner) | ast.Call(ast.Name("I" | "center"), [inner], []):
            yield from _addends(inner)
        case _:
            yield node


def _spelling(text: str) -> str:
    """One spelling for log(N), np.log( N ) and log(`N`)."""
    code = ast.unparse(expression.tree(text)) if is_expression(text) else text.strip("` ")
    return code.replace("np.", "")

"""Error bars from a table: a column or an expression, carried through a transformed response."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from plumbfit.arrays import EPS, Array
from plumbfit.design import expression, formula
from plumbfit.design.basis import Basis
from plumbfit.design.checks import error_bars_of
from plumbfit.design.factors import Numbers, check_row_by_row, is_code, is_stateful, values_of
from plumbfit.design.formula import Columns, Side
from plumbfit.design.terms import factor_values
from plumbfit.errors import InputError, listing
from plumbfit.io.limits import check_size
from plumbfit.io.table import Table, matches

# The user's `sigma=` and `sigma_of=`.
type Sigma = tuple[Any, str | None]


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
    def given(cls, keywords: Sigma, columns: Sequence[str]) -> Self | None:
        """Text is a column if one has that very name, and else an expression of the columns."""
        if not isinstance(sigma := keywords[0], str):
            return None if sigma is None else cls(values=sigma)
        if sigma in columns or not is_expression(sigma):
            return cls(sigma if sigma in columns else sigma.strip("`"))
        is_column = bool(matches(sigma, columns))
        try:
            side = formula.side_of(f"0 + I({sigma})", formula.caller_scope(), columns)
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

    def belonging(self, sigma_of: str | None, response: Side, predictors: Sequence[str]) -> Self:
        """With `of` as the user says. Where that matters, the user must."""
        name, own = response.factors[0].expr, response.variables
        if sigma_of is None:
            if (measured := _transformed(response, predictors)) is None:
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
        return replace(self, of=own[found[0]] if is_code(response.factors[0]) else None)

    def read(self, table: Table, whole: np.ndarray | None = None) -> Array | None:
        """As given, one for each row. `whole` marks the rows that have all of `columns`."""
        if self.side is None:
            values = self.values if self.text is None else table.frame[self.text].to_numpy()
            return error_bars_of(values, len(table), table.place)
        values, rows = np.full(len(table), np.nan), slice(None) if whole is None else whole
        if len(part := table[rows]):
            values[rows] = _evaluated(self.side, part.frame)
            _require_positive(values[rows], f"sigma={self.text!r}", part)
        return values

    def propagated(self, err: Array, table: Table, basis: Basis) -> Array:
        """Those of the response f, to first order: err × |∂f / ∂of|."""
        response = basis.columns
        if self.of is None or response is None:
            return err
        result = err * np.abs(_slope(response, table.frame, self.of, err))
        known = ~np.isnan(err) & table.frame[list(response.side.variables)].notna().all(axis=1)
        what = f"The error bar of {self.of}, propagated to {response.side.factors[0].expr},"
        _require_positive(np.where(known, result, 1.0), what, table)
        return result


def columns_named(keywords: Sigma) -> list[str]:
    """The column that `sigma=` is sure to mean, if any, before the table's columns are known."""
    sigma = keywords[0]
    return [sigma.strip("`")] if isinstance(sigma, str) and not is_expression(sigma) else []


def is_expression(text: str) -> bool:
    """Whether the text could be code, and not only a name."""
    check_size(f"I({text})")
    try:
        return not isinstance(expression.tree(text.strip()), ast.Name)
    except (SyntaxError, ValueError, IndexError):
        return False


def _evaluated(side: Side, frame: pd.DataFrame) -> Array:
    def call(text: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if is_stateful(function):
            raise InputError(f"sigma= cannot use {text}, which depends on other rows than its own.")
        value = function(*arguments, **keywords)
        return np.full(len(frame), value) if text == factor.expr and not side.variables else value

    factor = side.factors[0]
    values = values_of(factor, side, frame, call)
    if not isinstance(values, Numbers) or len(values.columns) != 1:
        raise InputError(f"sigma= must give one number for each row, and {factor.expr} does not.")
    if side.variables:
        check_row_by_row(factor, side, frame, call, values)
    return next(iter(values.columns.values()))


def _require_positive(values: Array, what: str, table: Table) -> None:
    if (bad := ~((values > 0) & (values < np.inf))).any():
        row = int(bad.argmax())
        raise InputError(
            f"Error bars must be positive and finite. {what} is {values[row]:g} in "
            f"{table.place(row)}."
        )


def _slope(response: Columns, frame: pd.DataFrame, name: str, err: Array) -> Array:
    """Central differences. No one step suits every function, so each row takes its best of six."""

    def at(x: Array) -> Array:
        (values,) = factor_values(response, frame.assign(**{name: x})).values()
        assert isinstance(values, Numbers)
        return next(iter(values.columns.values()))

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


def _transformed(response: Side, predictors: Sequence[str]) -> str | None:
    """The likeliest column to have error bars, unless any would serve as it is, as in I(y - z)."""
    if not is_code(factor := response.factors[0]):
        return None
    addends = list(_addends(expression.tree(factor.expr)))
    inside = [name for node in addends for name, _ in expression.names(node)]
    bare = {node.id for node in addends if isinstance(node, ast.Name)}
    measured = [name for name in response.variables if name not in predictors]
    measured = measured or list(response.variables)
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
    code = expression.spelling(text.strip()) if is_expression(text) else text.strip("` ")
    return code.replace("np.", "")

"""The recipe that turns users' data into rows: fixed at the first fit, reused ever after."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from plumbfit.arrays import Array, as_floats, as_vector
from plumbfit.data.basis import Basis
from plumbfit.data.rows import Points, Rows
from plumbfit.data.summary import Summary
from plumbfit.errors import InputError

# Arrays up to this many numbers are copied, so that later changes to them cannot reach a fit.
_COPY_LIMIT = 1 << 20


@dataclass(frozen=True, eq=False)
class Design:
    """How Φ, y, the error bars and Ψ come from the user's data.

    Attributes:
        formula: The text of the formula. None for a design matrix given as it is.
        response: The left side of the formula, a basis of one term.
        error_column: The column of error bars, if they were given by name.
        noise_formula, noise_basis: The text and the terms of `log_sigma`.
    """

    basis: Basis
    formula: str | None = None
    response: Basis | None = None
    error_column: str | None = None
    noise_formula: str | None = None
    noise_basis: Basis | None = None

    @property
    def response_name(self) -> str:
        return self.response.terms[0] if self.response else "y"

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns needed to predict."""
        sides = [b.columns.side for b in (self.basis, self.noise_basis) if b and b.columns]
        return tuple(dict.fromkeys(name for side in sides for name in side.variables))


class Observed(NamedTuple):
    """Data, ready to fit.

    Attributes:
        rows: All of the rows, or a sample of them where the data were streamed.
        left_out: The number of rows that lacked a value.
        notes: Sentences that say what was read, and what was left out and why.
    """

    design: Design
    rows: Rows
    summary: Summary
    left_out: int
    notes: tuple[str, ...]


def observe(
    source: str | Design | Any,
    data: Any,
    error_bars: Any = None,
    log_sigma: str | None = None,
    reading: Mapping[str, Any] | None = None,
) -> Observed:
    """Read (formula, table), (Φ, y), or more data for a design: (design, table or (Φ, y))."""
    from_table = (
        source.formula is not None if isinstance(source, Design) else isinstance(source, str)
    )
    if from_table:
        return _observe_table(source, data, error_bars, log_sigma, reading or {})
    if log_sigma is not None:
        raise InputError("log_sigma= is a formula, so it needs a formula and a table, not arrays.")
    if reading:
        raise InputError(f"Unknown option {next(iter(reading))}= for a design matrix.")
    if isinstance(source, Design):
        return _observe_arrays(*data, error_bars, source)
    return _observe_arrays(source, data, error_bars, None)


def points(
    design: Design, new: Any, error_bars: Any = None, reading: Mapping[str, Any] | None = None
) -> Points:
    """New points, in order. Φ is NaN where one lacks a value."""
    if design.formula is None:
        phi = _matrix(new, design)
        return Points(phi=phi, err=_error_bars(error_bars, len(phi), "row {}".format))
    from plumbfit.data import formula
    from plumbfit.data.table import Reading, as_table

    named = [error_bars] if isinstance(error_bars, str) else []
    usual = [design.error_column] if design.error_column and error_bars is None else []
    table = as_table(new, [*design.predictors, *named], usual, Reading(**reading or {}))
    frame = table.frame
    for column in (*named, *usual):
        error_bars = frame.get(column)
    whole = frame[list(design.predictors)].notna().all(axis=1).to_numpy()

    def matrix(basis: Basis) -> Array:
        if whole.all():
            return formula.evaluate(basis, frame)
        padded = np.full((len(frame), len(basis)), np.nan)
        padded[whole] = formula.evaluate(basis, frame[whole])
        return padded

    return Points(
        phi=matrix(design.basis),
        err=_error_bars(error_bars, len(frame), table.place),
        psi=matrix(design.noise_basis) if design.noise_basis else None,
        frame=frame,
    )


def _observe_table(
    source: str | Design,
    data: Any,
    error_bars: Any,
    log_sigma: str | None,
    reading: Mapping[str, Any],
) -> Observed:
    from plumbfit.data import formula
    from plumbfit.data.table import Reading, as_table

    if isinstance(source, str):
        scope = formula.caller_scope()
        left, right = formula.parse(source, scope)
        if left is None:
            raise InputError(f"The formula {source!r} has no response: write it as 'y ~ x'.")
        sides = [left, right, *([formula.parse(log_sigma, scope)[1]] if log_sigma else [])]
    else:
        bases = [b for b in (source.response, source.basis, source.noise_basis) if b]
        sides = [b.columns.side for b in bases if b.columns]
        error_bars = source.error_column if error_bars is None else error_bars
    column = error_bars if isinstance(error_bars, str) else None
    wanted = [name for side in sides for name in side.variables] + ([column] if column else [])
    optional = [name for side in sides for name in side.scope]
    table = as_table(data, wanted, optional, Reading(**reading))
    frame = table.frame
    err = _error_bars(frame[column] if column else error_bars, len(frame), table.place)
    missing = frame.isna().any(axis=1).to_numpy() | (False if err is None else np.isnan(err))
    kept = np.flatnonzero(~missing)
    _require_rows(len(kept), len(frame))
    if missing.any():
        frame, err = frame.iloc[kept], None if err is None else err[kept]
    if isinstance(source, str):
        bases, matrices = map(
            list, zip(*(formula.learn(side, frame) for side in sides), strict=True)
        )
        design = Design(
            bases[1], source, bases[0], column, log_sigma, bases[2] if log_sigma else None
        )
    else:
        design, matrices = source, [formula.evaluate(basis, frame) for basis in bases]
    if matrices[0].shape[1] != 1:
        raise InputError("The response must be one numeric column.")
    for basis, matrix in zip(bases, matrices, strict=True):
        _require_finite(matrix, basis.terms, lambda i: table.place(kept[i]))
    psi = matrices[2] if design.noise_basis else None
    rows = Rows(phi=matrices[1], y=matrices[0][:, 0], err=err, psi=psi, frame=frame)
    left_out = int(missing.sum())
    summary = Summary.of(rows.phi, rows.y, rows.err)
    return Observed(design, rows, summary, left_out, (*table.notes, *_left_out_note(left_out)))


def _observe_arrays(matrix: Any, response: Any, error_bars: Any, design: Design | None) -> Observed:
    phi = _matrix(matrix, design)
    _require_rows(len(phi), len(phi))
    y = as_vector(response, "y", len(phi)).copy()
    err = _error_bars(error_bars, len(phi), "row {}".format)
    rows = Rows(phi=phi.copy() if phi.size <= _COPY_LIMIT else phi, y=y, err=err)
    terms = tuple(map(str, getattr(matrix, "columns", (f"w{j}" for j in range(phi.shape[1])))))
    summary = Summary.of(phi, y, err)
    if not np.isfinite(summary.r).all():
        missing = np.isnan(phi).any(axis=1) | np.isnan(y if err is None else y + err)
        kept = np.flatnonzero(~missing)
        _require_rows(len(kept), len(phi))
        rows = rows[kept]
        _require_finite(rows.phi, terms, lambda i: f"row {kept[i]}")
        _require_finite(rows.y[:, None], ("y",), lambda i: f"row {kept[i]}")
        summary = Summary.of(rows.phi, rows.y, rows.err)
    design = design or Design(Basis(terms, _constant_column(rows.phi)))
    left_out = len(phi) - len(rows)
    return Observed(design, rows, summary, left_out, _left_out_note(left_out))


def _matrix(matrix: Any, design: Design | None) -> Array:
    phi = as_floats(matrix, "The design matrix")
    if phi.ndim != 2 or phi.shape[1] == 0:
        raise InputError(f"The design matrix must have shape (rows, weights), not {phi.shape}.")
    if design and phi.shape[1] != len(design.basis):
        raise InputError(
            f"The design matrix has {phi.shape[1]} columns, but the fit has {len(design.basis)}."
        )
    return phi


def _constant_column(phi: Array) -> int | None:
    likely = np.flatnonzero((phi[:32] == phi[0]).all(axis=0) & (phi[0] != 0))
    return next((int(j) for j in likely if (phi[:, j] == phi[0, j]).all()), None)


def _error_bars(values: Any, length: int, place: Callable[[int], str]) -> Array | None:
    if values is None:
        return None
    if isinstance(values, str):
        raise InputError(f"sigma={values!r} names a column, but the data are arrays.")
    err = as_floats(values, "sigma")
    err = np.full(length, err) if err.ndim == 0 else as_vector(err, "sigma", length).copy()
    bad = np.flatnonzero((err <= 0) | np.isinf(err))
    if len(bad):
        raise InputError(
            f"Error bars must be positive and finite, but {place(bad[0])} has {err[bad[0]]:g}."
        )
    return err


def _require_rows(kept: int, given: int) -> None:
    if not kept:
        why = f": all {given:,} lack a value that the model uses" if given else ""
        raise InputError(f"There are no rows to fit{why}.")


def _require_finite(matrix: Array, terms: tuple[str, ...], place: Callable[[int], str]) -> None:
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        what = "infinite" if np.isinf(matrix[row, column]) else "not a number"
        raise InputError(f"{terms[column]} is {what} in {place(row)}.")


def _left_out_note(count: int) -> tuple[str, ...]:
    return (f"Left out {count:,} row{'s' * (count > 1)} with a missing value.",) if count else ()

"""The recipe that turns users' data into rows: fixed at the first fit, reused ever after."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.rows import Points, Rows
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.io.reading import Reading
from plumbfit.io.units import unit_in

if TYPE_CHECKING:
    from plumbfit.design.error_bars import ErrorBars
    from plumbfit.design.formula import Columns
    from plumbfit.io.columns.clock import Clock


@dataclass(frozen=True, eq=False)
class Design:
    """How Φ, y, the error bars and Ψ come from the user's data.

    Attributes:
        formula: The text of the formula. None for a design matrix given as it is.
        response: The left side of the formula, a basis of one term.
        error_bars: How a table gives them, if it was fitted with any.
        noise_formula, noise_basis: The text and the terms of `log_sigma`.
        text_columns: The columns that hold labels.
        dates: How each column of dates or durations counts as numbers.
        labelled: Whether the design matrix had named columns, by which later ones are matched.
        units: Of the columns whose header gave one.
        spellings: The labels, as first written, of columns where they count as numbers, or where
            letter case is ignored.
        ranges: The ends of each numeric predictor, kept for a fit that is saved without its rows.
    """

    basis: Basis
    formula: str | None = None
    response: Basis | None = None
    error_bars: "ErrorBars | None" = None
    noise_formula: str | None = None
    noise_basis: Basis | None = None
    text_columns: tuple[str, ...] = ()
    dates: Mapping[str, "Clock"] = field(default_factory=dict)
    labelled: bool = False
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def design_matrix(self, at: Points, noise: bool = False) -> Array:
        """Φ at fitted rows or new points, with a column for each term as it is named.

        `at.phi` is in the working basis, and converting it back would lose digits, so the terms
        are evaluated again. With `noise`, the result is Ψ, the matrix of `log_sigma`.
        """
        basis, working = (self.noise_basis, at.psi) if noise else (self.basis, at.phi)
        assert basis is not None
        assert working is not None
        if not basis.polynomials:
            return working
        from plumbfit.design.terms import evaluate

        assert at.frame is not None
        phi, complete = np.full(working.shape, np.nan), ~np.isnan(working[:, 0])
        phi[complete] = evaluate(replace(basis, polynomials=()), at.frame[complete], str)
        return phi

    def with_unit(self, name: str) -> str:
        """A column as an axis or a table names it: "x (cm)"."""
        unit = self.units.get(name)
        return f"{name} ({unit})" if unit and not unit_in(name) else name

    @property
    def error_column(self) -> str | None:
        """The column of error bars or their expression, unless they were given as numbers."""
        return self.error_bars.text if self.error_bars else None

    @property
    def bounded(self) -> Self:
        """The same design, which refuses rows beyond the range of a bump, step or spline basis."""

        def held(basis: Basis | None) -> Any:
            if basis is None or basis.columns is None:
                return basis
            return replace(basis, columns=replace(basis.columns, bounded=True))

        return replace(self, basis=held(self.basis), noise_basis=held(self.noise_basis))

    @property
    def response_name(self) -> str:
        return self.response.terms[0] if self.response else "y"

    @property
    def bases(self) -> list[Basis]:
        """Those of the response, the curve and `log_sigma`, where there are any."""
        return [basis for basis in (self.response, self.basis, self.noise_basis) if basis]

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns needed to predict."""
        return tuple(dict.fromkeys(n for c in self._right_sides for n in c.side.variables))

    @property
    def categorical(self) -> frozenset[str]:
        """The predictors that hold labels, or numbers that the formula takes as labels."""
        if self.formula is None:
            return frozenset()
        from plumbfit.design.formula import labels

        declared = (name for c in self._right_sides for name in (*labels(c.side), *c.levels))
        return frozenset((*self.text_columns, *declared)) & frozenset(self.predictors)

    @property
    def _right_sides(self) -> list["Columns"]:
        return [b.columns for b in (self.basis, self.noise_basis) if b and b.columns]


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
    all_rows: bool = False,
) -> Observed:
    """Read (formula, table), (Φ, y), or more data for a design: (design, table or (Φ, y)).

    A large file or a Dask collection is streamed, unless `all_rows` says that they are needed.
    `reading` may also hold `sigma_of`.
    """
    sigma_of, reading = _split(reading)
    options = Reading.of(reading)
    if all_rows and options.stream:
        raise InputError(
            "stream=True keeps only a summary, and this needs every row, as nu=, log_sigma= and "
            "errors='scatter' do."
        )
    design = source if isinstance(source, Design) else None
    if isinstance(source, str) or (design and design.formula is not None):
        from plumbfit.design.tabular import observe_table

        bars = error_bars, sigma_of
        return _in_range(observe_table(source, data, bars, log_sigma, options, all_rows))
    from plumbfit.design.matrices import observe_matrix

    if log_sigma is not None:
        raise InputError("log_sigma= is a formula, so it needs a formula and a table, not arrays.")
    _refuse_for_matrix(reading, sigma_of)
    matrix, y = data if design else (source, data)
    all_rows = all_rows or options.stream is False
    return _in_range(observe_matrix(design, matrix, y, error_bars, all_rows))


def points(
    design: Design, new: Any, error_bars: Any = None, reading: Mapping[str, Any] | None = None
) -> Points:
    """New points, in order. Φ is NaN where one lacks a value."""
    sigma_of, reading = _split(reading)
    options = Reading.of(reading)
    if design.formula is not None:
        from plumbfit.design.tabular import table_points

        return table_points(design, new, (error_bars, sigma_of), options)
    from plumbfit.design.matrices import matrix_points

    _refuse_for_matrix(reading, sigma_of)
    return matrix_points(design, new, error_bars)


def _split(keywords: Mapping[str, Any] | None) -> tuple[str | None, dict[str, Any]]:
    """`sigma_of=`, which goes wherever `sigma=` does, and the keywords that read a file."""
    rest = dict(keywords or {})
    if not isinstance(sigma_of := rest.pop("sigma_of", None), str | None):
        raise InputError(f"sigma_of= must name the response or its column, not {sigma_of!r}.")
    return sigma_of, rest


def _in_range(observed: Observed) -> Observed:
    """Refuse columns whose squares would overflow."""
    summary = observed.summary
    usable = (np.abs(summary.r) < 1e150).all(axis=0)
    if summary.without_errors:
        usable &= (np.abs(summary.unweighted.r) < 1e150).all(axis=0)
    if not usable.all():
        name = (*observed.design.basis.terms, observed.design.response_name)[usable.argmin()]
        raise InputError(f"{name} is too large to square: it reaches beyond 1e150. Rescale it.")
    return observed


def _refuse_for_matrix(reading: Mapping[str, Any], sigma_of: str | None) -> None:
    if sigma_of is not None:
        raise InputError("sigma_of= needs a formula: with arrays, the error bars are those of y.")
    for name, value in reading.items():
        if value is not None and name != "stream":
            raise InputError(f"{name}= says how to read a table, but this is a design matrix.")

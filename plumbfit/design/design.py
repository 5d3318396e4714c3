"""The recipe that turns users' data into rows: fixed at the first fit, reused ever after."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.rows import Points, Rows
from plumbfit.design.summary import Summary
from plumbfit.io.units import unit_in

if TYPE_CHECKING:
    from plumbfit.design.curve.curve import Curve
    from plumbfit.design.error_bars import ErrorBars
    from plumbfit.design.formula.side import Side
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
        has_column_names: Whether the design matrix had them. Later ones are then matched by name.
        units: Of the columns whose header gave one.
        spellings: The labels, as first written, of columns where they count as numbers, or where
            letter case is ignored.
        extras: By role, the column or the number that gives `Points.extras`; None for an array.
        ranges: The ends of each numeric predictor, kept for a fit that is saved without its rows.
        curve: For an equation, or a formula with unknowns. `basis` then only names the weights.
    """

    basis: Basis
    formula: str | None = None
    response: Basis | None = None
    error_bars: "ErrorBars | None" = None
    noise_formula: str | None = None
    noise_basis: Basis | None = None
    text_columns: tuple[str, ...] = ()
    dates: Mapping[str, "Clock"] = field(default_factory=dict)
    has_column_names: bool = False
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    extras: Mapping[str, str | float | None] = field(default_factory=dict)
    curve: "Curve | None" = None

    @property
    def of_inputs(self) -> Self:
        """The ordinary design whose terms are the curve's inputs."""
        return replace(self, basis=self.curve.inputs, curve=None) if self.curve else self

    def with_phi[P: Points](self, at: P) -> P:
        """Points that hold the curve's inputs, with Φ at its reference."""
        assert self.curve is not None
        assert at.inputs is not None
        return replace(at, phi=self.curve.at_reference(at.inputs)[0])

    def summary_of(self, rows: Rows) -> Summary:
        """For a curve it is at the reference, and of y less the offset."""
        if self.curve is None or rows.inputs is None:
            return Summary.of(rows.phi, rows.y, rows.err)
        return Summary.observed(
            rows.phi, rows.y - self.curve.at_reference(rows.inputs)[1], rows.err
        )

    def named_inputs(self, at: Points) -> Array:
        """The curve's inputs for weights as named, and not in the working basis."""
        assert at.inputs is not None
        return self.of_inputs.design_matrix(replace(at, phi=at.inputs))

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
        if self.curve and not noise:
            return self.curve.at_reference(self.named_inputs(at))[0]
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

        def bound(basis: Basis | None) -> Any:
            if basis is None or basis.side is None:
                return basis
            return replace(basis, side=replace(basis.side, bounded=True))

        curve = self.curve and replace(self.curve, inputs=bound(self.curve.inputs))
        return replace(
            self, curve=curve, basis=bound(self.basis), noise_basis=bound(self.noise_basis)
        )

    @property
    def response_name(self) -> str:
        return self.response.terms[0] if self.response else "y"

    @property
    def every_basis(self) -> list[Basis]:
        """Those of the response, the curve and `log_sigma`, where there are any."""
        return [
            basis for basis in (self.response, self.basis, self.noise_basis) if basis is not None
        ]

    @property
    def sides(self) -> tuple["Side", ...]:
        """Those of the formulas, in the same order. A design matrix has none."""
        return tuple(basis.side for basis in self.every_basis if basis.side)

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns needed to predict."""
        return tuple(dict.fromkeys(n for side in self._right_sides for n in side.variables))

    @property
    def categorical(self) -> frozenset[str]:
        """The predictors that hold labels, or numbers that the formula takes as labels."""
        declared = (
            n for side in self._right_sides for n in (*side.declared_categorical, *side.levels)
        )
        return frozenset((*self.text_columns, *declared)) & frozenset(self.predictors)

    @property
    def text_levels(self) -> dict[str, tuple[str, ...]]:
        """By factor, those of its levels that are text."""
        found = (pair for side in self.sides for pair in side.levels.items())
        return {name: tuple(x for x in levels if isinstance(x, str)) for name, levels in found}

    @property
    def _right_sides(self) -> list["Side"]:
        bases = (self.basis, self.noise_basis)
        return [basis.side for basis in bases if basis is not None and basis.side]


class Observed(NamedTuple):
    """Data, ready to fit.

    Attributes:
        rows: All of the rows, or a sample of them where the data were streamed.
        left_out: The number of rows that lacked a value.
        notes: Sentences that say what was read, and what was left out and why.
        kept: The positions of the rows among those given, if they are held and any was left out.
    """

    design: Design
    rows: Rows
    summary: Summary
    left_out: int
    notes: tuple[str, ...]
    kept: np.ndarray | None = None

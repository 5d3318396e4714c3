"""Rows of a table that are typed and complete, and their Φ and y."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design import terms
from plumbfit.design.checks import Tally, require_finite
from plumbfit.design.design import Design
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.io.columns.clock import Clock
from plumbfit.io.columns.kinds import is_model_time
from plumbfit.io.table import Table


@dataclass(frozen=True, eq=False)
class Batch:
    """Typed rows that lack no value. `err` is as given, before any propagation."""

    table: Table
    err: Array | None
    tally: Tally
    kept: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.table[rows], None if self.err is None else self.err[rows], Tally())

    def earliest(self) -> dict[str, Any]:
        """The first date, or the shortest duration, in each column of them."""
        return {
            str(name): column.min()
            for name, column in (self.table.frame.items() if len(self) else ())
            if column.dtype.kind in "Mm" or (column.dtype.kind == "O" and is_model_time(column))
        }

    def with_clocks(self, clocks: Mapping[str, Clock]) -> "Batch":
        """With dates as numbers."""
        return replace(self, table=dates_as_numbers(self.table, clocks)) if clocks else self

    def rows(self, design: Design, matrices: list[Array] | None = None) -> tuple[Rows, Summary]:
        """`matrices` are those of `design.every_basis` on these rows, if they are at hand."""
        frame, place, err = self.table.frame, self.table.place, self.err
        matrices = matrices or [terms.evaluate(b, frame, place) for b in design.every_basis]
        y, phi, psi = matrices[0][:, 0], matrices[1], matrices[2] if design.noise_basis else None
        if err is not None and design.error_bars and design.error_bars.of:
            require_finite(matrices[0], [design.response_name], place)
            err = design.error_bars.propagated(err, self.table, design.sides[0])
        summary = Summary.observed(phi, y, err)
        # A finite summary shows that Φ and y are finite, which saves a pass over them.
        if psi is not None or not np.isfinite(summary.r).all():
            for basis, matrix in zip(design.every_basis, matrices, strict=True):
                require_finite(matrix, basis.terms, place)
        return Rows(phi=phi, y=y, err=err, psi=psi, frame=frame), summary


def dates_as_numbers(table: Table, clocks: Mapping[str, Clock]) -> Table:
    frame = table.frame.copy(deep=False)
    for name in clocks.keys() & set(frame.columns):
        frame[name] = clocks[name].to_numbers(frame[name])
    return replace(table, frame=frame)

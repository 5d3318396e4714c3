"""From a table as it was found to whole rows of numbers and labels, and on to Φ and y."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.design import terms
from plumbfit.design.checks import Tally, require_finite
from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.io.columns.clock import Clock
from plumbfit.io.columns.kinds import Kind, typed
from plumbfit.io.columns.labels import Spellings
from plumbfit.io.reading import Reading
from plumbfit.io.table import Table


@dataclass(frozen=True, eq=False)
class Batch:
    """Typed rows that lack no value. `err` is as given, before any propagation."""

    table: Table
    err: Array | None
    tally: Tally

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.table[rows], None if self.err is None else self.err[rows], Tally())

    def counted(self, clocks: Mapping[str, Clock]) -> "Batch":
        """With dates as numbers."""
        return replace(self, table=with_numbers(self.table, clocks)) if clocks else self

    def rows(self, design: Design) -> tuple[Rows, Summary]:
        """Under a design that is fixed."""
        frame, place = self.table.frame, self.table.place
        return self.rows_from(design, [terms.evaluate(b, frame, place) for b in design.bases])

    def rows_from(self, design: Design, matrices: list[Array]) -> tuple[Rows, Summary]:
        """From the matrices of the response, the predictors and any `log_sigma`."""
        y, phi, psi = matrices[0][:, 0], matrices[1], matrices[2] if design.noise_basis else None
        err = self.err
        if err is not None and design.error_bars and design.error_bars.of:
            require_finite(matrices[0], [design.response_name], self.table.place)
            err = design.error_bars.propagated(err, self.table, design.bases[0])
        rows = Rows(phi=phi, y=y, err=err, psi=psi, frame=self.table.frame)
        summary = Summary.observed(phi, y, err)
        if psi is not None or not np.isfinite(summary.r).all():
            for basis, matrix in zip(design.bases, matrices, strict=True):
                require_finite(matrix, basis.terms, self.table.place)
        return rows, summary


@dataclass(frozen=True, eq=False)
class Intake:
    """How every part of one source is read."""

    kinds: Mapping[str, Kind]
    reading: Reading
    error_bars: ErrorBars | None = None
    spellings: Spellings = field(default_factory=dict)

    def typed(self, table: Table) -> Table:
        columns = {
            name: typed(table, name, kind, self.reading, self.spellings.get(name))
            for name, kind in self.kinds.items()
        }
        arrays = {name: getattr(column, "array", column) for name, column in columns.items()}
        return replace(table, frame=pd.DataFrame(arrays, table.frame.index, copy=False))

    def err(self, table: Table, lacking: Mapping[str, np.ndarray]) -> Array | None:
        """As given. `lacking` is the table's `gaps`."""
        if self.error_bars is None:
            return None
        masks = [lacking[name] for name in self.error_bars.columns if name in lacking]
        return self.error_bars.read(table, ~np.logical_or.reduce(masks) if masks else None)

    def batch(self, table: Table) -> Batch:
        table = self.typed(table)
        found = gaps(table)
        err = self.err(table, found)
        if err is not None and self.error_bars and self.error_bars.text is None:
            found["the error bars"] = np.isnan(err)
        tally, kept = Tally.of(len(table), found, table.place)
        if kept is not None:
            table, err = table[kept], None if err is None else err[kept]
        return Batch(table, err, replace(tally, skipped=table.skipped))


def gaps(table: Table) -> dict[str, np.ndarray]:
    """Where each typed column lacks a value, if it may. An infinite value is refused."""
    found = {}
    for name, column in table.frame.items():
        if column.dtype != np.float64:
            found[str(name)] = column.isna().to_numpy()
        elif not np.isfinite(values := column.to_numpy()).all():
            found[str(name)] = lacking = np.isnan(values)
            require_finite(np.where(lacking, 0.0, values)[:, None], [str(name)], table.place)
    return found


def with_numbers(table: Table, clocks: Mapping[str, Clock]) -> Table:
    frame = table.frame.copy(deep=False)
    for name in clocks.keys() & set(frame.columns):
        frame[name] = clocks[name].to_numbers(frame[name])
    return replace(table, frame=frame)

"""Tables, read through formulas."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plumbfit.arrays import Array
from plumbfit.data import streaming, terms
from plumbfit.data.basis import Basis
from plumbfit.data.checks import shared_index
from plumbfit.data.dates import Clock
from plumbfit.data.design import Design, Observed
from plumbfit.data.formula import Columns
from plumbfit.data.intake import Intake, gaps, with_numbers
from plumbfit.data.reading import Reading
from plumbfit.data.request import Request, column_notes, earliest, known_kinds, mentioned
from plumbfit.data.rows import Points
from plumbfit.data.sources import open_source
from plumbfit.data.table import Source, Table
from plumbfit.errors import InputError, counted


def observe_table(
    model: str | Design,
    data: Any,
    error_bars: Any,
    log_sigma: str | None,
    reading: Reading,
    all_rows: bool,
) -> Observed:
    """The rows of a table, under the design of an earlier fit or under a new formula."""
    shared_index({"The table": data, "sigma": error_bars})
    if isinstance(model, Design) and error_bars is None:
        error_bars = model.error_column
    column = error_bars if isinstance(error_bars, str) else None
    request = (
        Request.first(model, log_sigma, column, data, reading)
        if isinstance(model, str)
        else Request.after(model, column, data, reading)
    )
    source, picked = request.source, request.picked
    streamed = not all_rows and _is_streamed(source, len(picked), error_bars, reading)
    table = streaming.head(source, picked, reading) if streamed else source.whole(picked)
    intake = Intake(request.kinds(table, reading), reading, error_bars)
    observed = (streaming.observe if streamed else _observe_whole)(request, intake, table)
    read = counted(observed.summary.n + observed.left_out, "row")
    notes = (
        *([f"Read {read} from {source.file}."] if source.file else []),
        *source.notes,
        *source.renamed(picked),
        *(
            ()
            if request.earlier
            else column_notes(observed.design, intake.kinds, bool(source.file))
        ),
    )
    return observed._replace(notes=notes + observed.notes)


def table_points(design: Design, new: Any, error_bars: Any, reading: Reading) -> Points:
    """A fit with a column of error bars takes the new points' own from there, if they have it."""
    shared_index({"The table": new, "sigma": error_bars})
    if len(design.predictors) == 1 and _is_one_column(new):
        new = {design.predictors[0]: new}
    wanted = [*design.predictors, *([error_bars] if isinstance(error_bars, str) else [])]
    usual = [design.error_column] if design.error_column and error_bars is None else []
    source = open_source(new, wanted, reading)
    if source.names == ("c1",) and len(design.predictors) == 1:  # A file of bare values.
        source = replace(source, names=design.predictors)
    picked = source.pick(wanted, usual)
    found = source.whole(picked)
    error_bars = next((name for name in usual if name in picked), error_bars)
    intake = Intake(known_kinds(design, found, reading), reading, error_bars)
    table = with_numbers(intake.typed(found), design.dates)
    lacking = [mask for name, mask in gaps(table).items() if name in design.predictors]
    whole = ~np.logical_or.reduce(lacking) if any(mask.any() for mask in lacking) else None

    def matrix(basis: Basis) -> Array:
        rows = table if whole is None else table[whole]
        phi = terms.evaluate(basis, rows.frame, rows.place)
        if not np.isfinite(phi.sum()):
            phi[~np.isfinite(phi).all(axis=1)] = np.nan
        if whole is None:
            return phi
        padded = np.full((len(table), len(basis)), np.nan)
        padded[whole] = phi
        return padded

    return Points(
        phi=matrix(design.basis),
        err=intake.err(table),
        psi=matrix(design.noise_basis) if design.noise_basis else None,
        frame=table.frame,
        grid=table.grid,
    )


def whole_table(
    data: Any, reading: Mapping[str, Any] | None = None, formulas: Iterable[str] = ()
) -> Table:
    """Every column and row, read once, for several fits. `formulas` help to find the header."""
    source = open_source(data, mentioned(formulas), Reading.of(reading))
    table = source.whole({str(j): j for j in range(len(source.names))})
    frame = table.frame.set_axis(list(source.names), axis=1)
    return replace(table, frame=frame, notes=source.notes, coordinates=source.coordinates)


def _observe_whole(request: Request, intake: Intake, table: Table) -> Observed:
    batch = intake.batch(table)
    batch.tally.require_rows()
    if design := request.earlier:
        rows, summary = batch.counted(design.dates).rows(design)
    else:
        clocks = {n: Clock.starting(first, intake.reading) for n, first in earliest(batch).items()}
        batch = batch.counted(clocks)
        design, matrices = request.design(
            [*map(Columns, request.sides)], batch, intake.kinds, clocks
        )
        rows, summary = batch.rows_from(design, matrices)
    return Observed(design, rows, summary, batch.tally.left_out, batch.tally.notes)


def _is_streamed(source: Source, width: int, error_bars: Any, reading: Reading) -> bool:
    streamed = source.large(width) if reading.stream is None else reading.stream
    if isinstance(error_bars, str) or not hasattr(error_bars, "__len__"):
        return streamed
    if streamed and (reading.stream or source.dask):
        raise InputError("To stream the rows, sigma= must name a column and not be an array.")
    return False


def _is_one_column(new: Any) -> bool:
    """Whether the values of the one predictor were given bare, and not in a table."""
    if isinstance(new, list | tuple | range):
        return not (len(new) and isinstance(new[0], Mapping))
    is_plain = getattr(getattr(new, "dtype", None), "names", None) is None
    return isinstance(new, int | float) or (hasattr(new, "dtype") and is_plain)

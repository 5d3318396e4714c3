"""Tables, read through formulas."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.data import streaming, terms
from plumbfit.data.basis import Basis
from plumbfit.data.borrowed import owned
from plumbfit.data.checks import shared_index
from plumbfit.data.dates import Clock
from plumbfit.data.design import Design, Observed
from plumbfit.data.error_bars import ErrorBars, Sigma, columns_named
from plumbfit.data.formula import Columns
from plumbfit.data.intake import Intake, gaps, with_numbers
from plumbfit.data.reading import Reading
from plumbfit.data.request import (
    Request,
    column_notes,
    earliest,
    known_kinds,
    later_error_bars,
    mentioned,
)
from plumbfit.data.rows import Points, Rows
from plumbfit.data.sources import open_source
from plumbfit.data.table import Source, Table
from plumbfit.errors import InputError, counted, listing


def observe_table(
    model: str | Design,
    data: Any,
    sigma: Sigma,
    log_sigma: str | None,
    reading: Reading,
    all_rows: bool,
) -> Observed:
    """The rows of a table, under the design of an earlier fit or under a new formula."""
    shared_index({"The table": data, "sigma": sigma[0]})
    request = (
        Request.first(model, log_sigma, sigma, data, reading)
        if isinstance(model, str)
        else Request.after(model, sigma, data, reading)
    )
    source, picked, error_bars = request.source, request.picked, request.error_bars
    streamed = not all_rows and _is_streamed(source, len(picked), error_bars, reading)
    table = streaming.head(source, picked, reading) if streamed else source.whole(picked)
    intake = Intake(request.kinds(table, reading), reading, error_bars)
    observed = (streaming.observe if streamed else _observe_whole)(request, intake, table)
    is_same = partial(_gives_rows, observed.design, replace(observed.rows, frame=None))
    observed = observed._replace(rows=owned(observed.rows, "frame", all_rows, is_same))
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


def table_points(design: Design, new: Any, sigma: Sigma, reading: Reading) -> Points:
    """A fit with a column of error bars takes the new points' own from there, if they have it."""
    shared_index({"The table": new, "sigma": sigma[0]})
    if len(design.predictors) == 1 and _is_one_column(new):
        new = {design.predictors[0]: new}
    source = open_source(new, [*design.predictors, *columns_named(sigma)], reading)
    if source.names == ("c1",) and len(design.predictors) == 1:  # A file of bare values.
        source = replace(source, names=design.predictors)
    error_bars, picked = _new_error_bars(design, sigma, source)
    found = source.whole(picked)
    intake = Intake(known_kinds(design, found, reading), reading, error_bars)
    table = intake.typed(found)
    missing = gaps(table)
    err, table = intake.err(table, missing), with_numbers(table, design.dates)
    if err is not None and error_bars:
        err = error_bars.propagated(err, table, design.bases[0])
    lacking = [mask for name, mask in missing.items() if name in design.predictors]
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
        err=err,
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


def _new_error_bars(
    design: Design, sigma: Sigma, source: Source
) -> tuple[ErrorBars | None, dict[str, int]]:
    """Those of new points, if they have what it takes; and the columns to read."""
    if (bars := later_error_bars(design, sigma, source.names)) is None:
        return None, source.pick(design.predictors)
    response = design.bases[0].columns
    measured = response.side.variables if bars.of and response else ()
    needed = [*bars.columns, *measured]
    wanted = [*design.predictors, *(() if sigma[0] is None else bars.columns)]
    picked = source.pick(wanted, [name for name in needed if name not in wanted])
    if all(name in picked for name in needed):
        return bars, picked
    if sigma[0] is not None:
        name = design.response_name
        raise InputError(
            f"This fit's error bars are those of {bars.of}, and carrying them to {name} takes each "
            f"new reading's {listing(measured)}. Give that too; or give the error "
            f"bars of {name} itself, with sigma_of={name!r}."
        )
    return None, source.pick(design.predictors)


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


def _gives_rows(design: Design, rows: Rows, frame: pd.DataFrame) -> bool:
    """Whether the design still makes these rows of the frame."""
    fitted = zip(design.bases, (rows.y[:, None], rows.phi, rows.psi), strict=False)
    with suppress(InputError):
        return all(np.array_equal(terms.evaluate(b, frame, str), np.asarray(x)) for b, x in fitted)
    return False


def _is_streamed(
    source: Source, width: int, error_bars: ErrorBars | None, reading: Reading
) -> bool:
    streamed = source.large(width) if reading.stream is None else reading.stream
    if error_bars is None or not hasattr(error_bars.values, "__len__"):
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

"""Tables, read through formulas."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.arrays import Array, shared_index
from plumbfit.design import streaming, terms
from plumbfit.design.basis import Basis
from plumbfit.design.borrowed import owned
from plumbfit.design.design import Design, Observed
from plumbfit.design.error_bars import ErrorBars, Sigma, columns_named
from plumbfit.design.formula import Columns
from plumbfit.design.intake import Intake, gaps, with_numbers
from plumbfit.design.request import (
    Request,
    check_units,
    column_notes,
    earliest,
    known_kinds,
    later_error_bars,
    mentioned,
)
from plumbfit.design.rows import Points, Rows
from plumbfit.design.spellings import intake_of, later_intake, text_levels
from plumbfit.errors import InputError, counted, listing
from plumbfit.io import limits, units
from plumbfit.io.columns import labels
from plumbfit.io.columns.clock import Clock
from plumbfit.io.layout import summaries
from plumbfit.io.reading import Reading
from plumbfit.io.sources import open_source
from plumbfit.io.table import Source, Table, Wanted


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
    observed, intake = _observed(request, reading, all_rows)
    source, picked = request.source, request.picked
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
        new = {_with_own_unit(design.predictors[0], new): new}
    wanted = Wanted([*design.predictors, *columns_named(sigma)], design.categorical, every_row=True)
    source = open_source(new, wanted, reading)
    if source.names == ("c1",) and len(design.predictors) == 1:  # A file of bare values.
        source = replace(source, names=design.predictors)
    error_bars, picked = _new_error_bars(design, sigma, source)
    check_units(design, error_bars, source, picked)
    found = source.whole(picked)
    # A label that the fit lacks can only be missing, and its row shows as much.
    found = replace(found, fills=found.fills._replace(is_label_doubted=False))
    if found.lines is not None:  # So does the row with "Total" where a number belongs.
        numeric = [name for name in picked if name not in design.text_columns]
        found = replace(
            found,
            frame=found.frame.assign(**{n: summaries.blanked(found.frame[n]) for n in numeric}),
        )
    intake = later_intake(design, known_kinds(design, found, reading), reading, error_bars)
    table = intake.typed(found)
    missing = gaps(table)
    err, table = intake.err(table, missing), with_numbers(table, design.dates)
    if err is not None and error_bars:
        err = error_bars.propagated(err, table, design.bases[0])
    lacking = [mask for name, mask in missing.items() if name in design.predictors]
    whole = ~np.logical_or.reduce(lacking) if any(mask.any() for mask in lacking) else None

    def matrix(basis: Basis) -> Array:
        rows = table if whole is None else table[whole]
        try:
            limits.check_matrix(len(table), len(basis), limits.memory())
            phi = terms.evaluate(basis, rows.frame, rows.place)
        except (limits.TooLarge, MemoryError):
            reason = limits.TooLarge(len(table), len(basis))
            raise InputError(f"{reason} Predict a part of the rows at a time.") from None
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
    data: Any,
    reading: Mapping[str, Any] | None = None,
    formulas: Iterable[str] = (),
    every_row: bool = False,
) -> Table:
    """Every column and row, read once, for several fits. `formulas` help to find the header."""
    source = open_source(
        data, mentioned(formulas)._replace(every_row=every_row, takes_all=True), Reading.of(reading)
    )
    table = source.whole({str(j): j for j in range(len(source.names))})
    frame = table.frame.set_axis(list(source.names), axis=1)
    return replace(
        table, frame=frame, notes=source.notes, coordinates=source.coordinates, units=source.units
    )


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


def _observed(request: Request, reading: Reading, all_rows: bool) -> tuple[Observed, Intake]:
    """The rows are held, unless they or their design matrix would take too much memory."""
    source, picked, bars = request.source, request.picked, request.error_bars
    must_hold = all_rows or reading.stream is False
    is_streamed = not must_hold and bool(reading.stream or source.dask)
    has_array = bars is not None and hasattr(bars.values, "__len__")
    if is_streamed and has_array:
        raise InputError("To stream the rows, sigma= must name a column and not be an array.")
    if must_hold or has_array:
        table: Table | None = source.whole(picked)
    else:
        table = None if is_streamed else source.held(picked, limits.CELL_BYTES)
    head = streaming.head(source, picked, reading) if table is None else table
    intake = intake_of(request, head, reading, is_whole=table is not None)
    if table is not None:
        most = limits.FILE_MATRIX_BYTES if source.file else limits.TABLE_MATRIX_BYTES
        try:
            return _observe_whole(
                request, intake, table, limits.memory() if must_hold else most
            ), intake
        except (limits.TooLarge, MemoryError) as error:
            if must_hold:
                reason = error if isinstance(error, InputError) else limits.TooLarge(len(table))
                raise InputError(
                    f"{reason} Use fewer rows or weights, or let the rows be streamed: that rules "
                    "out stream=False and whatever needs every row, such as nu= or leave-one-out."
                ) from None
        request = replace(request, source=replace(source, read=lambda _: [head]))
    observed = streaming.observe(request, intake, head)
    if source.file and reading.ignore_case is None and not request.earlier:
        for name, levels in text_levels(observed.design).items():
            labels.refuse_twins(name, levels, source.file)
    return observed, intake


def _observe_whole(request: Request, intake: Intake, table: Table, most_bytes: float) -> Observed:
    batch = intake.batch(table)
    batch.tally.require_rows()
    if design := request.earlier:
        limits.check_matrix(len(batch), len(design.basis), most_bytes)
        rows, summary = batch.counted(design.dates).rows(design)
    else:
        clocks = {n: Clock.starting(first, intake.reading) for n, first in earliest(batch).items()}
        batch = batch.counted(clocks)
        design, matrices = request.design(
            [*map(Columns, request.sides)], batch, intake, clocks, most_bytes
        )
        rows, summary = batch.rows_from(design, matrices)
    return Observed(design, rows, summary, batch.tally.left_out, batch.tally.notes)


def _gives_rows(design: Design, rows: Rows, frame: pd.DataFrame) -> bool:
    """Whether the design still makes these rows of the frame."""
    fitted = zip(design.bases, (rows.y[:, None], rows.phi, rows.psi), strict=False)
    with suppress(InputError):
        return all(np.array_equal(terms.evaluate(b, frame, str), np.asarray(x)) for b, x in fitted)
    return False


def _with_own_unit(name: str, values: Any) -> str:
    """The predictor's name, with any unit that a Series or a DataArray of its values states."""
    unit = getattr(values, "attrs", {}).get("units") or units.unit_in(
        str(getattr(values, "name", ""))
    )
    return f"{name} ({unit})" if unit else name


def _is_one_column(new: Any) -> bool:
    """Whether the values of the one predictor were given bare, and not in a table."""
    if isinstance(new, list | tuple | range):
        return not (len(new) and isinstance(new[0], Mapping))
    is_plain = getattr(getattr(new, "dtype", None), "names", None) is None
    return isinstance(new, int | float) or (hasattr(new, "dtype") and is_plain)

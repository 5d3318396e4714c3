"""A table of rows to fit: held in memory if there is room, and otherwise streamed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.arrays import shared_index
from plumbfit.design.borrowed import owned
from plumbfit.design.design import Design, Observed
from plumbfit.design.rows import Rows
from plumbfit.design.tables import streaming
from plumbfit.design.tables.column_types import first_schema, later_schema
from plumbfit.design.tables.request import Request
from plumbfit.design.tables.schema import Schema
from plumbfit.design.terms import evaluate
from plumbfit.errors import InputError, counted, listing
from plumbfit.io import limits
from plumbfit.io.columns import labels
from plumbfit.io.columns.clock import Clock
from plumbfit.io.reading import Reading
from plumbfit.io.table import Table


def observe_table(
    model: str | Design,
    data: Any,
    sigma: Any,
    sigma_of: str | None,
    log_sigma: str | None,
    reading: Reading,
    all_rows: bool,
    more: Sequence[str] = (),
) -> Observed:
    """The rows of a table, under the design of an earlier fit or under a new formula.

    `more` names further columns to read.
    """
    shared_index({"The table": data, "sigma": sigma})
    request = (
        Request.first(model, log_sigma, sigma, sigma_of, data, reading, more)
        if isinstance(model, str)
        else Request.after(model, sigma, sigma_of, data, reading, more)
    )
    observed, schema = _held_or_streamed(request, reading, all_rows or reading.stream is False)
    is_same = partial(_gives_rows, observed.design, replace(observed.rows, frame=None))
    return observed._replace(
        rows=owned(observed.rows, "frame", all_rows, is_same),
        notes=(*_notes(request, schema, observed), *observed.notes),
    )


def _held_or_streamed(
    request: Request, reading: Reading, must_hold: bool
) -> tuple[Observed, Schema]:
    source, picked, bars = request.source, request.picked, request.error_bars
    is_streamed = not must_hold and bool(reading.stream or source.dask)
    has_array = bars is not None and hasattr(bars.values, "__len__")
    if is_streamed and has_array:
        raise InputError("To stream the rows, sigma= must name a column and not be an array.")
    if must_hold or has_array:
        table: Table | None = source.whole(picked)
    else:
        table = None if is_streamed else source.held(picked, limits.CELL_BYTES)
    head = streaming.head(source, picked, reading) if table is None else table
    if request.earlier:
        schema = later_schema(request.earlier, head, reading, bars)
    else:
        schema = first_schema(request, head, reading, is_whole=table is not None)
    if table is not None:
        most = limits.FILE_MATRIX_BYTES if source.file else limits.TABLE_MATRIX_BYTES
        try:
            return _held(request, schema, table, limits.memory() if must_hold else most), schema
        except (limits.TooLarge, MemoryError) as error:
            if must_hold:
                reason = error if isinstance(error, InputError) else limits.TooLarge(len(table))
                raise InputError(
                    f"{reason} Use fewer rows or weights, or let the rows be streamed: that rules "
                    "out stream=False and whatever needs every row, such as nu= or leave-one-out."
                ) from None
        # The table fits in memory but its design matrix does not, so the passes read it from there.
        request = replace(request, source=replace(source, read=lambda _: [head]))
    observed = streaming.observe(request, schema, head)
    if source.file and reading.ignore_case is None and not request.earlier:
        for name, levels in observed.design.text_levels.items():
            labels.refuse_twins(name, levels, source.file)
    return observed, schema


def _held(request: Request, schema: Schema, table: Table, most_bytes: float) -> Observed:
    batch = schema.batch(table)
    batch.tally.require_rows()
    if design := request.earlier:
        limits.check_matrix(len(batch), len(design.basis), most_bytes)
        batch, matrices = batch.with_clocks(design.dates), None
    else:
        clocks = {n: Clock.starting(first, schema.reading) for n, first in batch.earliest().items()}
        batch = batch.with_clocks(clocks)
        design, matrices = request.design(request.sides, batch, schema, clocks, most_bytes)
    tally = batch.tally
    return Observed(design, *batch.rows(design, matrices), tally.left_out, tally.notes, batch.kept)


def _notes(request: Request, schema: Schema, observed: Observed) -> Iterator[str]:
    """What was read; and at a first fit, how dates are counted and which columns hold labels."""
    source, design = request.source, observed.design
    if source.file:
        yield f"Read {counted(observed.summary.n + observed.left_out, 'row')} from {source.file}."
    yield from (*source.notes, *source.renamed(request.picked))
    if request.earlier:
        return
    for name, clock in design.dates.items():
        style = f" ({schema.kinds[name].style})" if schema.kinds[name].style else ""
        yield f"{name} holds {'dates' if clock.origin else 'times'}{style}, counted in {clock}."
    for name, levels in design.sides[1].levels.items():
        if source.file and name in design.text_columns:
            yield f"{name} holds {counted(len(levels), 'label')}: {listing(levels, 5)}."
        if twins := labels.twins(map(str, levels)):
            yield f"In {name}, {listing(twins)} count as different levels."


def _gives_rows(design: Design, rows: Rows, frame: pd.DataFrame) -> bool:
    """Whether the design still makes these rows of the frame."""
    fitted = zip(design.every_basis, (rows.y[:, None], rows.phi, rows.psi), strict=False)
    with suppress(InputError):
        return all(np.array_equal(evaluate(b, frame, str), np.asarray(x)) for b, x in fitted)
    return False

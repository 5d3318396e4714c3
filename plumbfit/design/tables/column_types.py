"""Decide a `Schema`: from the cells at the first fit, and from that fit ever after."""

from dataclasses import replace

import numpy as np
import pandas as pd

from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars
from plumbfit.design.tables import streaming
from plumbfit.design.tables.request import Request
from plumbfit.design.tables.schema import Schema
from plumbfit.errors import InputError
from plumbfit.io.columns import cells, labels
from plumbfit.io.columns.clock import Clock, origin_of
from plumbfit.io.columns.fills import DOUBTFUL_LABELS
from plumbfit.io.columns.kinds import LABELS, NUMBERS, Kind, holds_truths, kind_of, written
from plumbfit.io.reading import Reading
from plumbfit.io.table import Table


def first_schema(request: Request, table: Table, reading: Reading, is_whole: bool) -> Schema:
    """Types are judged from `table`. Unless it is whole, a pass finds how labels are spelt."""
    declared = {name for side in request.sides for name in side.declared_categorical}
    kinds = {n: _first_kind(n, request, table, reading, n in declared) for n in request.picked}
    texts, source = [name for name, kind in kinds.items() if kind == LABELS], request.source
    if source.file and reading.ignore_case is None:
        missing = cells.MISSING_LABEL + f"|{'|'.join(DOUBTFUL_LABELS)}" * (not reading.real)
        for name in texts:
            labels.refuse_twins(name, sorted(written(table, name, reading, missing)), source.file)
    # Text in C() that spells numbers stays text if two spellings, as 1.1 and 1.10, would merge.
    numerals = [n for n in declared if kinds[n] == NUMBERS and table.frame[n].dtype.kind == "O"]
    names = numerals + texts * bool(reading.ignore_case)
    if is_whole or not names:
        found = {name: written(table, name, reading, "") for name in names}
    else:
        found = streaming.labels_in(source, {name: request.picked[name] for name in names}, reading)
    for name in numerals:
        found[name] = frozenset(label for label in found[name] if not cells.is_missing(label))
        if found[name] and not labels.are_distinct_numbers(found[name]):
            kinds[name] = LABELS
            del found[name]
    spellings = {name: tuple(sorted(seen)) for name, seen in found.items() if seen}
    return Schema(kinds, reading, request.error_bars, spellings)


def later_schema(design: Design, table: Table, reading: Reading, bars: ErrorBars | None) -> Schema:
    """The types of the first fit, in the style in which this table writes them."""
    kinds = {name: _later_kind(name, design, table, reading) for name in map(str, table.frame)}
    levels = design.text_levels
    every = tuple(label for known in levels.values() for label in known)
    # A cell such as NA is a label, and not a missing value, if it was one in the first fit.
    for mark in sorted({*DOUBTFUL_LABELS} & {*every}):
        reading = replace(reading, real=f"{reading.real or ''} {mark}".strip())
    caseless = {n: levels.get(n, every) for n in design.text_columns if reading.ignore_case}
    return Schema(kinds, reading, bars, {**caseless, **design.spellings})


def _first_kind(
    name: str, request: Request, table: Table, reading: Reading, is_declared: bool
) -> Kind:
    errors = request.error_bars.text if request.error_bars else None
    role = {errors: "The error bars", request.response.strip("`"): "The response"}.get(name)
    how = replace(reading, date_format="none") if role else reading
    kind = kind_of(table, name, how, is_declared)
    if role and kind.holds in ("labels", "dates"):
        text = table.frame[name].astype("str").str.strip().fillna("")
        row = int(np.argmax(text != ""))
        advice = f" If it marks a gap, give {reading.adding('missing', text.iloc[row])}."
        raise InputError(
            f"{role} must be numbers, but {name} holds {kind.holds} such as "
            f"{text.iloc[row]!r} in {table.place(row)}.{advice * (kind == LABELS)}"
        )
    is_numeric = role or name in request.sides[0].variables
    return kind._replace(may_be_labels=False) if is_numeric else kind


def _later_kind(name: str, design: Design, table: Table, reading: Reading) -> Kind:
    if name in design.text_columns:
        return LABELS
    if name in design.dates:
        return _later_dates(name, design.dates[name], table, reading)
    if table.frame[name].dtype.kind not in "iufb" and holds_truths(table, name, reading):
        return Kind("truths")
    return NUMBERS


def _later_dates(name: str, clock: Clock, table: Table, reading: Reading) -> Kind:
    """Plain numbers count in the fit's unit from its origin, unless they look like dates."""
    if reading.date_unit not in (None, clock.unit) or (
        clock.origin and origin_of(reading) not in (None, clock.origin)
    ):
        raise InputError(f"The first fit fixed date_unit= and date_origin=: {name} is in {clock}.")
    if reading.date_format is None and table.frame[name].dtype != np.float64:
        reading = replace(reading, date_format=clock.date_format)
    kind = kind_of(table, name, reading)
    if kind == LABELS:
        return Kind("dates" if clock.origin else "durations")
    if kind.holds == "numbers" and clock.origin:
        column = table.frame[name]
        values = pd.to_numeric(column, errors="coerce").dropna().to_numpy(np.float64)
        is_year = len(values) and (np.abs(values - int(clock.origin[:4])) < 300).all()
        if is_year and (clock.unit == "years" or column.dtype != np.float64):
            raise InputError(
                f"{name} holds dates, counted in {clock}, and {values[0]:g} looks like a year. "
                f"Write it as a date, such as '{values[0]:.0f}-01-01'."
            )
        # A spreadsheet counts days from the end of 1899.
        serial = (int(clock.origin[:4]) - 1900) * 365.25
        is_serial = len(values) and serial > 2e4 and (np.abs(values - serial) < 1e4).all()
        if is_serial and table.lines is not None and clock.unit in ("days", "weeks", "years"):
            raise InputError(
                f"{name} holds dates, counted in {clock}, and {values[0]:g} in {table.file} looks "
                "like a spreadsheet's number for a date. Format the column as dates."
            )
    return kind

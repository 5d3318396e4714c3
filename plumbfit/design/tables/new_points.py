"""A table of places to predict at. Every row gives a point, even one that lacks a value."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plumbfit.arrays import Array, shared_index
from plumbfit.design import terms
from plumbfit.design.basis import Basis
from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars, columns_named
from plumbfit.design.extras import extra_columns, with_known_extras
from plumbfit.design.rows import Points
from plumbfit.design.tables.batch import dates_as_numbers
from plumbfit.design.tables.column_types import later_schema
from plumbfit.design.tables.request import check_units, later_error_bars
from plumbfit.errors import InputError, listing
from plumbfit.io import limits, units
from plumbfit.io.layout import summaries
from plumbfit.io.reading import Reading
from plumbfit.io.sources import open_source
from plumbfit.io.table import Source, Table, Wanted


def table_points(
    design: Design, new: Any, sigma: Any, sigma_of: str | None, reading: Reading
) -> Points:
    """A fit with a column of error bars takes the new points' own from there, if they have it."""
    shared_index({"The table": new, "sigma": sigma})
    if len(design.predictors) == 1 and _is_one_column(new):
        new = {_with_own_unit(design.predictors[0], new): new}
    wanted = Wanted([*design.predictors, *columns_named(sigma)], design.categorical, every_row=True)
    source = open_source(new, wanted, reading)
    if source.names == ("c1",) and len(design.predictors) == 1:  # A file of bare values.
        source = replace(source, names=design.predictors)
    bars, picked = _error_bars(design, sigma, sigma_of, source)
    picked = source.pick(list(picked), [c for c in extra_columns(design.extras) if c not in picked])
    check_units(design, bars, source, picked)
    found = source.whole(picked)
    # Rows to fit are refused where NA may be a label, or "Total" stands for a number. Here such a
    # cell counts as missing, since the NaN that its row predicts is in plain sight.
    found = replace(found, fills=found.fills._replace(is_label_doubted=False))
    if found.lines is not None:
        numeric = [name for name in picked if name not in design.text_columns]
        blanked = {name: summaries.blanked(found.frame[name]) for name in numeric}
        found = replace(found, frame=found.frame.assign(**blanked))
    table, err, missing = later_schema(design, found, reading, bars).convert(found)
    table = dates_as_numbers(table, design.dates)
    if err is not None and bars and bars.of:
        err = bars.propagated(err, table, design.sides[0])
    lacking = np.logical_or.reduce([missing[name] for name in design.predictors if name in missing])
    points = Points(
        phi=_matrix(design.basis, table, lacking),
        err=err,
        psi=_matrix(design.noise_basis, table, lacking) if design.noise_basis else None,
        frame=table.frame,
        grid=table.grid,
    )
    return with_known_extras(design, points)


def _matrix(basis: Basis, table: Table, lacking: np.ndarray) -> Array:
    """With NaN throughout each row that lacks a value, or in which a term is not finite."""
    rows = table[~lacking] if lacking.any() else table
    try:
        limits.check_matrix(len(table), len(basis), limits.memory())
        phi = terms.evaluate(basis, rows.frame, rows.place)
    except (limits.TooLarge, MemoryError):
        reason = limits.TooLarge(len(table), len(basis))
        raise InputError(f"{reason} Predict a part of the rows at a time.") from None
    if not np.isfinite(phi.sum()):
        phi[~np.isfinite(phi).all(axis=1)] = np.nan
    if rows is table:
        return phi
    padded = np.full((len(table), len(basis)), np.nan)
    padded[~lacking] = phi
    return padded


def _error_bars(
    design: Design, sigma: Any, sigma_of: str | None, source: Source
) -> tuple[ErrorBars | None, dict[str, int]]:
    """Those of the new points, if the table has their columns; and all the columns to read."""
    if bars := later_error_bars(design, sigma, sigma_of, source.names):
        measured = design.sides[0].variables if bars.of else ()
        needed = [*bars.columns, *measured]
        wanted = [*design.predictors, *(() if sigma is None else bars.columns)]
        picked = source.pick(wanted, [name for name in needed if name not in wanted])
        if all(name in picked for name in needed):
            return bars, picked
        if sigma is not None:
            name = design.response_name
            raise InputError(
                f"This fit's error bars are those of {bars.of}, and carrying them to {name} takes "
                f"each new reading's {listing(measured)}. Give that too; or give the error "
                f"bars of {name} itself, with sigma_of={name!r}."
            )
    return None, source.pick(design.predictors)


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

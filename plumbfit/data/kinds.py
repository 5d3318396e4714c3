"""What a column holds, and its cells as that: numbers, labels, dates or durations."""

from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.data import cells, dates
from plumbfit.data.reading import Reading
from plumbfit.data.table import Table
from plumbfit.errors import InputError

_SAMPLE = 1000
_TRUTH = {"true": "1", "false": "0"}


class Kind(NamedTuple):
    """`style` is how a date is written, where it is text or a number."""

    holds: Literal["numbers", "truths", "labels", "dates", "durations"]
    style: str = ""


NUMBERS, LABELS = Kind("numbers"), Kind("labels")


def kind_of(table: Table, name: str, reading: Reading, declared_labels: bool = False) -> Kind:
    """Judge by most of the cells, so that a bad one is an error and never a change of kind."""
    column = _native(table.frame[name])
    if isinstance(column.dtype, pd.CategoricalDtype):
        return NUMBERS if column.cat.categories.dtype.kind in "iuf" else LABELS
    if column.dtype.kind in "Mm":
        return (
            LABELS
            if declared_labels
            else Kind("dates" if column.dtype.kind == "M" else "durations")
        )
    if column.dtype.kind in "iufb":
        return NUMBERS if declared_labels else _kind_of_numbers(column, reading)
    text = _text(column, reading, cells.MISSING)
    sample = _spread(text.dropna())
    if sample.empty:
        return NUMBERS
    if sample.str.lower().isin(_TRUTH).all():
        return Kind("truths")
    if declared_labels:
        return NUMBERS if all(map(cells.is_number, text.dropna().unique())) else LABELS
    if sample.str.fullmatch(r"\d+").all():
        return _kind_of_numbers(sample.astype("float64"), reading)
    if sample.str.fullmatch(dates.DURATION).mean() >= 0.5:
        return Kind("durations")
    like = sample.str.fullmatch(cells.NUMBER_LIKE)
    if not sample.str.fullmatch(cells.PLAIN).all():
        if style := dates.style_of(sample, text, reading, table.place):
            return Kind("dates", style)
    numeric = like.mean() >= 0.5 or sample[like].nunique() > sample[~like].nunique()
    return NUMBERS if numeric else LABELS


def typed(table: Table, name: str, kind: Kind, reading: Reading) -> pd.Series | Array:
    """float64, text, a categorical, datetimes or timedeltas; null where a value is missing."""
    column = _native(table.frame[name])
    if isinstance(column.dtype, pd.CategoricalDtype):
        if kind.holds != "labels" or column.cat.categories.dtype.kind == "O":
            return column
        column = column.astype(object)
    if kind.holds == "labels":
        return _text(column, reading, cells.MISSING_LABEL if table.lines is not None else "")
    if column.dtype.kind in "Mm":
        if kind.holds not in ("dates", "durations"):
            raise InputError(f"{name} holds dates or times here, and held numbers before.")
        return column.dt.tz_convert("UTC") if getattr(column.dtype, "tz", None) else column
    if kind.holds == "dates":
        text = _text(column, reading, cells.MISSING)
        return dates.dates(text, kind.style or "year first", table.place)
    if kind.holds == "durations":
        return dates.durations(_text(column, reading, cells.MISSING), table.place)
    return _numbers(column, table, kind, reading)


def filled(table: Table, reading: Reading) -> np.ndarray:
    """Which rows have something in every column."""
    whole = np.ones(len(table), dtype=bool)
    for _, column in table.frame.items():
        is_text = column.dtype.kind == "O" or reading.missing
        whole &= (_text(column, reading, cells.MISSING) if is_text else column).notna().to_numpy()
    return whole


def _native(column: pd.Series) -> pd.Series:
    """The column in NumPy's or pandas' own type, where it is boxed in another."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
        return column
    if column.dtype.kind == "c":
        raise InputError(f"{column.name} holds complex numbers.")
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow as pa

        plain = pa.array(column).to_pandas(date_as_object=False)
        column = pd.Series(plain.array, column.index, name=column.name)
    if column.dtype == object:
        inferred = pd.api.types.infer_dtype(column)
        if inferred in ("floating", "integer", "mixed-integer-float", "decimal", "boolean"):
            return column.where(column.notna(), np.nan).astype("float64")
        if inferred == "timedelta":
            return pd.to_timedelta(column)
        if inferred == "bytes":
            return column.str.decode("utf-8", errors="replace")
    return column


def _spread(column: pd.Series) -> pd.Series:
    return column.iloc[:: 1 + len(column) // _SAMPLE]


def _kind_of_numbers(column: pd.Series, reading: Reading) -> Kind:
    first = column.array[0] if len(column) else np.nan
    if reading.date_format == "none" or not (
        reading.date_format or reading.missing or pd.isna(first) or first > 1e7
    ):
        return NUMBERS
    sample = _without_marks(_spread(column.dropna()).to_numpy(dtype=np.float64), reading)
    sample = sample[~np.isnan(sample)]
    if reading.date_format and len(sample) and (sample % 1 == 0).all():
        text = _text(pd.Series(sample), reading, "")
        if dates.style_of(text, text, reading, str):
            return Kind("dates", reading.date_format)
    return Kind("dates", dates.COMPACT) if dates.looks_compact(sample) else NUMBERS


def _text(column: pd.Series, reading: Reading, missing: str) -> pd.Series:
    """Stripped text, null where it matches `missing`. A whole number has no decimal point."""
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(_cell_text, na_action="ignore")
    text = column.astype("str").str.strip()
    return text.mask(text.str.fullmatch(missing) | text.isin((reading.missing or "").split()))


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _numbers(column: pd.Series, table: Table, kind: Kind, reading: Reading) -> Array:
    if column.dtype.kind in "iufb":
        plain = isinstance(column.dtype, np.dtype)
        values = (
            column.to_numpy(np.float64) if plain else column.to_numpy(np.float64, na_value=np.nan)
        )
        return _without_marks(values, reading)
    # Among cells of text, those that are numbers already have no decimal mark to doubt.
    ready = column.map(lambda c: isinstance(c, int | float)) if column.dtype == object else None
    text = _text(column if ready is None else column.mask(ready), reading, "")
    if kind.holds == "truths":
        text = text.mask(text.str.lower().isin(_TRUTH), text.str.lower().map(_TRUTH))
    values = cells.numbers(text, reading.decimal_mark, table.decimals, table.place)
    if ready is not None:
        values = np.where(ready, column.where(ready).to_numpy(np.float64), values)
    return _without_marks(values, reading)


def _without_marks(values: Array, reading: Reading) -> Array:
    """NaN for the numbers that `missing=` names, however they are written."""
    for mark in (reading.missing or "").split():
        with suppress(ValueError):
            values = np.where(values == float(mark.replace(",", ".")), np.nan, values)
    return values

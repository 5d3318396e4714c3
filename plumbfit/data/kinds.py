"""What a column holds, and its cells as that: numbers, labels, dates or durations."""

import re
from collections import Counter
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from plumbfit.arrays import Array
from plumbfit.data import cells, dates
from plumbfit.data.reading import Reading
from plumbfit.data.table import Table
from plumbfit.errors import InputError

_SAMPLE = 1000
# Digits that a float would not keep.
_CODE = re.compile(r"0\d+|\d{16,}")
_TRUTH = {"true": "1", "false": "0"}


class Kind(NamedTuple):
    """`codes` are numbers in a pandas categorical. `style` is how a date is written."""

    holds: Literal["numbers", "truths", "codes", "labels", "dates", "durations"]
    style: str = ""


NUMBERS, LABELS = Kind("numbers"), Kind("labels")


def kind_of(table: Table, name: str, reading: Reading, declared_labels: bool = False) -> Kind:
    """Judge by most of the cells, so that a bad one is an error and never a change of kind."""
    column = _native(table.frame[name])
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Kind("codes") if column.cat.categories.dtype.kind in "iuf" else LABELS
    if column.dtype.kind in "Mm":
        timed = Kind("dates") if column.dtype.kind == "M" else Kind("durations")
        return LABELS if declared_labels else timed
    if column.dtype.kind in "iufb":
        if not declared_labels:
            return _kind_of_numbers(column, reading)
        return LABELS if column.dtype.kind in "iu" and (column.abs() > 2**53).any() else NUMBERS
    sample = _sample(column, reading)
    if sample and all(cell.lower() in _TRUTH for cell in sample):
        return Kind("truths")
    if declared_labels:
        present = _text(column, reading, cells.MISSING).dropna().unique()
        plain = (cells.is_number(cell) and not _CODE.fullmatch(cell) for cell in present)
        return NUMBERS if len(present) and all(plain) else LABELS
    if all(cell.isascii() and cell.isdigit() for cell in sample):
        return _kind_of_numbers(pd.Series([*map(float, sample.elements())], dtype=float), reading)
    if cells.share(sample, dates.DURATION) >= 0.5:
        return Kind("durations")
    if style := dates.style_of(sample, reading):
        text = _text(column, reading, cells.MISSING)
        return Kind("dates", dates.settled(style, text, reading, table.place))
    distinct = Counter(set(sample))
    is_numeric = (
        cells.share(sample, cells.NUMBER_LIKE) >= 0.5
        or cells.share(distinct, cells.NUMBER_LIKE) > 0.5
        # So many different decimals are measurements, whatever is written around them.
        or (len(distinct) > 20 and cells.share(distinct, r".*\d[.,]\d.*") > 0.9)
    )
    return NUMBERS if is_numeric else LABELS


def typed(table: Table, name: str, kind: Kind, reading: Reading) -> pd.Series | Array:
    """float64, text, a categorical, datetimes or timedeltas; null where a value is missing."""
    column = _native(table.frame[name])
    if isinstance(column.dtype, pd.CategoricalDtype):
        if kind.holds == "codes":
            return column
        if kind == LABELS:
            return column.cat.rename_categories(_cell_text)
        column = _native(column.astype(object))
    if kind == LABELS:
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
    for name in table.frame.columns:
        column = table.frame[name]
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
        return pd.Series(column.dt.to_timestamp())
    if isinstance(column.dtype, pd.ArrowDtype):
        plain = pa.array(column).to_pandas(date_as_object=False)
        column = pd.Series(plain.array, column.index, name=column.name)
    if column.dtype.kind == "S":
        column = column.astype(object)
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


def _sample(column: pd.Series, reading: Reading) -> Counter[str]:
    """Stripped cells from all along the column that are not missing."""
    marks = (reading.missing or "").split()
    found: Counter[str] = Counter()
    for cell, count in Counter(map(_cell_text, _spread(column.dropna()).tolist())).items():
        if not re.fullmatch(cells.MISSING, cell := cell.strip()) and cell not in marks:
            found[cell] += count
    if len(column) > _SAMPLE and found.total() < _SAMPLE / 10:
        return Counter(_spread(_text(column, reading, cells.MISSING).dropna()))
    return found


def _kind_of_numbers(column: pd.Series, reading: Reading) -> Kind:
    first = column.array[0] if len(column) else np.nan
    could_be_date = reading.date_format or reading.missing or pd.isna(first) or first > 1e7
    if reading.date_format == "none" or not could_be_date:
        return NUMBERS
    sample = _without_marks(_spread(column.dropna()).to_numpy(dtype=np.float64), reading)
    sample = sample[~np.isnan(sample)]
    if reading.date_format and (style := dates.style_of(Counter(map(_cell_text, sample)), reading)):
        return Kind("dates", style)
    return Kind("dates", dates.COMPACT) if dates.looks_compact(sample) else NUMBERS


def _text(column: pd.Series, reading: Reading, missing: str) -> pd.Series:
    """Stripped text, null where it matches `missing`. A whole number has no decimal point."""
    if pd.api.types.infer_dtype(column) != "string":
        column = column.astype(object).map(_cell_text, na_action="ignore")
    text = column.astype("str").str.strip()
    lacking = cells.matching(text, missing) if missing else (text == "").to_numpy()
    if reading.missing:
        lacking = lacking | text.isin(reading.missing.split()).to_numpy()
    return text.mask(lacking) if lacking.any() else text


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

"""What a column holds, and its cells as that: numbers, labels, dates or durations."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.io.columns import cells, dates, fills, labels, periods
from plumbfit.io.reading import Reading
from plumbfit.io.table import Table

_SAMPLE = 1000
_TRUTH = {"true": "1", "false": "0"}
# The share of its spread that a column of long integers may lose in becoming floats.
_ROUNDING = 1e-6


class Kind(NamedTuple):
    """What a column holds.

    Attributes:
        holds: "truths" are true and false as text, and "codes" are numbers in a categorical.
        style: How a date is written.
        may_be_labels: Whether `C()` is a way out for cells that are not numbers.
    """

    holds: Literal["numbers", "truths", "codes", "labels", "dates", "durations"]
    style: str = ""
    may_be_labels: bool = False


NUMBERS, LABELS = Kind("numbers"), Kind("labels")


def kind_of(table: Table, name: str, reading: Reading, declared_labels: bool = False) -> Kind:
    """Judge by most of the cells, so that a bad one is an error and never a change of kind."""
    column = _native(table.frame[name])
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Kind("codes") if column.cat.categories.dtype.kind in "iuf" else LABELS
    if column.dtype.kind in "Mm" or is_model_time(column):
        timed = Kind("durations") if column.dtype.kind == "m" else Kind("dates")
        return LABELS if declared_labels else timed
    if column.dtype.kind in "iufb":
        if not declared_labels:
            return _kind_of_numbers(column, table, name, reading)
        return LABELS if column.dtype.kind in "iu" and (column.abs() > 2**53).any() else NUMBERS
    if holds_truths(table, name, reading, sample := _sample(column, reading)):
        return Kind("truths")
    if declared_labels:
        return NUMBERS if labels.are_distinct_numbers(written(table, name, reading)) else LABELS
    if reading.date_format is None:
        periods.refuse_digits(sample, column, table.place)
        periods.refuse_steady(column, table.place)
    is_digits = all(re.fullmatch(r"[+-]?[0-9]+|[0-9]{4}\.[0-9]{1,2}", cell) for cell in sample)
    if is_digits and not dates.style_of(sample, reading):
        numbers = pd.Series([*map(float, sample.elements())], dtype=float)
        return _kind_of_numbers(numbers, table, name, reading)
    if cells.share(sample, dates.DURATION) >= 0.5:
        if not (style := reading.date_format or "").startswith(("%H", "%M", "none")):
            periods.refuse_midnight(_text(column, reading, cells.MISSING), table.place)
        return Kind("durations", "minutes and seconds" * style.startswith("%M"))
    has_digits = any(map(str.isdigit, first := next(iter(sample))))
    if reading.date_format is None and has_digits and not cells.is_number(first):
        periods.refuse_periods(sample, column, table.place)
    if found := dates.style_of(sample, reading):
        text = _text(column, reading, cells.MISSING)
        return Kind("dates", dates.with_day_order(found, text, reading, table.place))
    distinct = Counter(set(sample))
    is_numeric = (
        cells.share(sample, cells.NUMBER_LIKE) >= 0.5
        or cells.share(distinct, cells.NUMBER_LIKE) > 0.5
        # So many different decimals are measurements, whatever is written around them.
        or (len(distinct) > 20 and cells.share(distinct, r".*\d[.,]\d.*") > 0.9)
    )
    return Kind("numbers", may_be_labels=True) if is_numeric else LABELS


def holds_truths(
    table: Table, name: str, reading: Reading, sample: Counter[str] | None = None
) -> bool:
    """Whether the column spells true and false."""
    sample = _sample(table.frame[name], reading) if sample is None else sample
    return bool(sample) and all(cell.lower() in _TRUTH for cell in sample)


def is_model_time(column: pd.Series) -> bool:
    """Whether these are cftime's dates, in a calendar that NumPy lacks."""
    return column.dtype == object and len(column) > 0 and hasattr(column.iloc[0], "calendar")


def written(
    table: Table, name: str, reading: Reading, missing: str = cells.MISSING
) -> frozenset[str]:
    """The distinct cells of a column of text, and nothing for any other."""
    column = pd.Series(table.frame[name].dropna().unique())
    texts = column.astype(object)[[isinstance(cell, str) for cell in column]]
    return frozenset(_text(texts, reading, missing).dropna())


def typed(
    table: Table, name: str, kind: Kind, reading: Reading, known: Sequence[str] | None = None
) -> pd.Series | Array:
    """float64, text, a categorical, datetimes or timedeltas; null where a value is missing.

    Args:
        known: The column's `Spellings`, if it has any.
    """
    column = _native(table.frame[name])
    if isinstance(column.dtype, pd.CategoricalDtype):
        if kind.holds == "codes":
            return column
        if kind == LABELS and not (
            known and labels.twins([*known, *map(_cell_text, column.cat.categories)])
        ):
            return column.cat.rename_categories(_cell_text)
        column = _native(column.astype(object))
    if kind == LABELS:
        text = _text(column, reading, cells.MISSING_LABEL if table.lines is not None else "")
        if table.lines is not None:
            text = fills.without_missing_labels(text, table.fills, reading, table.place)
        return text if known is None else labels.in_one_case(text, known)
    if column.dtype.kind in "Mm" or is_model_time(column):
        if kind.holds not in ("dates", "durations"):
            raise InputError(f"{name} holds dates or times here, and held numbers before.")
        return column.dt.tz_convert("UTC") if getattr(column.dtype, "tz", None) else column
    if kind.holds == "dates":
        text = _text(column, reading, cells.MISSING)
        return dates.dates(text, kind.style or "year first", table.place)
    if kind.holds == "durations":
        return dates.durations(_text(column, reading, cells.MISSING), table.place, bool(kind.style))
    if known and column.dtype.kind == "O":
        is_text = column.map(lambda cell: isinstance(cell, str)) if column.dtype == object else True
        labels.require_known_spelling(
            _text(column.where(column.notna() & is_text), reading, ""), known, table.place
        )
    values = _without_marks(_numbers(column, table, kind, reading), reading)
    if table.file:
        return fills.without_fills(values, name, table.fills, reading, table.place)
    return values


def filled(table: Table, reading: Reading) -> np.ndarray:
    """Which rows have something in every column."""
    whole = np.ones(len(table), dtype=bool)
    for name in table.frame.columns:
        column = table.frame[name]
        is_text = column.dtype.kind == "O" or reading.missing
        whole &= (_text(column, reading, cells.MISSING) if is_text else column).notna().to_numpy()
    return whole


def _native(column: pd.Series) -> pd.Series:
    """The column in NumPy's or pandas' own type, if it holds Python objects or an Arrow type."""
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
        if inferred == "integer" and max(map(abs, column.dropna())) > 2**53:
            return column  # As text, their digits can be checked.
        if inferred in ("floating", "integer", "mixed-integer-float", "decimal", "boolean"):
            return column.where(column.notna(), np.nan).astype("float64")
        if inferred == "timedelta":
            return pd.to_timedelta(column)
        if inferred == "bytes":
            return column.str.decode("utf-8", errors="replace")
    return column


def _thinned(column: pd.Series) -> pd.Series:
    """At most `_SAMPLE` cells, evenly spaced along the column."""
    return column.iloc[:: 1 + len(column) // _SAMPLE]


def _sample(column: pd.Series, reading: Reading) -> Counter[str]:
    """Stripped cells from all along the column that are not missing."""
    marks = reading.missing_marks
    found: Counter[str] = Counter()
    for cell, count in Counter(map(_cell_text, _thinned(column.dropna()).tolist())).items():
        if not re.fullmatch(cells.MISSING, cell := cell.strip()) and cell not in marks:
            found[cell] += count
    if len(column) > _SAMPLE and found.total() < _SAMPLE / 10:
        return Counter(_thinned(_text(column, reading, cells.MISSING).dropna()))
    return found


def _kind_of_numbers(column: pd.Series, table: Table, name: str, reading: Reading) -> Kind:
    """Plain numbers, or dates such as 20200403. `column` has the numbers, or a sample."""
    # The first number is usually enough to show that none starts with a year.
    first = column.array[0] if len(column) else np.nan
    if not (reading.date_format or reading.missing or pd.isna(first) or abs(first) > 1700):
        return NUMBERS
    sample = _thinned(column).to_numpy(np.float64, na_value=np.nan)
    if np.isnan(sample).all():
        sample = _thinned(column.dropna()).to_numpy(np.float64)
    sample = _without_marks(sample, reading)
    sample = sample[np.isfinite(sample)]
    if np.abs(sample).max(initial=0) > 2**53:
        _require_digits(table, name, reading)
    if reading.date_format == "none" or sample.min(initial=np.inf) == np.inf:
        return NUMBERS
    if reading.date_format and (style := dates.style_of(Counter(map(_cell_text, sample)), reading)):
        return Kind("dates", style)
    if dates.looks_compact(sample):
        return Kind("dates", dates.COMPACT)
    if sample.min() > 1700 and not reading.date_format:
        periods.refuse_packed(sample, table.frame[name], table.place)
    return NUMBERS


def _require_digits(table: Table, name: str, reading: Reading) -> None:
    """Refuse integers whose differences are lost, in part, in the 16 digits of a float."""
    if table.frame[name].dtype.kind == "f":
        return
    text = _text(_thinned(table.frame[name].dropna()), reading, cells.MISSING)
    exact = [int(cell) for cell in text[cells.matching(text, r"[+-]?[0-9]{1,300}")]]
    lost = max((abs(int(float(number)) - number) for number in exact), default=0)
    if lost and lost > _ROUNDING * (max(exact) - min(exact)) > 0:
        raise InputError(
            f"{name} holds integers near {float(exact[0]):.3g} that span only "
            f"{max(exact) - min(exact):,}, and as floats they would move by up to {lost:,}. "
            f"Subtract {min(exact)} from the column first; or write C({name}) if they are labels."
        )


def _text(column: pd.Series, reading: Reading, missing: str) -> pd.Series:
    """Stripped text, null where it matches `missing`. A whole number has no decimal point."""
    if pd.api.types.infer_dtype(column) != "string":
        column = column.astype(object).map(_cell_text, na_action="ignore")
    text = column.astype("str").str.strip()
    lacking = cells.matching(text, missing) if missing else (text == "").to_numpy()
    if reading.real and missing == cells.MISSING_LABEL:
        lacking = lacking & ~text.isin(reading.real_marks).to_numpy()
    if reading.missing:
        lacking = lacking | text.isin(reading.missing_marks).to_numpy()
    return text.mask(lacking) if lacking.any() else text


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _numbers(column: pd.Series, table: Table, kind: Kind, reading: Reading) -> Array:
    if column.dtype.kind in "iufb":
        if isinstance(column.dtype, np.dtype):
            return column.to_numpy(np.float64)
        return column.to_numpy(np.float64, na_value=np.nan)
    # Among cells of text, those that are numbers already have no decimal mark to doubt.
    ready = column.map(lambda c: isinstance(c, int | float)) if column.dtype == object else None
    text = _text(column if ready is None else column.mask(ready), reading, "")
    if kind.holds == "truths":
        text = text.mask(text.str.lower().isin(_TRUTH), text.str.lower().map(_TRUTH))

    def advice(row: int) -> str:
        cell = text.iloc[row]
        mark = reading.adding("missing", cell) if len(cell) < 120 else "missing="
        ways = [f"give {mark} to count it as missing"]
        if table.lines is not None:
            line = table.lines.loc[text.index[row]]
            ways += [f"give {reading.adding('skip', line)} to drop the line"]
        if kind.may_be_labels and cell[0] not in "<>≤≥":
            ways += [f"write C({column.name}) if the column holds labels"]
        return f"Mend the cell, or {', or '.join(ways)}."

    values = cells.numbers(text, reading.decimal_mark, table.decimals, table.place, advice)
    if ready is not None:
        values = np.where(ready, column.where(ready).to_numpy(np.float64), values)
    return values


def _without_marks(values: Array, reading: Reading) -> Array:
    """NaN for the numbers that `missing=` names, however they are written."""
    for number in filter(np.isfinite, map(cells.rough_number, reading.missing_marks)):
        # A file may have kept it in single precision, where -99.9 is -99.90000153.
        is_inexact = (number % 1 or abs(number) > 1e15) and abs(number) < 3e38
        single = float(np.float32(number)) if is_inexact else number
        values = np.where((values == number) | (values == single), np.nan, values)
    return values

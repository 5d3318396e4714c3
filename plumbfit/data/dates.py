"""Dates as people write them, and as numbers in a stated unit from a stated origin."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.data.cells import matching, quoted, share
from plumbfit.data.reading import SECONDS_IN, Reading
from plumbfit.data.rows import Place
from plumbfit.errors import InputError

COMPACT = "%Y%m%d"
DURATION = r"\d+:[0-5]\d(:[0-5]\d([.,]\d+)?)?"

_TIME = r"(([T ]|,? +)\d{1,2}:\d\d.*)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_SHORT = r"^([0-9]{1,2})[./-]([0-9]{1,2})[./-]([0-9]{4})"
_STYLES = {
    "year first": rf"(\d{{4}}([./-]\d\d?[./-]\d\d?|-\d\d){_TIME}|\d{{8}}T\d{{4}}.*)",
    "year last": rf"{_SHORT[1:]}{_TIME}",
    "month named": rf"(\w+,? )?(\d\d?\w*\.?[ -])?{_MONTH}[ -](\d\d?\w*,? )?\d{{4}}{_TIME}",
    "short year": rf"\d\d?([./-])(\d\d?|{_MONTH})[./-]\d\d{_TIME}",
}
_ZONE = r".*[:T]\d\d.*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"


@dataclass(frozen=True)
class Clock:
    """How the dates in a column count as numbers.

    Attributes:
        unit: A key of `SECONDS_IN`. A year has 365.25 days.
        origin: The date that counts as zero, in ISO form. None for a column of durations.
        zoned: Whether the dates have time zones. The origin is then in UTC.
    """

    unit: str
    origin: str | None = None
    zoned: bool = False

    def __str__(self) -> str:
        return f"{self.unit} since {self.origin}{' UTC' * self.zoned}" if self.origin else self.unit

    @classmethod
    def starting(cls, earliest: pd.Timestamp | pd.Timedelta, reading: Reading) -> Self:
        """The clock that the options ask for; by default, days since the earliest day."""
        unit = reading.date_unit or "days"
        if isinstance(earliest, pd.Timedelta):
            return cls(unit)
        origin = origin_of(reading) or earliest.date().isoformat()
        return cls(unit, origin, earliest.tz is not None)

    def to_numbers(self, column: pd.Series) -> Array:
        """Dates in UTC or without a zone, or durations; or numbers that count in this way."""
        if column.dtype == np.float64:
            return column.to_numpy()
        if (column.dtype.kind == "m") != (self.origin is None):
            raise InputError(
                f"{column.name} held {'dates' if self.origin else 'durations'} before."
            )
        if self.origin:
            if (column.dt.tz is not None) != self.zoned and column.notna().any():
                then, now = ("had", "none") if self.zoned else ("had no", "one")
                raise InputError(
                    f"The dates in {column.name} {then} time zones in the first rows, and these "
                    f"have {now}. Write all of them in the same way."
                )
            column = column.dt.tz_localize(None).dt.as_unit("us") - pd.Timestamp(self.origin)
        return np.asarray(column.to_numpy() / np.timedelta64(int(SECONDS_IN[self.unit]), "s"))

    def to_dates(self, numbers: Any) -> Any:
        """datetime64 (in UTC, if zoned), or timedelta64 for durations."""
        micro = np.round(np.asarray(numbers, dtype=np.float64) * SECONDS_IN[self.unit] * 1e6)
        elapsed = micro.astype("timedelta64[us]")
        return np.datetime64(self.origin, "us") + elapsed if self.origin else elapsed


def origin_of(reading: Reading) -> str | None:
    """`date_origin` in ISO form, without a zone."""
    if reading.date_origin is None:
        return None
    origin = pd.to_datetime(reading.date_origin, format="ISO8601", utc=True, errors="coerce")
    if pd.isna(origin):
        raise InputError(f"date_origin={reading.date_origin!r} must be written as 2000-01-31.")
    return origin.tz_localize(None).isoformat().removesuffix("T00:00:00")


def is_date(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell) for pattern in (*_STYLES.values(), DURATION))


def looks_compact(values: Array) -> bool:
    """Whether numbers such as 19580329 are dates. By chance, 1 in 27 of that size would be."""
    if not len(values) or not ((values > 1700e4) & (values < 2300e4) & (values % 1 == 0)).all():
        return False
    month, day = values // 100 % 100, values % 100
    return bool(np.mean((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)) > 0.5)


def style_of(sample: Counter[str], reading: Reading) -> str | None:
    """How most of the cells write a date, if they do."""
    if reading.date_format == "none" or not sample:
        return None
    if reading.date_format:
        parsed = _parsed(pd.Series([*sample.elements()], dtype="str"), reading.date_format)
        if parsed.notna().mean() >= 0.5:
            return reading.date_format
    shares = {style: share(sample, pattern) for style, pattern in _STYLES.items()}
    return max(shares, key=shares.__getitem__) if sum(shares.values()) >= 0.5 else None


def settled(style: str, text: pd.Series, reading: Reading, place: Place) -> str:
    """The style, with the order of day and month as the whole column shows it."""
    if style == "short year":
        row = int(matching(text, _STYLES[style]).argmax())
        raise InputError(
            f"{quoted(text, row, place)}, which leaves the century and the "
            "order open. Give date_format=, such as '%d/%m/%y', '%m/%d/%y' or '%d-%b-%y'."
        )
    return _day_order(text, reading, place) if style == "year last" else style


def dates(text: pd.Series, style: str, place: Place) -> pd.Series:
    """Stripped cells, null where missing, as dates: in UTC if they have zones."""
    parsed = _parsed(text, style)
    bad = (parsed.isna() & text.notna()).to_numpy()
    if bad.any():
        raise InputError(
            f"{quoted(text, bad.argmax(), place)}, which is not a date like the "
            f"others ({style}). Mend it, or give date_format= ('none' if they are not dates)."
        )
    zoned = matching(text, _ZONE)
    if zoned.any() and (bare := ~zoned & text.notna().to_numpy()).any():
        raise InputError(
            f"{quoted(text, bare.argmax(), place)}, without the time zone that "
            "other dates in it have."
        )
    return parsed if zoned.any() else parsed.dt.tz_localize(None)


def durations(text: pd.Series, place: Place) -> pd.Series:
    """Cells such as 1:30:05 or 12:15, in hours, minutes and seconds."""
    bad = ~matching(text, DURATION) & text.notna().to_numpy()
    if bad.any():
        raise InputError(f"{quoted(text, bad.argmax(), place)}, not a time as h:mm.")
    return pd.to_timedelta(
        text.str.replace(",", ".").str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
    )


def _day_order(text: pd.Series, reading: Reading, place: Place) -> str:
    parts = text.str.extract(_SHORT).astype("float64")
    dayfirst = reading.dayfirst
    if dayfirst is None and (parts[[0, 1]] > 12).any(axis=None):
        dayfirst = bool((parts[0] > 12).sum() >= (parts[1] > 12).sum())
    if dayfirst is None:
        row = int(np.argmax(parts[0].notna().astype(int) + (abs(parts[0] - parts[1]) > 0)))
        raise InputError(
            f"{quoted(text, row, place)}, and no date there shows whether "
            "the day or the month comes first. Give dayfirst=True or dayfirst=False."
        )
    return "day first" if dayfirst else "month first"


def _parsed(text: pd.Series, style: str) -> pd.Series:
    """In UTC, with NaT for a cell that is not a date in this style."""
    if style in ("day first", "month first"):
        iso = r"\3-\2-\1" if style == "day first" else r"\3-\1-\2"
        text = text.where(matching(text, _STYLES["year last"]))
        text, style = text.str.replace(_SHORT, iso, regex=True), "year first"
    if style in _STYLES:
        # The parser would guess at anything, so it is shown only cells with one reading.
        unmistakable = f"{_STYLES['year first']}|{_STYLES['month named']}"
        text = text.where(matching(text, unmistakable))
        text, style = text.mask(matching(text, r"\d{4}[./-](1[3-9]|[2-9]\d).*")), "mixed"
    try:
        return pd.to_datetime(text, format=style, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"date_format={style!r} cannot be used: {error}.") from None

"""Dates as numbers, in a stated unit from a stated origin."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.io.reading import SECONDS_IN, Reading

_YEAR_DAYS = {"360_day": 360, "noleap": 365, "all_leap": 366}


@dataclass(frozen=True)
class Clock:
    """How the dates in a column count as numbers.

    Attributes:
        unit: A key of `SECONDS_IN`. A year has 365.25 days.
        origin: The date that counts as zero, in ISO form. None for a column of durations.
        zoned: Whether the dates have time zones. The origin is then in UTC.
        calendar: That of a climate model, such as "noleap", whose years have their own length.
        date_format: As the first fit was given it. It is tried first on later rows too.
    """

    unit: str
    origin: str | None = None
    zoned: bool = False
    calendar: str | None = None
    date_format: str | None = None

    def __str__(self) -> str:
        how = f" in the {self.calendar} calendar" if self.calendar else " UTC" * self.zoned
        return f"{self.unit} since {self.origin}{how}" if self.origin else self.unit

    @classmethod
    def starting(cls, earliest: Any, reading: Reading) -> Self:
        """The clock that the options ask for; by default, days since the earliest day."""
        unit = reading.date_unit or "days"
        given = None if reading.date_format == "none" else reading.date_format
        if isinstance(earliest, pd.Timedelta):
            return cls(unit, date_format=given)
        if calendar := getattr(earliest, "calendar", None):
            return cls(unit, origin_of(reading) or earliest.isoformat()[:10], False, calendar)
        origin = origin_of(reading) or earliest.date().isoformat()
        return cls(unit, origin, earliest.tz is not None, date_format=given)

    def to_numbers(self, column: pd.Series) -> Array:
        """Dates in UTC or without a zone, or durations; or numbers that count in this way."""
        if column.dtype == np.float64:
            return column.to_numpy()
        if self.calendar or column.dtype == object:
            return self._in_calendar(column)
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
        micro = np.round(np.asarray(numbers, dtype=np.float64) * self._seconds * 1e6)
        if self.calendar:
            return self._from_calendar(micro)
        elapsed = micro.astype("timedelta64[us]")
        return np.datetime64(self.origin, "us") + elapsed if self.origin else elapsed

    @property
    def _seconds(self) -> float:
        days = _YEAR_DAYS.get(self.calendar or "") if self.unit in ("months", "years") else None
        return SECONDS_IN[self.unit] * (days / 365.25 if days else 1)

    def _in_calendar(self, column: pd.Series) -> Array:
        import cftime

        codes, found = pd.factorize(column)
        other = {getattr(date, "calendar", self.calendar) for date in found} - {self.calendar}
        if other or column.dtype.kind == "m":
            raise InputError(
                f"{column.name} was in {self} before, and is in another calendar here."
            )
        try:
            micro = cftime.date2num([*found], f"microseconds since {self.origin}", self.calendar)
        except ValueError as error:
            raise InputError(f"{column.name} is in {self}: {error}.") from None
        return np.asarray(np.append(micro / 1e6 / self._seconds, np.nan)[codes])

    def _from_calendar(self, micro: Array) -> Any:
        """The real dates of the same names. 30 February shows as the last day of that month."""
        import cftime

        def real(count: float) -> np.datetime64:
            if not np.isfinite(count):
                return np.datetime64("NaT", "us")
            date = cftime.num2date(int(count), f"microseconds since {self.origin}", self.calendar)
            month = np.datetime64(f"{date.year:04}-{date.month:02}")
            last = (month + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
            day = min(month.astype("datetime64[D]") + np.timedelta64(date.day - 1, "D"), last)
            return np.datetime64(f"{day}T{date.isoformat().partition('T')[2]}", "us")

        distinct, codes = np.unique(micro, return_inverse=True)
        return np.array([*map(real, distinct)], "datetime64[us]")[codes].reshape(micro.shape)


def origin_of(reading: Reading) -> str | None:
    """`date_origin` in ISO form, without a zone."""
    if reading.date_origin is None:
        return None
    origin = pd.to_datetime(reading.date_origin, format="ISO8601", utc=True, errors="coerce")
    if pd.isna(origin):
        raise InputError(f"date_origin={reading.date_origin!r} must be written as 2000-01-31.")
    return origin.tz_localize(None).isoformat().removesuffix("T00:00:00")

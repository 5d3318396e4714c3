"""Times that would pass for plain numbers, labels or durations, and so give a wrong slope."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.errors import InputError, Place
from plumbfit.io.columns import dates
from plumbfit.io.columns.cells import matching, quoted

# A year and then the number of a period in it: the format, its digits, and how many a year has.
_PERIODS = (("%Y%m", 2, 12), ("%Y%q", 1, 4), ("%G%V", 2, 53), ("%Y%j", 3, 366))
# A date and a time as one number, by its count of digits.
_TIMESTAMPS = {10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# Other runs of digits: their pattern, their format, and how many values its group must take.
_DIGITS = (
    (r"([01]\d|2[0-3])[0-5]\d", "%H%M", 3),
    (r"(0?[1-9]|1[0-2])\.(?:19|20)\d\d", "%m.%Y", 3),
    (r"\d\d(0[1-9]|1[0-2])(?:[0-2]\d|3[01])", "%y%m%d", 2),
)
# Formats whose cells could pass for numbers, with the length of a cell.
_STEADY = {"%H%M": 4, "%H%M%S": 6, "%y": 2, "%y%m": 4, "%Y.%q": 6, "%d%m%Y": 8, "%m%d%Y": 8}
_OR_NUMBERS = "date_format='none' if they are plain numbers"
# The parts of a cell such as "Jan-20" or "2020 Q1", and what each is in a format.
_YEAR = r"(?<!\d)(1[7-9]|2[0-2])\d\d(?!\d)"
_PARTS = (
    (r"(?<!\d)\d\d?:\d\d:\d\d", "%H:%M:%S"),
    (r"(?<!\d)\d\d?:\d\d", "%H:%M"),
    (r"%H(\S*? ?)(?i:[ap]m)$", r"%I\1%p"),
    (r"(?<=[QqT])[1-4](?!\d)|(?<!\d)[1-4](?=Q)", "%q"),
    (r"(?<=[Ww])\d\d?(?!\d)", "%V"),
    (_YEAR, "%Y"),
    (rf"(?<![A-Za-z%])(?i:{'|'.join(dates.MONTHS)})(?![A-Za-z])", "%B"),
    (rf"(?<![A-Za-z%])(?i:{'|'.join(name[:3] for name in dates.MONTHS)})(?![A-Za-z])", "%b"),
    (r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b", "%a"),
)
_FORMAT = re.compile(r"(%[a-zA-Z]|[-–/.,' _:QqTMmWw]|FY|CY)+")
# Signs of a time in a cell for which no format is known, such as "2020H1" or "Spring 2020".
_TIMED = rf"(.*\W|[A-Z]Y)?({_YEAR}(\W.*|[HS][12])?|\d\d?:\d\d.*|{dates.MONTH}\W*\d.*)"
_TIMED += r"|FY ?\d\d|\d\d?/\d\d?"


def refuse_packed(values: Array, text: pd.Series, place: Place) -> None:
    """Numbers such as 202012 and 202101, which lie 89 apart and not 1."""
    if len(values := np.unique(values)) > 1 and (style := _packing(values)):
        raise _refusal(text, place, f"date_format={style!r}", _OR_NUMBERS)


def refuse_digits(sample: Counter[str], text: pd.Series, place: Place) -> None:
    """Numbers whose leading zeros or jumps show them to be times: 0100, 01.2021, 201231, 210101."""
    for pattern, style, varying in _DIGITS if len(sample) > 3 else ():
        if not all(re.fullmatch(pattern, cell) for cell in sample):
            continue
        parts = {re.sub(pattern, r"\1", cell) for cell in sample}
        turns = (a[4:] >= "25" and b[4:] <= "05" for a, b in pairwise(sorted(sample)))
        if len(parts) >= varying and min(parts)[0] == "0" and (style != "%y%m%d" or any(turns)):
            raise _refusal(text, place, _giving(style), _OR_NUMBERS)


def refuse_steady(text: pd.Series, place: Place) -> None:
    """Numbers whose steps are uneven, and would be even as times: 930, 945, 1000, 1015."""
    first = [str(cell).strip() for cell in text.iloc[:500]]
    if len(first) < 4 or not all(re.fullmatch(r"[0-9]{2,8}(\.[1-4])?", cell) for cell in first):
        return
    steps = Counter(np.diff([*map(float, first)]).round(3))
    if len(steps) == 1 or steps.most_common(1)[0][1] < steps.total() / 3:
        return
    for style, digits in _STEADY.items():
        padded = pd.Series([cell.zfill(digits) for cell in first], dtype="str")
        if (padded.str.len() == digits).all() and dates.share_in(padded, style) == 1:
            seconds = dates.dates(padded, style, place).diff().dt.total_seconds().to_numpy()[1:]
            seconds = seconds % 86400 if style.startswith("%H") else seconds
            if np.ptp(seconds) < 0.11 * seconds.min():  # Months differ by so much.
                raise _refusal(text, place, _giving(style), _OR_NUMBERS)


def refuse_periods(sample: Counter[str], text: pd.Series, place: Place) -> None:
    """Cells such as Jan-20, 2020 Q1 or 2001-02, if a format reads them as dates."""
    cells = pd.Series([*sample], dtype="str")
    way_out = f"write C({text.name}) for labels"
    years = cells.str.extract(r"^(\d{4})([-–/])(\d\d|\d{4})$").dropna()
    if (
        len(years) == len(cells) > 1
        and ((years[0].astype(int) + 1) % 100 == years[2].astype(int) % 100).all()
    ):
        mark = years[1].iloc[0]
        months = f", date_format='%Y{mark}%m' for months" * bool(years[2].astype(int).max() <= 12)
        raise _refusal(text, place, f"date_format='%Y{mark}%y' for seasons{months}", way_out)
    style = _format_of(next(iter(sample)))
    if style and not dates.is_date(cells.iloc[0]) and dates.share_in(cells, style) > 0.5:
        raise _refusal(text, place, _giving(style), way_out)
    is_each_new = len(sample) == sample.total() > 3 and not dates.is_date(cells.iloc[0])
    if is_each_new and all(re.fullmatch(_TIMED, cell) for cell in sample):
        raise _refusal(text, place, "their date_format= or rewrite them as 2020-01-31", way_out)


def refuse_midnight(text: pd.Series, place: Place) -> None:
    """Times that would be in order, if the clock started again from zero where they jump."""
    rows = np.flatnonzero(matching(text, dates.DURATION))[:10_000]
    hours = dates.durations(text.iloc[rows], place).to_numpy() / np.timedelta64(1, "h")
    if len(hours) < 3 or hours.max() >= 60:
        return
    turn = 12 if 1 <= hours.min() < hours.max() < 13 else 24 if hours.max() <= 24 else 60
    for steps in (np.diff(hours), -np.diff(hours)):
        if (jumps := steps < -turn / 2).any() and np.mean(steps % turn < turn / 2) > 0.9:
            raise InputError(
                f"{quoted(text, rows[jumps.argmax() + 1], place)}, after "
                f"{text.iloc[rows[jumps.argmax()]]!r}, so the clock may have started again. Write "
                f"the date with each time, or count on past {turn}:00. If only the time of day "
                "matters, give date_format='%H:%M'."
            )


def _packing(values: Array) -> str | None:
    """The format of sorted, distinct numbers, if they all look like a year with more digits."""
    if np.abs(values * 100 - np.round(values * 100)).max() < 1e-6 and (values % 1).any():
        whole = np.round(values * 100)
        return "%Y.%m" if {12, 1} <= {*whole % 100} and _packing(whole) == "%Y%m" else None
    digits = len(f"{values[0]:.0f}")
    if digits in _TIMESTAMPS and len(values) > 2:
        days, times = np.divmod(values * 10 ** (14 - digits), 1e6)
        is_time = (times < 24e4) & (times % 1e4 < 6000) & (times % 100 < 60)
        # Seconds since 1970 have ten digits too, and stay below 1900000000 until 2030.
        is_stamp = days[0] > 1900e4 and is_time.all() and dates.looks_compact(days, 1.0)
        return _TIMESTAMPS[digits] if is_stamp else None
    for style, places, count in _PERIODS:
        year, period = np.divmod(values, 10**places)
        in_range = 1700 < year[0] < year[-1] < 2300 and ((period >= 1) & (period <= count)).all()
        if in_range and not (values % 1).any():
            # Many numbers are a year and a week by chance, so these must show the turn of a year.
            is_turn = (period[:-1] >= 0.75 * count) & (period[1:] <= 0.25 * count)
            if (is_turn & (np.diff(year) == 1)).any() or (count == 12 and len(values) > 2):
                return style
    return None


def _format_of(cell: str) -> str | None:
    """The format that the parts of a cell suggest, such as "%b-%y" for Jan-20."""
    for pattern, code in _PARTS:
        cell = re.sub(pattern, code, cell, count=1)
    number = "%y" if "%Y" not in cell else "%d" if re.search("%[bB]", cell) else "%m"
    cell = re.sub(r"(?<!\d)\d\d?(?!\d)", number, cell, count=1)
    cell = cell.replace("%Y", "%G") if "%V" in cell else cell
    has_year = re.search("%[YGp]", cell) or ("%y" in cell and re.search("%[bBq]", cell))
    return cell if has_year and _FORMAT.fullmatch(cell) else None


def _giving(style: str) -> str:
    """The option that reads this format, for a message."""
    if not re.search("%[YyG]", style):
        return f"date_format={style!r} for times of day (add the date if they pass midnight)"
    may_be_day = re.fullmatch(r"%[bBy]\W?%[bBy]", style)
    return f"date_format={style!r}{' if that number is the year' if may_be_day else ''}"


def _refusal(text: pd.Series, place: Place, as_dates: str, otherwise: str) -> InputError:
    return InputError(
        f"{quoted(text, text.notna().to_numpy().argmax(), place)}, and its cells may be dates. "
        f"Give {as_dates}, or {otherwise}."
    )

"""Dates as people write them."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plumbfit.arrays import Array
from plumbfit.errors import InputError, Place
from plumbfit.io.columns.cells import matching, quoted, share
from plumbfit.io.reading import Reading

COMPACT = "%Y%m%d"
DURATION = r"\d+:[0-5]\d(:[0-5]\d([.,]\d+)?|\.\d+)?"
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_TIME = r"(([T ]|,? +)\d{1,2}:\d\d.*)?"
MONTH = rf"(?i:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)\.?"
_DAY = r"(?:st|nd|rd|th)?"
_NAMED = (
    rf"^(?:[A-Za-z]+,? )??(?:(?P<before>\d\d?){_DAY}\.?[ -])?(?P<month>{MONTH})[ -]"
    rf"(?:(?P<after>\d\d?){_DAY},? )?(?P<year>\d{{4}})(?:(?:T|,? +)(?P<time>\d\d?:\d\d.*))?$"
)
_YEAR_LAST = r"^([0-9]{1,2})[./-]([0-9]{1,2})[./-]([0-9]{4})"
# The ways to write a date that need no date_format=, and one that is refused without it.
_STYLES = {
    "year first": rf"(\d{{4}}([./-]\d\d?[./-]\d\d?|-\d\d){_TIME}|\d{{8}}T\d{{4}}.*)",
    "year last": rf"{_YEAR_LAST[1:]}{_TIME}",
    "month named": _NAMED[1:-1],
    "short year": rf"\d\d?([./-])(\d\d?|{MONTH})[./-]\d\d{_TIME}",
}
_ZONE = r".*[:T]\d\d.*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"


def is_date(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell) for pattern in (*_STYLES.values(), DURATION))


def looks_compact(values: Array, least: float = 0.51) -> bool:
    """Whether numbers such as 19580329 are dates. By chance, 1 in 27 of that size would be."""
    if not len(values) or not ((values > 1700e4) & (values < 2300e4) & (values % 1 == 0)).all():
        return False
    month, day = values // 100 % 100, values % 100
    return bool(np.mean((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)) >= least)


def share_in(text: pd.Series, style: str) -> float:
    """The fraction of the cells that are dates in this style."""
    return float(_parsed(text, style).notna().mean())


def style_of(sample: Counter[str], reading: Reading) -> str | None:
    """How most of the cells write a date, if they do."""
    if reading.date_format == "none" or not sample:
        return None
    given = reading.date_format
    if given and share_in(pd.Series([*sample.elements()], dtype="str"), given) >= 0.5:
        return given
    shares = {style: share(sample, pattern) for style, pattern in _STYLES.items()}
    return max(shares, key=shares.__getitem__) if sum(shares.values()) >= 0.5 else None


def with_day_order(style: str, text: pd.Series, reading: Reading, place: Place) -> str:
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


def durations(text: pd.Series, place: Place, minutes_first: bool = False) -> pd.Series:
    """Cells such as 1:30:05 or 12:15, in hours, minutes and seconds. 12:15.5 has no hours."""
    bad = ~matching(text, DURATION) & text.notna().to_numpy()
    if bad.any():
        raise InputError(f"{quoted(text, bad.argmax(), place)}, not a time as h:mm.")
    text = text.str.replace(",", ".")
    is_short = matching(text, r"\d+:[\d.]+")
    lacks_hours = is_short & (minutes_first | matching(text, r".*\..*"))
    return pd.to_timedelta(text.mask(is_short, text + ":00").mask(lacks_hours, "0:" + text))


def _day_order(text: pd.Series, reading: Reading, place: Place) -> str:
    parts = text.str.extract(_YEAR_LAST).astype("float64")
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
        text, style = text.str.replace(_YEAR_LAST, iso, regex=True), "year first"
    if style in _STYLES:
        # The parser would guess at anything, so it is shown only cells with one reading.
        is_plain = matching(text, _STYLES["year first"])
        text = text if is_plain.all() else text.where(is_plain, _with_month_number(text))
        text = text.mask(matching(text, r"\d{4}[./-](1[3-9]|[2-9]\d).*"))
        return _parsed_year_first(text)
    if style.startswith("%Y") and "%y" in style:  # A season counts from its first year.
        text, style = text.str.extract(r"^(\d{4})\D\d+$")[0], "%Y"
    elif "%V" in style and not re.search("%[uaAw]", style):  # A week counts from its Monday.
        text, style = text + " 1", f"{style} %u"
    elif style == "%Y.%m":  # As a number, October has lost its zero.
        text = text.str.replace(r"\.1$", ".10", regex=True)
    try:
        parsed = pd.to_datetime(text, format=style.replace("%q", "%m"), utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"date_format={style!r} cannot be used: {error}.") from None
    if "%q" not in style:
        return parsed
    first_days = {"year": parsed.dt.year, "month": 3 * parsed.dt.month - 2, "day": 1}
    return pd.to_datetime(pd.DataFrame(first_days), utc=True, errors="coerce")


def _parsed_year_first(text: pd.Series) -> pd.Series:
    """AM and PM are applied here, since pandas would read such cells one by one, slowly."""
    twelve = matching(text, r"\S+ +(0?[1-9]|1[0-2]):[0-9:.]+ ?(?i:[ap]m)")
    if not twelve.any():
        return pd.to_datetime(text, format="mixed", utc=True, errors="coerce")
    bare = text.mask(twelve, text.str.slice(0, -2).str.rstrip())
    parsed = pd.to_datetime(bare, format="mixed", utc=True, errors="coerce")
    halves = twelve * (matching(text, "(?i).*pm").astype(int) - (parsed.dt.hour == 12).to_numpy())
    return pd.Series(parsed + halves * np.timedelta64(12, "h"))


def _with_month_number(text: pd.Series) -> pd.Series:
    """Dates with the name of a month, rewritten in the form that pandas reads quickly."""
    parts = pc.extract_regex(pa.array(text).cast(pa.string()), _NAMED)
    before, name, after, year, time = (pc.struct_field(parts, k) for k in range(5))
    names = pa.array([month[:3] for month in MONTHS])
    number = pc.index_in(pc.ascii_lower(pc.utf8_slice_codeunits(name, 0, 3)), names)
    month = pa.array([f"{k:02}" for k in range(1, 13)]).take(number)
    day = pc.binary_join_element_wise(before, after, "")
    day = pc.if_else(pc.equal(day, ""), "01", pc.ascii_lpad(day, 2, "0"))
    date = pc.binary_join_element_wise(year, month, day, "-")
    joined = pc.ascii_rtrim(pc.binary_join_element_wise(date, time, " "), " ")
    return pd.Series(pd.array(joined, dtype="str"), text.index)

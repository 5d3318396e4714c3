"""Numbers as people write them, and the marks for a missing one."""

import re
from collections import Counter
from collections.abc import Callable, Set

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plumbfit.arrays import Array
from plumbfit.errors import InputError, Place

# Missing in any column of a file. The others could be labels, and are missing only among numbers.
MISSING_LABEL = r"(?:|(?i:n/a|#n/a|<na>)|NaN|nan|NAN|NaT|NULL|\\N)"
MISSING = (
    rf"(?:{MISSING_LABEL}|(?i:na|nan|nat|null|none|nil|missing|n\.a\.?|n\.d\.|-nan|#nv)"
    r"|[*?._–—-]+)"
)
_MISSING = re.compile(MISSING)
# A number and a few other signs, as 12%, <0.5, $3, 1.2 kg or 1..2; or a number and its error.
NUMBER_LIKE = (
    r"[<>=~≈≤≥$€£¥('+−-]*\s?[.,]?\d[\d.,'’\s]{0,400}([eEdD][+−-]?\d+)?"
    r"(\s?[^\s\d]{0,5}|\s\w+/\S+|\s?(±|\+/?-|\(\d+\)).*)"
)

# For each decimal mark, the mark between thousands.
_OTHER = {".": ",", ",": "."}
# Thousands that are set off by spaces or apostrophes.
_SPACED = "[+-]?\\d{1,3}([ '’\xa0\u202f\u2009]\\d{3})+([.,]\\d*)?"
# 1.234 and 1,234 are numbers under either decimal mark, and differ by a factor of 1000.
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def _number(decimal: str) -> str:
    point, group = re.escape(decimal), re.escape(_OTHER[decimal])
    plain = rf"(\d+({point}\d*)?|{point}\d+)([eEdD][+-]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d*)?"
    return rf"[+-]?({plain}|{grouped}|(?i:inf|infinity))".replace(r"\d", "[0-9]")


_NUMBER = {decimal: _number(decimal) for decimal in _OTHER}


def matching(text: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match in full. pandas would leave some of these patterns to Python's `re`."""
    found = pc.match_substring_regex(pa.array(text), f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False))


def share(sample: Counter[str], pattern: str) -> float:
    """The fraction of the counted cells that match in full."""
    match = re.compile(pattern).fullmatch
    return sum(count for cell, count in sample.items() if match(cell)) / sample.total()


def quoted(text: pd.Series, row: int | np.integer, place: Place) -> str:
    """A cell and where it is, to begin a message."""
    return f"{text.name} has {str(text.iloc[int(row)]).strip()[:120]!r} in {place(int(row))}"


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_number(cell: str) -> bool:
    return bool(decimals_of(cell))


def decimals_of(cell: str) -> set[str]:
    """The decimal marks under which the cell is a number."""
    cell = cell.replace("−", "-")
    return {decimal for decimal, pattern in _NUMBER.items() if re.fullmatch(pattern, cell)}


def rough_number(cell: str) -> float:
    """The value of a cell taken alone, or NaN. A lone comma counts as a decimal mark."""
    cell = cell.replace("−", "-")
    is_grouped = "." in cell and cell.rfind(",") < cell.rfind(".")
    try:
        if "," in cell:
            cell = cell.replace(",", "") if is_grouped else cell.replace(".", "").replace(",", ".")
        return float(cell)
    except ValueError:
        return np.nan


def numbers(
    text: pd.Series,
    given: str | None,
    signs: frozenset[str],
    place: Place,
    advice: Callable[[int], str],
) -> Array:
    """Stripped cells as correctly rounded floats, and NaN where one is missing.

    Args:
        given: The decimal mark, if the user gave it.
        signs: The decimal marks that the rest of the file shows signs of.
        advice: What to do about the cell at a position, if it is not a number.
    """
    expected = {given} if given else signs
    if (values := _plain_numbers(text, expected)) is not None:
        return values
    text = text.mask(matching(text, MISSING))
    if (values := _plain_numbers(text, expected)) is not None:
        return values
    text = plain = text.str.replace("−", "-")
    if (spaced := matching(text, _SPACED)).any():
        plain = text.mask(spaced, text.str.replace("[^0-9.,+-]", "", regex=True))
    fits = {mark: matching(plain, _NUMBER[mark]) | plain.isna().to_numpy() for mark in _OTHER}
    decimal = given or max(fits, key=lambda mark: (fits[mark].sum(), signs == {mark}))
    if not fits[decimal].all():
        row = int(fits[decimal].argmin())
        has_other_mark = fits[_OTHER[decimal]][row]
        mark = f"The decimal mark in this column is {decimal!r}. " if has_other_mark else ""
        raise InputError(f"{quoted(text, row, place)}, which is not a number. {mark}{advice(row)}")
    if given is None:
        _check_unambiguous(plain, decimal, signs, not fits[_OTHER[decimal]].all(), place)
    plain = plain.str.replace(_OTHER[decimal], "").str.replace(decimal, ".")
    return _cast(plain.str.replace("[dD]", "e", regex=True).str.removeprefix("+"))


def _plain_numbers(text: pd.Series, marks: Set[str]) -> Array | None:
    """The quick way, where the decimal mark is beyond doubt and no cell needs tidying."""
    if marks == {","} and not text.str.contains(".", regex=False).any():
        text = text.str.replace(",", ".")
    elif marks != {"."}:
        return None
    try:
        return _cast(text)
    except pa.ArrowInvalid:
        return None


def _check_unambiguous(
    text: pd.Series, decimal: str, signs: frozenset[str], shown: bool, place: Place
) -> None:
    """Refuse 1.234 or 1,234 unless something settles it. `shown`: the column proves `decimal`."""
    either = matching(text, _EITHER)
    if not either.any():
        return
    doubtful = either & text.str.contains(_OTHER[decimal], regex=False).to_numpy()
    # Only a cell such as 1,234.5 or 1,234,567 proves a thousands mark: a lone 3,4 may be a slip.
    if doubtful.any() and matching(text, r".*[.,]\d{3}[.,].*").any():
        return
    if not doubtful.any():
        if shown or signs == {decimal}:
            return
        if not signs and decimal == "." and not matching(text, r"[+-]?\d{3}").any():
            return
        doubtful = either
    row = int(doubtful.argmax())
    cell = text.iloc[row]
    mark = "." if "." in cell else ","
    raise InputError(
        f"{quoted(text, row, place)}, which could be {cell.replace(mark, '.')} or "
        f"{cell.replace(mark, '')}. Give decimal={mark!r} for the first, or thousands={mark!r} "
        "for the second."
    )


def _cast(text: pd.Series) -> Array:
    return np.asarray(pa.array(text).cast(pa.float64()), dtype=np.float64)

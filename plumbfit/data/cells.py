"""Numbers as people write them, and the marks for a missing one."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from plumbfit.arrays import Array
from plumbfit.data.rows import Place
from plumbfit.errors import InputError

# Missing in any column of a file. The others could be labels, and are missing only among numbers.
MISSING_LABEL = r"(?i:|n/?a|nan|nat|null|<na>|#n/a|\\N)"
MISSING = rf"(?:{MISSING_LABEL}|(?i:none|nil|missing|n\.a\.?|n\.d\.|-nan|#nv|[*?._–—-]+))"
# Starts like a number and goes on to a few other signs at most: 12%, <0.5, $3, 1.2 kg, 1..2.
NUMBER_LIKE = r"[<>=~≈≤≥$€£¥('+−-]*\s?[.,]?\d[\d.,'’ ]*([eEdD][+−-]?\d+)?\s?[^\s\d]{0,5}"

PLAIN = r"[+-]?\d*[.,]?\d*([eE][+-]?\d+)?"

_OTHER = {".": ",", ",": "."}
_SPACED = "[+-]?\\d{1,3}([ '’\xa0\u202f\u2009]\\d{3})+([.,]\\d*)?"
# 1.234 and 1,234 are numbers under either decimal mark, and differ by a factor of 1000.
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def _number(decimal: str) -> str:
    point, group = re.escape(decimal), re.escape(_OTHER[decimal])
    plain = rf"(\d+{point}?\d*|{point}\d+)([eEdD][+-]?\d+)?"
    return rf"[+-]?({plain}|[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d*)?|(?i:inf|infinity))"


_NUMBER = {decimal: _number(decimal) for decimal in _OTHER}


def is_number(cell: str) -> bool:
    return bool(decimals_of(cell))


def decimals_of(cell: str) -> set[str]:
    """The decimal marks under which the cell is a number."""
    cell = cell.replace("−", "-")
    return {decimal for decimal, pattern in _NUMBER.items() if re.fullmatch(pattern, cell)}


def numbers(text: pd.Series, given: str | None, signs: frozenset[str], place: Place) -> Array:
    """Stripped cells as correctly rounded floats, and NaN where one is missing.

    Args:
        given: The decimal mark, if the user gave it.
        signs: The decimal marks that the rest of the file shows signs of.
    """
    if given == "." or (given is None and signs == {"."}):
        try:
            return _cast(text)
        except pa.ArrowInvalid:
            pass
    text = text.mask(text.str.fullmatch(MISSING)).str.replace("−", "-")
    spaced = text.str.fullmatch(_SPACED)
    plain = (
        text.mask(spaced, text.str.replace(r"[^\d.,+-]", "", regex=True)) if spaced.any() else text
    )
    fits = {mark: plain.str.fullmatch(_NUMBER[mark]) | plain.isna() for mark in _OTHER}
    decimal = given or max(fits, key=lambda mark: (fits[mark].sum(), signs == {mark}))
    if not fits[decimal].all():
        row = int(fits[decimal].to_numpy().argmin())
        advice = (
            f"The decimal mark in this column is {decimal!r}."
            if fits[_OTHER[decimal]].iloc[row]
            else "Mend the cell, or give missing= that mark if it stands for a missing value. "
            f"If the column holds labels, write C({text.name})."
        )
        raise InputError(
            f"{text.name} has {text.iloc[row]!r} in {place(row)}, which is not a number. {advice}"
        )
    if given is None:
        _check_unambiguous(plain, decimal, signs, not fits[_OTHER[decimal]].all(), place)
    plain = plain.str.replace(_OTHER[decimal], "").str.replace(decimal, ".")
    return _cast(plain.str.replace("[dD]", "e", regex=True).str.removeprefix("+"))


def _check_unambiguous(
    text: pd.Series, decimal: str, signs: frozenset[str], shown: bool, place: Place
) -> None:
    """Refuse 1.234 or 1,234 unless something settles it. `shown`: the column proves `decimal`."""
    either = text.str.fullmatch(_EITHER)
    if not either.any():
        return
    doubtful = either & text.str.contains(_OTHER[decimal], regex=False)
    # One slip of the finger must not turn every other cell into thousands.
    if doubtful.any() and text.str.contains(r"[.,]\d{3}[.,]").any():
        return
    if not doubtful.any():
        if shown or signs == {decimal}:
            return
        if not signs and decimal == "." and not text.str.fullmatch(r"[+-]?\d{3}").any():
            return
        doubtful = either
    row = int(doubtful.to_numpy().argmax())
    cell = text.iloc[row]
    mark = "." if "." in cell else ","
    raise InputError(
        f"{text.name} has {cell!r} in {place(row)}, which could be {cell.replace(mark, '.')} or "
        f"{cell.replace(mark, '')}. Give decimal={mark!r} for the first, or thousands={mark!r} "
        "for the second."
    )


def _cast(text: pd.Series) -> Array:
    return np.asarray(pa.array(text).cast(pa.float64()), dtype=np.float64)

"""Fill values stand for a missing one. A file may declare them, and some are customary."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.errors import InputError, Place
from plumbfit.io.columns import cells
from plumbfit.io.reading import Reading
from plumbfit.io.table import Fills

_NUMBER = r"(?<![\w.])[-−+]?\d{1,40}(?:\.\d+|,9+\b)?(?:[eE][-+]?\d+)?(?!\w|\.\d)"
_ABOUT_MISSING = re.compile(
    r"(?i:missing|fill.?val|no.?data|undefined|not (available|measured|observed)|invalid|na.?val"
    r"|\bgaps?\b.*\b(coded|marked|shown)|sentinel|bad.?(val|flag|data)|null.?val"
    r"|fehlwert|fehlend)|NaN"
)
_KIND = r"(?:missing|fill|null|no.?data)[ _]?(?:data |value )?"
# A clause that declares a fill value for every column. "Missing values: 3" may be a count.
_DECLARATION = re.compile(
    rf"(?i)[^\w-]*_?(?:(?:{_KIND}(?:values(?= *[:=] *-)|value|code|flag|indicator)|nodata)(?: is)?"
    rf"""[\s:=,;|"']*({_NUMBER})|({_NUMBER}) ?= ?(?:missing|no data))[\s,;|"'.)]*"""
)
# A number that a clause about missing values may be declaring, as in "coded as 0".
_HINTED = re.compile(
    rf"(?i)(?:[:=,|]|\b(?:as|by|is|are|to)\b)\s*({_NUMBER})"
    rf"|({_NUMBER})\s*(?:=|means|denotes|indicates|marks)"
)
# Runs of 9, 8 or 7, the extremes of integer types, and the defaults of loggers and libraries.
_CUSTOMARY = re.compile(
    r"-?9{2,}(\.9+)?|-9(\.9+)?|-?(7{4,}|8{4,})(\.[78]+)?|-(777|888)(\.[78]+)?"
    r"|-999\.25|-9{2,}[78]|-?9{3,}0{5,}|-?3276\.?[78]|6553\.?5|-6999|7999|-?10{10}|4294967295"
    r"|-?214748364[78]|-?(1|9\.9+1?)e\+(19|[23]\d|99)|-?(9\.969|3\.40|1\.701)\d*e\+3[68]"
)
# R and databases write these for a missing label. They are also Namibia, or a genotype.
DOUBTFUL_LABELS = ("NA", "na", "null")


def declared_in(lines: Iterable[str], known: Fills) -> Fills:
    """What is `known`, and what titles, comments and footers add, as "# missing: -999" does."""
    declared, hinted = {*known.declared}, {*known.hinted}
    # A line that ends in a colon runs on into the next.
    text = re.sub(r":[ \t]*\n[#%/ \t]*", ": ", "\n".join(line[:1000] for line in lines))
    for clause in filter(_ABOUT_MISSING.search, re.split(r"[;.] |\n", text)):
        found = {*map(cells.rough_number, re.findall(_NUMBER, clause))}
        declared |= {n for n in found if n <= -99 and _is_customary(n)}
        if defined := _DECLARATION.fullmatch(clause):
            declared.add(cells.rough_number(defined[1] or defined[2]))
        hinted |= {n for n in found if n < 0 or _is_customary(n)}
        hinted |= {cells.rough_number(a or b) for a, b in _HINTED.findall(clause)}
    return Fills(frozenset(declared), frozenset(hinted - declared), known.marks)


def without_fills(values: Array, name: str, fills: Fills, reading: Reading, place: Place) -> Array:
    """NaN for the file's own fill values. One that only may be a fill value is refused."""
    real = {*map(cells.rough_number, reading.real_marks)}
    if declared := fills.declared - real:
        values = np.where(np.isin(values, [*declared]), np.nan, values)
    for value in [value for value in _far_outside(values) if value not in real]:
        if value not in fills.hinted:
            why = "is a customary mark for a missing value, and lies far from the other values"
            raise _refusal(name, value, why, reading, place(int((values == value).argmax())))
        values = np.where(values == value, np.nan, values)
    for hint in sorted(fills.hinted - real):
        if (found := values == hint).any():
            why = "the file names where it speaks of missing values"
            raise _refusal(name, hint, why, reading, place(int(found.argmax())))
    return values


def without_missing_labels(
    text: pd.Series, fills: Fills, reading: Reading, place: Place
) -> pd.Series:
    """NA is missing if the file has it among numbers too, and no other label is a short code."""
    for mark in DOUBTFUL_LABELS:
        if mark not in reading.real_marks and (found := (text == mark).to_numpy()).any():
            codes = cells.matching(text, r"[A-Z][A-Za-z]|[A-Z]{3,5}|[a-z]{2}") & ~found
            if fills.is_label_doubted and (mark not in fills.marks or codes.any()):
                raise InputError(
                    f"{cells.quoted(text, found.argmax(), place)}, which may be a label or a "
                    f"missing one. Give {reading.adding('real', mark)} to keep it, or "
                    f"{reading.adding('missing', mark)} to leave such rows out."
                )
            text = text.mask(found)
    return text


def _far_outside(values: Array) -> list[float]:
    """The customary fill values at either end of a column that stand apart from the rest."""
    ends, rest = list[float](), values
    while len(rest):
        low, high = float(np.fmin.reduce(rest)), float(np.fmax.reduce(rest))
        if not (found := [end for end in {low, high} if _is_customary(end)]):
            break
        ends, rest = ends + found, rest[~np.isin(rest, found) & ~np.isnan(rest)]
    if not len(rest):
        return [end for end in ends if end <= -999 or (end >= 1e19 and not ends[1:])]

    def is_far(end: float) -> bool:
        gap = max(low - end, end - high)
        if end >= 9e9:  # Such a number may be the last step of a logarithmic series.
            return end > 1e6 * max(-low, high)
        if end <= -99 and low >= 0:
            return True
        # 99 and -9 are common as real values, so they must stand further off.
        if -99 < end < 999:
            return len(rest) > 3 and gap > max(3 * (high - low), abs(end) / 2)
        return gap > max(high - low, abs(end)) / 2

    return sorted(filter(is_far, ends))


def _is_customary(value: float) -> bool:
    # In single precision -99.9 is -99.90000153.
    return bool(
        _CUSTOMARY.fullmatch(f"{value:.7g}" if value % 1 or abs(value) > 1e15 else f"{value:.0f}")
    )


def _refusal(name: str, value: float, why: str, reading: Reading, where: str) -> InputError:
    shown = repr(value).removesuffix(".0")
    return InputError(
        f"{name} has {shown} in {where}, which {why}. Give {reading.adding('missing', shown)} to "
        f"leave such rows out, or {reading.adding('real', shown)} if it is a real value."
    )

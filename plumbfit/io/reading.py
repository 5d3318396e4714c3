"""The keywords that say how to read a table."""

import csv
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Self

from plumbfit.errors import InputError, listing, suggestion

SECONDS_IN = {
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": 86400.0,
    "weeks": 7 * 86400.0,
    "months": 365.25 / 12 * 86400.0,
    "years": 365.25 * 86400.0,
}


def _option(kind: type, text: str, choices: tuple[str, ...] = ()) -> Any:
    return field(default=None, metadata={"type": kind, "help": text, "choices": choices})


@dataclass(frozen=True)
class Reading:
    """What `fit`, `predict` and `update` take as `**reading`. None leaves it to the data.

    Each field's metadata holds its `type`, its `help` and its `choices`, if it has any.
    """

    sep: str | None = _option(str, "What separates the cells: one character, 'tab' or 'space'.")
    decimal: str | None = _option(str, "The decimal mark.", (".", ","))
    thousands: str | None = _option(str, "The mark between thousands.", (",", ".", " ", "'"))
    header: int | None = _option(int, "The line that holds the names, from 1; 0 if none does.")
    columns: str | None = _option(str, "The names of all the columns, with commas between.")
    lines: str | None = _option(str, "The only lines that hold rows, such as 12-40 or 12-.")
    skip: str | None = _option(str, "Lines to leave out, such as 3,9-11, or their label.")
    encoding: str | None = _option(str, "The encoding, if not UTF-8, UTF-16 or Windows-1252.")
    sheet: str | None = _option(str, "The name of the sheet in a workbook.")
    missing: str | None = _option(str, "More marks for a missing value, with spaces between.")
    real: str | None = _option(
        str, "Cells that are data though they look otherwise, such as -999, NA or Total."
    )
    ignore_case: bool | None = _option(bool, "Whether North and north are the same label.")
    dayfirst: bool | None = _option(bool, "Whether 03/04/2020 is 3 April, and not 4 March.")
    date_format: str | None = _option(
        str, "How dates are written, such as %d.%m.%y; 'none' keeps 20200403 a number."
    )
    date_unit: str | None = _option(
        str, "The unit in which dates are counted; by default, days.", tuple(SECONDS_IN)
    )
    date_origin: str | None = _option(
        str, "The date that counts as zero, such as 2000-01-01; by default, the earliest day."
    )
    stream: bool | None = _option(
        bool, "Whether to keep only a summary and a sample of the rows; by default, if large."
    )

    @classmethod
    def of(cls, keywords: Mapping[str, Any] | None) -> Self:
        """Check the user's keywords."""
        known = {option.name: option.metadata for option in fields(cls)}
        given = {}
        for name, value in (keywords or {}).items():
            if name not in known:
                raise InputError(
                    f"Unknown option {name}=.{suggestion(name, known)} "
                    f"The options for reading data are {listing(known)}."
                )
            if value is not None:
                given[name] = _checked(name, value, known[name])
        reading = cls(**given)
        if reading.decimal and reading.decimal == reading.thousands:
            raise InputError(f"decimal= and thousands= cannot both be {reading.decimal!r}.")
        return reading

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark, as given or as implied by the mark between thousands."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")

    @property
    def missing_marks(self) -> tuple[str, ...]:
        return _items(self.missing, " ")

    @property
    def real_marks(self) -> tuple[str, ...]:
        return _items(self.real, " ")

    @property
    def names(self) -> tuple[str, ...]:
        """Those in `columns`."""
        return _items(self.columns, "," if "," in (self.columns or "") else " ")

    @property
    def first_line(self) -> int:
        """No row lies above this line."""
        return min((first for first, _ in _spans(self.lines)), default=1)

    @property
    def skipped_labels(self) -> frozenset[str]:
        """The cells by which `skip` names rows."""
        return frozenset(filter(_is_label, _items(self.skip, ",")))

    def skips(self, first: int, last: int) -> bool:
        """Whether `skip` names any line from `first` to `last`."""
        return any(low <= last and first <= high for low, high in _spans(self.skip))

    def takes(self, first: int, last: int) -> bool:
        """Whether `lines` and `skip` let every line from `first` to `last` be a row."""
        within = any(low <= first and last <= high for low, high in _spans(self.lines or "1-"))
        return within and not self.skips(first, last)

    def adding(self, option: str, *values: object) -> str:
        """For a message: `skip`, `missing` or `real` as it was given, with more values."""
        given = getattr(self, option)
        sep = "," if option == "skip" else " "
        return f"{option}={(given + sep if given else '') + _joined(values, sep)!r}"

    def refuse(self, options: Iterable[str], reason: str) -> None:
        """Refuse any of `options` that was given."""
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"{option}= {reason}.")


@lru_cache(maxsize=64)
def _items(text: str | None, sep: str) -> tuple[str, ...]:
    """An item that holds the separator stands between double quotes."""
    rows = csv.reader((text or "").strip().splitlines(), delimiter=sep, skipinitialspace=True)
    return tuple(item.strip() for row in rows for item in row)


def _joined(items: Iterable[object], sep: str) -> str:
    texts = (str(item) for item in items)
    return sep.join('"{}"'.format(t.replace('"', '""')) if {sep, '"'} & {*t} else t for t in texts)


def _is_label(item: str) -> bool:
    return item[:1].isalpha()


@lru_cache(maxsize=64)
def _spans(text: str | None) -> tuple[tuple[int, float], ...]:
    """The first and last line of each range in "3,9-11,40-". None at all if one is malformed."""
    ranges = " ".join(item for item in _items(text, ",") if not _is_label(item)).split()
    parts = [re.fullmatch(r"(\d{1,15})(-(\d{0,15}))?", part) for part in ranges]
    spans = [(int(p[1]), float(p[3] or math.inf if p[2] else p[1])) for p in parts if p]
    is_sound = len(spans) == len(parts) and all(0 < first <= last for first, last in spans)
    return tuple(spans) if is_sound else ()


def _checked(name: str, value: Any, about: Mapping[str, Any]) -> Any:
    if name in ("missing", "real", "columns", "lines", "skip"):
        if isinstance(value, range) and value.step == 1 and name in ("lines", "skip"):
            value = f"{value.start}-{value.stop - 1}"
        elif isinstance(value, Iterable) and not isinstance(value, str):
            items = list(value)
            # A lone name is quoted as if at spaces, since no comma shows that it is one name.
            is_spaced = name in ("missing", "real") or (name == "columns" and not items[1:])
            value = _joined(items, " " if is_spaced else ",")
        value = str(value).strip()
    elif name == "date_origin":
        value = str(value)
    elif name == "date_unit" and f"{value}s" in SECONDS_IN:
        value = f"{value}s"
    elif name == "sep" and isinstance(value, str):
        value = {"tab": "\t", r"\t": "\t", "space": " ", r"\s+": " "}.get(value, value)
    if about["choices"] and value not in about["choices"]:
        raise InputError(f"{name}= must be one of {listing(about['choices'])}, not {value!r}.")
    if (
        type(value) is not about["type"]
        or (name == "sep" and (len(value) != 1 or value in '"\r\n'))
        or (name == "header" and value < 0)
        or (name == "lines" and (not _spans(value) or any(map(_is_label, _items(value, ",")))))
        or (name == "skip" and not _spans(value) and not all(map(_is_label, _items(value, ","))))
    ):
        raise InputError(f"{name}={value!r} cannot be used. {about['help']}")
    if name == "encoding":
        try:
            "a".encode(value)
        except LookupError:
            raise InputError(f"encoding={value!r} is not a known encoding.") from None
    return value

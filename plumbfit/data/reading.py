"""The keywords that say how to read a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from plumbfit.errors import InputError, listing, suggestion

SECONDS_IN = {
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": 86400.0,
    "weeks": 7 * 86400.0,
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
    encoding: str | None = _option(str, "The encoding of a text file that is not UTF-8.")
    sheet: str | None = _option(str, "The name of the sheet in a workbook.")
    missing: str | None = _option(str, "More marks for a missing value, with spaces between.")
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


def _checked(name: str, value: Any, about: Mapping[str, Any]) -> Any:
    if name == "missing" and isinstance(value, list | tuple | set):
        value = " ".join(map(str, value))
    elif name in ("missing", "date_origin"):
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
    ):
        raise InputError(f"{name}={value!r} cannot be used. {about['help']}")
    if name == "encoding":
        try:
            "a".encode(value)
        except LookupError:
            raise InputError(f"encoding={value!r} is not a known encoding.") from None
    return value

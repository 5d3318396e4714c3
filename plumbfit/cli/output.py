"""What a command has to say, for a person or for a program."""

import json
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from plumbfit.errors import InputError
from plumbfit.text import as_text, printable_lines

if TYPE_CHECKING:
    import pandas as pd

_PIPE_WIDTH = 120


class Status(IntEnum):
    """Exit statuses. The last three follow sysexits.h and the shell's 128 + signal."""

    PASS = 0
    FAIL = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    CRASH = 70
    INTERRUPTED = 130
    CLOSED_PIPE = 141


@dataclass
class Answer:
    """A command's result in both forms: one JSON object, and sections for rich to lay out.

    Attributes:
        csv: If given, it takes the place of the sections when the output is not a terminal.
    """

    data: dict[str, Any] = field(default_factory=dict)
    sections: list[tuple[Any, ...]] = field(default_factory=list)
    status: Status = Status.PASS
    csv: Any = None
    as_json: bool = False

    def add(self, key: str, value: Any, *shown: Any) -> None:
        """Add `value` to the object, and a section of text or rich renderables."""
        self.data[key] = value
        if shown:
            self.sections.append(shown)

    def print(self) -> None:
        try:
            if self.as_json:
                print(json.dumps(_plain(self.data), allow_nan=False))
            elif self.csv is not None and not sys.stdout.isatty():
                self.csv.to_csv(sys.stdout.buffer, index=False)
            else:
                sys.stdout.write(self._laid_out())
            sys.stdout.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from None

    def _laid_out(self) -> str:
        from rich.console import Console, Group

        width = None if sys.stdout.isatty() else _PIPE_WIDTH
        console = Console(width=width, markup=False, emoji=False, highlight=False)
        parts = [part for section in self.sections for part in ("", *section)][1:]
        text = as_text(Group(*parts), console) + "\n"
        return text.encode(console.encoding, "replace").decode(console.encoding)


def records(frame: "pd.DataFrame", index: str) -> list[dict[Any, Any]]:
    """An object for each row, with its label under the key `index`."""
    rows = zip(frame.index, frame.to_dict("records"), strict=True)
    return [{index: label, **row} for label, row in rows]


def tell(message: str) -> None:
    """Print to standard error, if anything still reads it."""
    with suppress(OSError):
        print(printable_lines(message), file=sys.stderr)


def _plain(value: Any) -> Any:
    """As JSON's own types, with null for a number that is not finite."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)

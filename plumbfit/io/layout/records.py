"""A line of a text file or a row of a sheet, and what its cells look like."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from plumbfit.io.columns import cells, dates
from plumbfit.io.columns.cells import is_missing

# The mark that starts a comment. A spreadsheet's #N/A or #DIV/0! is not one.
COMMENT = re.compile(r"((?!#([A-Z/0]+[!?]|N/A|NV\b))(#|%|//))+")
_NUMBER_LIKE = re.compile(cells.NUMBER_LIKE)
# A longer cell is text. The patterns would take minutes over a very long one.
_LONGEST_VALUE = 400


class Record(NamedTuple):
    """The stripped cells of one row.

    Attributes:
        line: Where it starts, counted from 1.
        text: As it was written.
        is_quoted: Whether the first cell is in quotes, or in a spreadsheet.
        by_spaces: Whether it was split at spaces, so that no cell can be empty.
    """

    line: int
    cells: list[str]
    text: str
    is_quoted: bool = False
    by_spaces: bool = False

    @property
    def mark(self) -> str:
        """The #, % or // with which it starts, if any."""
        found = self.cells[0][:1] in "#%/" and COMMENT.match(self.cells[0])
        return found[0] if found else ""

    @property
    def unmarked(self) -> list[str]:
        """The cells without that mark."""
        first, *rest = self.cells
        first = first.removeprefix(self.mark).strip().strip('"') if self.mark else first
        return [first, *rest] if first or not (rest and self.mark) else rest

    @property
    def has_lone_mark(self) -> bool:
        """Whether the mark stands by itself, and so is no part of an id such as #5."""
        return self.cells[0] == self.mark != "" and (self.by_spaces or not self.cells[1:])

    @property
    def is_comment(self) -> bool:
        """Whether it has a mark, and no number to suggest a row with an id such as #5."""
        return bool(self.mark) and (self.has_lone_mark or not has_numbers(self.cells[1:]))

    @property
    def is_ruler(self) -> bool:
        """Whether it only draws a line, as ---+--- does."""
        text = "".join(self.unmarked)
        is_drawn = len(text) > 2 and not text.strip("-=_+|: \t")
        return is_drawn and any("--" in c or "==" in c or "__" in c for c in self.cells)

    def within(self, width: int) -> "Record":
        """Without what stands beside a table of this width, past an empty column."""
        is_beside = len(self.cells) > width + 1 and not self.cells[width]
        return self._replace(cells=self.cells[:width]) if is_beside else self

    def cited(self, file: str) -> str:
        """Its place and its text, to begin a message."""
        text = self.text.strip()
        return f"Line {self.line} of {file}, {text[:120] + '…' * (len(text) > 120)!r},"


def width_of(row: list[str]) -> int:
    """The number of cells, up to the last that is not empty."""
    return next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)


def pattern_of(label: str) -> str:
    """The label with each run of letters as "a", and of digits as "9": A-12 gives a-9."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", label))


def has_numbers(row: Iterable[str]) -> bool:
    """Whether any cell is a value, or a mistyped one."""
    return not all(is_word(cell) or is_missing(cell) for cell in row)


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Whether it is a number, a date or a time."""
    return len(cell) <= _LONGEST_VALUE and (cells.is_number(cell) or dates.is_date(cell))


@lru_cache(maxsize=4096)
def is_word(cell: str) -> bool:
    """Whether it is neither a value nor missing, nor a mistyped number such as 3o or <0.5."""
    if len(cell) > _LONGEST_VALUE:
        return not cell[0].isdigit()
    return not (_NUMBER_LIKE.fullmatch(cell) or is_missing(cell) or is_value(cell))

"""A line of a text file or a row of a sheet, and what its cells look like."""

import re
from functools import lru_cache
from typing import NamedTuple

from plumbfit.data import cells, dates

# Not a spreadsheet's #N/A or #DIV/0!.
COMMENT = re.compile(r"(#(?![A-Z/0]+[!?]|N/A|NV\b)|//|%)+")
_MISSING, _NUMBER_LIKE = re.compile(cells.MISSING), re.compile(cells.NUMBER_LIKE)
_RULER = re.compile(r"[-=_+|:\s]*[-=_]{3}[-=_+|:\s]*")

type Row = list[str]


class Record(NamedTuple):
    """The stripped cells of one row.

    Attributes:
        line: Where it starts, counted from 1.
        text: As it was written.
        is_literal: Whether quotes, or a spreadsheet, show that the first cell is a cell.
    """

    line: int
    cells: Row
    text: str
    is_literal: bool = False

    @property
    def mark(self) -> str:
        """The #, % or // with which it starts, if any."""
        found = self.cells[0][:1] in "#/%" and COMMENT.match(self.cells[0])
        return found[0] if found else ""

    @property
    def bare(self) -> Row:
        """The cells without that mark."""
        first, *rest = self.cells
        first = first.removeprefix(self.mark).strip().strip('"') if self.mark else first
        return [first, *rest] if first or not (rest and self.mark) else rest

    @property
    def is_ruler(self) -> bool:
        return bool(_RULER.fullmatch("".join(self.bare))) and any(
            "--" in c or "==" in c or "__" in c for c in self.cells
        )

    def quoted(self, file: str) -> str:
        """To begin a message."""
        text = self.text.strip()
        return f"Line {self.line} of {file}, {text[:120] + '…' * (len(text) > 120)!r},"


def width_of(row: Row) -> int:
    """The number of cells, up to the last that is not empty."""
    return next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)


def shape_of(label: str) -> str:
    """The label with each run of letters as "a", and of digits as "9"."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", label))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Whether it is a number, a date or a time."""
    return cells.is_number(cell) or dates.is_date(cell)


@lru_cache(maxsize=4096)
def is_word(cell: str) -> bool:
    """Whether it is neither a value nor a gap, nor a mistyped number such as 3o or <0.5."""
    return not (_NUMBER_LIKE.fullmatch(cell) or is_missing(cell) or is_value(cell))

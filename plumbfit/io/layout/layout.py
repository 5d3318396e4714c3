"""The columns of a file, and where its rows start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from plumbfit.errors import InputError, counted
from plumbfit.io.columns import cells, fills
from plumbfit.io.columns.fills import Fills
from plumbfit.io.layout.records import Record, is_value
from plumbfit.io.reading import Reading


class Score(NamedTuple):
    """How well a layout explains a file. More is better, and the first fields count most."""

    names_found: int
    is_sure: bool
    full_rows: float
    values: float


@dataclass(frozen=True)
class Layout:
    """The columns of a file.

    Attributes:
        header: The line with the names, if there is one.
        above: The other lines above the first row.
        start: The first line that may be a row.
        shown: The first rows.
        valued: The columns that hold numbers or dates, and not labels.
        least: How many cells a row must have. Those after may be left off, as remarks often are.
        units: By name, from a line under the header.
        lone_label: The line of the first row, if that has one cell alone.
        gaps: The marks for a missing value that the first rows have among numbers.
        doubt: Why the names may not belong to these columns, to follow the quoted header.
        stray: A line under the header that may be units, and may be a row.
    """

    names: tuple[str, ...]
    header: Record | None
    start: int
    shown: Sequence[Record]
    valued: frozenset[int]
    least: int
    score: Score
    units: Mapping[str, str] = field(default_factory=dict)
    lone_label: int | None = None
    gaps: frozenset[str] = frozenset()
    doubt: str = ""
    stray: Record | None = None
    above: Sequence[Record] = ()

    def doubted(self, doubt: str) -> "Layout":
        return replace(self, doubt=doubt, score=self.score._replace(is_sure=False))

    def require_sure(self, file: str, reading: Reading) -> None:
        if self.doubt:
            start = self.header.quoted(file) if self.header else f"In {file}, columns="
            raise InputError(f"{start} {self.doubt}")
        if self.stray:
            raise InputError(
                f"{self.stray.quoted(file)} may be units, or a row without numbers. Mend it, or "
                f"leave it out with {reading.adding('skip', self.stray.line)}."
            )

    @property
    def heading(self) -> list[Record]:
        """The header, and the lines between it and the first row."""
        header = self.header
        return [header, *(r for r in self.above if r.line > header.line)] if header else []

    @property
    def decimals(self) -> frozenset[str]:
        """The decimal marks that the first rows show signs of."""
        marked = (c for r in self.shown for c in r.cells[:50] if {*".,"} & {*c} and is_value(c))
        return frozenset().union(*(m for m in map(cells.decimals_of, marked) if len(m) == 1))

    @property
    def fills(self) -> Fills:
        return fills.declared_in(record.text for record in self.above)._replace(marks=self.gaps)

    @property
    def notes(self) -> Iterator[str]:
        under = self.heading[1:]
        if count := len(self.above) - len(under):
            yield f"Skipped {counted(count, 'line')} above the table."
        if under:
            yield f"Skipped {counted(len(under), 'line of units or text')} under the names."
        if self.header is None and self.names == numbered(len(self.names)):
            yield f"There is no header, so the columns are c1 to c{len(self.names)}."


def numbered(width: int) -> tuple[str, ...]:
    return tuple(f"c{j + 1}" for j in range(width))

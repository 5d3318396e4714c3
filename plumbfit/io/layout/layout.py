"""The columns of a file, and where its rows start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from plumbfit.errors import InputError, counted
from plumbfit.io.layout.records import Record, is_value


@dataclass(frozen=True)
class Layout:
    """One way to read the first lines of a file.

    Attributes:
        header: The line with the names, if there is one.
        start: The first line that may be a row.
        above: The lines before that one, other than the header.
        sample: The first rows.
        numeric: The columns that hold numbers or dates, and not labels.
        missing_marks: The words such as NA that the first rows have in those columns.
        names_found: How many of the model's names are among the columns.
        units: By name, from a line under the header.
        doubt: Why the names may not belong to these columns, as the rest of a sentence that
            starts with the header.
    """

    names: tuple[str, ...]
    header: Record | None
    start: int
    above: Sequence[Record]
    sample: Sequence[Record]
    numeric: frozenset[int]
    missing_marks: frozenset[str]
    names_found: int
    units: Mapping[str, str]
    doubt: str = ""

    @cached_property
    def full_rows(self) -> list[list[str]]:
        """The rows of the sample that have exactly one cell for each name."""
        rows, width = (record.cells for record in self.sample), len(self.names)
        return [row for row in rows if len(row) >= width and not any(row[width:])]

    @cached_property
    def min_cells(self) -> int:
        """How many cells a row must have. Later ones may be left off, as remarks often are."""
        if self.sample and self.sample[0].by_spaces:
            return len(self.names)
        return max((j for j in self.numeric if all(r[j] for r in self.full_rows)), default=0) + 1

    @cached_property
    def score(self) -> tuple[int, bool, float, float]:
        """To compare layouts: names found, no doubt, the share of full rows, and of values."""
        filled = [cell for record in self.sample for cell in record.cells[:50] if cell]
        full = round(len(self.full_rows) / max(len(self.sample), 1), 1)
        values = round(sum(map(is_value, filled)) / max(len(filled), 1), 2)
        return self.names_found, not self.doubt, full, values

    @cached_property
    def heading(self) -> list[Record]:
        """The header, and the lines between it and the first row."""
        header = self.header
        return [header, *(r for r in self.above if r.line > header.line)] if header else []

    @property
    def notes(self) -> Iterator[str]:
        under = self.heading[1:]
        if count := len(self.above) - len(under):
            yield f"Skipped {counted(count, 'line')} above the table."
        if under:
            yield f"Skipped {counted(len(under), 'line of units or text')} under the names."
        if self.header is None and self.names == numbered(len(self.names)):
            yield f"There is no header, so the columns are c1 to c{len(self.names)}."

    def require_sure(self, file: str) -> None:
        if self.doubt:
            start = self.header.cited(file) if self.header else f"In {file}, columns="
            raise InputError(f"{start} {self.doubt}")

    def fits(self, row: list[str]) -> bool:
        """Whether a row may have this many cells."""
        return len(row) >= self.min_cells and not any(row[len(self.names) :])


def numbered(width: int) -> tuple[str, ...]:
    return tuple(f"c{j + 1}" for j in range(width))

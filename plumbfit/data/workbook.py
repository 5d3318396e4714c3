"""Spreadsheets: xlsx, xls and ods."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from plumbfit.data.files import File
from plumbfit.data.layout import HEAD_LINES, Layout, Record, find_layout
from plumbfit.data.reading import Reading
from plumbfit.data.table import Source, Table
from plumbfit.errors import InputError, listing


def open_workbook(file: File, wanted: Sequence[str], reading: Reading) -> Source:
    """The sheet that was named, or else the first that has the wanted columns."""
    with file.reading(CalamineError), file.path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
        if reading.sheet not in (None, *book.sheet_names):
            raise InputError(
                f"{file.name} has no sheet {reading.sheet!r}, only {listing(book.sheet_names)}."
            )
        best: tuple[str, list[list[Any]], Layout] | None = None
        for name in book.sheet_names if reading.sheet is None else [reading.sheet]:
            grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            head = _records(grid, 1, HEAD_LINES + (reading.header or 0))
            layout = find_layout(head, wanted, reading.header)
            if layout and (best is None or layout.score.names_found > best[2].score.names_found):
                best = name, grid, layout
            if best and best[2].score.names_found == len(wanted):
                break
    if best is None:
        raise InputError(f"{file.name} is empty.")
    sheet, grid, found = best

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        skipped: Counter[str] = Counter()
        body = found.body(
            _records(grid, found.start, len(grid)), file.name, picked.values(), skipped
        )
        lines = [record.line for record in body]
        columns = {key: [_cell(grid[line - 1][j]) for line in lines] for key, j in picked.items()}
        frame = pd.DataFrame(columns, pd.RangeIndex(len(lines)), dtype=object)
        yield Table(frame, file.name, pd.Series(lines), skipped=skipped)

    others = [name for name in book.sheet_names if name != sheet]
    notes = (f"Took the sheet {sheet!r}, and not {listing(others)}.",) if others else ()
    return Source(found.names, read, file.name, notes + found.notes)


def _records(grid: list[list[Any]], first: int, last: int) -> list[Record]:
    return [
        Record(line, [str(cell).strip().removesuffix(".0") for cell in row])
        for line, row in enumerate(grid[first - 1 : last], first)
    ]


def _cell(value: Any) -> Any:
    return None if value == "" else value

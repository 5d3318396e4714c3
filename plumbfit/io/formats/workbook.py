"""Spreadsheets: xlsx, xls and ods."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from plumbfit.errors import InputError, listing
from plumbfit.io.formats.files import File
from plumbfit.io.layout.body import Body
from plumbfit.io.layout.layout import Layout
from plumbfit.io.layout.locating import HEAD_LINES, find_layout
from plumbfit.io.layout.records import Record
from plumbfit.io.limits import MAX_WORKBOOK_BYTES
from plumbfit.io.reading import Reading
from plumbfit.io.table import Source, Table, Wanted


class _Sheet(NamedTuple):
    name: str
    grid: list[list[Any]]
    layout: Layout


def open_workbook(file: File, wanted: Wanted, reading: Reading) -> Source:
    """The sheet that was named, or else the one visible sheet that has the wanted columns."""
    with file.reading(CalamineError, zipfile.BadZipFile), file.path.open("rb") as stream:
        has_unread_merges = zipfile.is_zipfile(file.path) and _inspect_archive(file)
        book = CalamineWorkbook.from_filelike(stream)
        name, grid, layout = _chosen(book, file.name, wanted, reading)
    layout.require_sure(file.name)

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        body = Body(layout, file.name, wanted, picked, reading)
        lines = (k for k in range(layout.start, len(grid) + 1) if reading.takes(k, k))
        rows = body.rows((_record(grid, line) for line in lines), is_last=True)
        columns = {
            key: [grid[row.line - 1][j] if row.cells[j] else None for row in rows]
            for key, j in picked.items()
        }
        frame = pd.DataFrame(columns, pd.RangeIndex(len(rows)), dtype=object)
        for key in (k for k, j in picked.items() if has_unread_merges and j not in layout.numeric):
            if (gaps := frame[key].isna()).any():
                raise InputError(
                    f"{key} is empty in line {rows[int(gaps.argmax())].line} of {file.name}, which "
                    "has merged cells. Those cannot be read from ods: save it as xlsx."
                )
        found = pd.Series([row.line for row in rows], dtype="int64")
        yield Table(frame, file.name, found, fills=body.fills, skipped=body.skipped)

    others = [other for other in book.sheet_names if other != name]
    notes = (f"Took the sheet {name!r}, and not {listing(others)}.",) if others else ()
    return Source(layout.names, read, file.name, (*notes, *layout.notes), units=layout.units)


def _inspect_archive(file: File) -> bool:
    """Refuse one that is too large. Returns whether it is an ods file with merged rows."""
    with zipfile.ZipFile(file.path) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{file.name} unpacks to {size // 10**6:,} MB, and the limit for a workbook is "
                f"{MAX_WORKBOOK_BYTES // 10**6} MB. Save the sheet as CSV, which is streamed."
            )
        content = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    return bool(re.search(rb'number-rows-spanned="(?!1")', content))


def _chosen(book: CalamineWorkbook, file: str, wanted: Wanted, reading: Reading) -> _Sheet:
    if reading.sheet not in (None, *book.sheet_names):
        raise InputError(
            f"{file} has no sheet {reading.sheet!r}, only {listing(book.sheet_names)}."
        )
    tables = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    visible = [about.name for about in tables if about.visible == SheetVisibleEnum.Visible]
    sheets = list(
        _sheets(book, visible if reading.sheet is None else [reading.sheet], wanted, reading)
    )
    complete = [
        s.name for s in sheets if s.layout.names_found == len(wanted.names) and s.layout.sample
    ]
    if complete[1:]:
        raise InputError(
            f"In {file}, the sheets {listing(complete)} each have the columns. Choose one, as with "
            f"sheet={complete[0]!r}."
        )
    hidden = [about.name for about in tables if about.name not in visible]
    for sheet in _sheets(book, hidden, wanted, reading) if not (complete or reading.sheet) else ():
        if sheet.layout.names_found == len(wanted.names):
            raise InputError(
                f"In {file}, only a hidden sheet has the columns. "
                f"Give sheet={sheet.name!r} to read it."
            )
    if not sheets:
        raise InputError(f"{file} is empty.")
    return max(sheets, key=lambda sheet: (sheet.name in complete, sheet.layout.names_found))


def _sheets(
    book: CalamineWorkbook, names: Sequence[str], wanted: Wanted, reading: Reading
) -> Iterator[_Sheet]:
    for name in names:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
        grid = sheet.to_python(skip_empty_area=False)
        # A cell that is merged down several rows shows in each of them.
        for (top, left), (bottom, _) in merged:
            for row in grid[top + 1 : bottom + 1]:
                row[left : left + 1] = grid[top][left : left + 1]
        last = min(max(reading.header or 0, reading.first_line) + HEAD_LINES, len(grid))
        head = [_record(grid, k) for k in range(1, last + 1) if not reading.skips(k, k)]
        if layout := find_layout(head, wanted, reading):
            yield _Sheet(name, grid, layout)


def _record(grid: list[list[Any]], line: int) -> Record:
    cells = [str(cell).strip().removesuffix(".0") for cell in grid[line - 1]]
    return Record(line, cells, " | ".join(cells).rstrip(" |"), is_quoted=True)

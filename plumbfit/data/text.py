"""Text files: comma-, semicolon-, tab- or space-separated, a block of lines at a time."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pandas as pd

from plumbfit.data import bulk
from plumbfit.data.files import File
from plumbfit.data.layout import HEAD_LINES, Layout, Record, find_layout, is_comment
from plumbfit.data.reading import Reading
from plumbfit.data.table import Source, Table
from plumbfit.errors import InputError

# A file larger than this is streamed, in blocks of about so many characters.
LARGE_BYTES = 100_000_000
BLOCK_SIZE = 1 << 23

_MARKS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# The ways to split at spaces. Each finds quoted text, or else a cell.
_UNIT = r"(?<![#%]) [(\[][^)\]]*[)\]]"
_SPACINGS = {
    "wide gaps": re.compile(r'"([^"]*)"|(\S+(?: \S+)*)'),
    "words": re.compile(rf'"([^"]*)"|(\S+(?:{_UNIT})?)'),
    "words or timestamps": re.compile(rf'"([^"]*)"|(\S+(?:(?<=\d\d) \d\d?:\d\d\S*|{_UNIT})?)'),
}
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def open_text(file: File, wanted: Sequence[str], reading: Reading) -> Source:
    """Try each separator on the first lines, and keep the one that explains them best."""
    with _opened(file, reading) as (stream, _):
        # Some archives start with thousands of lines of comments, which do not count.
        head, left = [], HEAD_LINES + (reading.header or 0)
        for line in islice(stream, 50 * left):
            head.append(line)
            if not (left := left - (not is_comment(line))):
                break
    if any("\0" in line for line in head):
        raise _not_text(file, reading)
    found = _best_layout(head, wanted, reading)
    if found is None:
        nothing = f"has nothing to read in line {reading.header}" if reading.header else "is empty"
        raise InputError(f"{file.name} {nothing}.")
    sep, layout = found
    if sep == ";" and len(layout.names) > 1 and not layout.decimals:
        layout = replace(layout, decimals=frozenset(".,"))
    if sep in _SPACINGS:
        layout = replace(layout, least=len(layout.names))
    size = file.path.stat().st_size

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        with _opened(file, reading) as (stream, raw):
            for table in _tables(stream, sep, layout, picked, file.name):
                yield replace(table, progress=raw.tell() / size)

    decimal = reading.decimal_mark or ("," if layout.decimals == {","} else ".")
    how = f"Cells are separated by {'spaces' if sep in _SPACINGS else _MARKS.get(sep, repr(sep))}"
    notes = (f"{how}{', with decimal commas' * (decimal == ',')}.",) if sep != "," else ()
    is_large = size * (4 if file.path.suffix.lower() in _OPENERS else 1) > LARGE_BYTES
    return Source(layout.names, read, file.name, notes + layout.notes, large=lambda _: is_large)


def _best_layout(
    head: list[str], wanted: Sequence[str], reading: Reading
) -> tuple[str, Layout] | None:
    text = "".join(head)
    seps = [sep for sep in _MARKS if sep in text or sep in ",;"] + [*_SPACINGS]
    if reading.sep:
        seps = [*_SPACINGS] if reading.sep == " " else [reading.sep]
    best: tuple[str, Layout] | None = None
    for sep in seps:
        records = list(_head_records(head, sep))
        if sep != ",":
            _name_row_numbers(records)
        layout = find_layout(records, wanted, reading.header)
        if layout and (best is None or layout.score > best[1].score):
            best = sep, layout
        if best and wanted and best[1].score[:3] == (len(wanted), 1.0, 1.0):
            break
    return best


def _name_row_numbers(records: list[Record]) -> None:
    """R's `write.table` numbers the rows, and leaves that column out of the header."""
    header, *rows = [record.cells for record in records[:20]] or [[]]
    numbered = all(
        row[0] == str(k) and len(row) == len(header) + 1 for k, row in enumerate(rows, 1)
    )
    if len(rows) > 2 and numbered and all(row[-1] for row in rows):
        header.insert(0, "")


def _head_records(head: list[str], sep: str) -> Iterator[Record]:
    """A line that cannot start a record, such as a title with a stray quote, is one cell."""
    done = 0
    while done < len(head):
        try:
            for record, lines in _split(head[done:], sep, done + 1):
                yield record
                done += lines
        except csv.Error:
            yield Record(done + 1, [head[done].strip()])
            done += 1


def _split(lines: Iterable[str], sep: str, line: int) -> Iterator[tuple[Record, int]]:
    """Each record, and the number of lines that it takes."""
    if sep in _SPACINGS:
        for number, text in enumerate(lines, line):
            text = re.sub(r"(?<=\S)\s+#\s.*", "", text.strip()) if "#" in text else text.strip()
            row = [quoted or bare for quoted, bare in _SPACINGS[sep].findall(text)]
            yield Record(number, row or [""]), 1
        return
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for text in lines:
            # A comment may hold a lone quote.
            taken.append(text.replace('"', "") if text[:1] == "#" and not taken else text)
            yield taken[-1]

    for row in csv.reader(noted(), delimiter=sep, skipinitialspace=True):
        if len(taken) > 1 and _swallows_rows(taken, row, sep):
            raise csv.Error("a quote is never closed")
        yield Record(line, [cell.strip() for cell in row] or [""]), len(taken)
        line += len(taken)
        taken.clear()


def _swallows_rows(lines: list[str], row: list[str], sep: str) -> bool:
    """Whether a record of several lines comes of stray quotes, and not of a long remark."""
    quoted, mark = "".join(cell for cell in row if "\n" in cell), re.escape(sep)
    like_data = re.search(rf"\n.*(\d{mark}\S|{mark}-?\d)", quoted)
    is_full = quoted.count(sep) >= (len(row) - 1) * (len(lines) - 1)
    return "".join(lines).count('"') % 2 == 1 or (bool(like_data) and is_full)


def _tables(
    stream: IO[str], sep: str, layout: Layout, picked: Mapping[str, int], name: str
) -> Iterator[Table]:
    for _ in islice(stream, layout.start - 1):
        pass
    line, row, ahead = layout.start, 0, list[str]()
    while True:
        block = ahead + stream.readlines(BLOCK_SIZE)
        # The last lines wait for the next block, so that totals and footers are seen together.
        is_last = len(block) == len(ahead)
        block, ahead = (block, []) if is_last else (block[:-HEAD_LINES], block[-HEAD_LINES:])
        skipped: Counter[str] = Counter()
        columns = bulk.columns(block, sep, layout.names, picked)
        if columns is None:
            rest = iter(ahead)
            records, taken = _records(block, chain(rest, stream), sep, line, name)
            ahead = list(rest)
            kept = list(layout.body(records, name, picked.values(), skipped))
            columns = {key: [r.cells[j] for r in kept] for key, j in picked.items()}
            lines = np.array([record.line for record in kept], dtype=np.int64)
        else:
            lines, taken = np.arange(line, line + len(block)), len(block)
        if block or is_last:
            index = pd.RangeIndex(row, row + len(lines))
            frame = pd.DataFrame({k: pd.array(c, dtype="str") for k, c in columns.items()}, index)
            yield Table(frame, name, pd.Series(lines, index), layout.decimals, skipped)
        if is_last:
            return
        line, row = line + taken, row + len(lines)


def _records(
    block: list[str], more: Iterator[str], sep: str, line: int, name: str
) -> tuple[list[Record], int]:
    """The records that start in the block, and their number of lines. The last may run on."""
    records, taken = [], 0
    try:
        for record, lines in _split(chain(block, more) if block else (), sep, line):
            records.append(record)
            taken += lines
            if taken >= len(block):
                break
    except csv.Error as error:
        raise InputError(f"Cannot read line {line + taken} of {name}: {error}.") from None
    return records, taken


@contextmanager
def _opened(file: File, reading: Reading) -> Iterator[tuple[IO[str], IO[bytes]]]:
    """The text, with any line end as a newline, and the bytes beneath it."""
    is_utf8 = (reading.encoding or "utf8").lower().replace("-", "").replace("_", "") == "utf8"
    opener = _OPENERS.get(file.path.suffix.lower())
    with file.reading(zlib.error, lzma.LZMAError), file.path.open("rb") as raw:
        try:
            encoding = "utf-8-sig" if is_utf8 else reading.encoding
            with io.TextIOWrapper(opener(raw) if opener else raw, encoding) as stream:
                yield stream, raw
        except UnicodeError:
            raise _not_text(file, reading) from None


def _not_text(file: File, reading: Reading) -> InputError:
    return InputError(
        f"{file.name} is not {reading.encoding or 'UTF-8'} text. Save it as UTF-8, or give its "
        "encoding=, such as 'cp1252' (Windows) or 'utf-16'. Besides text, workbooks, Parquet and "
        "NetCDF can be read."
    )

"""Text files: comma-, semicolon-, tab- or space-separated, a block of lines at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.errors import InputError
from plumbfit.io.formats import bulk, decoding
from plumbfit.io.formats.files import File
from plumbfit.io.formats.splitting import SPACINGS, Line, OpenQuote, split, split_leniently
from plumbfit.io.layout import headers
from plumbfit.io.layout.body import Body
from plumbfit.io.layout.layout import Layout
from plumbfit.io.layout.locating import HEAD_LINES, find_layout
from plumbfit.io.layout.records import COMMENT, Record
from plumbfit.io.reading import Reading
from plumbfit.io.table import Source, Table, Wanted, matches

# The last lines are read one by one, for the totals and footers among them.
TAIL_LINES = 1000
_HEAD_SIZE = 1 << 22
_MARKS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def open_text(file: File, wanted: Wanted, reading: Reading) -> Source:
    """Try each separator on the first lines, and keep the one that explains them best."""
    decoding.check_expansion(file)
    encoding = reading.encoding or decoding.encoding_of(file)
    head = _head(file, encoding, reading)
    if any("\0" in text for _, text in head):
        raise decoding.not_text(file, reading.encoding or "UTF-8")
    found = _best_layout(head, wanted, reading)
    if found is None:
        where = f"line {reading.header}" if reading.header else reading.lines and "those lines"
        raise InputError(
            f"{file.name} {f'has nothing to read in {where}' if where else 'is empty'}."
        )
    sep, layout = found
    layout.require_sure(file.name, reading)
    decimals = layout.decimals or frozenset(".," if sep == ";" and layout.names[1:] else "")

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        body, start = Body(layout, file.name, wanted, picked, reading), 0
        for columns, lines, progress in _parts(decoding.blocks(file, encoding), sep, body, picked):
            index = pd.RangeIndex(start, start := start + len(lines))
            frame = pd.DataFrame({k: pd.array(c, dtype="str") for k, c in columns.items()}, index)
            lines = pd.Series(lines, index, dtype=np.int64)
            yield Table(frame, file.name, lines, decimals, body.fills, body.skipped, progress)

    decimal = reading.decimal_mark or ("," if decimals == {","} else ".")
    how = f"Cells are separated by {'spaces' if sep in SPACINGS else _MARKS.get(sep, repr(sep))}"
    notes = (f"{how}{', with decimal commas' * (decimal == ',')}.",) if sep != "," else ()
    return Source(layout.names, read, file.name, (*notes, *layout.notes), units=layout.units)


def _head(file: File, encoding: str, reading: Reading) -> list[Line]:
    """The lines among which the header and the first rows lie."""
    head, left, size = list[Line](), HEAD_LINES, 0
    marks = (1, reading.header or 1, reading.first_line)
    texts = (
        text for block, _ in decoding.blocks(file, encoding, 1 << 16) for text in _lines(block)
    )
    for number, text in enumerate(texts, 1):
        is_below = number >= max(marks)
        if reading.skips(number, number) or not (
            is_below or any(abs(number - k) < HEAD_LINES for k in marks)
        ):
            continue
        head.append((number, text))
        # Some archives start with thousands of lines of comments, which do not count.
        left -= is_below and not COMMENT.match(text)
        size += is_below * len(text)
        if not left or len(head) > 50 * HEAD_LINES or (size > _HEAD_SIZE and HEAD_LINES - left > 5):
            break
        if size > 10 * _HEAD_SIZE:
            break
    return head


def _lines(block: str) -> list[str]:
    return block.split("\n")[:-1]


def _best_layout(
    head: Sequence[Line], wanted: Wanted, reading: Reading
) -> tuple[str, Layout] | None:
    text = "".join(text for _, text in head)
    seps = [sep for sep in _MARKS if sep in text or sep in ",;"] + [*SPACINGS]
    if reading.sep:
        seps = [*SPACINGS] if reading.sep == " " else [reading.sep]
    best: tuple[str, Layout] | None = None
    for sep in seps:
        records = split_leniently(head, sep)
        if not reading.names:
            headers.name_row_labels(records)
        layout = find_layout(records, wanted, reading)
        if layout and _holds_other_marks(layout, sep) and not reading.sep:
            continue
        if layout and sep.startswith("words") and not (layout.doubt or reading.names):
            layout = _checked_by_position(layout, wanted)
        if layout and (best is None or layout.score > best[1].score):
            best = sep, layout
        if best and wanted.names and best[1].score == (len(wanted.names), True, 1.0, 1.0):
            break
        if layout and sep in _MARKS and _is_cut_by(layout, sep, wanted):
            seps[:] = [other for other in seps if other in _MARKS]
    return best


def _holds_other_marks(layout: Layout, sep: str) -> bool:
    """Whether the commas are decimal ones, in rows such as 1;2,5 that something else cuts."""
    is_cut = sep != "," or (layout.header is not None and "," in layout.header.text)
    rows = [re.search(r"\d[;\t|]-?\d", record.text) for record in layout.shown]
    return not is_cut and 2 * sum(map(bool, rows)) > len(rows)


def _is_cut_by(layout: Layout, sep: str, wanted: Wanted) -> bool:
    """Whether a mark cuts the header and every row, so that spaces are only parts of cells."""
    has_names = (
        layout.header and sep in layout.header.text and layout.score[0] == len(wanted.names) > 1
    )
    widths = Counter(len(r.cells) for r in layout.shown if all(r.cells)).most_common(1)
    return bool(
        has_names and widths and widths[0][0] > 1 and widths[0][1] > 0.7 * len(layout.shown)
    )


def _checked_by_position(layout: Layout, wanted: Wanted) -> Layout:
    """Where some names have several words, their count may match the columns by chance."""
    header = layout.header
    row = next((r for r in layout.shown if len(r.cells) == len(layout.names)), None)
    text = header.text.replace(header.mark, " " * len(header.mark), 1) if header else ""
    if row is None or not (re.search(r"\S  +\S", text) and re.search(r"\S [^\s(\[]", text)):
        return layout
    names, cells = row._replace(text=text).spans(layout.names), row.spans(row.cells)
    if all(text[cell.start : cell.stop].strip() for cell in cells):
        return layout
    for j in (j for name in wanted.names for j in matches(name, layout.names)):
        over = [k for k, cell in enumerate(cells) if set(cell) & set(names[j])]
        if over and j not in over:
            return layout.doubted(
                f"has {layout.names[j]!r} in place {j + 1}, but over column {over[0] + 1} of line "
                f"{row.line}. Name all {len(cells)} columns in order with columns=."
            )
    return layout


def _parts(
    blocks: Iterator[tuple[str, float]], sep: str, body: Body, picked: Mapping[str, int]
) -> Iterator[tuple[Mapping[str, Any], Any, float]]:
    """The picked columns of each block, the line of each row, and the progress."""
    reading, line, rest = body.reading, 1, ""
    for block, progress, is_last in _with_tail(blocks):
        block, rest = rest + block, ""
        if line < body.layout.start:
            *above, block = block.split("\n", min(body.layout.start - line, len(block)))
            line += len(above)
        count, columns = block.count("\n"), None
        if not is_last and body.is_among_rows and reading.takes(line, line + count - 1):
            columns = bulk.columns(block, count, sep, body, picked)
        if columns is not None:
            body.took(line + count - 1)
            yield columns, np.arange(line, line + count), progress
            line += count
            continue
        # Python's objects take many times the memory of the text, so a few are made at a time.
        for piece, is_end in _pieces(block):
            if piece.isspace() and not (rest or body.test.every_row):
                # Only the last few of a long run of blank lines can matter.
                kept = min(piece.count("\n"), 3)
                line, piece = line + piece.count("\n") - kept, "\n" * kept
            lines = _lines(rest + piece)
            records, rest = _records(lines, line, sep, body, is_last and is_end)
            rows = body.rows(records, is_last and is_end)
            columns = {key: [row.cells[j] for row in rows] for key, j in picked.items()}
            if rows or body.skipped or (is_last and is_end):
                yield columns, [row.line for row in rows], progress
            line += len(lines) - rest.count("\n")


def _with_tail(blocks: Iterator[tuple[str, float]]) -> Iterator[tuple[str, float, bool]]:
    """The last lines of the file make a block of their own, the only one that is marked."""
    tail = ""
    for block, progress in blocks:
        block = tail + block
        if block.count("\n") < bulk.LEAST_LINES + TAIL_LINES and len(block) < 2 * _HEAD_SIZE:
            tail = block
            continue
        end = len(block) - 1
        for _ in range(TAIL_LINES):
            if len(block) - end > _HEAD_SIZE // 4 or (end := block.rfind("\n", 0, end)) < 0:
                break
        yield block[: end + 1], progress, False
        tail = block[end + 1 :]
    yield tail, 1.0, True


def _pieces(block: str, size: int = 1 << 19) -> Iterator[tuple[str, bool]]:
    start = 0
    while end := block.find("\n", start + size) + 1:
        yield block[start:end], False
        start = end
    yield block[start:], True


def _records(
    lines: Sequence[str], first: int, sep: str, body: Body, is_last: bool
) -> tuple[list[Record], str]:
    """The records of the chosen lines, and the text of one that runs on into the next block."""
    reading, records = body.reading, list[Record]()
    chosen: Any = enumerate(lines, first)
    if not reading.takes(first, first + len(lines)):
        chosen = (line for line in chosen if reading.takes(line[0], line[0]))
    try:
        for record in split(chain(chosen, [(first + len(lines), "")]), sep):
            records.append(record)
    except OpenQuote as error:
        number, text = error.line
        rest = "".join(f"{line}\n" for line in lines[number - first :])
        if not is_last and len(rest) < _HEAD_SIZE // 16:
            return records, rest
        raise InputError(
            f"Cannot read line {number} of {body.test.file}, {text[:120]!r}: {error.reason}. "
            f"Mend it, or leave it out with {reading.adding('skip', number)}."
        ) from None
    return records[:-1], ""

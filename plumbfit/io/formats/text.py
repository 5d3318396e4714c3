"""Text files: comma-, semicolon-, tab- or space-separated, a block of lines at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.errors import InputError
from plumbfit.io.columns.cells import decimals_of
from plumbfit.io.formats import bulk, decoding
from plumbfit.io.formats.files import File
from plumbfit.io.formats.splitting import SPACINGS, Line, OpenQuote, split, split_leniently
from plumbfit.io.layout.body import Body
from plumbfit.io.layout.layout import Layout
from plumbfit.io.layout.locating import HEAD_LINES, find_layout
from plumbfit.io.layout.records import COMMENT, Record, is_value
from plumbfit.io.reading import Reading
from plumbfit.io.table import Source, Table, Wanted

# The last lines are read one by one, for the totals and footers among them.
TAIL_LINES = 1000
_HEAD_SIZE = 1 << 22
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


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
    layout.require_sure(file.name)
    # Semicolons with no other sign leave the decimal mark open.
    marked = (c for r in layout.sample for c in r.cells[:50] if {*".,"} & {*c} and is_value(c))
    decimals = frozenset().union(*(m for m in map(decimals_of, marked) if len(m) == 1))
    decimals = decimals or frozenset(".," if sep == ";" and layout.names[1:] else "")

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        body, start = Body(layout, file.name, wanted, picked, reading), 0
        for columns, lines, progress in _parts(decoding.blocks(file, encoding), sep, body, picked):
            index = pd.RangeIndex(start, start := start + len(lines))
            frame = pd.DataFrame({k: pd.array(c, dtype="str") for k, c in columns.items()}, index)
            lines = pd.Series(lines, index, dtype=np.int64)
            yield Table(frame, file.name, lines, decimals, body.fills, body.skipped, progress)

    named = "spaces" if sep in SPACINGS else _SEPARATORS.get(sep, repr(sep))
    has_commas = reading.decimal_mark == "," if reading.decimal_mark else decimals == {","}
    note = f"Cells are separated by {named}{', with decimal commas' * has_commas}."
    notes = (note,) if sep != "," else ()
    return Source(layout.names, read, file.name, (*notes, *layout.notes), units=layout.units)


def _head(file: File, encoding: str, reading: Reading) -> list[Line]:
    """The lines among which the header and the first rows lie."""
    head, count, size = list[Line](), 0, 0
    starts = (1, reading.header or 1, reading.first_line)
    blocks = decoding.blocks(file, encoding, 1 << 16)
    for number, text in enumerate((t for block, _ in blocks for t in block.split("\n")[:-1]), 1):
        is_below = number >= max(starts)
        is_near = is_below or any(abs(number - start) < HEAD_LINES for start in starts)
        if is_near and not reading.skips(number, number):
            head.append((number, text))
            # Some archives start with thousands of lines of comments, which do not count.
            count += is_below and not COMMENT.match(text)
            size += is_below * len(text)
        is_large = len(head) > 50 * HEAD_LINES or size > _HEAD_SIZE * (1 if count > 5 else 10)
        if count == HEAD_LINES or is_large:
            break
    return head


def _best_layout(
    head: Sequence[Line], wanted: Wanted, reading: Reading
) -> tuple[str, Layout] | None:
    """The separator and the layout with the best score. Of equal ones, the first."""
    text, found = "".join(text for _, text in head), dict[str, Layout]()
    # In a file of one column, ";" stands for no separator, and leaves decimal commas whole.
    seps = [sep for sep in _SEPARATORS if sep in text or sep in ",;"] + [*SPACINGS]
    for sep in [*SPACINGS] if reading.sep == " " else [reading.sep] if reading.sep else seps:
        if sep in SPACINGS and any(_splits_all(*pair, wanted) for pair in found.items()):
            break
        records = split_leniently(head, sep)
        if not reading.names:
            _name_row_labels(records)
        layout = find_layout(records, wanted, reading)
        if layout and (reading.sep or not _has_other_separator(sep, layout)):
            found[sep] = layout
            if wanted.names and layout.score == (len(wanted.names), True, 1.0, 1.0):
                break
    return max(found.items(), key=lambda pair: pair[1].score, default=None)


def _name_row_labels(records: Sequence[Record]) -> None:
    """R gives its row labels no name. It quotes them, or prints them left of the names."""
    if len(filled := [record for record in records[:20] if any(record.cells)]) < 3:
        return
    header, *rows = filled

    def is_labelled(row: Record) -> bool:
        if header.is_quoted:
            return row.is_quoted and row.text.count('"') < 2 * len(row.cells)
        name, label = header.cells[0], row.cells[0]
        left = row.text[: header.text.find(name) + len(name)]
        is_indented = header.text.find(name) > row.text.find(label) + len(label)
        return row.by_spaces and is_indented and left.rpartition(" ")[2] == row.cells[1]

    is_short = all(len(row.cells) == len(header.cells) + 1 and is_labelled(row) for row in rows)
    if is_short and len({row.cells[0] for row in rows}) == len(rows):
        header.cells.insert(0, "")


def _has_other_separator(sep: str, layout: Layout) -> bool:
    """Whether rows such as 1;2,5 were split at their decimal commas."""
    if sep != "," or (layout.header and "," in layout.header.text):
        return False
    rows = [record for record in layout.sample if re.search(r"\d[;\t|]-?\d", record.text)]
    return 2 * len(rows) > len(layout.sample)


def _splits_all(sep: str, layout: Layout, wanted: Wanted) -> bool:
    """Whether `sep` splits the header and most rows, so that spaces are only parts of cells."""
    rows = [record for record in layout.sample if len(record.cells) > 1 and all(record.cells)]
    splits_header = layout.header is not None and sep in layout.header.text
    has_names = layout.names_found == len(wanted.names) > 1
    return splits_header and has_names and len(rows) > 0.7 * len(layout.sample)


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
        is_among_rows = not (is_last or body.gap or body.next_header)
        if is_among_rows and reading.takes(line, line + count - 1):
            columns = bulk.columns(block, count, sep, body, picked)
        if columns is not None:
            body.skipped, body.last_row = Counter(), line + count - 1
            yield columns, np.arange(line, line + count), progress
            line += count
            continue
        # Python's objects take many times the memory of the text, so a few are made at a time.
        for piece, is_end in _pieces(block):
            if piece.isspace() and not (rest or body.wanted.every_row):
                # Only the last few of a long run of blank lines can matter.
                kept = min(piece.count("\n"), 3)
                line, piece = line + piece.count("\n") - kept, "\n" * kept
            lines = (rest + piece).split("\n")[:-1]
            records, rest = _records(lines, line, sep, body, is_last and is_end)
            rows = body.rows(records, is_last and is_end)
            columns = {key: [row.cells[j] for row in rows] for key, j in picked.items()}
            if rows or body.skipped or (is_last and is_end):
                yield columns, [row.line for row in rows], progress
            line += len(lines) - rest.count("\n")


def _with_tail(blocks: Iterator[tuple[str, float]]) -> Iterator[tuple[str, float, bool]]:
    """The blocks and their progress, and whether each is the last: that has only the last lines."""
    text = ""
    for block, progress in blocks:
        text += block
        if text.count("\n") >= bulk.LEAST_LINES + TAIL_LINES or len(text) >= 2 * _HEAD_SIZE:
            tail = "\n".join(text[-_HEAD_SIZE // 4 :].rsplit("\n", TAIL_LINES + 1)[1:])
            yield text.removesuffix(tail), progress, False
            text = tail
    yield text, 1.0, True


def _pieces(block: str, size: int = 1 << 19) -> Iterator[tuple[str, bool]]:
    """Whole lines of about this many characters, and whether they end the block."""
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
            f"Cannot read line {number} of {body.file}, {text[:120]!r}: {error.reason}. "
            f"Mend it, or leave it out with {reading.adding('skip', number)}."
        ) from None
    return records[:-1], ""

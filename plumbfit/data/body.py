"""The rows of a table, out of all the lines under its header.

A line is dropped only if it cannot be a row. One that may be a row, and may be a comment, a summary
or the start of another table, is refused with the options that settle it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from plumbfit.data import fills
from plumbfit.data.headers import has_names, is_spaced
from plumbfit.data.lines import BLOCK, TITLE, RowTest
from plumbfit.data.records import Record, is_word, width_of
from plumbfit.data.summaries import Summaries
from plumbfit.errors import InputError

_MOST_WAITING = 10_000


class Body:
    """Takes the records of a file in order, a block at a time.

    Attributes:
        wanted: The names that found the header.
        skipped: How many lines of each kind were dropped from the last block.
        fills: What the lines so far declare.
    """

    def __init__(self, test: RowTest, wanted: Sequence[str]) -> None:
        self.test, self.wanted, self.layout, self.reading = test, wanted, test.layout, test.reading
        self.skipped: Counter[str] = Counter()
        self.fills = self.layout.fills
        self.summaries = Summaries(
            self.layout.shown, test.width, self.layout.valued, test.used, self.reading
        )
        # The lines since the last row, whose meaning depends on what follows them.
        self._waiting: list[Record] = []
        self._last_row, self._has_ended = 0, False

    @property
    def is_among_rows(self) -> bool:
        return not (self._waiting or self._has_ended)

    def took(self, last_line: int) -> None:
        """Every line of a block was a plain row."""
        self.skipped, self._last_row = Counter(), last_line

    def rows(self, records: Iterable[Record], is_last: bool) -> list[Record]:
        """The rows among the next records, each with a cell for every column."""
        self.skipped, is_first, rows = Counter(), not self._last_row, list[Record]()
        for record in records:
            if self._has_ended:
                self._pass_over(record)
            elif not self._is_row(record):
                self._wait(record)
            else:
                rows += self._resumed(record) if self._waiting else ()
                if not self._has_ended:
                    self._last_row, is_full = record.line, len(record.cells) == self.test.width
                    rows.append(record if is_full else self.test.fitted(record))
        if is_last:
            self._drop(len(self._waiting))
        if self.test.every_row:
            return rows
        totals = self.summaries.find(rows, self.test.file, is_first and is_last, is_last)
        self.skipped += Counter({"line of totals or means": len(totals)})
        return [row for i, row in enumerate(rows) if i not in totals] if totals else rows

    def _is_row(self, record: Record) -> bool:
        if any(record.cells):
            return self.test.is_row(record, bool(self._waiting))
        return self.test.every_row and record.text.strip() == '""'

    def _wait(self, record: Record) -> None:
        self._waiting.append(record)
        if len(self._waiting) > _MOST_WAITING and not self.test.every_row:
            self._drop(_MOST_WAITING // 2)

    def _pass_over(self, record: Record) -> None:
        """A line after the start of a table with other columns."""
        if any(map(is_word, record.cells[:2])) and has_names(record, self.wanted):
            raise self._another_table(record, may_join=False)
        self.skipped["line of another table"] += any(record.cells)

    def _resumed(self, row: Record) -> Iterator[Record]:
        """Judge the lines between two rows. Yields those that are empty rows, if each counts."""
        blanks = accumulate(not any(record.cells) for record in self._waiting)
        lines = [
            (record, count)
            for record, count in zip(self._waiting, blanks, strict=True)
            if any(record.bare) and not record.is_ruler
        ]
        # Files that were joined end to end repeat their header, with nothing else between them.
        if len(self._waiting) == 1 and self._is_repeat(self._waiting[0]):
            lines = []
        for record, _ in lines if self._last_row and self.wanted else ():
            if has_names(record, self.wanted) and len(record.bare) <= len(row.cells) + 1:
                raise self._another_table(record, may_join=self._is_repeat(record))
        if self._last_row and any(self._heads_other_columns(*line, row) for line in lines[-2:]):
            self._has_ended, lines = True, []
            self.skipped["line of another table"] += 1
        if self._last_row and not (lines or self._has_ended) and self._ends_data_set(row):
            raise self._another_table(self._waiting[0], may_join=True)
        for record, count in lines:
            if not record.mark or (self._last_row and self._may_head_rows(record, count, row)):
                raise self._another_table(record, may_join=True)
        for record in self._waiting if self.test.every_row and not self._has_ended else ():
            if not any(record.cells) and len(record.cells) >= self.test.width:
                yield record._replace(cells=[""] * self.test.width)
        self._drop(len(self._waiting))

    def _ends_data_set(self, row: Record) -> bool:
        """gnuplot parts data sets by two blank lines, and has no header but a comment."""
        header, blank = self.layout.header, [not record.text for record in self._waiting]
        is_gnuplot = (header is None or header.mark) and is_spaced(row, row.cells)
        return bool(is_gnuplot) and sum(blank) > 1 and not self.test.every_row

    def _is_repeat(self, record: Record) -> bool:
        return self.layout.header is not None and record.cells == self.layout.header.cells

    def _heads_other_columns(self, record: Record, blanks: int, row: Record) -> bool:
        """Whether the line, after so many blank ones, can only be the header of another table."""
        header, names = self.layout.header, record.bare[: width_of(record.bare)]
        if header is None or not self.wanted or self.reading.names or not blanks:
            return False
        if not 1 < len({*names}) == len(names) == width_of(row.cells):
            return False
        text = " ".join(names)
        titles = {" ".join(above.bare).split(" ")[0] for above in self.layout.above[-3:]}
        if not all(map(is_word, filter(None, names))) or TITLE.fullmatch(text):
            return False
        if not self.test.has_width(row.cells):
            return True
        # Words between spaces may as well be a title over more rows of the same columns.
        is_phrase = blanks < 2 or BLOCK.search(text) or (text[0].isupper() and text[1:].islower())
        is_title = text.split()[0] in titles or (is_spaced(record, names) and is_phrase)
        return bool(record.mark) == bool(header.mark) and not is_title

    def _may_head_rows(self, comment: Record, blanks: int, row: Record) -> bool:
        """Whether a comment between rows may be the title or the header of another block."""
        header, names, text = self.layout.header, comment.bare, " ".join(comment.bare).strip()
        may_name = 1 < len(names) == len(row.cells) and all(map(is_word, names))
        if blanks > 1 or TITLE.fullmatch(text):
            return True
        is_cut = not any(" " in name for name in names) and ", " not in comment.text
        is_cut &= not is_spaced(comment, names)
        if may_name and (blanks or is_cut or header is None or header.mark):
            return True
        is_second = BLOCK.search(text) or any(above.mark for above in self.layout.above[-2:])
        return bool(blanks and is_second) and len(text.split()) <= 3

    def _another_table(self, record: Record, may_join: bool) -> InputError:
        start = record.quoted(self.test.file)
        lines = [other.line for other in self._waiting if any(other.cells)]
        lines = lines or [other.line for other in self._waiting] or [record.line]
        skip = self.reading.adding("skip", f"{lines[0]}-{lines[-1]}" if lines[1:] else lines[0])
        if not self._last_row:
            return InputError(f"{start} is not a row. Leave it out with {skip}.")
        return InputError(
            f"{start} is not a row, and may start another table. Read the rows above it with "
            f"lines='{self.layout.start}-{self._last_row}', or those below with "
            f"lines='{lines[-1] + 1}-'{f', or all with {skip}' * may_join}."
        )

    def _drop(self, count: int) -> None:
        """Count the first of the waiting lines as skipped, and keep what they declare."""
        lines = [record for record in self._waiting[:count] if any(record.cells)]
        del self._waiting[:count]
        for record in lines:
            kind = "comment line" if record.mark else "line of text"
            self.skipped["repeat of the header" if self._is_repeat(record) else kind] += 1
        if lines:
            self.fills = self.fills.merged(fills.declared_in(record.text for record in lines))

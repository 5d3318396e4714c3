"""The rows of a table, out of all the lines under its header.

A line is dropped only if it cannot be a row. One that may be a row, and may be a comment, a summary
or the start of another table, is refused with the options that settle it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from plumbfit.errors import InputError, listing
from plumbfit.io.columns import fills
from plumbfit.io.layout.headers import has_names, may_name
from plumbfit.io.layout.layout import Layout
from plumbfit.io.layout.lines import RowTest
from plumbfit.io.layout.records import Record, has_numbers, is_value, is_word, width_of
from plumbfit.io.layout.summaries import Summaries
from plumbfit.io.reading import Reading
from plumbfit.io.table import Wanted

_MOST_WAITING = 10_000


class Body:
    """Takes the records of a file in order, a block at a time.

    Attributes:
        wanted: The names that found the header.
        skipped: How many lines of each kind were dropped from the last block.
        fills: What the lines so far declare.
    """

    def __init__(
        self, layout: Layout, file: str, wanted: Wanted, picked: Mapping[str, int], reading: Reading
    ) -> None:
        used = wanted.used(layout.names, picked)
        self.test = test = RowTest(layout, file, used, reading, wanted.every_row)
        self.wanted, self.layout, self.reading = wanted.names, layout, reading
        self.skipped: Counter[str] = Counter()
        self.fills = self.layout.fills
        self.summaries = Summaries(
            self.layout.shown, test.width, self.layout.valued, test.used, self.reading
        )
        # The lines since the last row, whose meaning depends on what follows them.
        self._waiting: list[Record] = []
        self._last_row, self._unseen = 0, {*reading.skipped_labels}
        # The header of the table with other columns that has ended this one.
        self._other: Record | None = None

    @property
    def is_among_rows(self) -> bool:
        return not (self._waiting or self._other)

    def took(self, last_line: int) -> None:
        """Every line of a block was a plain row."""
        self.skipped, self._last_row = Counter(), last_line

    def rows(self, records: Iterable[Record], is_last: bool) -> list[Record]:
        """The rows among the next records, each with a cell for every column."""
        self.skipped, is_first, rows = Counter(), not self._last_row, list[Record]()
        labels = self.reading.skipped_labels
        for record in records:
            record = self.test.trimmed(record) if len(record.cells) > self.test.width else record
            if labels and not labels.isdisjoint(record.cells):
                self._unseen -= {*record.cells}
                self.skipped["row with a label in skip="] += 1
            elif self._other:
                self._pass_over(record, self._other)
            elif not self._is_row(record):
                self._wait(record)
            else:
                rows += self._resumed(record) if self._waiting else ()
                if not self._other:
                    self._last_row, is_full = record.line, len(record.cells) == self.test.width
                    rows.append(record if is_full else self.test.fitted(record))
        if is_last:
            self._drop(len(self._waiting))
        if is_last and self._unseen:
            raise InputError(
                f"skip= has {listing(sorted(self._unseen))}, which is neither the number of a line "
                f"nor a cell of {self.test.file}."
            )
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

    def _pass_over(self, record: Record, other: Record) -> None:
        """A line after the header of a table with other columns."""
        if any(map(is_word, record.cells[:2])) and has_names(record, self.wanted):
            raise self._another_table([record])
        is_like_ours = width_of(record.cells) == self.test.width and has_numbers(record.cells)
        if is_like_ours and len(record.cells) != len(other.bare) != self.test.width:
            raise self._another_table([other])
        self.skipped["line of another table"] += any(record.cells)

    def _resumed(self, row: Record) -> Iterator[Record]:
        """Refuse the lines between two rows, unless they have only one reading.

        Yields those that are empty rows, if each counts.
        """
        blanks = [record for record in self._waiting if not any(record.cells)]
        lines = [record for record in self._waiting if self._has_text(record)]
        if not self._last_row:
            if strays := [
                record for record in lines if not (record.mark or self._is_repeat(record))
            ]:
                raise self._another_table(strays)
        elif other := self._other_header(lines, len(blanks), row):
            self._other = other
            self.skipped["line of another table"] += 1
        elif not self._goes_on(lines, blanks):
            raise self._another_table(lines or blanks)
        for record in blanks if self.test.every_row and not self._other else ():
            if len(record.cells) >= self.test.width:
                yield record._replace(cells=[""] * self.test.width)
        self._drop(len(self._waiting))

    def _has_text(self, record: Record) -> bool:
        """False for a blank line, a ruler, or a row that a mark has put out of use."""
        row, is_long = record.bare, len(record.bare) >= max(self.layout.least, 2)
        numeric = [row[j] for j in self.layout.valued if j < len(row)]
        is_row = is_long and any(map(is_value, numeric)) and not any(map(is_word, numeric))
        return any(row) and not record.is_ruler and not (record.mark and is_row)

    def _goes_on(self, lines: Sequence[Record], blanks: Sequence[Record]) -> bool:
        """Whether these can only be blank lines, a lone comment or a repeat of the heading."""
        header = self.layout.header
        is_commented = header is None or bool(header.mark)
        if not lines:  # gnuplot, whose header is a comment, parts data sets by two blank lines.
            is_parted = sum(r.by_spaces for r in blanks) > 1 and is_commented
            return self.test.every_row or not is_parted
        if blanks or not self._is_repeat(lines[0]):
            comment = lines[0]
            if blanks or lines[1:] or not comment.mark or self._is_title(comment):
                return False
            is_phrase = comment.by_spaces or " " in comment.bare[0] or ", " in comment.text
            is_header = may_name(comment, self.test.width) and (is_commented or not is_phrase)
            return not (is_header or self._has_names(comment))
        heading = [r.cells for r in self.layout.heading if self._has_text(r)]
        return [r.cells for r in lines] in (heading, heading[:1])

    def _other_header(self, lines: Sequence[Record], blanks: int, row: Record) -> Record | None:
        """Other names, over rows of another width or as a comment after two blank lines."""
        header = self.layout.header
        if not (header and self.wanted) or self.reading.names or any(map(self._has_names, lines)):
            return None
        for line in lines[-2:]:
            if may_name(line, width_of(row.cells)) and not has_numbers(line.bare):
                is_parted = line.mark and header.mark and blanks > 1 and not self.test.every_row
                if not self.test.has_width(row.cells) or (is_parted and not self._is_title(line)):
                    return line
        return None

    def _is_title(self, line: Record) -> bool:
        """Whether it starts as one just above the first row does, like Run B after Run A."""
        starts = [" ".join(r.bare).split()[:1] for r in (line, *self.layout.above[-3:])]
        return starts[0] in starts[1:]

    def _has_names(self, record: Record) -> bool:
        is_short = len(record.bare) <= self.test.width + 1
        return bool(self.wanted) and is_short and has_names(record, self.wanted)

    def _is_repeat(self, record: Record) -> bool:
        return self.layout.header is not None and record.cells == self.layout.header.cells

    def _another_table(self, lines: Sequence[Record]) -> InputError:
        """Offers no option that would put these names or units on rows that have others."""
        named, first, last = [*filter(self._has_names, lines)], lines[0].line, lines[-1].line
        start = (named or lines)[0].quoted(self.test.file)
        skip = self.reading.adding("skip", f"{first}-{last}" if lines[1:] else first)
        if not self._last_row:
            return InputError(f"{start} is not a row. Leave it out with {skip}.")
        heading = [record.cells for record in self.layout.heading]
        new = [r for r in lines if r.cells not in heading]
        new = [r for r in new if r in named or may_name(r, self.test.width)]
        may_join = not (named and (new or self._other))
        return InputError(
            f"{start} is not a row, and may start another table. Read the rows above it with "
            f"lines='{self.layout.start}-{self._last_row}'"
            + f", or those below with lines='{last + 1}-'" * bool(named or not new)
            + f", or, if all have the same columns and units, give {skip}" * may_join
            + "."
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

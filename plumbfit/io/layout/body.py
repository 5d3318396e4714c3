"""The rows of a table, out of all the lines under its header.

A line is dropped only if it cannot be a row. One that may be a row, and may be a comment, a summary
or the start of another table, is refused with the options that settle it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from plumbfit.errors import InputError, counted, listing
from plumbfit.io.columns import fills
from plumbfit.io.columns.cells import is_missing
from plumbfit.io.layout import summaries
from plumbfit.io.layout.headers import has_names, may_be_header
from plumbfit.io.layout.layout import Layout
from plumbfit.io.layout.records import Record, has_numbers, is_value, is_word, pattern_of, width_of
from plumbfit.io.reading import Reading
from plumbfit.io.table import Fills, Wanted

# Such as "Source: Smith", or a database's "(6 rows)".
_REMARK = re.compile(r"[^\W\d_]+( [^\W\d_]+)*:( .*)?")
_COUNT = re.compile(r"\(\d+ [^\W\d]+\)")
# After a row's last cell, these say that it is data. Another word may say that it is not.
_FLAG = re.compile(r"(?i)\W*(provisional|preliminary|estimated|revised)\W*")
_LONGEST_GAP = 10_000


class Body:
    """Takes the records of a file in order, a block at a time.

    Attributes:
        used: The positions of the columns that are fitted.
        number_column: A column whose number shows at a glance that a line is a row.
        skipped: How many lines of each kind were dropped from the last block.
        fills: What the lines so far say about missing values.
        gap: The lines since the last row. They are a footer, unless another row follows.
        last_row: The line of the last row so far, or 0.
        next_header: That of a table with other columns, once it has ended this one.
    """

    def __init__(
        self, layout: Layout, file: str, wanted: Wanted, picked: Mapping[str, int], reading: Reading
    ) -> None:
        self.layout, self.file, self.wanted, self.reading = layout, file, wanted, reading
        self.width, self.used = len(layout.names), wanted.used(layout.names, picked)
        first = layout.sample[0].cells if layout.sample else []
        with_digit = (j for j, c in enumerate(first) if j in layout.numeric and not c[:1].isalpha())
        self.number_column = next(with_digit, min(layout.numeric, default=0))
        self.summaries = summaries.Summaries(layout, self.used, reading, file)
        self.skipped: Counter[str] = Counter()
        known = Fills(marks=layout.missing_marks)
        self.fills = fills.declared_in((record.text for record in layout.above), known)
        self.gap: list[Record] = []
        self.next_header: Record | None = None
        self.last_row = 0
        self._has_title = False  # Whether the first row is a label alone, as a block's title is.
        self._unseen_labels = {*reading.skipped_labels}

    def rows(self, records: Iterable[Record], is_last: bool) -> list[Record]:
        """The rows among the next records, each with a cell for every column."""
        self.skipped, is_first, rows = Counter(), not self.last_row, list[Record]()
        labels = self.reading.skipped_labels
        for record in records:
            if record.cells[self.width :] and not summaries.is_name(record.cells[-1]):
                record = record.within(self.width)
            if labels and not labels.isdisjoint(record.cells):
                self._unseen_labels -= {*record.cells}
                self.skipped["row with a label in skip="] += 1
            elif self.next_header:
                self._pass_over(record, self.next_header)
            elif not self._is_row(record):
                self.gap.append(record)
                if len(self.gap) > _LONGEST_GAP and not self.wanted.every_row:
                    self._drop(_LONGEST_GAP // 2)
            else:
                rows += self._close_gap(record) if self.gap else ()
                if not self.next_header:
                    self._has_title |= not self.last_row and width_of(record.cells) == 1
                    self.last_row = record.line
                    rows.append(record if len(record.cells) == self.width else self._fitted(record))
        if is_last:
            self._drop(len(self.gap))
        if is_last and self._unseen_labels:
            raise InputError(
                f"skip= has {listing(sorted(self._unseen_labels))}, which is neither the number of "
                f"a line nor a cell of {self.file}."
            )
        if self.wanted.every_row:
            return rows
        totals = self.summaries.find(rows, is_first and is_last, is_last)
        self.skipped += Counter({"line of totals or means": len(totals)})
        return [row for i, row in enumerate(rows) if i not in totals] if totals else rows

    def _is_row(self, record: Record) -> bool:
        """True also for a row with a mistyped cell, which is refused when its column is read."""
        row, layout, every_row = record.cells, self.layout, self.wanted.every_row
        if not any(row):
            return every_row and record.text.strip() == '""'
        is_full = len(row) >= self.width and not record.has_lone_mark
        if every_row and is_full and layout.fits(row):
            return self._is_new_point(record)
        if record.mark:
            return self._is_marked_row(record)
        if self.gap and len(row) > 1 == width_of(row) and layout.numeric - {0}:
            return False  # A title, padded with separators.
        is_plain = len(row) == self.width and (":" not in row[0] or row[0][:1].isdigit())
        if is_plain and row[self.number_column].lstrip("+-.")[:1].isdigit():
            return True
        if row[: self.width] == [*layout.names] or _COUNT.fullmatch(record.text.strip()):
            return False
        if record.is_ruler:
            return layout.fits(row)
        first = next(filter(None, row))
        return not (layout.numeric and is_word(first) and self._is_text(record, first))

    def _is_new_point(self, record: Record) -> bool:
        """Among new points, a line with a cell for each column is a row, or is refused."""
        row, numeric = record.cells, self.layout.numeric & self.used
        if any(row == above.cells for above in self.layout.heading):
            return False
        if record.mark and self.width == 1 and (numeric or row[0].startswith("# ")):
            return False
        if record.mark and (0 in numeric or any(is_word(row[j]) for j in numeric)):
            self._refuse_unless_real(record, "a comment", record.mark)
        words = [row[j] for j in self.layout.numeric if is_word(row[j])]
        if words and self.width > 1 and not (self.last_row or has_numbers(row)):
            self._refuse_unless_real(record, "units", words[0])
        return True

    def _is_text(self, record: Record, first: str) -> bool:
        """Whether a line that starts with the word `first` is a title, a header or a footer."""
        row, layout, numeric = record.cells, self.layout, self.layout.numeric
        present = [row[j] for j in numeric if j < len(row) and not is_missing(row[j])]
        words, is_remark = sum(map(is_word, present)), bool(_REMARK.fullmatch(first))
        if self.width == 1 or (is_remark and (words or not present or not layout.fits(row))):
            return is_remark
        if self.wanted.every_row and not self.gap:
            return 0 in numeric and (words == len(present) or not layout.fits(row))
        if not layout.fits(row):
            is_long_row = len(row) > self.width and not words
            has_no_numbers = words == len(present) or summaries.is_name(first)
            return 0 in numeric or (has_no_numbers and not is_long_row)
        if not present:  # A label alone is the title of a block, or a row that lacks its values.
            ids = {pattern_of(other.cells[0]) for other in layout.sample}
            is_title = self._has_title or (len(ids) == 1 and pattern_of(first) not in ids)
            return is_title and len(numeric) > 1 and not any(row[1:])
        if is_remark and not any(":" in r.cells[0] for r in layout.sample[:2] if r != record):
            self._refuse_unless_real(record, "a remark", first)
        if words == len(present):
            return 0 in numeric or words > 1 or bool(self.gap)
        return bool(self.gap) and 0 in numeric & self.used and is_word(row[0])

    def _is_marked_row(self, record: Record) -> bool:
        """Whether a line that starts with #, % or // is a row with an id such as #5 or "% fat"."""
        row, mark, layout = record.cells, record.mark, self.layout
        if record.is_comment or not layout.fits(row) or row == [*layout.names]:
            return False
        rest, is_spaced = row[0].removeprefix(mark), record.text.lstrip().startswith(f"{mark} ")
        if is_spaced and any(is_word(row[j]) for j in layout.numeric if 0 < j < len(row)):
            return False
        if record.is_quoted:
            return True
        if 0 in layout.numeric and (0 in self.used or (is_spaced and not is_word(rest.strip()))):
            return False  # A row that was commented out.
        # It may be one too, if without its mark it would look like the other rows.
        ids = {r.cells[0] for r in layout.sample if layout.fits(r.cells)}
        others = {c for c in ids if not c.startswith(mark) or c.startswith(f"{mark} ") != is_spaced}
        if others:
            is_alike = " " in rest or pattern_of(rest) in map(pattern_of, others)
            is_usual = mark[0] == "#" or any(other.mark == mark for other in layout.above)
            is_unclear = is_alike and (is_usual or any(map(str.isdigit, rest)))
            is_unclear |= 0 in layout.numeric or rest.strip(' "') in others
        else:
            is_unclear = (is_spaced and mark != "%") or (0 in self.used and is_value(rest))
        if is_unclear and not self.wanted.every_row:
            self._refuse_unless_real(record, "a comment", mark)
        return True

    def _fitted(self, record: Record) -> Record:
        """Padded or cut to the table's width, if that moves no cell that is used."""
        row, numeric = record.cells, self.layout.numeric
        flag = " ".join(filter(None, extra := row[self.width :]))
        is_flag = flag and not any(map(is_value, extra))
        ends_in_number = max(self.used, default=0) <= max(numeric, default=-1)
        if is_flag and ends_in_number and not any(is_word(row[j]) for j in numeric):
            if not (self.wanted.every_row or _FLAG.fullmatch(flag)):
                self._refuse_unless_real(record, "a summary or a rejected reading,", flag)
        elif not self.layout.fits(row):
            raise InputError(
                f"{record.cited(self.file)} has {counted(width_of(row), 'cell')}, but the table "
                f"has {counted(self.width, 'column')}. Mend it, or leave it out with "
                f"{self.reading.adding('skip', record.line)}."
            )
        return record._replace(cells=(row + [""] * self.width)[: self.width])

    def _close_gap(self, row: Record) -> list[Record]:
        """Drop the lines before `row`, or refuse them. Returns the empty ones that are rows."""
        blanks = [record for record in self.gap if not any(record.cells)]
        lines = [record for record in self.gap if self._has_text(record)]
        if not self.last_row:
            if strays := [r for r in lines if not (r.mark or self._is_repeat(r))]:
                raise self._refusal(strays)
        elif header := self._other_header(lines, len(blanks), row):
            self.next_header, blanks = header, []
            self.skipped["line of another table"] += 1
        elif not self._is_harmless(lines, blanks):
            raise self._refusal(lines or blanks)
        self._drop(len(self.gap))
        empty = (r for r in blanks if self.wanted.every_row and len(r.cells) >= self.width)
        return [record._replace(cells=[""] * self.width) for record in empty]

    def _has_text(self, record: Record) -> bool:
        """False for a blank line, a ruler, or a row that was commented out."""
        row = record.unmarked
        found = [row[j] for j in self.layout.numeric if j < len(row)]
        is_row = any(map(is_value, found)) and not any(map(is_word, found))
        is_row &= len(row) >= max(self.layout.min_cells, 2)
        return any(row) and not record.is_ruler and not (record.mark and is_row)

    def _is_harmless(self, lines: Sequence[Record], blanks: Sequence[Record]) -> bool:
        """Whether a gap can only be blank lines, one comment, or a repeat of the heading."""
        is_gnuplot = self.layout.header is None or bool(self.layout.header.mark)
        if not lines:  # gnuplot separates its data sets by two blank lines.
            return self.wanted.every_row or not (is_gnuplot and blanks[1:] and blanks[0].by_spaces)
        heading = [r.cells for r in self.layout.heading if self._has_text(r)]
        if not blanks and [r.cells for r in lines] in (heading, heading[:1]):
            return True
        comment = lines[0]
        if blanks or lines[1:] or not comment.mark or self._is_like_title(comment):
            return False
        is_phrase = comment.by_spaces or " " in comment.unmarked[0] or ", " in comment.text
        is_header = may_be_header(comment, self.width) and (is_gnuplot or not is_phrase)
        return not (is_header or self._has_names(comment))

    def _other_header(self, lines: Sequence[Record], blanks: int, row: Record) -> Record | None:
        """Other names over rows of another width; or, as a comment, after two blank lines."""
        header, wanted = self.layout.header, self.wanted
        if header and wanted.names and not (self.reading.names or any(map(self._has_names, lines))):
            for line in (r for r in lines[-2:] if not has_numbers(r.unmarked)):
                is_gnuplot = line.mark and header.mark and blanks > 1 and not wanted.every_row
                is_new = bool(is_gnuplot) and not self._is_like_title(line)
                is_new |= not self.layout.fits(row.cells)
                if is_new and may_be_header(line, width_of(row.cells)):
                    return line
        return None

    def _pass_over(self, record: Record, header: Record) -> None:
        """Skip a line of the table with other columns, unless this table may be going on."""
        if any(map(is_word, record.cells[:2])) and has_names(record, self.wanted.names):
            raise self._refusal([record])
        is_like_ours = width_of(record.cells) == self.width and has_numbers(record.cells)
        if is_like_ours and len(record.cells) != len(header.unmarked) != self.width:
            raise self._refusal([header])
        self.skipped["line of another table"] += any(record.cells)

    def _is_like_title(self, line: Record) -> bool:
        """Whether it starts as a line just above the first row does, like Run B after Run A."""
        starts = [" ".join(r.unmarked).split()[:1] for r in (line, *self.layout.above[-3:])]
        return starts[0] in starts[1:]

    def _has_names(self, record: Record) -> bool:
        return len(record.unmarked) <= self.width + 1 and has_names(record, self.wanted.names)

    def _is_repeat(self, record: Record) -> bool:
        return self.layout.header is not None and record.cells == self.layout.header.cells

    def _drop(self, count: int) -> None:
        """Count the first lines of the gap as skipped, and keep the fill values they declare."""
        lines = [record for record in self.gap[:count] if any(record.cells)]
        del self.gap[:count]
        for record in lines:
            kind = "comment line" if record.mark else "line of text"
            self.skipped["repeat of the header" if self._is_repeat(record) else kind] += 1
        if lines:
            self.fills = fills.declared_in((record.text for record in lines), self.fills)

    def _refusal(self, lines: Sequence[Record]) -> InputError:
        """It offers no option that would put these names or units on rows that have others."""
        named, first, last = [*filter(self._has_names, lines)], lines[0].line, lines[-1].line
        start = (named or lines)[0].cited(self.file)
        skip = self.reading.adding("skip", f"{first}-{last}" if lines[1:] else first)
        if not self.last_row:
            return InputError(f"{start} is not a row. Leave it out with {skip}.")
        heading = [record.cells for record in self.layout.heading]
        is_new = any(
            r.cells not in heading and (r in named or may_be_header(r, self.width)) for r in lines
        )
        may_join = not (named and (is_new or self.next_header))
        return InputError(
            f"{start} is not a row, and may start another table. Read the rows above it with "
            f"lines='{self.layout.start}-{self.last_row}'"
            + f", or those below with lines='{last + 1}-'" * bool(named or not is_new)
            + f", or, if all have the same columns and units, give {skip}" * may_join
            + "."
        )

    def _refuse_unless_real(self, record: Record, what: str, sign: str) -> None:
        if not {sign, record.cells[0]} & {*self.reading.real_marks}:
            raise InputError(
                f"{record.cited(self.file)} may be {what} or a row. Give "
                f"{self.reading.adding('skip', record.line)} to leave it out, or "
                f"{self.reading.adding('real', sign)} if such lines are rows."
            )

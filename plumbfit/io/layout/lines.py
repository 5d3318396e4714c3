"""Whether one line under the header can be a row."""

import re
from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cache, cached_property

from plumbfit.errors import InputError, counted
from plumbfit.io.columns.cells import is_missing
from plumbfit.io.layout import summaries
from plumbfit.io.layout.layout import Layout
from plumbfit.io.layout.records import Record, Row, is_value, is_word, shape_of, width_of
from plumbfit.io.reading import Reading

# Such as "Source: Smith".
_REMARK = re.compile(r"[^\W\d_]+( [^\W\d_]+)*:( .*)?")
# A database's count, as in "(6 rows)".
_COUNT = re.compile(r"\(\d+ [^\W\d]+\)")
# After a row's last cell, these say that it is data. Another word may say that it is not.
_FLAG = re.compile(r"(?i)\W*(provisional|preliminary|estimated|revised)\W*")


@dataclass(frozen=True)
class RowTest:
    """Tells the rows of one table from its comments and text.

    Attributes:
        used: The positions of the columns that are read.
        every_row: Whether each row gets an answer of its own, so that keeping one does no harm.
    """

    layout: Layout
    file: str
    used: Set[int]
    reading: Reading
    every_row: bool

    @cached_property
    def width(self) -> int:
        return len(self.layout.names)

    @cached_property
    def anchor(self) -> int:
        """A column whose number shows at a glance that a line is a row."""
        first = self.layout.shown[0].cells if self.layout.shown else []
        return min(
            self.layout.valued,
            key=lambda j: ("".join(first[j : j + 1])[:1].isalpha(), j),
            default=0,
        )

    def is_row(self, record: Record, is_apart: bool) -> bool:
        """True also for a row with a mistyped cell. `is_apart`: the line above was no row."""
        row = record.cells
        if self.every_row and self._is_full(record):
            return self._is_point(record)
        if record.mark:
            return not self._is_comment(record)
        if is_apart and len(row) > 1 == width_of(row) and self.layout.valued - {0}:
            return False  # A title, padded with separators.
        is_plain = not (is_apart or ":" in row[0]) or row[0][:1].isdigit()
        if is_plain and len(row) == self.width and row[self.anchor].lstrip("+-.")[:1].isdigit():
            return True
        if row[: self.width] == list(self.layout.names) or _COUNT.fullmatch(record.text.strip()):
            return False
        if record.is_ruler:
            return self.has_width(row)
        first = next(filter(None, row), "")
        return not (is_word(first) and self._is_text(record, first, is_apart))

    def trimmed(self, record: Record) -> Record:
        """Without what stands beside the table, unless that is only the name of a summary."""
        beside = [cell for cell in record.cells[self.width :] if cell]
        is_label = len(beside) == 1 and summaries.is_named(beside[0])
        return record if is_label else record.within(self.width)

    def has_width(self, row: Row) -> bool:
        return len(row) >= self.layout.least and not any(row[self.width :])

    def fitted(self, record: Record) -> Record:
        """Padded or cut to the table's width, if that moves no cell that is used."""
        row, valued = record.cells, self.layout.valued
        fits = self.has_width(row)
        if any(extra := row[self.width :]):  # A flag after the last number, such as "Provisional".
            fits = not any(map(is_value, extra)) and not any(is_word(row[j]) for j in valued)
            fits &= max(self.used, default=0) <= max(valued, default=-1)
            flag = " ".join(filter(None, extra))
            if fits and not (self.every_row or _FLAG.fullmatch(flag)):
                self._refuse_unless_real(record, "a summary or a rejected reading,", flag)
        if not fits:
            raise InputError(
                f"{record.quoted(self.file)} has {counted(width_of(row), 'cell')}, but the table "
                f"has {counted(self.width, 'column')}. Mend it, or leave it out with "
                f"{self.reading.adding('skip', record.line)}."
            )
        return record._replace(cells=(row + [""] * self.width)[: self.width])

    def _is_full(self, record: Record) -> bool:
        """Whether it has a cell for each column, and is no repeat of the heading."""
        row = record.cells
        is_full = len(row) >= self.width and self.has_width(row) and not record.has_lone_mark
        return is_full and all(row != above.cells for above in self.layout.heading)

    def _is_point(self, record: Record) -> bool:
        """Among new points a full line is a row, unless the user says otherwise."""
        row, numeric = record.cells, self.layout.valued & self.used
        if record.mark and self.width == 1 and (numeric or row[0].startswith("# ")):
            return False
        if record.mark and (0 in numeric or any(is_word(row[j]) for j in numeric)):
            self._refuse_unless_real(record, "a comment", record.mark)
        return True

    def _is_text(self, record: Record, first: str, is_apart: bool) -> bool:
        """For a line that starts with a word: a title, a header or a footer."""
        row, valued = record.cells, self.layout.valued
        present = [row[j] for j in valued if j < len(row) and not is_missing(row[j])]
        words, is_remark = sum(map(is_word, present)), bool(_REMARK.fullmatch(first))
        if self.width == 1 or not valued:
            return bool(valued) and is_remark
        if is_remark and (words or not present or not self.has_width(row)):
            return True
        if not self.has_width(row):
            if (len(row) > self.width and not words) or (self.every_row and not is_apart):
                return 0 in valued
            return 0 in valued or words == len(present) or summaries.is_named(first)
        if self.every_row:  # The line is not full.
            return 0 in valued and words == len(present) > 0
        if not present:  # A label alone is a title, or a row that lacks its values.
            is_title = is_apart or self._starts_with_title(record) or self._is_unlike_ids(record)
            return bool(is_title) and len(valued) > 1 and not any(row[1:])
        if words == len(present):
            return 0 in valued or words > 1 or is_apart
        if is_remark and not any(":" in r.cells[0] for r in self.layout.shown[:2] if r != record):
            self._refuse_unless_real(record, "a remark", first)
        is_footer = is_apart and not summaries.is_named(first) and is_word(row[0])
        return is_footer and 0 in valued & self.used

    def _starts_with_title(self, record: Record) -> bool:
        """Whether an earlier line, above the first row, is a label alone as well."""
        lone = self.layout.lone_label
        return lone is not None and lone < record.line

    def _is_unlike_ids(self, record: Record) -> bool:
        shapes = {shape_of(r.cells[0]) for r in self.layout.shown}
        return len(shapes) == 1 and shape_of(record.cells[0]) not in shapes

    def _is_comment(self, record: Record) -> bool:
        """For a line that starts with #, % or //, as an id such as #5 or "% fat" does too."""
        row, mark, valued = record.cells, record.mark, self.layout.valued
        if record.is_comment or not self.has_width(row) or row == list(self.layout.names):
            return True
        rest, is_spaced = row[0].removeprefix(mark), record.text.lstrip().startswith(f"{mark} ")
        if is_spaced and any(is_word(row[j]) for j in valued if 0 < j < len(row)):
            return True
        if record.is_literal:
            return False
        # A cell with a mark is not a number, so in a column of numbers it puts the row out of use.
        if 0 in valued and (0 in self.used or (is_spaced and not is_word(rest.strip()))):
            return True
        if not self.every_row and self._may_be_out_of_use(mark, rest, is_spaced):
            self._refuse_unless_real(record, "a comment", mark)
        return False

    def _may_be_out_of_use(self, mark: str, rest: str, is_spaced: bool) -> bool:
        """Whether the first cell, without its mark, would be like those of other rows."""
        others = self._others(mark, is_spaced)
        if not others:
            return (is_spaced and mark != "%") or (0 in self.used and is_value(rest))
        if 0 in self.layout.valued or rest.strip(' "') in others:
            return True
        is_in_use = mark[0] == "#" or any(record.mark == mark for record in self.layout.above)
        is_alike = " " in rest or shape_of(rest) in map(shape_of, others)
        return is_alike and (is_in_use or any(map(str.isdigit, rest)))

    @cached_property
    def _others(self) -> Callable[[str, bool], set[str]]:
        """The first cells of the rows that do not start with a mark, and then a space or not."""
        firsts = {r.cells[0] for r in self.layout.shown if self.has_width(r.cells)}
        return cache(
            lambda mark, is_spaced: {
                c for c in firsts if not c.startswith(mark) or c.startswith(f"{mark} ") != is_spaced
            }
        )

    def _refuse_unless_real(self, record: Record, what: str, sign: str) -> None:
        if not {sign, record.cells[0]} & {*self.reading.real_marks}:
            raise InputError(
                f"{record.quoted(self.file)} may be {what} or a row. Give "
                f"{self.reading.adding('skip', record.line)} to leave it out, or "
                f"{self.reading.adding('real', sign)} if such lines are rows."
            )

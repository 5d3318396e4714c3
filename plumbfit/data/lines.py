"""Whether one line under the header can be a row."""

import re
from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cache, cached_property

from plumbfit.data import summaries
from plumbfit.data.layout import Layout
from plumbfit.data.reading import Reading
from plumbfit.data.records import Record, Row, is_missing, is_value, is_word, shape_of, width_of
from plumbfit.errors import InputError, counted

# What heads one of several blocks of rows, such as "Run B".
BLOCK = re.compile(
    r"(?i)\b(run|block|series|scan|(data ?)?set|sample|table|trial|test|experiment|group|batch|site"
    r"|session|part)\b"
)
TITLE = re.compile(BLOCK.pattern + r"[ :#=_]+\w{1,3}:?")
# Such as "Source: Smith".
_REMARK = re.compile(r"[^\W\d_]+( [^\W\d_]+)*:( .*)?")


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
        if record.mark:
            return not self._is_comment(record)
        is_plain = not (is_apart or ":" in row[0]) or row[0][:1].isdigit()
        if is_plain and len(row) == self.width and row[self.anchor].lstrip("+-.")[:1].isdigit():
            return True
        if row[: self.width] == list(self.layout.names):
            return False
        if record.is_ruler:
            return self.has_width(row)
        first = next(filter(None, row), "")
        return not (is_word(first) and self._is_text(record, first, is_apart))

    def has_width(self, row: Row) -> bool:
        return len(row) >= self.layout.least and not any(row[self.width :])

    def fitted(self, record: Record) -> Record:
        """Padded or cut to the table's width, if that moves no cell that is used."""
        row, valued = record.cells, self.layout.valued
        fits = self.has_width(row)
        if any(extra := row[self.width :]):  # A flag after the last number, such as "Provisional".
            fits = not any(map(is_value, extra)) and not any(is_word(row[j]) for j in valued)
            fits &= max(self.used, default=0) <= max(valued, default=-1)
        if not fits:
            raise InputError(
                f"{record.quoted(self.file)} has {counted(width_of(row), 'cell')}, but the table "
                f"has {counted(self.width, 'column')}. Mend it, or leave it out with "
                f"{self.reading.adding('skip', record.line)}."
            )
        return record._replace(cells=(row + [""] * self.width)[: self.width])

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
        if self.every_row:
            return 0 in valued and words == len(present) > 0
        if not present:  # A label alone is a title, or a row that lacks its values.
            is_title = is_apart or TITLE.fullmatch(first) or self._starts_with_title(record)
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

    def _is_comment(self, record: Record) -> bool:
        """For a line that starts with #, % or //, as an id such as #5 or "% fat" does too."""
        row, mark, valued = record.cells, record.mark, self.layout.valued
        rest, is_spaced = row[0].removeprefix(mark), record.text.lstrip().startswith(f"{mark} ")
        present = [row[j] for j in valued if 0 < j < len(row) and not is_missing(row[j])]
        if not self.has_width(row) or (is_spaced and not rest) or row == list(self.layout.names):
            return True
        if present and (any if is_spaced else all)(map(is_word, present)):
            return True
        if not present and " " in rest and (mark != "%" or valued):
            return True
        if record.is_literal:
            return False
        # A cell with a mark is not a number, so in a column of numbers it puts the row out of use.
        is_read = 0 in self.used and not (self.every_row and row[1:] and not is_spaced)
        if 0 in valued and (is_read or (is_spaced and not is_word(rest.strip()))):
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

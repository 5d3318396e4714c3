"""Lines of text as records: cut at a separator by the CSV library, or at spaces."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from plumbfit.io.layout.records import COMMENT, Record

# The ways to split at spaces. Each finds the cells, or the parts of a quoted one.
_UNIT = r"(?<![-#%)\]]) [(\[][^)\]]{0,100}[)\]]"
SPACINGS = {
    "wide gaps": re.compile(r"\S+(?: \S+)*"),
    "words": re.compile(rf"\S+(?:{_UNIT})?"),
    "words or timestamps": re.compile(rf"\S+(?:(?<=\d\d) \d\d?:\d\d\S*|{_UNIT})?"),
}

type Line = tuple[int, str]


class OpenQuote(Exception):
    """The record that starts in `line` cannot be read."""

    def __init__(self, line: Line, reason: str = "a quote is never closed") -> None:
        self.line, self.reason = line, reason


def split(lines: Iterable[Line], sep: str) -> Iterator[Record]:
    """Each record. No line is taken from `lines` before it is needed."""
    if sep in SPACINGS:
        yield from (_at_spaces(line, SPACINGS[sep]) for line in lines)
        return
    taken: list[Line] = []

    def noted() -> Iterator[str]:
        for number, text in lines:
            # A comment may hold a lone quote.
            is_stray = not taken and '"' in text and COMMENT.match(text) and text.count('"') % 2
            taken.append((number, text))
            yield (text.replace('"', "") if is_stray else text) + "\n"

    try:
        for row in csv.reader(noted(), delimiter=sep, skipinitialspace=True):
            number, text = taken[0]
            if len(taken) > 1:
                _check_quotes(taken, sep)
            taken.clear()
            yield Record(number, [cell.strip() for cell in row] or [""], text, text[:1] == '"')
    except csv.Error as error:
        is_open = len(taken) > 1
        raise (OpenQuote(taken[0]) if is_open else OpenQuote(taken[0], str(error))) from None


def split_leniently(lines: Sequence[Line], sep: str) -> list[Record]:
    """A line that cannot start a record, such as a title with a stray quote, is one cell."""
    records, start = list[Record](), 0
    while True:
        try:
            for record in split(lines[start:], sep):
                records.append(record)
            return records
        except OpenQuote as error:
            records.append(Record(error.line[0], [error.line[1].strip()], error.line[1]))
            start = lines.index(error.line, start) + 1


def _at_spaces(line: Line, spacing: re.Pattern[str]) -> Record:
    number, text = line
    bare = re.sub(r"(?<=\S)\s+#\s.*", "", text.strip()) if "#" in text else text.strip()
    row = spacing.findall(bare)
    if '"' in bare:
        try:
            quoted = next(csv.reader(["\x1f".join(row)], delimiter="\x1f"))
        except csv.Error as error:
            raise OpenQuote(line, str(error)) from None
        row = [cell.replace("\x1f", " ") for cell in quoted]
    return Record(number, row or [""], text, bare[:1] == '"', by_spaces=True)


def _check_quotes(lines: Sequence[Line], sep: str) -> None:
    """A record of several lines must be strict CSV, and not two rows with ditto marks."""
    texts = [f"{text}\n" for _, text in lines]
    list(csv.reader(texts, delimiter=sep, skipinitialspace=True, strict=True))
    ditto = re.compile(rf'{re.escape(sep)}"({re.escape(sep)}|$)')
    if (
        ditto.search(texts[0])
        and ditto.search(texts[1])
        and texts[0].count(sep) == texts[1].count(sep)
    ):
        raise OpenQuote(lines[0])

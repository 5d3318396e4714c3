"""Long runs of plain lines, split by Arrow: the cells that `text` would find, only sooner."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

_LEAST_LINES = 2000

# For each way to split at spaces, the signs that a cell may be more than one word.
_NOT_WORDS = {
    "wide gaps": r'["#]|\S \S',
    "words": r'["#]| [(\[]',
    "words or timestamps": r'["#]| [(\[]|\d \d\d?:',
}


def columns(
    lines: list[str], sep: str, names: Sequence[str], picked: Mapping[str, int]
) -> dict[str, Any] | None:
    """The picked columns if every line is a full row of data, or else None."""
    if len(lines) < _LEAST_LINES or not picked:
        return None
    split = _at_spaces if sep in _NOT_WORDS else _at_mark
    second = min(1, len(names) - 1)
    found = split(lines, sep, len(names), sorted({0, second, *picked.values()}))
    if found is None:
        return None
    # A comment or a repeated header shows in the first cell; a blank or a remark, in the second.
    starts, seconds = (pc.utf8_trim_whitespace(found[j]) for j in (0, second))
    if pc.any(pc.match_substring_regex(starts, "^(#|%|//)")).as_py():
        return None
    repeats = pc.and_(pc.equal(starts, names[0]), pc.equal(seconds, names[second]))
    gaps = np.flatnonzero(pc.equal(seconds, ""))
    if pc.any(repeats).as_py() or any(_ends_after_one_cell(lines[k], sep) for k in gaps):
        return None
    return {name: found[j] for name, j in picked.items()}


def _ends_after_one_cell(line: str, sep: str) -> bool:
    return not re.sub(f'^"[^"]*"|^[^{re.escape(sep)}]*', "", line).strip(f'{sep}" \t\n')


def _at_mark(lines: list[str], sep: str, width: int, used: list[int]) -> dict[int, Any] | None:
    # Some programs end each line with a separator.
    spare = [width] if lines[0].count(sep) == width and lines[0].endswith(f"{sep}\n") else []
    text, names = "".join(lines), [str(j) for j in range(width + len(spare))]
    if not sep.isascii() or ('"' in text and (f'{sep} "' in text or text.count('"') % 2)):
        return None
    try:
        table = csv.read_csv(
            pa.BufferReader(text.encode()),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=sep, newlines_in_values='"' in text),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=[names[j] for j in used + spare],
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(lines) or (spare and pc.any(pc.not_equal(table[-1], "")).as_py()):
        return None
    return {j: table[names[j]] for j in used}


def _at_spaces(lines: list[str], sep: str, width: int, used: list[int]) -> dict[int, Any] | None:
    text = pc.utf8_trim_whitespace(pa.array(lines, pa.large_string()))
    if pc.any(pc.match_substring_regex(text, _NOT_WORDS[sep])).as_py():
        return None
    words = pc.utf8_split_whitespace(text)
    if not pc.all(pc.equal(pc.list_value_length(words), width)).as_py():
        return None
    return {j: pc.list_element(words, j) for j in used}

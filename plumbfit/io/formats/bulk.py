"""Long runs of plain lines, split by Arrow: the cells that `body` would find, only sooner."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from plumbfit.io.columns import cells, dates
from plumbfit.io.layout.body import Body

LEAST_LINES = 2000
_STARTS_AS_VALUE = rf"^\s*([-+−]?[.,]?\d|(\w+, )?(\d+ )?{dates.MONTH}[ -]\d)"

# For each way to split at spaces, the signs that a cell may be more than one word.
_NOT_WORDS = {
    "wide gaps": r'["#]|\S \S',
    "words": r'["#]| [(\[]',
    "words or timestamps": r'["#]| [(\[]|\d \d\d?:',
}


def columns(
    text: str, count: int, sep: str, body: Body, picked: Mapping[str, int]
) -> dict[str, Any] | None:
    """The picked columns if each of the `count` lines is plainly a row, or else None."""
    if (count < LEAST_LINES and len(text) < 1 << 20) or body.reading.skipped_labels:
        return None
    layout, key = body.layout, body.number_column
    needed, width = {0, key, *picked.values()}, body.width
    if sep not in _NOT_WORDS:  # Every line may leave off the same cells, such as a last remark.
        length = text.count(sep, 0, text.find("\n")) + 1
        width = min(width, max(length, layout.min_cells, max(needed) + 1))
    labels = [
        j
        for j in body.summaries.columns
        if j < width and (j not in layout.numeric or j == 0 != key)
    ]
    split = _at_spaces if sep in _NOT_WORDS else _at_separator
    found = split(text, sep, width, sorted({*needed, *labels}))
    if found is None or len(found[0]) != count:
        return None
    # Comments, titles, blank lines and headers all lack a number in that column.
    odd = pc.invert(pc.match_substring_regex(found[key], _STARTS_AS_VALUE))
    if pc.any(odd).as_py() and not _are_rows(found, odd, key):
        return None
    if key and _any(found[0], r"^\s*(#|%|//)"):
        return None
    if any(body.summaries.names_in(found[j], j) for j in labels):
        return None
    return {name: found[j] for name, j in picked.items()}


def _are_rows(found: Mapping[int, Any], odd: Any, key: int) -> bool:
    """Whether each `odd` line only lacks that value, and has something past its first cell."""
    gaps = pc.match_substring_regex(found[key].filter(odd), rf"^\s*{cells.MISSING}\s*$")
    others = (pc.utf8_trim_whitespace(found[j].filter(odd)) for j in found if j)
    filled = [pc.not_equal(column, "").to_numpy(zero_copy_only=False) for column in others]
    return bool(pc.all(gaps).as_py() and filled and np.any(filled, axis=0).all())


def _any(column: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _at_separator(text: str, sep: str, width: int, used: list[int]) -> dict[int, Any] | None:
    # Some programs end each line with a separator.
    first = text[: text.find("\n")]
    spare = [width] if first.count(sep) == width and first.endswith(sep) else []
    names = [str(j) for j in range(width + len(spare))]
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
    if spare and pc.any(pc.not_equal(table[-1], "")).as_py():
        return None
    return {j: table[names[j]] for j in used}


def _at_spaces(text: str, sep: str, width: int, used: list[int]) -> dict[int, Any] | None:
    lines = pc.split_pattern(pa.array([text[:-1]], pa.large_string()), "\n").flatten()
    lines = pc.utf8_trim_whitespace(lines)
    if _any(lines, _NOT_WORDS[sep]):
        return None
    words = pc.utf8_split_whitespace(lines)
    if not pc.all(pc.equal(pc.list_value_length(words), width)).as_py():
        return None
    return {j: pc.list_element(words, j) for j in used}

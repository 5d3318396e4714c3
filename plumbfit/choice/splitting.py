"""A seeded split into training, validation and test rows."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plumbfit.arrays import seeded
from plumbfit.design.tables.request import whole_table
from plumbfit.errors import InputError
from plumbfit.io.columns.fills import without_fills
from plumbfit.io.columns.kinds import kind_of, typed
from plumbfit.io.reading import Reading


class Split(NamedTuple):
    """Three parts that together hold each row once, in their first order."""

    train: Any
    validation: Any
    test: Any


def split(
    data: Any,
    validation: float = 0.2,
    test: float = 0.2,
    seed: int | None = 0,
    *,
    shuffle: bool = True,
    **reading: Any,
) -> Split:
    """Split rows at random; or, without `shuffle`, into a first, middle and last part.

    Args:
        data: A table, whose parts are DataFrames; or a tuple of arrays such as `(Φ, y)`, whose
            parts are tuples.
        validation, test: The shares of the rows that they get. Either may be 0.
        **reading: How to read a file, as for `plumbfit.fit`.
    """
    shares = (validation, test)
    if (
        not all(isinstance(s, int | float | np.floating) and s >= 0 for s in shares)
        or sum(shares) >= 1
    ):
        raise InputError(
            f"validation= and test= must be shares that sum to less than 1, not {shares}."
        )
    if isinstance(data, tuple | np.ndarray):
        given = data if isinstance(data, tuple) else (data,)
        arrays = [a if hasattr(a, "iloc") else np.atleast_1d(a) for a in given]
    else:
        arrays = [data if isinstance(data, pd.DataFrame) else _frame(data, reading)]
    if len(lengths := {len(a) for a in arrays}) != 1:
        raise InputError(f"The arrays must have one length, not {[len(a) for a in arrays]}.")
    (n,) = lengths
    sizes = [max(round(share * n), share > 0) for share in shares]
    if sum(sizes) >= n:
        raise InputError(f"Splitting {n:,} rows this way leaves none to train on.")
    part = np.repeat([0, 1, 2], [n - sum(sizes), *sizes])
    if shuffle:
        seeded(seed).shuffle(part)
    pieces = (tuple(getattr(a, "iloc", a)[part == k] for a in arrays) for k in range(3))
    return Split(*(piece if isinstance(data, tuple) else piece[0] for piece in pieces))


def _frame(data: Any, keywords: dict[str, Any]) -> pd.DataFrame:
    """With a file's cells as numbers and dates. Any other column stays as it was written."""
    table, reading = whole_table(data, keywords), Reading.of(keywords)
    frame = table.frame.copy()
    for name in frame.columns[~frame.columns.duplicated(keep=False)] if table.file else ():
        with suppress(InputError):
            plain = replace(table, file=None)  # A fill value is refused below, not suppressed.
            frame[name] = typed(plain, name, kind_of(plain, name, reading), reading)
        if frame[name].dtype == np.float64:
            values = frame[name].to_numpy()
            frame[name] = without_fills(values, name, table.fills, reading, table.place)
    return frame

"""A square matrix of numbers in a file."""

import math
import os
from pathlib import Path

import numpy as np

from plumbfit.arrays import Array, as_floats
from plumbfit.errors import InputError
from plumbfit.io.columns.kinds import NUMBERS, typed
from plumbfit.io.reading import Reading
from plumbfit.io.sources import open_source
from plumbfit.io.table import Wanted


def read_matrix(path: str | os.PathLike[str]) -> Array:
    """From a .npy file, or any table of numbers, with or without labels above and beside it.

    One column holds the rows one after another, perhaps after their number, as CosmoMC writes.
    Labels are passed over.
    """
    if Path(path).suffix.lower() == ".npy":
        try:
            return as_floats(np.load(Path(path).expanduser()), os.fspath(path))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"Cannot read {os.fspath(path)}: {error}.") from None
    source = open_source(path, Wanted(takes_all=True), Reading())
    count = len(source.names)
    table = source.whole({str(j): j for j in range(count)})
    is_labelled = count == len(table) + 1
    columns = [typed(table, str(j), NUMBERS, Reading(), None) for j in range(is_labelled, count)]
    numbers = np.column_stack(columns).astype(np.float64)
    if count == 1:
        size = math.isqrt(len(numbers))
        start = int(numbers.size == size**2 + 1 and numbers[0, 0] == size)
        return numbers[start:].reshape(size, size) if numbers.size == size**2 + start else numbers
    # Labels that are numbers, as pandas writes them, were read as a row and perhaps a column.
    has_corner = bool(np.isnan(numbers[0, 0]))
    if has_corner or (len(numbers) == count + 1 and (np.diff(numbers[0]) == 1).all()):
        return numbers[1:, int(has_corner) :]
    return numbers

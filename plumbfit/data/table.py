"""Whatever holds the user's columns, as one kind of table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from plumbfit.errors import InputError, listing, suggestion


@dataclass(frozen=True)
class Reading:
    """How to read a file: the keywords that `fit`, `predict` and `update` pass on."""

    sep: str | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under the names that the model asked for, and what to tell the user about them."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()

    def place(self, position: int) -> str:
        """Where the user can find a row."""
        return f"row {self.frame.index[position]}"


def as_table(data: Any, wanted: Sequence[str], optional: Sequence[str], reading: Reading) -> Table:
    """The `wanted` columns of `data`, and those of the `optional` ones that it has."""
    if isinstance(data, str | os.PathLike):
        data = pd.read_csv(data, sep=reading.sep or ",", float_precision="round_trip")
    elif isinstance(data, Mapping):
        data = pd.DataFrame(data)
    for name in wanted:
        if name not in data.columns:
            raise InputError(
                f"There is no column {name!r}.{suggestion(name, data.columns)} "
                f"The columns are {listing(data.columns)}."
            )
    names = [name for name in dict.fromkeys([*wanted, *optional]) if name in data.columns]
    return Table(data[names])

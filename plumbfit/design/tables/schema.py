"""What each column holds, and the conversion of a table's cells to that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from plumbfit.arrays import Array
from plumbfit.design.checks import Tally, require_finite
from plumbfit.design.error_bars import ErrorBars
from plumbfit.design.tables.batch import Batch
from plumbfit.io.columns.kinds import Kind, typed
from plumbfit.io.columns.labels import Spellings
from plumbfit.io.reading import Reading
from plumbfit.io.table import Table


@dataclass(frozen=True, eq=False)
class Schema:
    """How every part of one source is read. `spellings` is as in `Design`."""

    kinds: Mapping[str, Kind]
    reading: Reading
    error_bars: ErrorBars | None
    spellings: Spellings

    def convert(self, table: Table) -> tuple[Table, Array | None, dict[str, np.ndarray]]:
        """The typed table, its error bars as given, and masks of the missing values by column."""
        columns = {
            name: typed(table, name, kind, self.reading, self.spellings.get(name))
            for name, kind in self.kinds.items()
        }
        arrays = {name: getattr(column, "array", column) for name, column in columns.items()}
        table = replace(table, frame=pd.DataFrame(arrays, table.frame.index, copy=False))
        missing = _missing(table)
        return table, self.error_bars.read(table, missing) if self.error_bars else None, missing

    def batch(self, table: Table) -> Batch:
        """The rows that lack no value, and a count of the others."""
        table, err, missing = self.convert(table)
        if err is not None and self.error_bars and self.error_bars.text is None:
            missing["the error bars"] = np.isnan(err)
        tally, kept = Tally.of(len(table), missing, table.place)
        if kept is not None:
            table, err = table[kept], None if err is None else err[kept]
        return Batch(table, err, replace(tally, skipped=table.skipped), kept)


def _missing(table: Table) -> dict[str, np.ndarray]:
    """A column of finite numbers gets no mask. An infinite value is refused."""
    found = {}
    for name, column in table.frame.items():
        if column.dtype != np.float64:
            found[str(name)] = column.isna().to_numpy()
        elif not np.isfinite(values := column.to_numpy()).all():
            found[str(name)] = lacking = np.isnan(values)
            require_finite(np.where(lacking, 0.0, values)[:, None], [str(name)], table.place)
    return found

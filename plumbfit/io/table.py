"""A `Source` of the user's columns, the `Table`s that it yields, and how names are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from plumbfit.errors import InputError, listing, suggestion
from plumbfit.io import units

# From the strictest way to compare two names to the most lenient.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: unicodedata.normalize("NFKC", " ".join(name.split())),
    lambda name: name.strip().casefold(),
    lambda name: re.sub(r"[\s_.:/()\[\]-]+", "_", name.casefold()).strip("_"),
)


class Wanted(NamedTuple):
    """What a model asks of a file.

    Attributes:
        names: Its columns, which locate the header.
        labels: Those that it takes as labels, whatever their cells look like.
        every_row: Whether each row gets an answer, so that an empty one or a total is a row too.
        takes_all: Whether the other columns are read as well, though no model may use them.
    """

    names: Sequence[str] = ()
    labels: Collection[str] = ()
    every_row: bool = False
    takes_all: bool = False

    def used(self, columns: Sequence[str], picked: Mapping[str, int]) -> set[int]:
        """The positions of the columns that are fitted. Of unknown ones, the first may be an id."""
        if not self.takes_all:
            return {*picked.values()}
        found = {j for name in self.names for j in matches(name, columns)}
        return found or {*range(len(columns) > 2, len(columns))}


class Fills(NamedTuple):
    """What a file shows about its missing values.

    Attributes:
        declared: The numbers that it says are missing.
        hinted: Other numbers in what it says of missing values. They may be counts, or hold for
            one column only, so alone they never drop a row.
        marks: The words that it writes among numbers for a missing one.
        is_label_doubted: Whether NA could be a label.
    """

    declared: frozenset[float] = frozenset()
    hinted: frozenset[float] = frozenset()
    marks: frozenset[str] = frozenset()
    is_label_doubted: bool = True


class Dimensions(NamedTuple):
    """The dimensions and coordinates of the xarray object that was flattened into rows."""

    sizes: Mapping[Hashable, int]
    coords: Any


@dataclass(frozen=True, eq=False)
class Table:
    """Rows as they were found: a cell from a text file is still text.

    Attributes:
        file: The name of the file, if the rows come from one.
        lines: The line of the file that holds each row, under the frame's index.
        decimals: The decimal marks that the file shows signs of.
        fills: What the file shows about its missing values.
        skipped: How many lines of each kind held no data.
        progress: The share of the source that has been read with this table.
        notes, coordinates, units: As for the `Source` that was read whole into this table.
    """

    frame: pd.DataFrame
    file: str | None = None
    lines: pd.Series | None = None
    decimals: frozenset[str] = frozenset()
    fills: Fills = field(default_factory=Fills)
    skipped: Counter[str] = field(default_factory=Counter)
    progress: float = 1.0
    grid: Dimensions | None = None
    notes: tuple[str, ...] = ()
    coordinates: int = 0
    units: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        """The rows picked by a slice, a mask or positions."""
        return replace(self, frame=self.frame.iloc[rows], grid=None)

    def place(self, position: int) -> str:
        """Where the user can find a row."""
        label = self.frame.index[position]
        if self.lines is not None:
            return f"line {self.lines.loc[label]} of {self.file}"
        shown = ", ".join(map(str, label)) if isinstance(label, tuple) else label
        return f"row {shown}" + (f" of {self.file}" if self.file else "")

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        """The parts of one source, in order."""
        if len(tables) == 1:
            return tables[0]
        lines = [table.lines for table in tables if table.lines is not None]
        frame = pd.concat([table.frame for table in tables])
        labels = tables[0].frame.select_dtypes("category").columns
        return replace(
            tables[0],
            frame=frame.astype(dict.fromkeys(labels, "category")),
            lines=pd.concat(lines) if lines else None,
            fills=tables[-1].fills,
            skipped=sum((table.skipped for table in tables), Counter()),
        )


@dataclass(frozen=True, eq=False)
class Source:
    """Columns that have not been read yet.

    Attributes:
        names: The columns, and after them any index levels or coordinates.
        read: Yields tables, at least one, of the columns at these positions, under new names.
            It may be called again. Under Dask it yields delayed tables.
        coordinates: How many of the names are not proper columns.
        units: By name, those that are given beside the names and not in them.
    """

    names: tuple[str, ...]
    read: Callable[[Mapping[str, int]], Iterable[Any]]
    file: str | None = None
    notes: tuple[str, ...] = ()
    coordinates: int = 0
    dask: bool = False
    units: Mapping[str, str] = field(default_factory=dict)

    def whole(self, picked: Mapping[str, int]) -> Table:
        """Every row at once."""
        parts = list(self.read(picked))
        if self.dask:
            import dask

            parts = list(dask.compute(*parts))
        return Table.joined(parts)

    def held(self, picked: Mapping[str, int], most_bytes: float) -> Table | None:
        """Every row at once, unless the first parts show that they would take more than this."""
        parts, size = list[Table](), 0
        for part in self.read(picked):
            parts.append(part)
            if part.progress < 1 or len(parts) > 1:
                size += int(part.frame.memory_usage().sum())
                size += 0 if part.lines is None else part.lines.nbytes
                if size > most_bytes * part.progress:
                    return None
        return Table.joined(parts)

    def pick(self, wanted: Iterable[str], optional: Iterable[str] = ()) -> dict[str, int]:
        """The position of each `wanted` column, and of each `optional` one that there is."""
        picked: dict[str, int] = {}
        for name in dict.fromkeys(wanted):
            found = matches(name, self.names)
            if len(found) != 1 and not self._are_copies(found):
                raise InputError(self._no_single_match(name, found))
            picked[name] = found[0]
        for name in optional:
            found = matches(name, self.names)
            if len(found) == 1 and found[0] not in picked.values():
                picked[name] = found[0]
        for position, count in Counter(picked.values()).items():
            if count > 1:
                both = [name for name in picked if picked[name] == position]
                raise InputError(
                    f"There is no column {next(n for n in both if n != self.names[position])!r}, "
                    f"and {listing(both)} cannot all mean {self.names[position]!r}."
                )
        return picked

    def renamed(self, picked: Mapping[str, int]) -> tuple[str, ...]:
        """A note on the columns that were found under another spelling."""
        pairs = [f"{self.names[j]!r} as {n}" for n, j in picked.items() if self.names[j] != n]
        return (f"Took the column {', and '.join(pairs)}.",) if pairs else ()

    def units_of(self, picked: Mapping[str, int]) -> dict[str, str]:
        """The unit of each picked column that has one."""
        names = {key: self.names[j] for key, j in picked.items()}
        found = {key: self.units.get(name) or units.unit_in(name) for key, name in names.items()}
        return {key: unit for key, unit in found.items() if unit}

    def _are_copies(self, found: Sequence[int]) -> bool:
        """Whether these columns have one name and the same cells, so that any will do."""
        if len({self.names[j] for j in found}) != 1 or self.dask:
            return False
        frames = (table.frame for table in self.read({str(j): j for j in found}))
        return all(frame[key].equals(frame.iloc[:, 0]) for frame in frames for key in frame)

    def _no_single_match(self, name: str, found: Sequence[int]) -> str:
        where = f" in {self.file}" if self.file else ""
        if found:
            return (
                f"{name!r} could mean {len(found)} columns{where}: "
                f"{listing(self.names[j] for j in found)}. Write its whole name between backticks, "
                f"or rename the others{', as with columns=' if self.file else ''}."
            )
        advice = " Name them with columns=." if self.file and self.names[:1] == ("c1",) else ""
        return (
            f"There is no column {name!r}{where}.{suggestion(name, self.names)} "
            f"The columns are {listing(self.names)}.{advice}"
        )


def letters(text: str) -> str:
    """The letters and digits alone, in lower case: all spellings of a name share them."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The positions of the names that `name` fits best: letter case and units may differ."""
    if name in names and names.count(name) == 1:
        return [names.index(name)]
    bare = [units.without_unit(other) for other in names]
    for spelling, candidates in product(_SPELLINGS, (names, bare)):
        wanted = spelling(name)
        if found := [j for j, other in enumerate(candidates) if spelling(other) == wanted]:
            return found
    return []

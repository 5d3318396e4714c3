"""Frames, dicts, xarray objects and Dask collections, as sources."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.arrays import library_of, shared_index
from plumbfit.errors import InputError
from plumbfit.io.reading import Reading
from plumbfit.io.table import Dimensions, Source, Table

type Picked = Mapping[str, int]


def open_in_memory(data: Any, reading: Reading) -> Source:
    if isinstance(data, Table):
        return _of_table(data)
    options = ("sep", "header", "columns", "lines", "skip", "encoding", "sheet")
    reading.refuse(options, "says how to read a file, but the data are in memory")
    library = library_of(data)
    if isinstance(data, pd.DataFrame):
        return _of_table(Table(data))
    if library == "xarray":
        return of_xarray(data)
    if library == "dask" and hasattr(data, "columns"):
        return _of_dask(data)
    if library in ("polars", "pyarrow") and hasattr(data, "select"):
        return _of_arrow(data)
    if isinstance(data, Mapping):
        return _of_mapping(data)
    if getattr(getattr(data, "dtype", None), "names", None):
        return _of_mapping({name: data[name] for name in data.dtype.names})
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return _of_table(Table(pd.DataFrame(data)))
    raise InputError(
        "A formula needs a table with named columns: a DataFrame, a dict of arrays, an xarray "
        f"Dataset or the path of a file, not {type(data).__name__}."
    )


def of_xarray(data: Any, file: str | None = None) -> Source:
    """The chosen variables and coordinates are broadcast against each other, then flattened."""
    import xarray as xr

    if isinstance(data, xr.DataTree):
        data = data.to_dataset()
    if isinstance(data, xr.DataArray):
        unnamed = data.name is None or data.name in data.coords
        data = data.coords.to_dataset() if unnamed else data.to_dataset()
    keys = [*data.data_vars, *data.coords]

    def read(picked: Picked) -> Iterator[Table]:
        chosen = [data[keys[j]].variable for j in picked.values()]
        dims = dict.fromkeys(d for v in sorted(chosen, key=lambda v: -v.ndim) for d in v.dims)
        sizes = {dim: data.sizes[dim] for dim in (dims if chosen else data.dims)}
        columns = [variable.set_dims(sizes).values.ravel() for variable in chosen]
        coords = data.drop_dims(set(data.dims) - set(sizes)).coords
        axes = [data.get_index(dim) for dim in sizes]
        index = pd.MultiIndex.from_product(axes) if len(axes) > 1 else next(iter(axes), [0])
        frame = pd.DataFrame(dict(zip(picked, columns, strict=True)), index, copy=False)
        yield Table(frame, file, grid=Dimensions(sizes, coords))

    units = {str(key): str(data[key].attrs.get("units", "")).strip() for key in keys}
    units = {name: unit for name, unit in units.items() if unit != "1" and " since " not in unit}
    return Source(tuple(map(str, keys)), read, file, coordinates=len(data.coords), units=units)


def _names(frame: Any) -> tuple[tuple[str, ...], int]:
    """The columns, then the named levels of the index; and how many those are."""
    columns = tuple(map(str, frame.columns))
    levels = tuple(str(n) for n in frame.index.names if n is not None and str(n) not in columns)
    return columns + levels, len(levels)


def _chosen(frame: pd.DataFrame, picked: Picked) -> Table:
    names, width = _names(frame)[0], frame.shape[1]
    levels = [str(name) for name in frame.index.names]
    unique = frame.columns.is_unique and frame.columns.nlevels == 1

    def column(j: int) -> Any:
        if j >= width:
            return frame.index.get_level_values(levels.index(names[j])).array
        return (frame[frame.columns[j]] if unique else frame.iloc[:, j]).array

    columns = {name: column(j) for name, j in picked.items()}
    return Table(pd.DataFrame(columns, frame.index, copy=False))


def _of_table(table: Table) -> Source:
    names, levels = _names(table.frame)

    def read(picked: Picked) -> Iterator[Table]:
        yield replace(table, frame=_chosen(table.frame, picked).frame)

    return Source(
        names, read, table.file, table.notes, table.coordinates + levels, units=table.units
    )


def _of_dask(frame: Any) -> Source:
    import dask

    def read(picked: Picked) -> list[Any]:
        used = frame[[frame.columns[j] for j in picked.values() if j < len(frame.columns)]]
        positions = {name: _names(used._meta)[0].index(names[j]) for name, j in picked.items()}
        return [dask.delayed(partial(_chosen, picked=positions))(p) for p in used.to_delayed()]

    names, levels = _names(frame._meta)
    return Source(names, read, coordinates=levels, dask=True)


def _of_arrow(data: Any) -> Source:
    """A polars frame, lazy or not, or a pyarrow table."""
    is_polars = hasattr(data, "lazy")
    names = tuple(data.collect_schema().names() if is_polars else data.schema.names)

    def read(picked: Picked) -> Iterator[Table]:
        chosen = data.select([names[j] for j in picked.values()] or list(names[:1]))
        frame = (chosen.lazy().collect() if is_polars else chosen).to_pandas()
        yield _chosen(frame, {name: j for j, name in enumerate(picked)})

    return Source(names, read)


def _of_mapping(data: Mapping[Any, Any]) -> Source:
    keys = list(data)

    def read(picked: Picked) -> Iterator[Table]:
        given = {name: data[keys[j]] for name, j in picked.items()}
        sizing = given or {str(key): data[key] for key in keys[:1]}
        columns = {name: _column(name, values) for name, values in sizing.items()}
        lengths = {name: len(c) for name, c in columns.items() if np.ndim(c)}
        if len(set(lengths.values())) > 1:
            sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
            raise InputError(f"The columns differ in length: {sizes}.")
        index = shared_index(sizing)
        index = pd.RangeIndex(max(lengths.values(), default=1)) if index is None else index
        yield Table(pd.DataFrame(columns if given else {}, index, copy=False))

    return Source(tuple(map(str, keys)), read)


def _column(name: str, values: Any) -> Any:
    """A vector without its index, or one value for all rows."""
    if isinstance(values, pd.Series | pd.Index):
        return values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    if np.ma.is_masked(values):
        plain = np.atleast_1d(_column(name, np.ma.getdata(values)))
        column = pd.Series(plain, dtype=object if plain.dtype.kind in "iuSU" else None)
        column = column.mask(np.ma.getmaskarray(values).ravel())
        return column.array if np.ndim(values) else column.iloc[0]
    if isinstance(values, list | tuple | range) and not (values and np.ndim(values[0])):
        column = pd.Series(values)
        if column.dtype == object:
            column = pd.Series([None if value is np.ma.masked else value for value in values])
        return column.array
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The column {name!r} must be a vector.") from None
    if array.ndim > 1 and array.shape[1:] != (1,):
        raise InputError(f"The column {name!r} must be a vector, but has shape {array.shape}.")
    return array.ravel() if array.ndim else array[()]

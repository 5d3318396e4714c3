"""NetCDF files. netCDF4 masks and scales their values, and xarray decodes their times."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from plumbfit.errors import InputError
from plumbfit.io.formats.files import File
from plumbfit.io.formats.memory import of_xarray
from plumbfit.io.limits import MAX_NETCDF_VALUES
from plumbfit.io.table import Source, Table

_APPLIED = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_ERRORS = (ValueError, IndexError, RuntimeError, OverflowError, TypeError)


def open_netcdf(file: File, decode_times: bool) -> Source:
    """Only the variables that are read are decoded, so that no other can be in the way."""

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        used = {key: source.names[j] for key, j in picked.items()}
        with _opened(file) as (stored, dataset):
            dims = {dim for name in used.values() for dim in dataset[name].dims}
            _check_size(math.prod(dataset.sizes[dim] for dim in dims) * len(used), file)
            for name in {*used.values(), *(dims & set(dataset.coords))}:
                try:
                    dataset[name] = _decoded(stored[name], dataset[name].variable, decode_times)
                except _ERRORS as error:
                    reason = str(error).partition(". ")[0]
                    if name in used.values():
                        raise InputError(
                            f"Cannot read {name} in {file.name}: {reason}. "
                            "To take its numbers as they are stored, give date_format='none'."
                        ) from None
            found = of_xarray(dataset, file.name)
            yield from found.read({key: found.names.index(name) for key, name in used.items()})

    with _opened(file) as (_, dataset):
        source = replace(of_xarray(dataset, file.name), read=read)
    return source


@contextmanager
def _opened(file: File) -> Iterator[tuple[Any, Any]]:
    """The file as netCDF4 shows it, and as xarray does with nothing decoded."""
    with file.reading(*_ERRORS):
        # An absolute path cannot be taken for the address of a server.
        stored = netCDF4.Dataset(file.path.absolute())
        store = xr.backends.NetCDF4DataStore(stored)  # type: ignore[no-untyped-call]
        with xr.open_dataset(
            store, mask_and_scale=False, decode_times=False, decode_timedelta=False
        ) as dataset:
            yield stored, dataset


def _decoded(stored: Any, plain: Any, decode_times: bool) -> Any:
    if plain.dtype.kind not in "iuf":
        return plain
    stored.set_auto_maskandscale(True)
    values: Any = np.ma.asarray(stored[...])
    values = values.astype(np.float64).filled(np.nan) if np.ma.is_masked(values) else values.data
    attrs = {key: value for key, value in plain.attrs.items() if key not in _APPLIED}
    dataset = xr.Dataset({"values": (plain.dims, values, attrs)})
    with warnings.catch_warnings():  # Of dates that NumPy cannot hold, which cftime then does.
        warnings.simplefilter("ignore", xr.SerializationWarning)
        return xr.decode_cf(dataset, decode_times=decode_times, decode_coords=False)[
            "values"
        ].variable.load()


def _check_size(count: int, file: File) -> None:
    if count > MAX_NETCDF_VALUES:
        raise InputError(
            f"The model reads {count:,} values from {file.name}, and the limit for NetCDF is "
            f"{MAX_NETCDF_VALUES:,}. Select a part with xarray, or pass its .to_dask_dataframe()."
        )

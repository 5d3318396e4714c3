"""The container: a NetCDF-4 file of numeric variables and one JSON header, under a checksum."""

import hashlib
import io
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import h5netcdf
import h5py
import numpy as np

from plumbfit import __version__
from plumbfit.arrays import Array
from plumbfit.atomic import write_bytes
from plumbfit.errors import InputError

FORMAT = "plumbfit fit"
# This version is written. It and every earlier one are read.
VERSION = 4

type Json = dict[str, Any]


class Variable(NamedTuple):
    """An array of numbers, and the names of its dimensions, which only writing needs."""

    dims: tuple[str, ...]
    values: np.ndarray


class Variables(dict[str, Variable]):
    """The variables of one file, by name."""

    def put(self, name: str, values: np.ndarray, *dims: str) -> None:
        self[name] = Variable(dims, values)

    def floats(self, name: str, *shape: int | None) -> Array:
        """A variable that must be finite and of this shape, where None is any length."""
        values = np.asarray(self[name].values, dtype=np.float64)
        fits = (want in (None, got) for want, got in zip(shape, values.shape, strict=True))
        if not (all(fits) and np.isfinite(values).all()):
            raise ValueError(f"{name} must be finite and of shape {shape}")
        return values


def write(path: str | os.PathLike[str], header: Json, variables: Variables) -> None:
    """Replace the file at `path`, or else leave it as it was."""
    text, image = json.dumps(header, indent=1, allow_nan=False), io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs["format"], file.attrs["format_version"] = FORMAT, VERSION
        file.attrs["written_by"], file.attrs["header"] = f"plumbfit {__version__}", text
        file.attrs["sha256"] = _digest(text, variables)
        for name, (dims, values) in variables.items():
            for dim, length in zip(dims, values.shape, strict=True):
                if dim not in file.dimensions:
                    file.dimensions[dim] = length
            file.create_variable(name, dims, data=values)
    write_bytes(path, image.getvalue())


def read(path: str | os.PathLike[str]) -> tuple[Json, Variables]:
    """The header, with the file's `format_version` added to it, and the variables.

    An `InputError` says what is wrong with the file.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError("there is no such file")
    if not os.access(path, os.R_OK):
        raise InputError("there is no permission to read it")
    if not h5py.is_hdf5(path):
        raise InputError("it is not a saved plumbfit fit")
    try:
        with h5py.File(path, "r") as file:
            version = _version(file.attrs)
            text, digest = file.attrs["header"], file.attrs["sha256"]
            variables = _variables(file, path.stat().st_size)
    except (OSError, KeyError, RuntimeError):
        raise InputError("it is truncated or damaged") from None
    if digest != _digest(text, variables):
        raise InputError("it is damaged: its contents do not match their checksum")
    return json.loads(text) | {"format_version": version}, variables


def _version(attrs: Any) -> int:
    if str(attrs.get("format")) != FORMAT:
        raise InputError("it is a NetCDF file, but not a saved plumbfit fit")
    if (version := np.asarray(attrs["format_version"]).item()) > VERSION:
        raise InputError(
            f"it has format version {version}, and plumbfit {__version__} reads up to version "
            f"{VERSION}. Upgrade plumbfit"
        )
    if version not in range(1, VERSION + 1):
        raise InputError(f"it is damaged: there is no format version {version}")
    return int(version)


def _variables(file: Any, size: int) -> Variables:
    """HDF5 can point into other files, and can promise more numbers than it holds."""
    variables = Variables()
    for name in file:
        if not isinstance(file.get(name, getlink=True), h5py.HardLink):
            raise InputError(f"its variable {name!r} is a link")
        data = file[name]
        if data.is_scale:
            continue
        size -= data.nbytes
        if data.is_virtual or data.external or data.chunks or size < 0:
            raise InputError(f"its variable {name!r} is not stored plainly in the file")
        variables.put(name, data[...])
    return variables


def _digest(text: str, variables: Variables) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(variables):
        values = variables[name].values
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
    return digest.hexdigest()

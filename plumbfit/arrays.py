"""The array type used throughout, and the checked way into it."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plumbfit.errors import InputError

type Array = NDArray[np.float64]

EPS = float(np.finfo(np.float64).eps)


class WrongLength(InputError):
    """Its `args` are the name of an array, its shape, and the number of rows."""

    def __str__(self) -> str:
        name, shape, length = self.args
        return f"{name} has shape {shape}, but there are {length:,} rows."


def as_floats(values: object, name: str) -> Array:
    """`values` as float64, without a copy if they are already. Masked entries become NaN."""
    try:
        if np.iscomplexobj(values):  # type: ignore[arg-type]
            raise TypeError("it holds complex numbers")
        if isinstance(values, list | tuple) and np.ma.MaskedArray in set(map(type, values)):
            values = np.ma.stack(values)
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}.") from None


def as_vector(values: object, name: str, length: int) -> Array:
    """`values` as a vector of the given length. A single column counts as a vector."""
    array = as_floats(values, name)
    if array.shape not in ((length,), (length, 1)):
        raise WrongLength(name, array.shape, length)
    return array.reshape(length)


def column_lengths(matrix: Array) -> Array:
    """What to divide by for columns of unit length: 1 for a column of zeros."""
    lengths = np.linalg.norm(matrix, axis=0)
    return np.asarray(np.where(lengths > 0, lengths, 1.0))


def blocks(length: int, width: int, cells: int = 1 << 17) -> list[slice]:
    """Cut `length` rows of `width` numbers into slices of about `cells` numbers."""
    step = max(1, cells // max(1, width))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def check_count(name: str, value: object, least: int = 1) -> int:
    """`value`, if it is a whole number of at least `least`."""
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < least:
        raise InputError(f"{name}= must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def shared_index(named: Mapping[str, Any]) -> Any:
    """The pandas index of those that have one. Rows pair up by position, so it must be one."""
    indexes = {name: x.index for name, x in named.items() if _is_indexed(x)}
    for (first, index), (second, other) in pairwise(indexes.items()):
        if len(index) == len(other) and not index.equals(other):
            raise InputError(
                f"{first} and {second} have different indexes, so it is unclear which rows belong "
                "together. Align them, or pass .to_numpy() to pair them by position."
            )
    return next(iter(indexes.values()), None)


def library_of(value: Any) -> str:
    """The package that a value's type comes from, which need not be imported to tell."""
    return type(value).__module__.partition(".")[0]


def _is_indexed(value: Any) -> bool:
    return library_of(value) != "dask" and hasattr(value, "iloc")


def seeded(seed: int | None) -> np.random.Generator:
    """The generator for a user's `seed=`."""
    return np.random.default_rng(seed if seed is None else check_count("seed", seed, least=0))

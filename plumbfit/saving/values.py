"""Python values as JSON that gives back the same types: knots, levels, centres and the like."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from plumbfit.errors import InputError


def encode(value: Any, what: str) -> Any:
    """JSON for `value`. Anything but numbers, text and collections of them is refused as `what`."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": repr(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple | range):
        return [encode(item, what) for item in value]
    if isinstance(value, np.ndarray):
        return {"array": encode(value.tolist(), what)}
    if isinstance(value, Mapping):
        return {"pairs": encode(list(value.items()), what)}
    raise InputError(f"{what} is a {type(value).__name__}, and a file holds only numbers and text")


def decode(value: Any) -> Any:
    """The inverse of `encode`."""
    match value:
        case list():
            return [decode(item) for item in value]
        case {"number": text}:
            return float(text)
        case {"array": items}:
            return np.array(decode(items))
        case {"pairs": pairs}:
            return dict(decode(pairs))
    return value

"""The `model` part of a file: the dataclasses of `plumbfit.spec`, saved field by field.

Only the classes named here, and components, are ever made from a file.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from plumbfit import spec
from plumbfit.errors import InputError
from plumbfit.saving.netcdf import Variables
from plumbfit.saving.values import decode, encode
from plumbfit.spec.components import COMPONENTS

_PLAIN = (spec.Noise, spec.Normal, spec.Options, spec.Prior, spec.Unknown)
_PRIORS = ("alpha", "normal", "flat", "weak", "shrink", "ard")


def hyperpriors() -> dict[str, Any]:
    """plumbfit's own, by name."""
    kinds = spec.Hyperprior.__subclasses__()
    return {kind.__name__: kind for kind in kinds if kind.__module__ == spec.Hyperprior.__module__}


def _classes() -> dict[str, Any]:
    return COMPONENTS | hyperpriors() | {kind.__name__: kind for kind in _PLAIN}


def write(value: Any, variables: Variables, name: str) -> Any:
    """JSON for `value`. Arrays go into variables, whose names start with `name`."""
    kind = type(value)
    if _classes().get(kind.__name__) is kind:
        parts = {f.name: getattr(value, f.name) for f in fields(value)}
        saved = {key: write(part, variables, f"{name}_{key}") for key, part in parts.items()}
        return {"class": kind.__name__, "fields": saved}
    if isinstance(value, spec.Hyperprior):
        raise InputError(f"{value} is not one of plumbfit's own hyperpriors")
    if isinstance(value, tuple):
        return {"tuple": [write(item, variables, f"{name}_{k}") for k, item in enumerate(value)]}
    if getattr(getattr(value, "index", None), "inferred_type", "") == "string" and value.ndim == 1:
        value = dict(value)
    if isinstance(value, str | Mapping) or not np.ndim(value):
        return encode(value, name)
    array = np.asarray(value, dtype=np.float64)
    if not array.size:  # NetCDF has no empty dimensions.
        return {"empty": list(array.shape)}
    variables.put(name, array, *(f"{name}_axis_{k}" for k in range(array.ndim)))
    return {"variable": name}


def read(saved: Any, variables: Variables) -> Any:
    """The inverse of `write`."""
    match saved:
        case {"class": name, "fields": parts}:
            if name not in _classes():
                raise InputError(
                    f"it has the component {name!r}: import the module that defines it"
                )
            return _classes()[name](**{key: read(part, variables) for key, part in parts.items()})
        case {"tuple": items}:
            return tuple(read(item, variables) for item in items)
        case {"empty": shape} if 0 in shape:
            return np.empty(shape)
        case {"variable": name}:
            return np.asarray(variables[name].values, dtype=np.float64)
    return decode(saved)


def require_consistent(problem: spec.Problem) -> None:
    """Refuse parts that do not fit together, as in a file that some other program wrote."""
    priors: list[tuple[object, int]] = [(problem.prior, len(problem.basis))]
    priors += [(p.prior, p.size) for p in problem.parameters.values() if p.basis]
    for prior, width in priors:
        assert isinstance(prior, spec.Prior)
        arrays = np.vstack([np.zeros(width), prior.mean, prior.stacked])
        if prior.kind not in _PRIORS or not np.isfinite(arrays).all():
            raise ValueError("the prior must be of a known kind, and finite")
    if problem.noise.kind not in ("constant", "absolute", "relative"):
        raise ValueError(f"{problem.noise.kind!r} is no kind of noise")
    if problem.needs_rows and problem.rows is None:
        raise ValueError("this model needs its rows")

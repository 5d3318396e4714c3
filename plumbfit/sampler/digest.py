"""A digest of a PyTensor graph, equal for two graphs only if they compute the same function."""

import hashlib
import sys
from collections.abc import Mapping
from types import EllipsisType, NoneType
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Constant, Op, Type
from pytensor.graph.fg import AbstractFunctionGraph
from pytensor.scalar import ScalarOp
from scipy import sparse

# The code of a class from these is settled by the versions that are installed.
_LIBRARIES = ("builtins", "numpy", "scipy", "pymc", "pytensor")
_LITERALS = (NoneType, EllipsisType, bool, int, float, complex, str, bytes)


class _Opaque(Exception):
    """Something whose behaviour cannot be read off it, such as a Python function."""


def graph_digest(graph: AbstractFunctionGraph) -> str | None:
    """None if the graph holds a user's own operation or function, whose code may change unseen."""
    try:
        return _digest(graph)
    except _Opaque:
        return None


def _digest(graph: AbstractFunctionGraph) -> str:
    numbers = {x: i for i, x in enumerate(graph.inputs)}
    # Most nodes repeat a type, and many an operation.
    known: dict[int, str] = {}

    def text(value: Any) -> str:
        if id(value) not in known:
            known[id(value)] = repr(_describe(value))
        return known[id(value)]

    def refer(x: Any) -> Any:
        return (text(x.type), text(x.data)) if isinstance(x, Constant) else numbers[x]

    parts: list[Any] = [text(x.type) for x in graph.inputs]
    for node in graph.toposort():
        parts.append(
            (text(node.op), *map(refer, node.inputs), [text(x.type) for x in node.outputs])
        )
        numbers |= {x: i for i, x in enumerate(node.outputs, len(numbers))}
    parts.append([refer(x) for x in graph.outputs])
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _describe(value: Any) -> Any:
    """All of a value, as literals. A `repr` will not do: it may round, abridge or leave out."""
    if type(value) in _LITERALS:
        return value
    if isinstance(value, type):
        return _class_name(value)
    return _class_name(type(value)), _contents(value)


def _contents(value: Any) -> Any:
    match value:
        case np.ndarray() | np.generic() if value.dtype.kind in "biufc":
            numbers = hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
            return value.dtype.str, value.shape, numbers
        case np.dtype():
            return value.str
        case tuple() | list():
            return [_describe(item) for item in value]
        case Mapping():
            return _contents(list(value.items()))
        case slice():
            return _contents((value.start, value.stop, value.step))
        case AbstractFunctionGraph():
            return _digest(value)
        case Op() | Type():
            return _contents(_properties(value))
    if sparse.issparse(value):
        entries = value.tocoo()
        return _contents((entries.shape, entries.coords, entries.data))
    raise _Opaque


def _properties(value: Any) -> dict[str, Any]:
    """What PyTensor compares to decide that two operations, or two types, are the same."""
    names = list(getattr(value, "__props__", ()))
    if isinstance(value, OpFromGraph):
        names += ["fgraph", "pullback_overrides", "pushforward_overrides"]
        found = {name: getattr(value, name) for name in names}
        return found | {"connections": value.connection_pattern(None)}
    if not (hasattr(value, "__props__") or isinstance(value, ScalarOp)):
        return dict(vars(value))
    return {name: getattr(value, name) for name in names}


def _class_name(cls: type) -> str:
    home = cls.__module__
    if home.startswith("plumbfit.") and "source_digest" in vars(cls):
        return f"{home}.{cls.__name__} {vars(cls)['source_digest']}"
    if home.partition(".")[0] not in _LIBRARIES:
        raise _Opaque
    if getattr(sys.modules[home], cls.__name__, None) is not cls:  # It was made at run time.
        raise _Opaque
    return f"{home}.{cls.__name__}"

"""A model's log density and gradient as a C function, compiled once for each shape of graph.

The numbers that a model holds as data are arguments of that function, so it serves every data set
of a family. It is kept on disk under a digest of the graph itself: on a hit nothing is
differentiated, rewritten or compiled, and any edit to a model is a miss. NUTS calls it without
the GIL.
"""

from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
import pymc as pm
import pytensor
from numba import types
from pytensor.compile import SharedVariable
from pytensor.graph import FunctionGraph, graph_inputs, graph_replace
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit

from plumbfit.models.symbolic import Tensor
from plumbfit.sampler.cache import CFunction, c_function
from plumbfit.sampler.digest import graph_digest

DOUBLES = types.CPointer(types.float64)
# nutpie's log density: (size, position, gradient, log density, arguments) to a status.
_SIGNATURE = types.int64(types.uint64, DOUBLES, DOUBLES, DOUBLES, types.CPointer(types.voidptr))

# `table` points first to every array's offset and shape, then to each data array. A positive
# status makes NUTS record a divergence.
_SOURCE = """
def log_density(size, position, gradient, log_p, table):
    x, sizes = carray(position, size), carray(table[0], {count}, np.int64)
    {arguments}
    inputs = ({names},)
    try:
        outputs = value_and_gradient(*inputs)
        log_p[0] = outputs[0][()]
        total = log_p[0]
        {stores}
        return 0 if np.isfinite(total) else 1
    except Exception:
        return 1
"""


@dataclass(frozen=True, eq=False)
class Density:
    """A compiled function, and the arguments that make it one model's density.

    Attributes:
        table: The addresses of `arrays`, which are kept here so that they stay valid.
    """

    function: CFunction
    table: np.ndarray
    arrays: list[np.ndarray]

    @classmethod
    def of(cls, log_p: Tensor, free: dict[Tensor, tuple[int, ...]]) -> Self:
        """`free` gives each free variable's shape, in their order within NUTS's position."""
        data = [x for x in graph_inputs([log_p]) if isinstance(x, SharedVariable)]
        arrays = [np.asarray(x.get_value(borrow=True), order="C") for x in data]
        offsets = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in free.values())])
        shapes = [*free.values(), *(array.shape for array in arrays)]
        sizes = np.array([*offsets, *(length for shape in shapes for length in shape)], np.int64)
        graph = FunctionGraph([*free, *data], [log_p])
        source = _source(list(free), data, len(sizes))
        digest = graph_digest(graph)
        key = digest and digest + source
        function = c_function(_SIGNATURE, lambda: _log_density(graph, len(free), source), key)
        arrays.insert(0, sizes)
        return cls(function, np.array([x.ctypes.data for x in arrays], np.uintp), arrays)


def _source(free: list[Tensor], data: list[Tensor], count: int) -> str:
    positions = iter(range(len(free) + 1, count))

    def shape(x: Tensor) -> str:
        return "(" + "".join(f"sizes[{next(positions)}], " for _ in range(x.ndim)) + ")"

    arguments = [f"x[sizes[{i}]:sizes[{i + 1}]].reshape({shape(x)})" for i, x in enumerate(free)]
    arguments += [f"carray(table[{i}], {shape(x)}, np.{x.dtype})" for i, x in enumerate(data, 1)]
    stores = [f"total += store(outputs[{i + 1}], gradient, sizes[{i}])" for i in range(len(free))]
    return _SOURCE.format(
        count=count,
        arguments="; ".join(f"a{i} = {argument}" for i, argument in enumerate(arguments)),
        names=", ".join(f"a{i}" for i in range(len(arguments))),
        stores="; ".join(stores),
    )


def _store(values: Any, into: Any, start: int) -> float:
    """Copy, and return the sum, which is finite only if every value is."""
    total = 0.0
    for i, value in enumerate(values.flat):
        into[start + i] = value
        total += value
    return total


def _log_density(graph: FunctionGraph, free: int, source: str) -> Any:
    names = {"np": np, "carray": numba.carray, "store": numba.njit(_store), "__name__": __name__}
    names["value_and_gradient"] = _value_and_gradient(graph, free)
    return compile_numba_function_src(source, "log_density", names)


def _value_and_gradient(graph: FunctionGraph, free: int) -> Any:
    plain = {x: x.type() for x in graph.inputs}
    inputs = list(plain.values())
    log_p = pm.pytensorf.rewrite_pregrad(graph_replace(graph.outputs[0], plain, strict=False))
    gradients = pytensor.grad(log_p, inputs[:free], disconnected_inputs="ignore")
    with pm.Model(model=None):  # `pm.compile` takes `check_bounds` from any model that is open.
        function = pm.compile(inputs, [log_p, *gradients], mode="NUMBA", on_unused_input="ignore")
    return numba_njit(function.vm.jit_fn.py_func)

"""The quick route to NUTS, and every call below the public interfaces of nutpie and PyTensor.

`sampling` imports this file only with versions that it was tested with.

A model's log density and gradient become a C function, which NUTS calls without the GIL. The
numbers that the model holds as data are arguments of that function, so it serves every data set
of a family. It is kept on disk under a digest of the graph itself: on a hit nothing is
differentiated, rewritten or compiled, and any edit to a model is a miss.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any, Self

import numba
import numpy as np
import pyarrow
import pymc as pm
import pytensor
from numba import types
from pytensor.compile import SharedVariable
from pytensor.graph import FunctionGraph, graph_inputs, graph_replace
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit

from plumbfit.models.effects import Tensor
from plumbfit.models.fast.graphs import using_pytensor
from plumbfit.parallel import single_threaded_blas
from plumbfit.sampler.cache import CFunction, c_function
from plumbfit.sampler.digest import graph_digest
from plumbfit.sampler.nuts import STATISTICS, Chains, Settings, stopping
from plumbfit.sampler.target import Target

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
    # Numba's `flat` goes wrong on an array of no dimensions whose layout it does not know.
    stores = [
        f"total += store(outputs[{i + 1}], gradient, sizes[{i}])"
        if x.ndim
        else f"gradient[sizes[{i}]] = outputs[{i + 1}][()]; total += gradient[sizes[{i}]]"
        for i, x in enumerate(free)
    ]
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


def run(target: Target, settings: Settings, meanwhile: Callable[[], object]) -> Chains:
    """As `public.run`."""
    with using_pytensor(), single_threaded_blas():
        density = Density.of(target.log_p, {x: start.shape for x, start in target.starts.items()})
        nutpie, recorder, start = _engine(), _recorder(), target.start
    size = len(start)
    options = nutpie.PyNutsSettings.Diag(settings.seed)
    options.update(
        {
            "num_tune": settings.tune,
            "num_draws": settings.draws,
            "num_chains": settings.chains,
            "target_accept": settings.target_accept,
        }
    )
    sizes: dict[str, int] = {}
    model = nutpie.PyMcModel(
        nutpie.LogpFunc(density.function.address, density.table.ctypes.data, density),
        nutpie.ExpandFunc(size, size, recorder.address, 0, recorder),
        nutpie.PyVariable.new_variables(["position"], ["float64"], [(size,)], sizes, {}),
        size,
        sizes,
        {},
        lambda seed: start + np.random.default_rng(seed).uniform(-1, 1, size),
        None,
    )
    bars = nutpie.ProgressType
    progress = bars.indicatif(100) if settings.shows_progress else bars.none()
    threads, store = settings.threads, nutpie.PyStorage.arrow()
    with single_threaded_blas():
        sampler = nutpie.PySampler.from_pymc(options, threads, model, progress, None, 100, store)
        with stopping(sampler.abort):
            meanwhile()
            sampler.wait(None)
    positions, statistics = (
        pyarrow.concat_batches([pyarrow.record_batch(chain)[settings.tune :] for chain in part])
        for part in sampler.take_results().get_arrow_trace()
    )
    shape = (settings.chains, settings.draws)
    return positions["position"].flatten().to_numpy().reshape(*shape, size), {
        name: np.array(statistics[name]).reshape(shape) for name in STATISTICS
    }


def _recorder() -> CFunction:
    """What nutpie calls to record a draw: here, the position as it is."""
    signature = types.int64(types.uint64, types.uint64, DOUBLES, DOUBLES, types.voidptr)
    return c_function(signature, lambda: _copy, "copy")


def _copy(size: int, _: int, position: Any, stored: Any, __: Any) -> int:
    for i in range(size):
        stored[i] = position[i]
    return 0


@cache
def _engine() -> Any:
    """nutpie's compiled half, without its package, whose import loads ArviZ and matplotlib."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package = find_spec("nutpie")
        assert package is not None
        spec = PathFinder.find_spec(name, package.submodule_search_locations)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]

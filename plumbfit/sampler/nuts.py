"""nutpie's NUTS, run on a compiled density."""

import sys
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
import pyarrow
from numba import types

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.models.symbolic import using_pytensor
from plumbfit.parallel import cores, single_threaded_blas
from plumbfit.sampler.cache import CFunction, c_function
from plumbfit.sampler.compiling import DOUBLES, Density

_STATISTICS = (
    "diverging",
    "energy",
    "logp",
    "depth",
    "maxdepth_reached",
    "mean_tree_accept",
    "n_steps",
    "step_size",
)


@dataclass(frozen=True)
class Settings:
    """Each of the `chains` makes `tune` draws to adapt, then `draws` to keep."""

    draws: int
    tune: int
    chains: int
    target_accept: float
    seed: int
    progress: bool


def run(density: Density, start: Array, settings: Settings) -> tuple[Array, dict[str, np.ndarray]]:
    """Positions of shape (chain, draw, size), and the sampler's statistics by name.

    Each chain starts within 1 of `start` in every coordinate. Ctrl-C stops them all.
    """
    with using_pytensor():
        nutpie, recorder, size = _engine(), _recorder(), len(start)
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
    shown = settings.progress and sys.stderr is not None and sys.stderr.isatty()
    progress = nutpie.ProgressType.indicatif(100) if shown else nutpie.ProgressType.none()
    threads, store = min(settings.chains, cores()), nutpie.PyStorage.arrow()
    with single_threaded_blas():
        sampler = nutpie.PySampler.from_pymc(options, threads, model, progress, None, 100, store)
        try:
            sampler.wait(None)
        except KeyboardInterrupt:
            sampler.abort()
            raise
        except RuntimeError as error:
            raise InputError(
                f"NUTS could not sample this model: {str(error).splitlines()[0].lower()}. "
                "Are its log density and gradient finite?"
            ) from None
    positions, statistics = (
        pyarrow.concat_batches([pyarrow.record_batch(chain)[settings.tune :] for chain in part])
        for part in sampler.take_results().get_arrow_trace()
    )
    shape = (settings.chains, settings.draws)
    return positions["position"].flatten().to_numpy().reshape(*shape, size), {
        name: np.array(statistics[name]).reshape(shape) for name in _STATISTICS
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

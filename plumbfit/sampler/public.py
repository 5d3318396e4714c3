"""NUTS through the public interfaces of PyMC and nutpie alone. It compiles at every call."""

from collections.abc import Callable

import numpy as np
import nutpie
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph import graph_inputs, graph_replace

from plumbfit.models.fast.graphs import using_pytensor
from plumbfit.parallel import single_threaded_blas
from plumbfit.sampler.nuts import STATISTICS, Chains, Settings, stopping
from plumbfit.sampler.target import Target


def run(target: Target, settings: Settings, meanwhile: Callable[[], object]) -> Chains:
    """Each chain starts within 1 of the target's start in every coordinate.

    `meanwhile` is called once the chains are running, on threads of their own.
    """
    with using_pytensor():
        compiled = nutpie.compile_pymc_model(_flat_model(target))
    with single_threaded_blas():
        sampler = nutpie.sample(
            compiled,
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=settings.threads,
            seed=settings.seed,
            target_accept=settings.target_accept,
            progress_bar=settings.shows_progress,
            save_warmup=False,
            blocking=False,  # Otherwise Ctrl-C would return the draws so far.
        )
        with stopping(sampler.cancel):
            meanwhile()
            trace = sampler.wait()
    statistics = {name: trace["sample_stats"][name].to_numpy() for name in STATISTICS}
    return trace["posterior"]["position"].to_numpy(), statistics


def _flat_model(target: Target) -> pm.Model:
    """The target as a model of one vector. Its data become constants, which need no names."""
    data = (x for x in graph_inputs([target.log_p]) if isinstance(x, SharedVariable))
    replaced = {x: x.type.make_constant(np.array(x.get_value())) for x in data}
    with pm.Model(model=None) as model:
        position, first = pm.Flat("position", shape=len(target.start), initval=target.start), 0
        for x, start in target.starts.items():
            replaced[x] = position[first : first + start.size].reshape(start.shape)
            first += start.size
        pm.Potential("log_p", graph_replace(target.log_p, replaced, strict=False))
    return model

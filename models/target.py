"""Any PyMC model as a density over one flat vector, and that vector back as named variables."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Self

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import Mode
from pytensor.graph import graph_replace, vectorize_graph

from plumbfit.arrays import Array, blocks
from plumbfit.errors import InputError, listing
from plumbfit.models import log_sigma
from plumbfit.models.compiling import Density
from plumbfit.models.pilot import Pilot
from plumbfit.models.symbolic import Tensor, held

# NumPy runs the graph as it stands, which for a single call is quicker than compiling it.
INTERPRETED = Mode(linker="py", optimizer=None)


@dataclass(frozen=True, eq=False)
class Target:
    """What NUTS samples.

    Attributes:
        starts: Each free variable, with the value around which the chains start.
        named: The model's variables and deterministics, as functions of the free variables.
    """

    log_p: Tensor
    starts: dict[Tensor, Array]
    named: dict[str, Tensor]

    @classmethod
    def of(cls, model: pm.Model, pilot: Pilot) -> Self:
        """Variables named as in plumbfit's own models start from the pilot's guess.

        Weights as named are strongly correlated, so NUTS moves in a fixed linear function of
        them. That is a dense mass matrix, and leaves the density as it is.
        """
        if discrete := model.discrete_value_vars:
            raise InputError(f"NUTS cannot sample {listing(discrete)}: it needs real variables.")
        if not model.free_RVs:
            raise InputError("model= has no free variables to sample.")
        with pytensor.config.change_flags(mode=INTERPRETED):
            initial = model.initial_point(random_seed=0)
        guesses, starts, whitened = _guesses(pilot), {}, {}
        for value in model.value_vars:
            start = initial[value.name]
            centre, scale = guesses.get(value.name, (start, None))
            if centre.shape != start.shape:
                starts[value] = start
            elif scale is None:
                starts[value] = centre
            else:
                free = value.type()
                whitened[value] = held(centre, "centre") + held(scale, "scale") @ free
                starts[free] = np.zeros_like(centre)
        variables = [*model.free_RVs, *model.deterministics]
        graphs = [model.logp(), *model.replace_rvs_by_values(variables)]
        log_p, *values = graph_replace(graphs, whitened, strict=False)
        return cls(log_p, starts, {x.name: v for x, v in zip(variables, values, strict=True)})

    @property
    def start(self) -> Array:
        return np.concatenate([start.ravel() for start in self.starts.values()])

    def compile(self) -> Density:
        return Density.of(self.log_p, {x: start.shape for x, start in self.starts.items()})

    def evaluate(self, positions: Array, wanted: Container[str]) -> dict[str, Array]:
        """The named variables that are wanted, at positions of shape (chain, draw, size)."""
        names = [name for name in self.named if name in wanted]
        batches = {x: pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in self.starts}
        graphs = vectorize_graph([self.named[name] for name in names], batches)
        function = pytensor.function(
            list(batches.values()), graphs, mode=INTERPRETED, on_unused_input="ignore"
        )
        flat = positions.reshape(-1, positions.shape[-1])
        ends = np.cumsum([start.size for start in self.starts.values()])
        widest = max((np.size(x.get_value(borrow=True)) for x in function.get_shared()), default=1)
        values: dict[str, Array] = {}
        for part in blocks(len(flat), widest, 1 << 23):
            columns = zip(
                np.split(flat[part], ends[:-1], axis=1), self.starts.values(), strict=True
            )
            with np.errstate(over="ignore"):
                results = function(*(x.reshape(len(x), *start.shape) for x, start in columns))
            for name, result in zip(names, results, strict=True):
                # A deterministic of the data alone has no axis of draws.
                shape = result.shape[result.ndim - self.named[name].ndim :]
                values.setdefault(name, np.empty((len(flat), *shape)))[part] = result
        return {name: x.reshape(*positions.shape[:2], *x.shape[1:]) for name, x in values.items()}


def _guesses(pilot: Pilot) -> dict[str, tuple[Array, Array | None]]:
    """A centre for each free variable of the textbook form, and for weights a scale."""
    problem, (a, theta), (v, scale) = pilot.guess.problem, pilot.precisions.median, pilot.weights
    guesses: dict[str, tuple[Array, Array | None]] = {
        "w": (problem.basis.named(v), problem.basis.to_named @ scale),
        "alpha_log__": (a, None),
        "beta_log__": (theta, None),
        "sigma_log__": (np.asarray(-theta / 2), None),
    }
    if pilot.log_nu is not None:
        guesses["nu_log__"] = (np.array(pilot.log_nu.median), None)
    if basis := problem.design.noise_basis:
        guesses["gamma"] = (basis.named(theta), basis.to_named @ log_sigma.spread(problem))
    return guesses

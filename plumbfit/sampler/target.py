"""Any PyMC model as a density over one flat vector, and that vector back as named variables."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Self

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.pytensorf import replace_rng_nodes
from pytensor.compile import Mode
from pytensor.graph import graph_replace, vectorize_graph

from plumbfit.arrays import Array, blocks
from plumbfit.errors import InputError, listing
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.curve_pilot import AnyPilot
from plumbfit.models.fast.graphs import INTERPRETED, shared
from plumbfit.models.textbook.start import Guess, guesses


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
    def of(cls, model: pm.Model, pilot: AnyPilot) -> Self:
        """Variables named as in plumbfit's own models start from the pilot's guess.

        Weights as named and a curve's unknowns are strongly correlated, so NUTS moves in a fixed
        linear function of them. That is a dense mass matrix, and leaves the density as it is.
        """
        if discrete := model.discrete_value_vars:
            raise InputError(f"NUTS cannot sample {listing(discrete)}: it needs real variables.")
        if not model.free_RVs:
            raise InputError("model= has no free variables to sample.")
        initial, starts, replaced = _initial_point(model), {}, {}
        shapes = {value.name: start.shape for value, start in initial.items()}
        guessed = {k: x for k, x in guesses(pilot).items() if shapes.get(k) == x.centre.shape}
        # NUTS moves in doubles, though a user's own variable may have fewer digits.
        free = {value.name: value.type.clone(dtype="float64")() for value in initial}
        for value, start in initial.items():
            centre, scales = guessed.get(value.name, Guess(start))
            moved = free[value.name]
            starts[moved] = np.zeros_like(centre) if scales else centre
            if scales:
                terms = (
                    pt.dot(shared(x, "scale"), free[k]) for k, x in scales.items() if k in guessed
                )
                moved = sum(terms, shared(centre, "centre"))
            replaced[value] = moved.astype(value.dtype)
        variables = [*model.free_RVs, *model.deterministics]
        graphs = [model.logp(), *model.replace_rvs_by_values(variables)]
        log_p, *values = graph_replace(graphs, replaced, strict=False)
        return cls(log_p, starts, {x.name: v for x, v in zip(variables, values, strict=True)})

    @property
    def start(self) -> Array:
        return np.concatenate([start.ravel() for start in self.starts.values()])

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


def _initial_point(model: pm.Model) -> dict[Tensor, Array]:
    """As `model.initial_point`, which would build a C module and trust PyTensor's copy of it."""
    starts = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    mode = Mode(linker="py", optimizer="fast_compile")
    values = pm.compile([], replace_rng_nodes(starts), random_seed=0, mode=mode)()
    return {x: np.asarray(v, np.float64) for x, v in zip(model.value_vars, values, strict=True)}

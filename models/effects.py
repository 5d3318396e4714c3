"""The registry: what each kind of component does to the plain model, given its parameters θ.

    y ~ likelihood(Φ w, σ)        σ_n² = variance(err_n²) / β
    precision of the prior's kth direction = α prior_precision(1)_k

Both forms are built from these functions, so a new component needs nothing else on this side.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from plumbfit.design.rows import Rows
from plumbfit.errors import InputError
from plumbfit.spec import Component, Problem

# A number, an array or a PyMC variable.
type Tensor = Any
type Tensors = Mapping[str, Tensor]


@dataclass(frozen=True)
class Effect:
    """Plain PyMC functions. All but `data` take θ by key and the data by name, then these:

    Attributes:
        data: `(component, rows)` to the numbers that the others need, by name. An array has an
            entry for each row.
        variance: `variance`, each row's β σ_n² without this component; returns it with.
        prior_precision: `precision`, a factor on α for each row of the prior's root; the same.
        likelihood: `mu, sigma`; returns the distribution of y, as made by `.dist`.
        log_density: `squares, variance`; returns each row's log likelihood from its squared
            residual. The fast form prefers this, where it is given, to that of `likelihood`.
    """

    data: Callable[[Any, Rows], Mapping[str, Any]] | None = None
    variance: Callable[[Tensors, Tensors, Tensor], Tensor] | None = None
    prior_precision: Callable[[Tensors, Tensors, Tensor], Tensor] | None = None
    likelihood: Callable[[Tensors, Tensors, Tensor, Tensor], Tensor] | None = None
    log_density: Callable[[Tensors, Tensors, Tensor, Tensor], Tensor] | None = None


_EFFECTS: dict[type[Component], Effect] = {}


def register(kind: type[Component], **functions: Any) -> None:
    """Give a kind of component its PyMC half. The keywords are the attributes of `Effect`."""
    _EFFECTS[kind] = Effect(**functions)


def effects(problem: Problem) -> list[Effect]:
    """One for each of the problem's components, in order."""
    for component in problem.components:
        if type(component) not in _EFFECTS:
            raise TypeError(
                f"plumbfit.models has no effect for {type(component).__name__}. "
                "Give it one with plumbfit.models.register."
            )
    rivals = [c.keyword for c in problem.components if _EFFECTS[type(c)].likelihood]
    if len(rivals) > 1:
        raise InputError(f"{' and '.join(rivals)} each replace the likelihood: give one of them.")
    return [_EFFECTS[type(component)] for component in problem.components]


def data_of(problem: Problem, rows: Rows) -> dict[str, Any]:
    """The data of all the problem's effects."""
    pairs = zip(problem.components, effects(problem), strict=True)
    return {k: x for c, effect in pairs if effect.data for k, x in effect.data(c, rows).items()}

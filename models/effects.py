"""The registry: what each kind of component does to the plain model, given its parameters θ.

    y ~ likelihood(Φ w, σ)        σ_n² = variance(err_n²) / β
    precision of the prior's kth direction = α prior_precision(1)_k

Both forms are built from these functions, so a new component needs nothing else on this side.
`plumbfit.analytic.components` says the same in NumPy, independently.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.errors import InputError
from plumbfit.spec import Component, Problem

# A number, an array or a PyMC variable.
type Tensor = Any
type Tensors = Mapping[str, Tensor]


class JointLikelihood:
    """A Gaussian likelihood of all the rows together, for the fast form.

    θ holds the value of every parameter by key, β too. It also holds `weight` and `latent`, if the
    likelihood has them. Outside a graph each has a first axis, of many values.

    Attributes:
        phi, y: The rows, in any order or linear combination of unit determinant that suits it.
        weight: The position of a weight, as named, on which the covariance depends.
        latent_name, latent_centre: Coefficients of its own, on which the mean depends linearly and
            whose Gaussian prior it includes. θ holds their distance from that centre.
    """

    weight: int | None = None
    latent_name = ""
    latent_centre: Array = np.zeros(0)

    def __init__(self, component: Any, problem: Problem) -> None:
        self.rows = problem.all_rows("This model")
        self.phi, self.y = self.rows.phi, self.rows.y

    @property
    def latent_size(self) -> int:
        return len(self.latent_centre)

    def log_density(self, theta: Tensors, residual: Tensor) -> Tensor:
        """In a graph, from `phi` @ v - `y`."""
        raise NotImplementedError

    def arranged(self, columns: Tensor) -> Tensor:
        """For a curve, in a graph: from the user's rows to those of `phi`, along the last axis."""
        raise NotImplementedError

    def decorrelated(self, theta: Tensors, columns: Tensor) -> tuple[Tensor, Tensor]:
        """For a curve's coordinates: `arranged` rows made roughly independent, and precisions."""
        raise NotImplementedError

    def squares(self, theta: Mapping[str, Array], columns: Array) -> tuple[Array, Array]:
        """For the pilot: Q and log det Σ, where -2 log density = qᵀ Q q + log det Σ + a constant.

        q is (latent, u, 1), and the residual is `columns` @ (u, 1).
        """
        raise NotImplementedError

    def pointwise(
        self, theta: Mapping[str, Array], residual: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """log p(y_n | the other rows, θ, w) and a new y - Φw, from Φw - y in the user's order."""
        raise NotImplementedError

    @staticmethod
    def given_the_rest(solved: Array, precision: Array) -> Array:
        """The log density of each r_n given the others, from Σ⁻¹ r and the diagonal of Σ⁻¹."""
        return np.asarray(0.5 * (np.log(precision / (2 * math.pi)) - solved**2 / precision))


@dataclass(frozen=True)
class Effect:
    """Plain PyMC. All but `data` and `joint` take θ by key and the data by name, then these:

    Attributes:
        data: `(component, rows)` to the numbers that the others need, by name. An array has an
            entry for each row.
        variance: Takes each row's β σ_n² before this component acts, and returns it after.
        prior_precision: Takes the factor on α for each shrunk weight, and returns the new one.
        likelihood: `mu, sigma`; returns the distribution of y, as made by `.dist`.
        log_density: `squares, variance`; returns each row's log likelihood from its squared
            residual. The fast form prefers this, where it is given, to that of `likelihood`.
        joint: For a component that couples the rows, the class that gives all of their likelihood,
            scatter included.
    """

    data: Callable[[Any, Rows], Mapping[str, Any]] | None = None
    variance: Callable[[Tensors, Tensors, Tensor], Tensor] | None = None
    prior_precision: Callable[[Tensors, Tensors, Tensor], Tensor] | None = None
    likelihood: Callable[[Tensors, Tensors, Tensor, Tensor], Tensor] | None = None
    log_density: Callable[[Tensors, Tensors, Tensor, Tensor], Tensor] | None = None
    joint: type[JointLikelihood] | None = None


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


def joint_likelihood(problem: Problem) -> JointLikelihood | None:
    """None where the rows are independent."""
    pairs = zip(problem.components, effects(problem), strict=True)
    return next((effect.joint(c, problem) for c, effect in pairs if effect.joint), None)


def data_of(problem: Problem, rows: Rows) -> dict[str, Any]:
    """The data of all the problem's effects."""
    pairs = zip(problem.components, effects(problem), strict=True)
    return {k: x for c, effect in pairs if effect.data for k, x in effect.data(c, rows).items()}

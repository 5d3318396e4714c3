"""Draws as plain arrays, in the coordinates in which their density is written."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from plumbfit.analytic import Posterior
from plumbfit.analytic.components import noise_variance
from plumbfit.analytic.components.student import draw_lambda
from plumbfit.analytic.draws import coordinates
from plumbfit.analytic.nonlinear.reducer import unknowns
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points, Rows
from plumbfit.errors import InputError, listing
from plumbfit.spec import Problem


@dataclass(frozen=True, eq=False)
class State:
    """S draws, one chain after another.

    Attributes:
        v: The working weights, of shape (S, D).
        theta: Every other parameter. Known ones are repeated.
    """

    v: Array
    theta: Theta

    @classmethod
    def of(cls, problem: Problem, draws: Mapping[str, Array]) -> Self:
        """From arrays of shape (chain, draw, …), named as in `plumbfit.draws`."""
        if missing := [name for name in problem.hyperparameters if name not in draws]:
            raise InputError(
                f"A model with {problem.sampled_because} needs draws of {listing(missing)} as well "
                "as of the weights. If they are there under other names, give verify names=."
            )
        count = math.prod(draws["w"].shape[:2])
        shape = count, len(problem.basis)
        v = draws["v"] if "v" in draws else problem.basis.working(draws["w"].reshape(shape))
        return cls(v.reshape(shape), coordinates(problem, draws, count))

    def __len__(self) -> int:
        return len(self.v)

    def __getitem__(self, draws: slice | np.ndarray) -> Self:
        return type(self)(self.v[draws], {key: x[draws] for key, x in self.theta.items()})

    @property
    def nu(self) -> Array | None:
        """ν as a column; None under Gaussian noise."""
        return np.exp(self.theta["nu"]) if "nu" in self.theta else None

    def curve(self, problem: Problem, points: Points) -> Array:
        """Each draw's curve at the points, of shape (S, N)."""
        if (curve := problem.design.curve) is None:
            return self.v @ points.phi.T
        assert points.inputs is not None
        theta, values = unknowns(problem, self.theta), np.empty((len(self), len(points)))
        for part in blocks(len(self), len(points) * (curve.weight_count + 1)):
            values[part] = curve.values(points.inputs, theta[part], self.v[part])
        return values

    def scale(self, problem: Problem, points: Points) -> Array:
        """s_n, the noise's sd or its Student-t scale, of shape (S, N)."""
        return np.sqrt(noise_variance(problem, self.theta, points))

    def standardised(self, problem: Problem, rows: Rows) -> tuple[Array, Array]:
        """s_n, and the residuals z_n = (y_n - curve_n) / s_n, each of shape (S, N)."""
        scale = self.scale(problem, rows)
        return scale, (rows.y - self.curve(problem, rows)) / scale

    def draw_noise(self, problem: Problem, rows: Rows, rng: np.random.Generator) -> Array:
        """σ_n = s_n / √λ_n for each draw, of shape (S, N). The sampler integrates λ_n out."""
        scale, z = self.standardised(problem, rows)
        return scale if self.nu is None else scale / np.sqrt(draw_lambda(z, self.nu, rng))


def drawn(problem: Problem, posterior: Posterior, count: int, rng: np.random.Generator) -> State:
    """Joint draws of every unknown."""
    values = posterior.draw(count, rng)
    return State(values["v"], coordinates(problem, values, count))

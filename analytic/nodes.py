"""Chosen values of θ, α and β, with the weights' Gaussian posterior at each."""

from dataclasses import dataclass

import numpy as np

from plumbfit.analytic.components import noise_terms
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.reducer import Reducer
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.spec import Problem


@dataclass(frozen=True, eq=False)
class Nodes:
    """J nodes. Those that share a θ share its spectrum, so they are laid out in a table (K, P).

    Attributes:
        theta: The K values of θ.
        log_beta: Of shape (K, P).
        used: Which cells of the table are nodes. The others are padding.
    """

    reducer: Reducer
    theta: Theta
    log_beta: Array
    gaussians: Gaussians
    used: np.ndarray

    @property
    def problem(self) -> Problem:
        return self.reducer.problem

    @property
    def width(self) -> int:
        """About how many numbers it takes to evaluate one point.

        With coupled noise each block of points costs passes over the rows, so it counts for less.
        """
        width = self.used.size + (len(self.used) - 1) * len(self.problem.basis)
        return (
            width // min(16 + self.problem.summary.n // 2000, 64) if self.reducer.coupled else width
        )

    def listed(self, table: Array) -> Array:
        """From (K, M, P) to (M, J)."""
        return table[0] if len(table) == 1 else table.swapaxes(0, 1)[:, self.used]

    def tabled(self, log_weight: Array) -> Array:
        """From (J,) to (K, P), with no weight on the padding."""
        table = np.full(self.used.shape, -np.inf)
        table[self.used] = log_weight
        return table

    def loadings(self, phi: Array, spectrum: int | slice = slice(None)) -> Array:
        """Φ B, the design matrix in the coordinates of each spectrum, as (K, M, D); or of one."""
        basis, columns = self.problem.basis, self.gaussians.spectra.basis[spectrum]
        # T is mostly the identity, and up to 5,000 square.
        if len(phi) == len(basis) and phi is basis.to_named:
            return basis.named(columns.mT).mT
        return phi @ columns

    def curve(self, phi: Array) -> tuple[Array, Array]:
        """w_N·φ and φᵀ V_N φ, each as (M, J). `phi` has the shape (K, M, D), or (1, M, D)."""
        spectra = self.gaussians.spectra
        u, origin = phi @ spectra.basis, (phi @ spectra.origin)[..., None]
        return self.listed(origin + self.gaussians.mean_of(u)), self.listed(
            self.gaussians.variance_of(u)
        )

    def reading(
        self, points: Points, left_out: np.ndarray | None = None
    ) -> tuple[Array, Array, Array]:
        """A new reading's mean, and its variance from the weights and from the noise, as (M, J)."""
        phi, offset, variance, is_fitted = self.reducer.readings(self.theta, points, left_out)
        mean, from_weights = self.curve(phi)
        if self.reducer.coupled or self.problem.design.curve:
            mean += self.listed(offset[..., None] + np.zeros(self.used.shape)[:, None])
        noise = variance[..., None] * bounded_exp(-self.log_beta * is_fitted)[:, None]
        return mean, from_weights, self.listed(noise)

    def noise_variance(self, points: Points) -> Array:
        """σ² at each point as (M, J), as it is before any row is known."""
        variance, is_fitted = noise_terms(self.problem, self.theta, points)
        return self.listed(variance[..., None] * bounded_exp(-self.log_beta * is_fitted)[:, None])

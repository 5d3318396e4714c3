"""A known covariance matrix, with any scatter: Σ = C + σ² I.

There is one matrix W for which W C Wᵀ = I and W Wᵀ = diag(s). So at every σ the rows W y are
independent, with the variances 1 + σ² s.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from plumbfit.analytic.components.coupled import Conditional, CoupledNoise, scatter_variance
from plumbfit.analytic.components.effect import Effect, effect_of
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.spec import Covariance, Problem


@effect_of(Covariance)
class CovarianceEffect(Effect[Covariance]):
    def coupled_noise(self, problem: Problem, columns: Array) -> CoupledNoise:
        return KnownCovariance(problem, columns, component=self.component)


@dataclass(eq=False, kw_only=True)
class KnownCovariance(CoupledNoise):
    component: Covariance

    def __post_init__(self) -> None:
        lower = linalg.cholesky(self.component.of_rows(self.rows), lower=True)
        self.log_det = float(np.log(np.diag(lower)).sum())
        self.w, self.s = linalg.lapack.dtrtri(lower, lower=1)[0], np.zeros(len(lower))
        if "scatter" in self.problem.parameters:
            s, rotation = np.linalg.eigh(self.w @ self.w.T)
            self.w, self.s = rotation.T @ self.w, np.maximum(s, 0.0)

    def _prepared(self) -> Array:
        return np.asarray(self.w @ self.columns)

    def reduce(self, theta: Theta, unit: Array) -> tuple[Array, Array]:
        sd = np.sqrt(1 / unit[:, None] + scatter_variance(theta) / unit[:, None] * self.s)
        r = np.linalg.qr(self.prepared / sd[..., None], mode="r")
        return r, self.log_det + np.log(sd).sum(axis=1)

    def whiten(self, theta: Theta, matrix: Array) -> Array:
        scatter = scatter_variance(theta) * np.eye(len(matrix))
        lower = linalg.cholesky(self.component.of_rows(self.rows) + scatter, lower=True)
        return np.asarray(linalg.solve_triangular(lower, matrix, lower=True))

    def left_out(self, theta: Theta, positions: np.ndarray) -> Conditional:
        """With Q = Σ⁻¹, ε_n given the others is N(ε_n - (Q ε)_n / Q_nn, 1 / Q_nn)."""
        solved, precision = self._against_rows(theta, self.w[:, positions])
        return Conditional(
            self.columns[..., positions, :] - solved / precision[..., None], 1 / precision
        )

    def at(self, theta: Theta, points: Points, variance: Array) -> Conditional:
        """A new reading is independent of the rows, unless the matrix has it and they do not."""
        cross = np.zeros((len(self.rows), len(points)))
        if "position" in points.extras:
            is_other = ~np.isin(points.extras["position"], self.rows.extras["position"])
            cross = self.w @ self.component.of_rows(self.rows, points) * is_other
        mean, explained = self._against_rows(theta, cross)
        return Conditional(mean, variance - explained)

    def _against_rows(self, theta: Theta, vectors: Array) -> tuple[Array, Array]:
        """kᵀ Σ⁻¹ columns and kᵀ Σ⁻¹ k, for each column W k of `vectors`."""
        precision = 1 / (1 + scatter_variance(theta) * self.s)
        return vectors.T @ (precision[..., None] * self.prepared), precision @ vectors**2

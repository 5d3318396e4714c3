"""The likelihood of a known covariance matrix, in a basis where it is diagonal."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorLike as Tensor
from scipy import linalg

from plumbfit.arrays import Array, blocks
from plumbfit.models.effects import JointLikelihood, Tensors, register
from plumbfit.models.fast.combined import gaussian_logpdf
from plumbfit.models.fast.graphs import shared
from plumbfit.spec import Covariance, Problem, Scatter


class RotatedRows(JointLikelihood):
    """C = A diag(λ) Aᵀ is factorised once. The rows of A⁻¹ Φ and A⁻¹ y are then independent.

    A is Cholesky's factor. With scatter it must be orthogonal, and holds the eigenvectors.
    """

    def __init__(self, component: Covariance, problem: Problem) -> None:
        super().__init__(component, problem)
        lower = np.linalg.cholesky(component.of_rows(self.rows))
        if problem.component(Scatter):
            # The factor's singular values keep twice the digits of the matrix's small eigenvalues.
            self.factor, roots, _ = np.linalg.svd(lower)
            self.inverse = self.factor.T
        else:
            roots = np.diag(lower)
            self.factor = lower / roots
            self.inverse = linalg.solve_triangular(self.factor, np.eye(len(roots)), lower=True)
        self.variances = roots**2
        self.phi, self.y = self.inverse @ self.rows.phi, self.inverse @ self.rows.y

    def log_density(self, theta: Tensors, residual: Tensor) -> Tensor:
        variance = _variance(theta, shared(self.variances, "variances"))
        return pt.sum(gaussian_logpdf(residual**2, variance, pt))

    def arranged(self, columns: Tensor) -> Tensor:
        return columns @ shared(self.inverse.T, "rotation")

    def decorrelated(self, theta: Tensors, columns: Tensor) -> tuple[Tensor, Tensor]:
        return columns, 1 / _variance(theta, shared(self.variances, "variances"))

    def squares(self, theta: Mapping[str, Array], columns: Array) -> tuple[Array, Array]:
        count, width = len(theta["beta"]), columns.shape[1]
        squares, log_det = np.empty((count, width, width)), np.empty(count)
        for part in blocks(count, columns.size):
            variance = _variance({k: x[part, None] for k, x in theta.items()}, self.variances)
            squares[part] = (columns.T / variance[:, None]) @ columns
            log_det[part] = np.log(variance).sum(axis=1)
        return squares, log_det

    def pointwise(
        self, theta: Mapping[str, Array], residual: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        variance = _variance({key: x[:, None] for key, x in theta.items()}, self.variances)
        solved = (residual @ self.inverse.T / variance) @ self.inverse
        new = (np.sqrt(variance) * rng.standard_normal(residual.shape)) @ self.factor.T
        return self.given_the_rest(solved, (1 / variance) @ self.inverse**2), new


def _variance(theta: Tensors, variances: Tensor) -> Tensor:
    return variances + 1 / theta["scatter"] if "scatter" in theta else variances / theta["beta"]


register(Covariance, joint=RotatedRows)

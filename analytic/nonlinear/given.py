"""The moments of a curve's weights given each θ, with α and β integrated out."""

from typing import NamedTuple, Self

import numpy as np

from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.nonlinear.lattice import Lattice
from plumbfit.arrays import Array, blocks


class Given(NamedTuple):
    """Given each of K values of θ, the mean and covariance of the coordinates u of its spectrum."""

    mass: Array
    basis: Array
    mean: Array
    covariance: Array

    @classmethod
    def of(cls, lattice: Lattice) -> Self:
        values, (log_alpha, log_beta, _) = lattice.values, lattice.layout.precisions.nodes
        width = len(values.spectra.origin)
        mean, covariance = np.zeros((len(lattice), width)), np.zeros((len(lattice), width, width))
        for part in blocks(len(lattice), (width + 1) * len(log_beta)):
            at = Gaussians.at(values.spectra[part], log_alpha[None], log_beta[None])
            log_weight = values.table[part] - values.log_mass[part, None]
            weight, moved = np.exp(log_weight), at.spectra.moved
            mean[part, :moved] = np.matvec(at.mean, weight)
            offsets = at.mean - mean[part, :moved, None]
            covariance[part] = at.covariance(log_weight, width)[0]
            covariance[part, :moved, :moved] += (offsets * weight[:, None]) @ offsets.mT
        return cls(lattice.mass, values.spectra.basis, mean, covariance)

    def moments(self, phi: Array, offset: Array) -> tuple[Array, Array]:
        """The mean and the sd of `phi` @ (v - v0) + `offset`, for Φ as (K, M, D) or (M, D)."""
        u = phi @ self.basis
        means = np.matvec(u, self.mean) + offset
        base = means[self.mass.argmax()]
        shift = self.mass @ (means - base)
        variance = self.mass @ (np.vecdot(u @ self.covariance, u) + (means - base - shift) ** 2)
        return base + shift, np.sqrt(np.maximum(variance, 0.0))

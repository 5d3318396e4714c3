"""The mean and covariance of a mixture of Gaussians."""

from typing import NamedTuple, Self

import numpy as np

from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.arrays import Array


class Moments(NamedTuple):
    """The covariance is the mean of the V_N plus the covariance of the w_N.

    Attributes:
        reference: The spectrum in whose coordinates these are, which is that with most weight.
        mean, block: Of the first coordinates, those that the data move.
        offsets: Each Gaussian's mean less `mean`, of shape (K, that many, P).
        rest: The variances of the other coordinates, which have mean 0 and no correlations.
        heavy: Which coordinates have infinite variance. They are 0 in `block` and `rest`.
    """

    reference: int
    mean: Array
    offsets: Array
    block: Array
    rest: Array
    heavy: np.ndarray

    @classmethod
    def of(cls, gaussians: Gaussians, log_weight: Array, heavy: np.ndarray) -> Self:
        """For the mixture's log weights, of shape (K, P)."""
        spectra, weight = gaussians.spectra, np.exp(log_weight)
        k, p = np.unravel_index(weight.argmax(), weight.shape)
        size = spectra.moved if len(spectra) == 1 else len(heavy)
        means, (blocks, rest) = gaussians.mean, gaussians.covariance(log_weight, size)
        if len(spectra) > 1:
            turn = np.linalg.solve(spectra.basis[k], spectra.basis)
            means, blocks = gaussians.mean_of(turn), turn @ blocks @ turn.mT
        # Taken from one Gaussian first, so that equal means differ by exactly zero.
        offsets = means - means[k, :, p, None]
        shift = np.matvec(offsets, weight).sum(axis=0)
        offsets -= shift[:, None]
        block, rest = np.sum(blocks + (offsets * weight[:, None]) @ offsets.mT, axis=0), rest[k]
        block[heavy[:size]], block[:, heavy[:size]], rest[heavy[size:]] = 0.0, 0.0, 0.0
        return cls(int(k), means[k, :, p] + shift, offsets, block, rest, heavy)

    def sd(self, u: Array) -> Array:
        """Of each row of loadings."""
        first, others = np.split(u, [len(self.mean)], axis=1)
        variance = np.einsum("ij,ij->i", first @ self.block, first) + others**2 @ self.rest
        return np.where(self._diverges(u), np.inf, np.sqrt(np.maximum(variance, 0.0)))

    def covariance(self, u: Array) -> Array:
        first, others = np.split(u, [len(self.mean)], axis=1)
        others, total = others * np.sqrt(self.rest), first @ self.block @ first.T
        total = (total + total.T) / 2 + others @ others.T
        heavy = self._diverges(u)
        total[np.ix_(heavy, heavy)] = np.inf
        return total

    def _diverges(self, u: Array) -> np.ndarray:
        if not self.heavy.any():
            return np.zeros(len(u), dtype=bool)
        u = np.abs(u)
        return np.asarray(u[:, self.heavy].max(axis=1) > 1e-10 * u.max(axis=1))

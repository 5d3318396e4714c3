"""The mean and covariance of a mixture of Gaussians, in one spectrum's coordinates u."""

from typing import NamedTuple, Self

import numpy as np

from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.spectrum import Spectrum
from plumbfit.arrays import Array


class Moments(NamedTuple):
    """The covariance is the mean of the nodes' V_N plus the covariance of their w_N.

    Attributes:
        mean, block: Of the first coordinates, those that the data move.
        offsets: Each node's mean less `mean`.
        rest: The variances of the other coordinates, which have mean 0 and no correlations.
        heavy: Which coordinates have infinite variance. They are 0 in `block` and `rest`.
    """

    mean: Array
    offsets: Array
    block: Array
    rest: Array
    heavy: np.ndarray

    @classmethod
    def of(
        cls,
        common: Spectrum,
        components: list[tuple[slice, Gaussians]],
        log_weight: Array,
        heavy: np.ndarray,
    ) -> Self:
        shared = components[0][1].spectrum is common
        size, weight = common.moved if shared else len(common.c), np.exp(log_weight)
        means, block = [], np.zeros((size, size))
        for run, g in components:
            mean, (within, rest) = g.mean, g.covariance(log_weight[run], size)
            if not shared:
                turn = np.linalg.solve(common.basis, g.spectrum.basis)
                mean, within = g.mean_of(turn).T, turn @ within @ turn.T
            means.append(mean)
            block += within
        # Taken from one node first, so that equal means differ by exactly zero.
        offsets = np.vstack(means)
        first = offsets[weight.argmax()].copy()
        offsets -= first
        shift = weight @ offsets
        offsets -= shift
        block += (offsets.T * weight) @ offsets
        block[heavy[:size]], block[:, heavy[:size]], rest[heavy[size:]] = 0.0, 0.0, 0.0
        return cls(first + shift, offsets, block, rest, heavy)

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

"""Effective sample size and split R-hat, for many series at once.

These follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Long chains are first averaged
in short batches, which leaves the variance of their mean as it was and saves most of the work.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from plumbfit.arrays import Array

# The fewest batches that are kept, over all chains and in each half of a chain.
_BATCHES, _BATCHES_PER_HALF = 1000, 50


class Mixing(NamedTuple):
    """How much M series say about their means.

    Attributes:
        ess: The effective sample size, never more than the number of draws. NaN for a constant.
        dof: The degrees of freedom with which `ess` is known.
        rhat: Split R-hat.
        chains: The number of independent chains, which is fewer if they move together.
    """

    ess: Array
    dof: Array
    rhat: Array
    chains: Array

    def capped(self, other: "Mixing", factor: float = 1.0) -> "Mixing":
        """With no more than `factor` times the effective sample size of a related series."""
        own = self.ess <= factor * other.ess
        return self._replace(
            ess=np.fmin(self.ess, factor * other.ess), dof=np.where(own, self.dof, other.dof)
        )


def mixing(series: Array) -> Mixing:
    """Of series with shape (M, chain, draw)."""
    count, chains, draws = series.shape
    half = draws // 2
    if half < 2:
        each = np.full(count, float(chains))
        return Mixing(each, np.full(count, np.inf), np.full(count, np.nan), each)
    size = max(1, min(2 * chains * half // _BATCHES, half // _BATCHES_PER_HALF))
    length = half // size
    halves = series[..., -2 * length * size :].reshape(count, 2 * chains, length * size)
    halves = halves - halves[:, :1, :1]
    batches = (halves.reshape(-1, size) @ np.full(size, 1 / size)).reshape(count, -1, length)
    means = batches.mean(axis=2)
    between = means.var(axis=1, ddof=1)
    within = np.vecdot(halves, halves).mean(axis=1) / (length * size) - (means**2).mean(axis=1)
    within = np.maximum(within, 0.0)
    batches -= means[..., None]
    with np.errstate(divide="ignore", invalid="ignore"):
        long_run, window = _long_run_variance(batches, between)
        together = _together(batches.reshape(count, chains, -1))
        time = np.maximum(size * long_run / (within + between), 1.0) * together
        rhat = np.sqrt((1 + between / within) * (1 - 1 / (length * size)))
    independent = chains / together
    dof = np.maximum(2 * independent * length / window, 3.0)
    return Mixing(np.maximum(chains * draws / time, independent), dof, rhat, independent)


def _long_run_variance(centred: Array, between: Array) -> tuple[Array, Array]:
    """The sum of autocovariances by Geyer's initial monotone sequence, and how many lags it has."""
    _, halves, length = centred.shape
    padded = fft.next_fast_len(2 * length, real=True)
    waves = fft.rfft(centred, padded).view(np.float64)
    power = np.einsum("mcf,mcf->mf", waves, waves)
    own = fft.irfft(power[:, ::2] + power[:, 1::2], padded)[:, :length] / (halves * length)
    covariance = own + (between - own[:, 0] / (length - 1))[:, None]
    covariance[:, 0] = own[:, 0] + between
    pairs = covariance[:, 0 : length - 1 : 2] + covariance[:, 1::2]
    pairs = np.maximum(np.minimum.accumulate(pairs, axis=1), 0.0)
    window = np.maximum(4.0 * np.count_nonzero(pairs, axis=1) - 1, 1.0)
    return 2 * pairs.sum(axis=1) - covariance[:, 0], window


def _together(centred: Array) -> Array:
    """By how much the chains' average varies more than if they were independent, where it does.

    Chains that were given one seed are copies of each other, and say no more than one of them.
    """
    total = centred.sum(axis=1)
    ratio = np.vecdot(total, total) / np.vecdot(centred, centred).sum(axis=1)
    return np.where(ratio > 1.6, ratio, 1.0)

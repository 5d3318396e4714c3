"""Effective sample size and split R-hat, for many series at once.

These follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Long chains are first averaged
in short batches, which leaves the variance of their mean as it was and saves most of the work.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from plumbfit.arrays import Array, blocks

_BATCHES_PER_CHAIN = 40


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


def mixing(series: Array, batches: int = 4000) -> Mixing:
    """Of series with shape (M, chain, draw), cut into no fewer than `batches` batches in all."""
    count, chains, draws = series.shape
    if draws < 4:
        each = np.full(count, float(chains))
        return Mixing(each, np.full(count, np.inf), np.full(count, np.nan), each)
    size = max(1, min(chains * draws // batches, draws // _BATCHES_PER_CHAIN))
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = [_mixing(series[rows], size) for rows in blocks(count, chains * draws)]
    return Mixing(*np.concatenate(parts, axis=1))


def monte_carlo_error(values: Array) -> Array:
    """The standard error of the mean along the last axis, which holds one chain after another."""
    if not values.size:
        return np.zeros(values.shape[:-1])
    ess = mixing(values.reshape(-1, 1, values.shape[-1]), batches=400).ess.reshape(
        values.shape[:-1]
    )
    return np.asarray(values.std(axis=-1, ddof=1) / np.sqrt(np.where(np.isnan(ess), 1.0, ess)))


def second_look(series: Array, mixed: Mixing, suspects: np.ndarray) -> Mixing:
    """`mixed`, with a lower ESS for those of the suspects that turn out to deserve it.

    A faint, slow drift is lost in the noise of single lags, and shows only in long batches.
    """
    if not suspects.any():
        return mixed
    some, ess, dof = series[suspects].astype(np.float64), mixed.ess.copy(), mixed.dof.copy()
    for look, margin in ((mixing(some), 1.0), (mixing(some, batches=160), 2.0)):
        worse = margin * look.ess < ess[suspects]
        rows = np.flatnonzero(suspects)[worse]
        ess[rows], dof[rows] = look.ess[worse], look.dof[worse]
    return mixed._replace(ess=ess, dof=dof)


def _mixing(series: Array, size: int) -> Mixing:
    count, chains, draws = series.shape
    length = draws // (2 * size)
    halves = series[..., -2 * length * size :].reshape(count, 2 * chains, length * size)
    halves = halves - halves[:, :1, :1]
    means = halves.mean(axis=2)
    halves -= means[..., None]
    within = np.vecdot(halves, halves).mean(axis=1) / (length * size)
    between = means.var(axis=1, ddof=1)
    total = within + between
    batches = halves if size == 1 else halves.reshape(count, -1, length, size).mean(axis=3)
    batches = (batches / np.sqrt(total)[:, None, None]).astype(np.float32)
    long_run, window = _long_run_variance(batches, between / total)
    together = _together(batches.reshape(count, chains, -1))
    time, independent = np.maximum(size * long_run, 1.0) * together, chains / together
    return Mixing(
        ess=np.maximum(chains * draws / time, independent),
        dof=np.maximum(2 * independent * length / window, 3.0),
        rhat=np.sqrt(total / within * (1 - 1 / (length * size))),
        chains=independent,
    )


def _long_run_variance(centred: np.ndarray, between: Array) -> tuple[Array, Array]:
    """The sum of autocovariances by Geyer's initial monotone sequence, and how many lags it has."""
    _, halves, length = centred.shape
    padded = fft.next_fast_len(2 * length, real=True)
    waves = fft.rfft(centred, padded).view(centred.dtype)
    power = np.einsum("mcf,mcf->mf", waves, waves)
    own = fft.irfft(power[:, ::2] + power[:, 1::2], padded)[:, :length] / (halves * length)
    covariance = own + (between - own[:, 0] / (length - 1))[:, None]
    covariance[:, 0] = own[:, 0] + between
    pairs = covariance[:, 0 : length - 1 : 2] + covariance[:, 1::2]
    pairs = np.maximum(np.minimum.accumulate(pairs, axis=1), 0.0)
    window = np.maximum(4.0 * np.count_nonzero(pairs, axis=1) - 1, 1.0)
    return 2 * pairs.sum(axis=1) - covariance[:, 0], window


def _together(centred: np.ndarray) -> Array:
    """By how much the chains' average varies more than if they were independent, where it does.

    Chains that were given one seed are copies of each other, and say no more than one of them.
    """
    total = centred.sum(axis=1)
    ratio = np.vecdot(total, total) / np.vecdot(centred, centred).sum(axis=1)
    return np.where(ratio > 1.6, ratio, 1.0)

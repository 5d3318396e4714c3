"""Whether the chains can be trusted: divergences, R-hat and effective sample size.

R-hat and ESS are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), on split chains
of normal scores. They are computed for all variables at once, without importing ArviZ.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import fft
from scipy.special import ndtri

from plumbfit.arrays import Array, blocks

if TYPE_CHECKING:
    import xarray as xr

R_HAT_LIMIT = 1.01


class SamplingWarning(UserWarning):
    """NUTS diverged, or its chains disagree."""


@dataclass(frozen=True)
class Diagnostics:
    """The worst over every variable. R-hat and ESS are NaN for chains of under 8 draws."""

    divergences: int
    r_hat: float
    ess_bulk: float

    @property
    def complaint(self) -> str | None:
        """What is wrong and what to try, if anything is."""
        faults = []
        if self.divergences:
            faults.append(f"{self.divergences:,} of the draws diverged: raise target_accept")
        if self.r_hat > R_HAT_LIMIT:
            faults.append(f"R-hat is {self.r_hat:.3f}, above {R_HAT_LIMIT}: raise draws and tune")
        return f"These draws may be biased. {'. '.join(faults)}." if faults else None


def diagnose(draws: "xr.DataTree") -> Diagnostics:
    """The diagnostics of what `sample` returned."""
    posterior, divergences = draws["posterior"], int(draws["sample_stats"]["diverging"].sum())
    chains, count = posterior.sizes["chain"], posterior.sizes["draw"]
    if count < 8:
        return Diagnostics(divergences, math.nan, math.nan)
    half, r_hat, ess = count // 2, 1.0, math.inf
    for variable in posterior.data_vars.values():
        values = np.moveaxis(variable.to_numpy().reshape(chains, count, -1), 2, 0)
        for part in blocks(len(values), chains * count):
            halves = np.concatenate([values[part, :, :half], values[part, :, -half:]], axis=1)
            # A constant has no R-hat, and is no sign of trouble.
            halves = halves[halves.max(axis=(1, 2)) > halves.min(axis=(1, 2))]
            if len(halves):
                folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
                scores = _scores(halves)
                r_hat = max(r_hat, _r_hat(scores).max(), _r_hat(_scores(folded)).max())
                ess = min(ess, _ess(scores).min())
    return Diagnostics(divergences, float(r_hat), float(ess))


def _scores(x: Array) -> Array:
    """The normal quantile of each draw's rank among all chains. Ties share their mean rank."""
    flat = x.reshape(len(x), -1)
    size, order = flat.shape[1], np.argsort(flat, axis=1)
    ordered, place = np.take_along_axis(flat, order, axis=1), np.arange(size)
    new = np.diff(ordered, axis=1, prepend=-np.inf, append=np.inf) != 0
    first = np.maximum.accumulate(np.where(new[:, :-1], place, 0), axis=1)
    last = np.minimum.accumulate(np.where(new[:, 1:], place, size)[:, ::-1], axis=1)[:, ::-1]
    quantiles = ndtri((np.arange(2 * size - 1) / 2 + 0.625) / (size + 0.25))
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, quantiles[first + last], axis=1)
    return scores.reshape(x.shape)


def _variances(x: Array) -> tuple[Array, Array]:
    """Within chains, and over all of them."""
    within = x.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / x.shape[2]) + x.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(x: Array) -> Array:
    within, total = _variances(x)
    with np.errstate(all="ignore"):
        return np.asarray(np.sqrt(np.where(total > 0, total / within, 1.0)))


def _ess(x: Array) -> Array:
    """From the autocorrelations, summed in pairs for as long as they are positive and falling."""
    (within, total), (_, chains, count) = _variances(x), x.shape
    spectrum = fft.rfft(x - x.mean(axis=2, keepdims=True), 2 * count)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    rho = 1 - (within[:, None] - fft.irfft(power)[:, : count // 2 * 2] / count) / total[:, None]
    rho[:, 0] = 1.0
    pairs = np.minimum.accumulate(np.maximum(rho[:, ::2] + rho[:, 1::2], 0.0), axis=1)
    size = chains * count
    return np.asarray(size / np.maximum(2 * pairs.sum(axis=1) - 1, 1 / math.log10(size)))

"""The toolkit: turn series whose mean is known for right draws into calibrated z-scores.

A series has shape (M, chain, draw): M functions of the draws, in the order they were drawn.

    normal_checks   for series that are N(0, 1) if the draws are right: means, sds and tails
    average_checks  for any other series with a known mean
    Checked        the batches of checks that a verdict is reached from
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from plumbfit.analytic import Marginals
from plumbfit.arrays import Array
from plumbfit.sampled.chains import Mixing, mixing, second_look

# The tail checks count the draws beyond each edge of the exact 95% interval.
TAIL = 0.025
# A resolution is the error that is caught this often.
POWER = 0.95
# A second look can only excuse a series, so it is spent on those with a larger |z| than this.
_SUSPECT = 3.0
_SKEW_OF_SQUARE = math.sqrt(8)


@dataclass(frozen=True, eq=False)
class Checks:
    """One kind of check on M quantities. The batches of a verdict share its level equally.

    Attributes:
        group: What the quantities are, such as "weights".
        kind: "mean", "sd", "lower tail", "upper tail", "correlation", or a phrase of its own.
        error: For a mean, sampled - exact in exact sds. For an sd, sampled / exact - 1. For any
            other kind, sampled - exact.
        z: The error in Monte Carlo errors, as a standard normal deviate.
        tried: How many quantities these were picked from, if they were picked as the worst.
    """

    group: str
    kind: str
    names: tuple[str, ...]
    exact: Array
    sampled: Array
    error: Array
    z: Array
    mixing: Mixing
    tried: int = 0

    def limit(self, level: float) -> float:
        """The |z| that right draws exceed anywhere in this batch with probability `level`."""
        return float(-ndtri(level / (2 * max(self.tried, len(self.names)))))


class Compared(NamedTuple):
    """Quantities with their exact marginals and their draws, of shape (M, chain, draw)."""

    names: tuple[str, ...]
    exact: Marginals
    values: Array


@dataclass(frozen=True, eq=False)
class Checked:
    """All that a verdict is reached from.

    Attributes:
        checks: The resolution is that of the first "mean" and the first "sd" batch.
        notes: Sentences on what was checked and what could not be.
        obstacles: Sentences that say why the draws cannot pass, whatever the checks find.
        compared: For the table of exact and sampled summaries.
        gains: How far the normal scores of those first batches move for a shift of one sd, and
            for a unit relative error of scale. Both are 1 for a Gaussian.
    """

    checks: Sequence[Checks]
    notes: Sequence[str] = ()
    obstacles: Sequence[str] = ()
    compared: Sequence[Compared] = ()
    gains: tuple[float | Array, float | Array] = (1.0, 1.0)


def probit(probability: Array) -> Array:
    """Normal scores from the values of a CDF."""
    return np.asarray(ndtri(np.clip(probability, 1e-15, 1 - 1e-15)))


def average_checks(
    group: str,
    kind: str,
    names: Sequence[str],
    series: np.ndarray,
    expected: float | Array = 0.0,
    sd: float | Array | None = None,
    skew: float | Array = 0.0,
    mixed: Mixing | None = None,
) -> Checks:
    """Whether each series averages `expected`.

    Give the `sd` and the `skew` of one value under right draws where they are known: the series'
    own sd stands in otherwise, which is sound only if its tails are light. `mixed` is a first
    estimate of its mixing, to save working one out.
    """
    mixed = mixed or mixing(series)
    mixed = mixed._replace(ess=np.where(np.isnan(mixed.ess), mixed.chains, mixed.ess))
    sampled = series.mean(axis=(1, 2))
    exact = np.zeros_like(sampled) + expected
    spread = series.std(axis=(1, 2)) if sd is None else np.asarray(sd)
    error = (sampled - exact) / np.maximum(spread, 1e-100)
    count = series.shape[1] * series.shape[2]
    mixed = second_look(series, mixed, np.abs(error) * np.sqrt(mixed.ess) > _SUSPECT)
    z = _unskewed(_from_t(error * np.sqrt(mixed.ess), mixed.dof), _skew(skew, mixed.ess, count))
    if sd is not None:
        # However slowly a chain moves, it is worth one draw: so gross errors fail unmixed.
        alone = _unskewed(error * np.sqrt(mixed.chains), _skew(skew, mixed.chains, count))
        z = np.where(np.abs(alone) > np.abs(z), alone, z)
    return Checks(group, kind, tuple(names), exact, sampled, sampled - exact, z, mixed)


def normal_checks(
    group: str, names: Sequence[str], scores: Array, *, tails: bool = True
) -> list[Checks]:
    """The mean, the sd and both tails of series that are N(0, 1) if the draws are right."""
    scores = np.clip(scores, -1e30, 1e30)
    mean = average_checks(group, "mean", names, scores, sd=1.0)
    squares = (scores - mean.sampled[:, None, None]) ** 2
    # An ESS that is estimated too high makes false alarms, so each is held to the one before.
    slow = mixing(squares).capped(mean.mixing, 2.0)
    expected = 1 - 1 / mean.mixing.ess
    variance = average_checks(
        group, "sd", names, squares, expected, math.sqrt(2), _SKEW_OF_SQUARE, slow
    )
    sd = np.sqrt(variance.sampled)
    found = [
        mean,
        Checks(group, "sd", mean.names, np.ones_like(sd), sd, sd - 1, variance.z, variance.mixing),
    ]
    if tails:
        edge, spread = ndtri(TAIL), math.sqrt(TAIL * (1 - TAIL))
        skew, mixed = (1 - 2 * TAIL) / spread, variance.mixing.capped(mean.mixing)
        for kind, beyond in (("lower tail", scores < edge), ("upper tail", scores > -edge)):
            found.append(average_checks(group, kind, names, beyond, TAIL, spread, skew, mixed))
    return found


def detectable_shift(mean: Checks, limit: float) -> Array:
    """The shift of each normal score that exceeds `limit` with probability `POWER`."""
    return np.asarray((_to_t(limit, mean.mixing.dof) + ndtri(POWER)) / np.sqrt(mean.mixing.ess))


def detectable_scale(sd: Checks, limit: float, count: int) -> Array:
    """The same for a relative error in the sd, in whichever direction is the harder to see."""
    ess, dof = sd.mixing.ess, sd.mixing.dof
    se, skew, margin = np.sqrt(2 / ess), _skew(_SKEW_OF_SQUARE, ess, count), ndtri(POWER)
    above = _to_t(2 / skew * ((1 + skew * limit / 6) ** 3 - 1), dof)
    with np.errstate(divide="ignore"):
        wide = (1 + above * se) / np.maximum(1 - margin * se, 0.0)
    narrow = np.maximum(1 - _to_t(limit, dof) * se, 0.0) / (1 + margin * se)
    return np.asarray(np.maximum(np.sqrt(wide) - 1, 1 - np.sqrt(narrow)))


def _skew(of_one: float | Array, ess: Array, count: int) -> Array:
    """Of an average. Values that come in runs of random length are half as skewed again."""
    return np.asarray(np.asarray(of_one) * (1.5 - 0.5 * ess / count) / np.sqrt(ess))


def _unskewed(t: Array, skew: Array) -> Array:
    """Wilson and Hilferty's cube root, on the side of the long tail only."""
    long = t * skew > 1e-9
    safe = np.where(long, skew, 1.0)
    return np.where(long, 6 / safe * (np.cbrt(1 + safe * t / 2) - 1), t)


def _from_t(t: Array, dof: Array) -> Array:
    """The normal deviate with the tail area of Student's t, by Wallace's approximation."""
    dof = np.minimum(dof, 1e9)
    return np.asarray(np.sign(t) * np.sqrt((dof - 0.5) * np.log1p(t**2 / dof)))


def _to_t(z: float | Array, dof: Array) -> Array:
    dof = np.minimum(dof, 1e9)
    return np.asarray(np.sqrt(dof * np.expm1(np.minimum(z**2 / (dof - 0.5), 100.0))))

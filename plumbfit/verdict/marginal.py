"""Checks of one quantity at a time: weights, hyperparameters, and predictions at a few rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from plumbfit.analytic.components import noise_variance
from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.verdict.checks import Checks, Compared, normal_checks, probit
from plumbfit.verdict.sample import Projected, Sample

_PLACES = 7
# An sd describes a distribution only if it is at most this many times the width of its core.
_HEAVY = 1.5


def projected_checks(group: str, names: Sequence[str], seen: Projected) -> list[Checks]:
    """Means, sds and tails, reported in the quantities' own units where those describe them."""
    checks = normal_checks(group, names, seen.scores.z)
    tame = (seen.exact.sd * seen.scores.slope < _HEAVY) & ~seen.blurred
    return _in_own_units(checks, seen.exact.mean, seen.exact.sd, seen.centred, tame)


def shift_gain(seen: Projected) -> Array:
    """How far a shift of one sd moves the scores. Under heavy tails the core's width stands in."""
    gain = seen.exact.sd * seen.scores.slope
    return np.where(gain < _HEAVY, gain, 1.0)


def hyperparameter_checks(compared: Sequence[Compared], tabulate: bool = False) -> list[Checks]:
    """`tabulate` suits scalars whose CDFs are sums over many nodes."""
    names = [name for part in compared for name in part.names]
    values = np.concatenate([part.values for part in compared])
    each = (_tabulated(x) if tabulate else probit(x.exact.cdf(x.values)) for x in compared)
    scores = np.concatenate(list(each))
    mean = np.concatenate([part.exact.mean for part in compared])
    sd = np.concatenate([part.exact.sd for part in compared])
    core = np.concatenate([np.diff(part.exact.quantile(ndtr([-1, 1]))) / 2 for part in compared])
    tame = sd < _HEAVY * core
    centred = values - np.where(tame, mean, 0.0)[:, None, None]
    return _in_own_units(normal_checks("hyperparameters", names, scores), mean, sd, centred, tame)


def _tabulated(part: Compared) -> Array:
    """Normal scores, exact at every draw far out, and at draws some 0.03 apart in between."""
    knots = np.unique(np.quantile(part.values, ndtr(np.linspace(-4.5, 4.5, 301)), method="nearest"))
    return np.asarray(np.interp(part.values, knots, probit(part.exact.cdf(knots[None]))[0]))


def predictive_checks(sample: Sample, rows: Rows, hyper: Mapping[str, Array]) -> list[Checks]:
    """The curve, and a new reading simulated from each draw, at rows spread along the curve."""
    posterior = sample.posterior
    some = np.unique(np.linspace(0, len(rows) - 1, 200).astype(int))
    some = some[np.any(rows.phi[some] != 0, axis=1)]
    if not len(some):
        return []
    at, places = spread_rows(rows, some, rows.phi[some] @ posterior.mean)
    curve = sample.project(at.phi)
    found = projected_checks("curve", [f"curve at {place}" for place in places], curve)
    theta = sample.theta(hyper)
    if posterior.problem.parameters.keys() - theta.keys() - {"alpha"}:
        return found
    sd = np.sqrt(noise_variance(posterior.problem, theta, at)).T.reshape(curve.centred.shape)
    noise = sd * sample.rng.standard_normal(sd.shape)
    reading = sample.compare(posterior.reading(at), curve.centred + noise, sample.rounding(at.phi))
    return found + projected_checks("readings", [f"reading at {p}" for p in places], reading)


def spread_rows(rows: Rows, some: np.ndarray, curve: Array) -> tuple[Rows, list[str]]:
    """A few of the rows at the positions `some`, evenly through the curve's values; and names."""
    order = some[np.argsort(curve)]
    picked = np.unique(order[np.linspace(0, len(order) - 1, _PLACES).astype(int)])
    return replace(rows[picked], extras={}), [f"row {label}" for label in rows.labels[picked]]


def _in_own_units(
    checks: list[Checks], mean: Array, sd: Array, centred: Array, tame: np.ndarray
) -> list[Checks]:
    """Restate the checks of mean and sd, unless moments would hide what the scores found."""
    flat = centred.reshape(len(centred), -1)
    with np.errstate(all="ignore"):
        shift = flat.mean(axis=1)
        spread = np.sqrt(np.maximum(np.vecdot(flat, flat) / flat.shape[1] - shift**2, 0.0))
        own = [(mean, mean + shift, shift / sd), (sd, spread, spread / sd - 1)]
        restated = []
        for check, (exact, sampled, error) in zip(checks, own, strict=False):
            shown = tame & ((np.abs(check.z) < 4) | (error / check.error > 0.5))
            names = (
                name if plain else f"{name} (normal score)"
                for name, plain in zip(check.names, shown, strict=True)
            )
            restated.append(
                replace(
                    check,
                    names=tuple(names),
                    exact=np.where(shown, exact, check.exact),
                    sampled=np.where(shown, sampled, check.sampled),
                    error=np.where(shown, error, check.error),
                )
            )
    return restated + checks[2:]

"""Checks of the weights together: whitened axes, correlations and the joint radius."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtr

from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.arrays import Array
from plumbfit.verdict.checks import Checks, average_checks, normal_checks, probit
from plumbfit.verdict.sample import Projected, Sample

_WORST_PAIRS = 6


def joint_checks(
    sample: Sample, weights: Projected, hyper: Mapping[str, Array]
) -> tuple[list[Checks], int]:
    """The checks, and the number of axes lost in rounding. `hyper` holds the usable draws."""
    posterior, spectra, to_u = sample.posterior, sample.mode.spectra, sample.to_u
    phi = sample.mode.whiten(to_u[None])[0]
    if posterior.integrand.reducer.pinned:  # No one node's Gaussian has the shape of the posterior.
        phi = np.linalg.inv(np.linalg.cholesky(posterior.covariance(np.eye(len(phi)))))
    axes, names = sample.project(phi), [f"whitened axis {j + 1}" for j in range(len(phi))]
    found = []
    if len(phi) > 1:
        found += normal_checks("whitened", names, axes.scores.z, tails=False)
        basis = posterior.problem.basis
        found += _correlations(sample, "weights", basis.terms, basis.to_named, weights, phi)
        found += _correlations(sample, "whitened", names, phi, axes, phi)
    squares = np.einsum("mcd,mcd->cd", axes.scores.z, axes.scores.z)[None]
    white = np.abs(to_u @ spectra.basis[0] - np.eye(len(phi))).max() < 1e-4
    has_one_spectrum = not posterior.integrand.has_unknown_theta
    if white and posterior.size == 1 and not axes.blurred.any():
        found += radius_checks("joint radius", squares, len(phi))
    else:
        found.append(_overall_scale(squares / len(phi), len(phi)))
    if (
        white
        and has_one_spectrum
        and hyper
        and set(posterior.problem.hyperparameters) <= set(hyper)
    ):
        name = f"joint radius given {' and '.join(n for n in hyper if n != 'beta')}"
        found += radius_checks(name, _conditional_squares(sample, hyper), len(phi))
    return found, int(axes.blurred.sum())


def _overall_scale(mean_square: Array, width: int) -> Checks:
    """The scores of a mixture are dependent, so their mean square is known only on average."""
    sd = np.clip(mean_square.std(), np.sqrt(2 / width), np.sqrt(2))
    check = average_checks("radius", "sd", ["all weights"], mean_square, 1.0, sd, np.sqrt(8))
    ratio = np.sqrt(check.sampled)
    return replace(check, sampled=ratio, error=ratio - 1)


def radius_checks(name: str, squares: Array, width: int) -> list[Checks]:
    """Of squared distances that are χ² for right draws."""
    mean, *rest = normal_checks("radius", [name], probit(chdtr(width, squares)))
    ratio = np.sqrt(squares.mean(axis=(1, 2)) / width)
    mean = replace(mean, kind="rms", exact=np.ones(1), sampled=ratio, error=ratio - 1)
    return [mean, *rest]


def _conditional_squares(sample: Sample, hyper: Mapping[str, Array]) -> Array:
    """The distance of each draw from the Gaussian that its own α and β give."""
    posterior, to_u, count = sample.posterior, sample.to_u, sample.centred.shape[1]
    spectra, theta = sample.mode.spectra, sample.theta(hyper)
    u = to_u @ sample.centred + (to_u @ (posterior.mean - spectra.origin))[:, None]
    with np.errstate(all="ignore"):
        gaussians = Gaussians.at(spectra, theta["alpha"].T, theta["beta"].T)
        u[: spectra.moved] -= gaussians.mean[0]
        squares = np.sum(gaussians.whiten(u[None])[0] ** 2, axis=0)
        squares = np.nan_to_num(squares, nan=1e100, posinf=1e100)
        # Where α or β leaves the Gaussian narrower than rounding, a right value stands in.
        least = sample.rounding(to_u)[0]
        unresolved = np.abs(gaussians.whiten(least[None, :, None])[0]).max(axis=0) > 1
    squares = np.where(unresolved, sample.rng.chisquare(len(u), count), squares)
    return squares.reshape(1, *sample.shape)


def _correlations(
    sample: Sample, group: str, names: Sequence[str], phi: Array, seen: Projected, white: Array
) -> list[Checks]:
    """The pairs that look worst, tested as if all had been.

    The sum and the difference of two standardised quantities each have an exact marginal. A wrong
    correlation widens one and narrows the other, which a wrong overall scale does not.
    """
    rows = np.flatnonzero(~seen.blurred)
    if len(rows) < 2:
        return []
    phi = phi[rows]
    covariance = sample.posterior.covariance(phi)
    if not np.isfinite(covariance).all():
        loadings = np.linalg.solve(white.T, phi.T)
        covariance = loadings.T @ loadings
    exact = correlation(covariance)
    z = seen.scores.z[rows].reshape(len(rows), -1)
    z -= z.mean(axis=1, keepdims=True)
    sampled = correlation(z @ z.T)
    first, second = np.triu_indices(len(rows), 1)
    gap = np.abs(_fisher(sampled[first, second]) - _fisher(exact[first, second]))
    worst = np.sort(np.argpartition(-gap, min(_WORST_PAIRS, len(gap) - 1))[:_WORST_PAIRS])
    i, j = first[worst], second[worst]
    unit = phi * seen.scores.slope[rows, None]
    both = sample.project(np.vstack([unit[i] + unit[j], unit[i] - unit[j]])).scores.z
    plus, minus = np.split((both - both.mean(axis=(1, 2), keepdims=True)) ** 2, 2)
    pairs = [f"{names[rows[m]]} and {names[rows[n]]}" for m, n in zip(i, j, strict=True)]
    check = average_checks(group, "correlation", pairs, (plus - minus) / 2, sd=1.0)
    exact, sampled = exact[i, j], sampled[i, j]
    return [replace(check, exact=exact, sampled=sampled, error=sampled - exact, tried=len(first))]


def correlation(covariance: Array) -> Array:
    sd = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return np.asarray(covariance / sd / sd[:, None])


def _fisher(correlation: Array) -> Array:
    return np.arctanh(np.clip(correlation, -1 + 1e-12, 1 - 1e-12))

"""Hyperpriors as densities of the log precision, which is what the quadrature runs over."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plumbfit import spec
from plumbfit.arrays import Array


class LogScale(NamedTuple):
    """The distribution of u = log x.

    Attributes:
        log_density: Normalised, where the distribution is proper.
        centre: Its mode, if it has one.
        decay: How fast the log density falls per unit of u, towards -∞ and towards +∞.
        draw: Draws of u, where the distribution is proper.
    """

    log_density: Callable[[Array], Array]
    centre: float | None
    decay: tuple[float, float]
    draw: Callable[[np.random.Generator, int], Array] | None = None


def log_precision(unknown: spec.Unknown) -> LogScale:
    """The prior of log α or log β. The log of an sd is -1/2 of it."""
    given = log_scale(unknown.hyperprior)
    if unknown.on == "precision":
        return given
    draw = given.draw
    return LogScale(
        lambda u: given.log_density(-u / 2) - math.log(2),
        None if given.centre is None else -2 * given.centre,
        (given.decay[1] / 2, given.decay[0] / 2),
        draw and (lambda rng, n: -2 * draw(rng, n)),
    )


def log_scale(hyperprior: spec.Hyperprior) -> LogScale:
    """The distribution of the log of the variable that `hyperprior` is for."""
    match hyperprior:
        case spec.Gamma(shape, rate):
            return _gamma(shape, rate)
        case spec.Exponential(rate):
            return _gamma(1.0, rate)
        case spec.LogNormal(mu, sigma):
            constant = -math.log(sigma * math.sqrt(2 * math.pi))
            return LogScale(
                lambda u: constant - 0.5 * ((u - mu) / sigma) ** 2,
                mu,
                (math.inf, math.inf),
                lambda rng, n: rng.normal(mu, sigma, n),
            )
        case spec.HalfNormal(scale):
            constant, centre = 0.5 * math.log(2 / math.pi), math.log(scale)
            return LogScale(
                lambda u: constant + (u - centre) - 0.5 * bounded_exp(2 * (u - centre)),
                centre,
                (1.0, math.inf),
                lambda rng, n: centre + np.log(np.abs(rng.standard_normal(n))),
            )
        case spec.HalfCauchy(scale):
            return _half_t(1.0, scale)
        case spec.HalfStudentT(nu, scale):
            return _half_t(nu, scale)
        case spec.HalfFlat():
            return LogScale(lambda u: u, None, (1.0, -1.0))
        case spec.Jeffreys():
            return LogScale(np.zeros_like, None, (0.0, 0.0))
    raise TypeError(f"no density for {hyperprior!r}")


def bounded_exp(u: Array) -> Array:
    """exp, held below overflow, so that the far tails of a grid stay finite."""
    return np.exp(np.minimum(u, 600.0))


def _gamma(shape: float, rate: float) -> LogScale:
    constant, log_rate = -math.lgamma(shape), math.log(rate)
    return LogScale(
        lambda u: constant + shape * (u + log_rate) - bounded_exp(u + log_rate),
        math.log(shape) - log_rate,
        (shape, math.inf),
        # Gamma(k) = Gamma(k + 1) U^(1/k), whose log does not underflow for a vague prior.
        lambda rng, n: (
            np.log(rng.gamma(shape + 1, size=n)) - rng.exponential(1 / shape, n) - log_rate
        ),
    )


def _half_t(nu: float, scale: float) -> LogScale:
    centre = math.log(scale)
    constant = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) + 0.5 * math.log(4 / (nu * math.pi))
    return LogScale(
        lambda u: (
            constant
            + (u - centre)
            - (nu + 1) / 2 * np.logaddexp(0.0, 2 * (u - centre) - math.log(nu))
        ),
        centre,
        (1.0, nu),
        lambda rng, n: centre + np.log(np.abs(rng.standard_t(nu, n))),
    )

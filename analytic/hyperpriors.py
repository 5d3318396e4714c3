"""Hyperpriors as densities of a parameter's coordinate, which the quadrature runs over.

That is the log of a positive number, or the logit of its place between a hyperprior's two ends.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, log_expit, logit

from plumbfit import spec
from plumbfit.arrays import Array


class LogScale(NamedTuple):
    """The distribution of the coordinate u.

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


class Link(NamedTuple):
    """From a coordinate to a power of its parameter, and back."""

    support: tuple[float, float] | None = None
    power: float = 1.0

    @classmethod
    def of(cls, prior: object, power: float = 1.0) -> "Link":
        return cls(prior.hyperprior.support if isinstance(prior, spec.Unknown) else None, power)

    def value(self, u: Array) -> Array:
        if self.support is None:
            return bounded_exp(self.power * u)
        return np.asarray(self.support[0] + (self.support[1] - self.support[0]) * expit(u))

    def coordinate(self, value: Array) -> Array:
        """Values beyond the support are taken to be very near its ends."""
        if self.support is None:
            return np.asarray(np.log(np.maximum(value, 1e-320)) / self.power)
        place = (value - self.support[0]) / (self.support[1] - self.support[0])
        return np.asarray(logit(np.clip(place, 1e-320, 1 - 1e-16)))

    def log_slope(self, u: Array) -> Array:
        """log |d value / du|."""
        if self.support is None:
            return self.power * u + math.log(abs(self.power))
        width = self.support[1] - self.support[0]
        return np.asarray(math.log(width) + log_expit(u) + log_expit(-u))


def coordinate_prior(unknown: spec.Unknown) -> LogScale:
    """The prior of a coordinate, such as log α or log β. The log of an sd is -1/2 of that."""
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
    """The distribution of the coordinate of the variable that `hyperprior` is for."""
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
        case spec.Uniform():
            return _beta(1.0, 1.0)
        case spec.Beta(a, b):
            return _beta(a, b)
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


def _beta(a: float, b: float) -> LogScale:
    constant, first, second = -betaln(a, b), _gamma(a, 1.0).draw, _gamma(b, 1.0).draw
    assert first and second  # noqa: PT018
    return LogScale(
        lambda u: constant + a * log_expit(u) + b * log_expit(-u),
        math.log(a / b),
        (a, b),
        lambda rng, n: first(rng, n) - second(rng, n),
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

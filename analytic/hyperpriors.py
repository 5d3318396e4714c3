"""Hyperpriors as densities of a parameter's coordinate, which the quadrature runs over.

That is the log of a positive number, or the logit of its place between a hyperprior's two ends.
"""

import math
from collections.abc import Callable
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, log_expit, log_ndtr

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
        low, high = self.support
        inset = (high - low) * expit(-np.abs(u))  # From the nearer end, to keep the digits there.
        return np.asarray(np.where(u > 0, high - inset, low + inset))

    def coordinate(self, value: Array) -> Array:
        """Values beyond the support are taken to be very near its ends."""
        if self.support is None:
            return np.asarray(np.log(np.maximum(value, 1e-320)) / self.power)
        low, high = self.support
        below, above = (
            np.maximum(gap / (high - low), least)
            for gap, least in ((value - low, 1e-320), (high - value, 1e-16))
        )
        return np.asarray(np.log(below) - np.log(above))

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
        case spec.LogUniform(low, high):
            constant = -math.log(math.log(high / low))
            return _between(
                Link((low, high)),
                lambda x: constant - np.log(x),
                math.sqrt(low * high),
                lambda rng, n: low * (high / low) ** rng.random(n),
            )
        case spec.TruncatedNormal():
            return _truncated_normal(*astuple(hyperprior))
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


def _between(
    link: Link,
    log_density: Callable[[Array], Array],
    typical: float,
    draw: Callable[[np.random.Generator, int], Array],
) -> LogScale:
    """From the density and the draws of a value that has two ends."""
    return LogScale(
        lambda u: log_density(link.value(u)) + link.log_slope(u),
        float(link.coordinate(np.array(typical))),
        (1.0, 1.0),
        lambda rng, n: link.coordinate(draw(rng, n)),
    )


def _truncated_normal(mu: float, sigma: float, low: float, high: float) -> LogScale:
    a, b = (low - mu) / sigma, (high - mu) / sigma
    near, far = (log_ndtr(b), log_ndtr(a)) if a + b < 0 else (log_ndtr(-a), log_ndtr(-b))
    constant = -near - math.log(-math.expm1(far - near) * sigma * math.sqrt(2 * math.pi))
    margin = min(sigma, high - low) / 4

    def draw(rng: np.random.Generator, n: int) -> Array:
        from scipy.stats import truncnorm

        return np.asarray(truncnorm.rvs(a, b, mu, sigma, size=n, random_state=rng))

    typical = min(max(mu, low + margin), high - margin)
    return _between(
        Link((low, high)), lambda x: constant - ((x - mu) / sigma) ** 2 / 2, typical, draw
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

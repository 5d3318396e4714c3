"""Every hyperprior as one formula in the coordinate of its variable."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy.special import log_ndtr

from plumbfit import spec
from plumbfit.arrays import Array
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.graphs import shared


def natural(parameter: spec.Parameter, x: Tensor, xp: Any = pt) -> Tensor:
    """A parameter's value from its coordinate: its log, or the logit of its place in a support."""
    if parameter.support is None:
        return xp.exp(x)
    lower, upper = parameter.support
    if xp is pt:
        lower, upper = shared(lower, "lower"), shared(upper, "upper")
    return lower + (upper - lower) / (1 + xp.exp(-x))


def coordinate(parameter: spec.Parameter, value: Array) -> Array:
    """The inverse of `natural`."""
    if parameter.support is None:
        return np.log(value)
    return np.log(value - parameter.support[0]) - np.log(parameter.support[1] - value)


@dataclass(frozen=True)
class LogDensity:
    """The density of x, the coordinate of a variable with any hyperprior. With d = x - centre,

        log p(x) = constant + power d - exp(rate d) - (curvature d)² / 2 - tail log(1 + exp(bend d))

    One formula means that a change of hyperprior needs no new compilation. Two add a term to it.
    """

    centre: float = 0.0
    constant: float = 1.0
    power: float = 0.0
    rate: float = 0.0
    curvature: float = 0.0
    tail: float = 0.0
    bend: float = 0.0

    @classmethod
    def of(cls, unknown: spec.Unknown) -> "LogDensity":
        """For x = log precision. The log of an sd is -x / 2."""
        own = cls._of_log(unknown.hyperprior)
        if unknown.on == "precision":
            return own
        slopes = {name: -getattr(own, name) / 2 for name in ("power", "rate", "curvature", "bend")}
        return replace(own, centre=-2 * own.centre, constant=own.constant - math.log(2), **slopes)

    @classmethod
    def _of_log(cls, hyperprior: spec.Hyperprior) -> "LogDensity":
        # Where `rate` is 0 its term is -1, which the constant makes up for.
        match hyperprior:
            case spec.Gamma(shape, rate):
                return cls(-math.log(rate), -math.lgamma(shape), power=shape, rate=1.0)
            case spec.Exponential(rate):
                return cls._of_log(spec.Gamma(1, rate))
            case spec.LogNormal(mu, sigma):
                return cls(mu, 1 - math.log(sigma * math.sqrt(2 * math.pi)), curvature=1 / sigma)
            case spec.HalfNormal(scale):
                centre = math.log(scale * math.sqrt(2))
                return cls(centre, math.log(2 / math.sqrt(math.pi)), power=1.0, rate=2.0)
            case spec.HalfCauchy(scale):
                return cls._of_log(spec.HalfStudentT(1, scale))
            case spec.HalfStudentT(nu, scale):
                log_beta = math.lgamma(0.5) + math.lgamma(nu / 2) - math.lgamma((nu + 1) / 2)
                centre, constant = math.log(scale * math.sqrt(nu)), 1 + math.log(2) - log_beta
                return cls(centre, constant, power=1.0, tail=(nu + 1) / 2, bend=2.0)
            case spec.Beta(alpha, beta):
                log_beta = math.lgamma(alpha) + math.lgamma(beta) - math.lgamma(alpha + beta)
                return cls(0.0, 1 - log_beta, power=alpha, tail=alpha + beta, bend=1.0)
            case spec.Uniform():
                return cls._of_log(spec.Beta(1, 1))
            case spec.LogUniform(lower, upper):
                half = math.log(upper / lower) / 2
                constant = 1 + math.log(math.sinh(half) / half)
                return _LogUniform(-half, constant, power=1.0, half=half)
            case spec.TruncatedNormal(mu, sigma, lower, upper):
                a, b = (lower - mu) / sigma, (upper - mu) / sigma
                far, near = log_ndtr([a, b] if a + b < 0 else [-b, -a])
                log_mass = near + math.log(-math.expm1(far - near) * math.sqrt(2 * math.pi))
                uniform = vars(cls._of_log(spec.Beta(1, 1)))
                constant = uniform["constant"] + math.log(b - a) - log_mass
                return _TruncatedNormal(**uniform | {"constant": constant}, low=a, high=b)
            case spec.HalfFlat():
                return cls(power=1.0)
            case spec.Jeffreys():
                return cls()
        raise TypeError(f"no density for {hyperprior!r}")

    def __call__(self, x: Tensor, xp: Any = np) -> Tensor:
        """log p(x). `xp` is NumPy for an array, or `pytensor.tensor` for a variable."""
        d = x - self.centre
        return (
            self.constant
            + self.power * d
            - xp.exp(self.rate * d)
            - 0.5 * (self.curvature * d) ** 2
            - self.tail * xp.log1p(xp.exp(self.bend * d))
        )

    def total(self, x: Tensor, name: str) -> Tensor:
        """The sum of log p(x) in a graph, with the numbers of the formula as its inputs."""
        numbers = (shared(value, f"{name}_{field}") for field, value in vars(self).items())
        return pt.sum(type(self)(*numbers)(x, pt))


@dataclass(frozen=True)
class _LogUniform(LogDensity):
    """With two bends, `half` either side of the centre."""

    half: float = 0.0

    def __call__(self, x: Tensor, xp: Any = np) -> Tensor:
        d = x - self.centre
        bends = xp.log1p(xp.exp(d - self.half)) + xp.log1p(xp.exp(d + self.half))
        return super().__call__(x, xp) - bends


@dataclass(frozen=True)
class _TruncatedNormal(LogDensity):
    """A uniform density times a normal one, whose ends are `low` and `high` sds from its mean."""

    low: float = 0.0
    high: float = 0.0

    def __call__(self, x: Tensor, xp: Any = np) -> Tensor:
        z = self.low + (self.high - self.low) / (1 + xp.exp(-x))
        return super().__call__(x, xp) - z**2 / 2

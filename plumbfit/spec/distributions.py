"""The distributions that users name. They hold parameters only, in PyMC's order.

Their densities are written twice on purpose, in `analytic` and in `models`, so that each checks
the other.
"""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Literal

from numpy.typing import ArrayLike
from scipy import special

from plumbfit.errors import InputError

_SIGNED = ("mu", "lower", "upper")


@dataclass(frozen=True)
class Hyperprior:
    """A distribution over a positive number, or over its `support`."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            finite, any_sign = isinstance(value, Real) and math.isfinite(value), name in _SIGNED
            if not finite or (not any_sign and float(value) <= 0):
                kind = "finite" if any_sign else "positive"
                raise InputError(f"{type(self).__name__} needs a {kind} {name}, not {value!r}.")
            object.__setattr__(self, name, float(value))
        if self.support and self.support[0] >= self.support[1]:
            raise InputError(f"{self} needs its lower end first.")

    @property
    def support(self) -> tuple[float, float] | None:
        """Its two ends, if it has them."""
        return None

    @property
    def bulk(self) -> tuple[float, float]:
        """Its ends; or, if it has none, a range that holds all but some 1e-9 of it."""
        match self:
            case Gamma(shape, rate):
                low, high = (
                    special.gammaincinv(shape, 1e-9) / rate,
                    special.gammainccinv(shape, 1e-9) / rate,
                )
            case Exponential(rate):
                low, high = Gamma(1, rate).bulk
            case LogNormal(mu, sigma):
                low, high = (math.exp(min(max(mu + z * sigma, -200), 200)) for z in (-6, 6))
            case HalfNormal(scale):
                low, high = 1e-9 * scale, 6 * scale
            case HalfCauchy(scale) | HalfStudentT(scale=scale):
                low, high = 1e-9 * scale, 1e9 * scale
            case _:
                assert self.support is not None
                return self.support
        return max(float(low), 1e-30 * high), float(high)

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{v:.4g}' for v in vars(self).values())})"


@dataclass(frozen=True)
class Gamma(Hyperprior):
    """p(x) ∝ x^(shape - 1) exp(-rate x)."""

    shape: float
    rate: float


@dataclass(frozen=True)
class Exponential(Hyperprior):
    """p(x) ∝ exp(-rate x)."""

    rate: float


@dataclass(frozen=True)
class LogNormal(Hyperprior):
    """log x ~ N(mu, sigma²)."""

    mu: float
    sigma: float


@dataclass(frozen=True)
class HalfNormal(Hyperprior):
    """p(x) ∝ exp(-x² / 2 scale²)."""

    scale: float


@dataclass(frozen=True)
class HalfCauchy(Hyperprior):
    """p(x) ∝ 1 / (1 + x² / scale²)."""

    scale: float


@dataclass(frozen=True)
class HalfStudentT(Hyperprior):
    """p(x) ∝ (1 + x² / nu scale²)^(-(nu + 1) / 2)."""

    nu: float
    scale: float


@dataclass(frozen=True)
class Uniform(Hyperprior):
    """p(x) = 1 / (upper - lower), between those ends."""

    lower: float
    upper: float

    @property
    def support(self) -> tuple[float, float]:
        return self.lower, self.upper


@dataclass(frozen=True)
class LogUniform(Hyperprior):
    """p(x) ∝ 1 / x, between those ends: each decade is as likely as the next."""

    lower: float
    upper: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lower <= 0:
            raise InputError(f"LogUniform needs a positive lower end, not {self.lower:g}.")

    @property
    def support(self) -> tuple[float, float]:
        return self.lower, self.upper


@dataclass(frozen=True)
class TruncatedNormal(Hyperprior):
    """N(mu, sigma²), between those ends. It is for `unknown=`."""

    mu: float
    sigma: float
    lower: float
    upper: float

    @property
    def support(self) -> tuple[float, float]:
        return self.lower, self.upper


@dataclass(frozen=True)
class Beta(Hyperprior):
    """p(x) ∝ x^(alpha - 1) (1 - x)^(beta - 1), between 0 and 1."""

    alpha: float
    beta: float

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0


@dataclass(frozen=True)
class HalfFlat(Hyperprior):
    """p(x) = 1: improper."""


@dataclass(frozen=True)
class Jeffreys(Hyperprior):
    """p(x) = 1 / x, flat in log x: improper."""


@dataclass(frozen=True, eq=False)
class Normal:
    """A Gaussian prior on the weights: N(mean, cov), or independent with the given `sd`.

    `mean` and `sd` are each a number, a vector or a dict by term. An `sd` of `inf` is flat.
    A dict of means may leave terms out, which are then 0; a dict of sds names every term.
    """

    mean: ArrayLike | Mapping[str, float] = 0.0
    _: KW_ONLY
    sd: ArrayLike | Mapping[str, float] | None = None
    cov: ArrayLike | None = None

    def __post_init__(self) -> None:
        if (self.sd is None) == (self.cov is None):
            raise InputError("Normal needs either sd= or cov=, and not both.")


@dataclass(frozen=True)
class Unknown:
    """An unknown number with a hyperprior. That of a precision may be on its sd instead."""

    hyperprior: Hyperprior
    on: Literal["precision", "sd"] = "precision"

    @property
    def proper(self) -> bool:
        return not isinstance(self.hyperprior, HalfFlat | Jeffreys)


type Precision = float | Unknown


def precision(given: float | Hyperprior) -> Precision:
    """A keyword's value, which is a number or a hyperprior on that number."""
    return Unknown(given) if isinstance(given, Hyperprior) else float(given)

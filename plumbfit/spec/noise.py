"""Every noise model, in one form."""

import math
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.rows import Points
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.spec.distributions import (
    HalfNormal,
    HalfStudentT,
    Hyperprior,
    LogNormal,
    Precision,
    Unknown,
)
from plumbfit.spec.options import Options
from plumbfit.spec.prior import Prior

# The sd of log σ under the default prior: nearly flat, yet proper.
LOG_SIGMA_SD = 10.0
# The scale of the default prior on scatter, in spreads of y. Without a signal, s is itself an
# estimate of the scatter, and from a few rows it can be several times too small.
SCATTER_WIDTH = 5.0
# The prior rms of the variation in `log_sigma` over the rows, which allows for six decades. The
# independent ways in which it can vary share this, but each keeps at least 1.
LOG_SIGMA_VARIATION = 3.0

type NoiseKind = Literal["constant", "absolute", "relative", "scatter", "log_sigma"]


@dataclass(frozen=True, eq=False)
class Noise:
    """y_n ~ N(v·φ_n, σ_n²), where σ_n² depends on `kind`:

        constant     1 / β
        absolute     err_n²              (β is 1)
        relative     err_n² / β
        scatter      err_n² + 1 / β
        log_sigma    exp(2 g·ψ_n)        (β is 1)

    Attributes:
        nu: If given, σ_n² is also divided by λ_n ~ Gamma(ν/2, ν/2), which makes the noise
            Student-t.
        gamma: The prior on g, the working weights of the `log_sigma` formula.
        is_default: Whether the prior on β or on g is the default, which is scaled from the data.
    """

    kind: NoiseKind
    beta: Precision = 1.0
    nu: float | Hyperprior | None = None
    gamma: Prior | None = None
    is_default: bool = False

    @property
    def has_error_bars(self) -> bool:
        return self.kind in ("absolute", "relative", "scatter")

    @property
    def is_bounded(self) -> bool:
        """Whether anything but the residuals tells the size of the noise."""
        is_proper = not isinstance(self.beta, Unknown) or self.beta.proper
        return self.kind == "scatter" or (is_proper and not self.is_default)

    def terms(self, points: Points) -> tuple[Array, Array]:
        """(known, factor): a reading's σ² is known + factor / β, and NaN if it lacks an error bar.

        In a model without error bars, `points.err` replaces the fitted noise.
        """
        zero = np.zeros(len(points))
        if points.err is None:
            return zero + (0.0 if self.kind == "constant" else np.nan), zero + 1
        if self.kind == "relative":
            return zero, points.err**2
        return points.err**2, zero + (self.kind == "scatter")


def chosen_noise(options: Options) -> Noise:
    """The noise model that the options ask for. Its default priors are left to `scaled_noise`."""
    nu = options.nu if isinstance(options.nu, Hyperprior | None) else float(options.nu)
    if options.log_sigma is not None:
        return Noise("log_sigma", nu=nu, is_default=True)
    kind = cast(NoiseKind, "constant" if options.error_bars is None else options.errors)
    beta = _given_beta(options)
    return Noise(kind, beta or 1.0, nu, is_default=beta is None and kind != "absolute")


def known_variance(noise: Noise, summary: Summary) -> float:
    """The part of the rows' mean noise variance that is known before the fit."""
    known = 0.0 if noise.is_default or isinstance(noise.beta, Unknown) else 1 / noise.beta
    errors = summary.squared_errors / summary.n
    if not noise.has_error_bars:
        return known
    return errors + known if noise.kind == "scatter" else errors * known


def scaled_noise(noise: Noise, summary: Summary, spread: float, err: Array | None = None) -> Noise:
    """With any default prior on β scaled by s, the `spread` of y.

    Given the rows' error bars `err`, the prior on scatter allows for how few residuals there are.
    """
    if not noise.is_default or noise.kind == "log_sigma":
        return noise
    error = math.sqrt(summary.squared_errors / summary.n)
    prior: Hyperprior = LogNormal(math.log(spread / error), LOG_SIGMA_SD)
    if noise.kind == "scatter":
        # The likelihood levels off at zero scatter, where a prior flat in log σ would put most of
        # the posterior whatever the data say.
        prior, rank = HalfNormal(SCATTER_WIDTH * spread), summary.least_squares.rank
        if err is not None and summary.n <= rank + 2:
            # One that is flat in σ would outweigh so few residuals. This is flat up to the smallest
            # error bar that the weights cannot absorb, and flat in log σ beyond: a half-t with ν
            # near 0, which bends at √ν times its scale.
            prior = HalfStudentT(0.01, 10 * np.sort(err)[min(rank, summary.n - 1)])
    return replace(noise, beta=Unknown(prior, "sd"))


def _given_beta(options: Options) -> Precision | None:
    if options.beta is not None:
        return (
            Unknown(options.beta) if isinstance(options.beta, Hyperprior) else float(options.beta)
        )
    if isinstance(options.sigma, Hyperprior):
        return Unknown(options.sigma, "sd")
    if options.sigma is None or options.error_bars is not None:
        return None
    return float(options.sigma) ** -2


def log_sigma_prior(psi: Array, basis: Basis, spread: float) -> Prior:
    """Free of the choice of basis: the mean of log σ is as vague as by default."""
    factor = Summary.of(psi, np.zeros(len(psi))).least_squares.factor
    if basis.intercept is None:
        raise InputError("log_sigma= needs its intercept, which carries the units of y.")
    if len(factor) < len(basis):
        raise InputError(
            f"The rows determine only {len(factor)} of the {len(basis)} weights of log_sigma=."
        )
    ways = len(basis) - 1
    sds = np.r_[LOG_SIGMA_SD, np.full(ways, max(LOG_SIGMA_VARIATION / max(ways, 1) ** 0.5, 1.0))]
    root = factor / (math.sqrt(len(psi)) * sds[:, None])
    mean = np.r_[math.log(spread), np.zeros(ways)]
    return Prior("normal", mean, root, log_det=float(np.linalg.slogdet(root)[1]))

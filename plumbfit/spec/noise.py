"""Every noise model, in one form."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from plumbfit.arrays import Array
from plumbfit.data.design import Observed
from plumbfit.data.rows import Points
from plumbfit.data.summary import Summary
from plumbfit.errors import InputError
from plumbfit.spec.distributions import HalfNormal, Hyperprior, LogNormal, Precision, Unknown
from plumbfit.spec.options import Options
from plumbfit.spec.prior import Prior

# The sd of log σ under the default prior: nearly flat, yet proper.
LOG_SIGMA_SD = 10.0
# The prior rms, over the rows, of each independent way in which `log_sigma` can vary.
LOG_SIGMA_VARIATION = 1.0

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
    """

    kind: NoiseKind
    beta: Precision = 1.0
    nu: float | Hyperprior | None = None
    gamma: Prior | None = None

    @property
    def has_error_bars(self) -> bool:
        return self.kind in ("absolute", "relative", "scatter")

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


def known_variance(options: Options, summary: Summary) -> float:
    """The part of a typical row's noise variance that is known before the fit."""
    beta = _given_beta(options)
    known = 1 / beta if isinstance(beta, float) else 0.0
    if options.error_bars is None:
        return known
    typical = summary.n / summary.precision
    return typical * known if options.errors == "relative" else typical + known


def choose_noise(options: Options, observed: Observed, spread: float) -> Noise:
    """The noise model that the options ask for. `spread` is s, which scales the defaults."""
    nu = options.nu if isinstance(options.nu, Hyperprior | None) else float(options.nu)
    if options.log_sigma is not None:
        return Noise("log_sigma", nu=nu, gamma=_log_sigma_prior(observed, spread))
    beta = _given_beta(options)
    typical_error = math.sqrt(observed.summary.n / observed.summary.precision)
    vague = Unknown(LogNormal(math.log(spread / typical_error), LOG_SIGMA_SD), "sd")
    if options.error_bars is None:
        return Noise("constant", beta or vague, nu)
    if options.errors == "relative":
        return Noise("relative", beta or vague, nu)
    if options.errors == "scatter":
        # The likelihood levels off at zero scatter, where a prior flat in log σ would put
        # most of the posterior whatever the data say.
        return Noise("scatter", beta or Unknown(HalfNormal(spread), "sd"), nu)
    return Noise("absolute", nu=nu)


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


def _log_sigma_prior(observed: Observed, spread: float) -> Prior:
    """Free of the choice of basis: the mean of log σ is as vague as by default."""
    psi, basis = observed.rows.psi, observed.design.noise_basis
    assert psi is not None
    assert basis is not None
    factor = Summary.of(psi, np.zeros(len(psi))).least_squares.factor
    if basis.intercept is None:
        raise InputError("log_sigma= needs its intercept, which carries the units of y.")
    if len(factor) < len(basis):
        raise InputError(
            f"The rows determine only {len(factor)} of the {len(basis)} weights of log_sigma=."
        )
    sds = np.r_[LOG_SIGMA_SD, np.full(len(basis) - 1, LOG_SIGMA_VARIATION)]
    root = factor / (math.sqrt(len(psi)) * sds[:, None])
    mean = np.r_[math.log(spread), np.zeros(len(basis) - 1)]
    return Prior("normal", mean, root, log_det=float(np.linalg.slogdet(root)[1]))

"""The evidence under the prior of Zellner and Siow (1980), which is made for comparing models.

With Σ the noise's covariance and Φ's K columns centred by their weighted means,

    w ~ N(0, g (Φᵀ Σ⁻¹ Φ)⁻¹)        g ~ InverseGamma(1/2, N/2)

so w is Cauchy, and the data choose its scale. The curve's mean, where the model has a constant, is
N(the mean of y, s²). With RSS and ESS the residual and explained sums of squares in units of Σ,

    p(y | Σ, g) ∝ |Σ|^(-1/2) (1 + g)^(-K/2) exp(-RSS/2 - ESS / 2(1 + g))

The noise keeps its own prior. Both it and g are integrated out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.quadrature import integrate, log_sum
from plumbfit.analytic.surface import Surface
from plumbfit.arrays import Array
from plumbfit.data.summary import Summary
from plumbfit.spec import Problem
from plumbfit.spec.noise import known_variance, scaled_noise
from plumbfit.spec.scaled import scale_of


def log_evidences(problem: Problem, widths: Sequence[float] = (1.0,)) -> list[float]:
    """log p(y), with the Cauchy's scale multiplied by each of `widths`."""
    summary, constant = problem.summary, _constant_curve(problem)
    spread = scale_of(summary, constant, known_variance(problem.noise, summary)).spread
    noise = scaled_noise(problem.noise, summary, spread, summary.n)
    surface = Surface(replace(problem, noise=noise))

    def log_evidence(width: float) -> float:
        def log_density(_: Array, b: Array) -> Array:
            parts = [
                _given_noise(spectrum.summary, at, constant, spread, summary.n * width**2)
                - (spectrum.misfit(at) if surface.hyperpriors[1] else 0.0)
                for _, spectrum, at in surface.spectra(b)
            ]
            prior = surface.hyperpriors[1]
            return np.asarray(np.hstack(parts) + (prior.log_density(b) if prior else 0.0))[None]

        return integrate(log_density, 0.0, surface.spans()[1]).log_integral + surface.constant

    return [log_evidence(width) for width in widths]


def _constant_curve(problem: Problem) -> Array | None:
    """Working weights that make the curve 1 at every row, as those of `0 + C(g)` can."""
    phi, intercept = problem.all_rows("Comparing").phi, problem.basis.intercept
    if intercept is not None:
        return np.asarray(np.eye(1, len(problem.basis), intercept)[0] / phi[0, intercept])
    fitted = Summary.of(phi, np.ones(len(phi))).least_squares
    return fitted.v if fitted.rss < 1e-20 * len(phi) else None


def _given_noise(rows: Summary, b: Array, constant: Array | None, s: float, scale: float) -> Array:
    """log p(y | β) + β rss / 2 at each b = log β, where g ~ InverseGamma(1/2, scale/2)."""
    factor, explained, _ = rows.least_squares
    k, log_density = len(explained), rows.n * (b - math.log(2 * math.pi)) / 2 - rows.log_errors
    if constant is not None:
        ones = factor @ constant
        k, explained = k - 1, explained - ones * (ones @ explained) / (ones @ ones)
        log_density -= np.logaddexp(0.0, b + math.log(s * s * rows.precision)) / 2
    if not k:
        return np.asarray(log_density)
    log_ess = b + math.log(max(float(explained @ explained), rows.rounding))
    return np.asarray(log_density + [_over_g(k, float(x), scale) for x in log_ess])


def _over_g(k: int, log_ess: float, scale: float) -> float:
    """log E[(1 + g)^(-k/2) exp(-ESS / 2(1 + g))], by the trapezoid rule in u = log g."""
    narrowest = math.sqrt(2 / (k + 1))
    low = math.log(scale / (k + 1)) - 6
    high = np.logaddexp(log_ess, math.log(scale)) + 3 + 60 / (k + 1)
    if log_ess > math.log(scale) + 30:  # The mass is all near ESS / (k + 1).
        low = log_ess - math.log(k + 1) - 6
    step = min(0.25, narrowest / 2)
    u = np.arange(low, high, step)
    log_prior = 0.5 * (math.log(scale / (2 * math.pi)) - u - scale * bounded_exp(-u))
    log_1pg = np.logaddexp(0.0, u)
    return log_sum(log_prior - (k * log_1pg + bounded_exp(log_ess - log_1pg)) / 2) + math.log(step)

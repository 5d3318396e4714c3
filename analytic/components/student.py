"""Student-t noise: y_n ~ N(w·φ_n, σ_n² / λ_n), with λ_n ~ Gamma(ν/2, ν/2).

It leaves the scale σ_n as it is. The λ_n are too many for quadrature, so the model is sampled, and
`plumbfit.sampled` reads its posterior from the draws.
"""

import numpy as np
from scipy.special import betaln

from plumbfit.analytic.components.effect import Effect, effect_of
from plumbfit.arrays import Array
from plumbfit.spec import StudentT

effect_of(StudentT)(Effect)


def student_logpdf(z: Array, nu: Array) -> Array:
    """The log density of z = (y_n - w·φ_n) / σ_n, with λ_n integrated out."""
    constant = -betaln(nu / 2, 0.5) - np.log(nu) / 2
    return np.asarray(constant - (nu + 1) / 2 * np.log1p(z**2 / nu))


def draw_lambda(z: Array, nu: Array, rng: np.random.Generator) -> Array:
    """λ_n given z, which is Gamma((ν + 1)/2, (ν + z²)/2)."""
    return np.asarray(rng.gamma((nu + 1) / 2, 2 / (nu + z**2)))

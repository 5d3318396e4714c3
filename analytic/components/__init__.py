"""The exact side of each component of `plumbfit.spec.components`, a file for each."""

from plumbfit.analytic.components import (  # noqa: F401
    ard,
    correlated,
    covariance,
    errors_in_x,
    log_sigma,
    nonlinear,
    scatter,
    student,
)
from plumbfit.analytic.components.effect import (
    Effect,
    effect_of,
    effects,
    log_prior_precision,
    noise_terms,
    noise_variance,
)

__all__ = [
    "Effect",
    "effect_of",
    "effects",
    "log_prior_precision",
    "noise_terms",
    "noise_variance",
]

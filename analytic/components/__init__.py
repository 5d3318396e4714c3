"""The exact side of each component of `plumbfit.spec.components`, a file for each."""

from plumbfit.analytic.components import ard, log_sigma, scatter, student  # noqa: F401
from plumbfit.analytic.components.effect import (
    Effect,
    Theta,
    effect_of,
    effects,
    log_prior_precision,
    noise_terms,
    noise_variance,
)

__all__ = [
    "Effect",
    "Theta",
    "effect_of",
    "effects",
    "log_prior_precision",
    "noise_terms",
    "noise_variance",
]

"""Priors and noise models as plain data: the one description that both twins are built from."""

from plumbfit.spec.distributions import (
    Exponential,
    Gamma,
    HalfCauchy,
    HalfFlat,
    HalfNormal,
    HalfStudentT,
    Hyperprior,
    Jeffreys,
    LogNormal,
    Normal,
    Precision,
    Unknown,
)
from plumbfit.spec.noise import Noise
from plumbfit.spec.options import Options
from plumbfit.spec.prior import Prior
from plumbfit.spec.problem import Problem

__all__ = [
    "Exponential",
    "Gamma",
    "HalfCauchy",
    "HalfFlat",
    "HalfNormal",
    "HalfStudentT",
    "Hyperprior",
    "Jeffreys",
    "LogNormal",
    "Noise",
    "Normal",
    "Options",
    "Precision",
    "Prior",
    "Problem",
    "Unknown",
]

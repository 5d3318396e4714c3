"""Priors and noise models as plain data: the one description that both twins are built from."""

from plumbfit.spec.components import Component, LogSigma, Relevance, Scatter, StudentT
from plumbfit.spec.coupled import Correlated, Covariance, ErrorsInX
from plumbfit.spec.distributions import (
    Beta,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfFlat,
    HalfNormal,
    HalfStudentT,
    Hyperprior,
    Jeffreys,
    LogNormal,
    LogUniform,
    Normal,
    Precision,
    TruncatedNormal,
    Uniform,
    Unknown,
)
from plumbfit.spec.noise import Noise
from plumbfit.spec.nonlinear import Nonlinear
from plumbfit.spec.options import Options
from plumbfit.spec.parameters import Parameter
from plumbfit.spec.prior import Prior
from plumbfit.spec.problem import Problem

__all__ = [
    "Beta",
    "Component",
    "Correlated",
    "Covariance",
    "ErrorsInX",
    "Exponential",
    "Gamma",
    "HalfCauchy",
    "HalfFlat",
    "HalfNormal",
    "HalfStudentT",
    "Hyperprior",
    "Jeffreys",
    "LogNormal",
    "LogSigma",
    "LogUniform",
    "Noise",
    "Nonlinear",
    "Normal",
    "Options",
    "Parameter",
    "Precision",
    "Prior",
    "Problem",
    "Relevance",
    "Scatter",
    "StudentT",
    "TruncatedNormal",
    "Uniform",
    "Unknown",
]

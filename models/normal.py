"""Normal noise, whatever its size.

y_n ~ N(w·φ_n, σ_n²)
"""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.design.summary import Summary
from plumbfit.models.symbolic import Tensor, held
from plumbfit.spec import Problem


def textbook(problem: Problem, y: Tensor, curve: Tensor, sigma: Tensor) -> None:
    """The observed y."""
    pm.Normal("y", curve, sigma, observed=y, shape=curve.shape, dims="obs")


def fast(summary: Summary, residual: Tensor, log_beta: Tensor) -> Tensor:
    """The log likelihood of all the rows when σ_n² = err_n² / β, from the residual of R alone."""
    constant = -summary.n / 2 * math.log(2 * math.pi) - summary.log_errors
    squares = held(summary.least_squares.rss, "rss") + pt.sum(residual**2)
    return held(constant, "likelihood_constant") + 0.5 * (
        held(summary.n, "n") * log_beta - pt.exp(log_beta) * squares
    )


def log_likelihood(xp: Any, squares: Tensor, variance: Tensor, nu: None = None) -> Tensor:
    """Of each row, from its squared residual."""
    return -0.5 * (math.log(2 * math.pi) + xp.log(variance) + squares / variance)


def draw(rng: np.random.Generator, shape: tuple[int, ...], nu: None = None) -> Array:
    """Noise in units of σ_n."""
    return rng.standard_normal(shape)

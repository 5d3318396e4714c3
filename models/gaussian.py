"""Noise that is known up to one factor, the precision β.

σ_n² = err_n² / β

Without error bars every err_n is 1, and with error bars at face value β is 1.
"""

from typing import Any

import numpy as np
import pymc as pm

from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.models import hyperpriors
from plumbfit.models.symbolic import Tensor
from plumbfit.spec import Precision, Problem, Unknown


def textbook(problem: Problem, rows: Rows) -> Tensor:
    """σ_n."""
    if rows.err is None:
        return sigma(problem.noise.beta)
    err = pm.Data("err", rows.err, dims="obs")
    return err if problem.noise.kind == "absolute" else err * sigma(problem.noise.beta)


def covariate(rows: Rows) -> Array:
    """err_n²."""
    return np.ones(len(rows)) if rows.err is None else rows.err**2


def variance(xp: Any, log_beta: Tensor, err2: Tensor) -> Tensor:
    """σ_n²."""
    return err2 * xp.exp(-log_beta)


def sigma(beta: Precision) -> Tensor:
    """β^(-1/2), with the hyperprior on whichever of the two it was given for."""
    if not isinstance(beta, Unknown):
        return pm.Data("sigma", beta**-0.5)
    if beta.on == "precision":
        return pm.Deterministic("sigma", hyperpriors.textbook("beta", beta.hyperprior) ** -0.5)
    sd = hyperpriors.textbook("sigma", beta.hyperprior)
    pm.Deterministic("beta", sd**-2)
    return sd

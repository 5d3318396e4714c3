"""Noise whose size follows a second formula.

log σ_n = γ·ψ_n        γ ~ a Gaussian prior
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.rows import Rows
from plumbfit.models import weights
from plumbfit.models.frame import is_affordable
from plumbfit.models.symbolic import Part, Tensor, held
from plumbfit.spec import Prior, Problem


def textbook(problem: Problem, rows: Rows) -> Tensor:
    """σ_n."""
    prior, basis = _prior_and_basis(problem)
    psi = pm.Data("psi", basis.named_columns(covariate(rows)), dims=("obs", "noise_term"))
    return pt.exp(psi @ weights.gaussian("gamma", prior, basis, 1.0, "noise_term"))


def fast(problem: Problem, guess: Array) -> Part:
    """g, the working weights of γ, whitened by the Fisher information."""
    prior, basis = _prior_and_basis(problem)
    scale = spread(problem)
    t = pm.Flat("t_gamma", dims="noise_term")
    g = held(guess, "gamma_centre") + held(scale, "gamma_scale") @ t
    z = held(prior.root, "gamma_root") @ (g - held(prior.mean, "gamma_mean"))
    log_det = weights.record(g, basis, "gamma", "noise_term") + np.linalg.slogdet(scale)[1]
    return Part(g, weights.log_normal(z, 0.0, prior, basis), held(log_det, "gamma_log_det"))


def covariate(rows: Rows) -> Array:
    """ψ_n."""
    assert rows.psi is not None
    return rows.psi


def variance(xp: Any, g: Tensor, psi: Tensor) -> Tensor:
    """σ_n²."""
    return xp.exp(2 * (psi @ g))


def spread(problem: Problem) -> Array:
    """A square root of the inverse of the information about g."""
    prior, psi = _prior_and_basis(problem)[0], covariate(problem.all_rows("log_sigma="))
    return np.linalg.inv(np.linalg.qr(np.vstack([2**0.5 * psi, prior.root]), mode="r"))


def is_loose(problem: Problem) -> bool:
    """Whether some σ_n is so uncertain that L must follow it, and the problem is small enough."""
    if problem.noise.gamma is None or not is_affordable(problem):
        return False
    psi = covariate(problem.all_rows("log_sigma="))
    return bool(np.linalg.norm(psi @ spread(problem), axis=1).max() > 0.25)


def improve(problem: Problem, g: Array, squares: Array) -> Array:
    """A better guess at g, from the expected squared residuals: some damped Newton steps."""
    prior, psi = _prior_and_basis(problem)[0], covariate(problem.all_rows("log_sigma="))
    for _ in range(5):
        ratio = squares / variance(np, g, psi)
        weight = np.sqrt(2 * np.maximum(ratio, 1.0))
        matrix = np.vstack([weight[:, None] * psi, prior.root])
        target = np.r_[(ratio - 1) / weight, prior.root @ (prior.mean - g)]
        g = g + np.linalg.lstsq(matrix, target)[0]
    return g


def _prior_and_basis(problem: Problem) -> tuple[Prior, Basis]:
    assert problem.noise.gamma is not None
    assert problem.design.noise_basis is not None
    return problem.noise.gamma, problem.design.noise_basis

"""A Gaussian prior on the weights, with one precision α that may be unknown.

root (w - w0) ~ N(0, I / α)        level (w - w0) ~ N(0, 1)        flat in any other direction
"""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.draws import WORKING
from plumbfit.errors import InputError
from plumbfit.models import hyperpriors
from plumbfit.models.symbolic import Part, Tensor, held
from plumbfit.spec import Prior, Problem, Unknown


def textbook(problem: Problem, dims: str | None = None) -> Tensor:
    """w. With `dims`, each row of the root has an α of its own."""
    given = problem.prior.alpha
    alpha = hyperpriors.textbook(
        "alpha", given.hyperprior if isinstance(given, Unknown) else given, dims
    )
    return gaussian("w", problem.prior, problem.basis, alpha**-0.5, "term")


def fast(problem: Problem, z: Tensor, log_alpha: Tensor) -> Part:
    """log α, and log p(w, log α), from z = [root; level] (v - mean)."""
    prior = problem.prior
    scaled = held(np.arange(len(prior.stacked)) < len(prior.root), "has_alpha")
    log_p = log_normal(z, scaled * log_alpha, prior, problem.basis)
    return Part(log_alpha, log_p + hyperpriors.fast("alpha", prior.alpha, log_alpha))


def record(working: Tensor, basis: Basis, name: str, dims: str) -> float:
    """Record the weights as named, and return log |det T|.

    High powers of a distant x lose digits as named, so their working weights are recorded too.
    """
    if basis.polynomials:
        pm.Deterministic(WORKING[name], working, dims=dims)
        working = held(basis.to_named, f"{name}_from_working") @ working
    pm.Deterministic(name, working, dims=dims)
    return _log_det_named(basis)


def log_normal(z: Tensor, log_precision: Tensor, prior: Prior, basis: Basis) -> Tensor:
    """The density of the weights as named, where each z_k is normal about zero."""
    constant = _log_det(prior, basis) - len(prior.stacked) / 2 * math.log(2 * math.pi)
    return held(constant, "prior_constant") + 0.5 * pt.sum(
        log_precision - pt.exp(log_precision) * z**2
    )


def gaussian(name: str, prior: Prior, basis: Basis, sd: Tensor, dims: str) -> Tensor:
    """The weights as named, with root (w - w0) ~ N(0, sd²)."""
    root = basis.named_columns(prior.stacked)
    if not len(root):
        return pm.Flat(name, dims=dims)
    mean = pm.Data(f"{name}_mean", basis.named(prior.mean), dims=dims)
    if prior.kind == "alpha":
        return pm.Normal(name, mean, sd, dims=dims)
    root = pm.Data(f"{name}_root", root)
    sds = sd * pt.ones(root.shape[0] - int(prior.intercept is not None))
    return pm.CustomDist(
        name,
        mean,
        root,
        sds if prior.intercept is None else pt.concatenate([sds, [1.0]]),
        pm.Data(f"{name}_log_det", _log_det(prior, basis)),
        logp=_logp,
        random=_random,
        support_point=lambda rv, size, mean, *_: mean,
        signature="(d),(k,d),(k),()->(d)",
        class_name="Gaussian",
        dims=dims,
    )


# pm.MvNormal would square the root's condition number, and has no flat directions.
def _logp(w: Tensor, mean: Tensor, root: Tensor, sd: Tensor, log_det: Tensor) -> Tensor:
    return pm.logp(pm.Normal.dist(0.0, sd), root @ (w - mean)).sum() + log_det


def _random(mean: Array, root: Array, sd: Array, _: Array, rng: Any, size: Any) -> Array:
    if root.shape[-2] < root.shape[-1]:
        raise InputError("Cannot draw from an improper prior: the prior on a weight is flat.")
    z = sd * rng.standard_normal((*(size or ()), root.shape[-1]))
    return np.asarray(mean + np.linalg.solve(root, z[..., None])[..., 0])


def _log_det(prior: Prior, basis: Basis) -> float:
    """log |det| of the root that acts on the weights as named."""
    if not len(prior.stacked):
        return 0.0
    return prior.log_det - _log_det_named(basis)


def _log_det_named(basis: Basis) -> float:
    return float(np.log(np.abs(np.diag(basis.to_named))).sum())

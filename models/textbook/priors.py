"""Priors taken afresh from the user's keywords, and not as `plumbfit.spec` resolved them.

A mistake in how `spec` resolves a keyword then shows as a difference from the exact posterior.
Only what the user left to a default is taken from there.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit import spec
from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.models.effects import Tensor
from plumbfit.spec import Prior, Problem, Unknown


def log_uniform(name: str, lower: Tensor, upper: Tensor, **shape: Any) -> Tensor:
    """p(x) ∝ 1 / x between the ends. Samplers move in the logit of its place, as for a Uniform."""

    def logp(x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
        inside = (lower <= x) & (x <= upper)
        return pt.switch(inside, -pt.log(x) - pt.log(pt.log(upper / lower)), -np.inf)

    return pm.CustomDist(
        name,
        *(pt.as_tensor(end, dtype="float64") for end in (lower, upper)),
        logp=logp,
        random=lambda lower, upper, rng, size: lower * (upper / lower) ** rng.random(size),
        support_point=lambda rv, size, lower, upper: pt.sqrt(lower * upper) * pt.ones_like(rv),
        default_transform=pm.distributions.transforms.Interval(bounds_fn=lambda *x: x[-2:]),
        class_name="LogUniform",
        **shape,
    )


# Each takes its parameters in the same order. `Jeffreys` also needs the function `jeffreys`.
IN_PYMC = {
    spec.Gamma: (pm.Gamma, "alpha", "beta"),
    spec.Exponential: (pm.Exponential, "lam"),
    spec.LogNormal: (pm.LogNormal, "mu", "sigma"),
    spec.HalfNormal: (pm.HalfNormal, "sigma"),
    spec.HalfCauchy: (pm.HalfCauchy, "beta"),
    spec.HalfStudentT: (pm.HalfStudentT, "nu", "sigma"),
    spec.Uniform: (pm.Uniform, "lower", "upper"),
    spec.LogUniform: (log_uniform, "lower", "upper"),
    spec.TruncatedNormal: (pm.TruncatedNormal, "mu", "sigma", "lower", "upper"),
    spec.Beta: (pm.Beta, "alpha", "beta"),
    spec.HalfFlat: (pm.HalfFlat,),
    spec.Jeffreys: (pm.HalfFlat,),
}
# pm.MvNormal factorises V0, which loses this many times the rounding error.
_WORST_CONDITION = 1e6


def stated(problem: Problem, key: str) -> tuple[str, Any]:
    """The name that a parameter's prior is on, its own or its sd's; and that prior, or a number."""
    parameter, options = problem.parameters[key], problem.options
    sigma = options.sigma if options.error_bars is None else None
    keywords = {"sigma": sigma} | {
        name: getattr(options, name) for name in ("alpha", "beta", "nu", "length", "share", "x_sd")
    }
    # Where a component takes over the name alpha or beta, the keyword is its own.
    if key == [k for k, p in problem.parameters.items() if p.name == parameter.name][-1]:
        for name in (parameter.name, parameter.sd):
            if name and keywords.get(name) is not None:
                return name, keywords[name]
    prior = parameter.prior
    if isinstance(prior, Unknown):
        return (parameter.sd if prior.on == "sd" else None) or parameter.name, prior.hyperprior
    return parameter.name, prior


class Gaussian(NamedTuple):
    """matrix @ (w - w0) ~ N(0, diag(sd²)) on the weights as named, before α divides the variances.

    Attributes:
        shrunk: The entries of `sd` that α acts on.
        matrix: None for the identity. Where it has fewer rows than columns, the rest is flat.
        V0: The same prior as a covariance, where a plain `MvNormal` can state it accurately.
    """

    w0: Array
    sd: Array
    shrunk: np.ndarray
    matrix: Array | None = None
    V0: Array | None = None


def prior_on_weights(problem: Problem) -> Gaussian:
    given, terms = problem.options.prior, problem.basis.terms
    every = np.arange(len(terms))
    if problem.prior.kind == "alpha":
        return Gaussian(np.zeros(len(terms)), np.ones(len(terms)), every)
    if not isinstance(given, spec.Normal):
        return default_prior(problem.prior, problem.basis)
    w0 = _by_term(given.mean, terms)
    if given.cov is not None:
        cov = np.array(given.cov, np.float64)
        return Gaussian(w0, np.ones(len(w0)), every, np.linalg.inv(np.linalg.cholesky(cov)), cov)
    sd = _by_term(given.sd, terms)
    proper = np.isfinite(sd)
    matrix = None if proper.all() else np.eye(len(sd))[proper]
    return Gaussian(w0, sd[proper], np.arange(proper.sum()), matrix)


def default_prior(prior: Prior, basis: Basis) -> Gaussian:
    """A prior that was scaled from the data, as plain numbers."""
    w0, matrix = basis.named(prior.mean), basis.named_columns(prior.stacked)
    if prior.kind in ("shrink", "ard"):
        shrunk = np.flatnonzero(np.arange(len(w0)) != basis.intercept)
        sd, centring = np.ones(len(w0)), None
        sd[shrunk] = 1 / matrix[np.arange(len(shrunk)), shrunk]
        if (j := basis.intercept) is not None:  # Its prior is on the mean of the curve.
            sd[j], centring = 1 / abs(matrix[-1, j]), np.eye(len(w0))
            centring[j] = matrix[-1] / matrix[-1, j]
        return Gaussian(w0, sd, shrunk, centring)
    gaussian = Gaussian(w0, np.ones(len(matrix)), np.arange(len(matrix)), matrix)
    if prior.flat_directions:
        return gaussian
    if np.linalg.cond(matrix / np.abs(matrix).max(axis=0)) > _WORST_CONDITION**0.5:
        return gaussian
    inverse = np.linalg.inv(matrix)
    return gaussian._replace(V0=inverse @ inverse.T)


def _by_term(values: Any, terms: tuple[str, ...]) -> Array:
    if hasattr(values, "keys") and all(isinstance(key, str) for key in dict(values)):
        values = [values.get(term, 0.0) for term in terms]
    return np.broadcast_to(np.ravel(values), len(terms)).astype(np.float64)


def jeffreys(name: str, x: Tensor) -> None:
    """Turn a flat prior on x into p(x) = 1/x."""
    pm.Potential(f"{name}_jeffreys", -pt.log(x))


def partly_flat(name: str, w0: Tensor, sd: Tensor, *, matrix: Tensor, dims: str) -> Tensor:
    """matrix @ (w - w0) ~ N(0, diag(sd²)), and flat in every other direction."""
    w = pm.Flat(name, dims=dims)
    pm.Potential(f"{name}_prior", pm.logp(pm.Normal.dist(0, sd), matrix @ (w - w0)))
    return w


def normal_combinations(
    name: str, w0: Tensor, sd: Tensor, *, matrix: Tensor, log_det: Tensor, **shape: Any
) -> Tensor:
    """matrix @ (w - w0) ~ N(0, diag(sd²)), for a square matrix with the given log |determinant|.

    As a pm.MvNormal, it would lose twice the digits and need a factorisation for each new sd.
    """

    def logp(w: Tensor, w0: Tensor, sd: Tensor, matrix: Tensor, log_det: Tensor) -> Tensor:
        return pm.logp(pm.Normal.dist(0, sd), matrix @ (w - w0)).sum() + log_det

    def random(w0: Array, sd: Array, matrix: Array, _: Array, rng: Any, size: Any) -> Tensor:
        z = sd * rng.standard_normal((*(size or ()), matrix.shape[-1]))
        return w0 + np.linalg.solve(matrix, z[..., None])[..., 0]

    return pm.CustomDist(
        name,
        *(w0, sd, matrix, log_det),
        logp=logp,
        random=random,
        support_point=lambda rv, size, w0, *_: w0,
        signature="(d),(d),(d,d),()->(d)",
        class_name="NormalCombinations",
        **shape,
    )

"""The usual mistakes in a model or a sampler, each with the posterior that it would give."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plumbfit.analytic import ExactPosterior
from plumbfit.arrays import Array
from plumbfit.spec import Jeffreys, Noise, Nonlinear, Prior, Problem, Unknown
from plumbfit.verdict.wording import factor

# The power of the right sd that the sampler used, and how that comes about.
_SCALES = {
    2.0: "a variance was given as an sd",
    0.5: "an sd was given as a variance",
    -2.0: "a precision was given as an sd",
    -0.5: "an sd was given as a precision",
}
_SIGMA_POWERS = {0.5: "its square is the sd", 2.0: "it is a variance", -2.0: "it is a precision"}


class Mistake(NamedTuple):
    """If this was the mistake, then `draws` are right draws of `problem`.

    Attributes:
        draws: The sampler's, or what they become when the mistake is undone.
    """

    text: str
    problem: Problem
    draws: Mapping[str, Array]


def with_weights(problem: Problem, draws: Mapping[str, Array], v: Array) -> dict[str, Array]:
    """The same draws of the hyperparameters, beside other working weights."""
    working = {"v": v} if problem.basis.polynomials else {}
    return {**draws, "w": problem.basis.named(v), **working}


def model_mistakes(posterior: ExactPosterior, draws: Mapping[str, Array]) -> Iterator[Mistake]:
    """Slips in writing the model down, none with any number fitted to the draws."""
    problem = posterior.problem
    for text, mistaken in _other_models(problem):
        yield Mistake(text, mistaken, draws)
    if "sigma" in draws:
        for power, meaning in _SIGMA_POWERS.items():
            sigma = np.clip(draws["sigma"] ** (1 / power), 1e-150, 1e150)
            text = f"the noise is on the wrong scale: in these draws of sigma, {meaning}"
            yield Mistake(text, problem, {**draws, "sigma": sigma, "beta": sigma**-2})


def _other_models(problem: Problem) -> Iterator[tuple[str, Problem]]:
    prior, noise, rows = problem.prior, problem.noise, problem.rows
    alpha, beta, width = prior.alpha, noise.beta, len(problem.basis)
    if len(prior.root):
        flat = Prior("flat", prior.mean, np.zeros((0, width)))
        fixed = (
            replace(c, width=0.0) if isinstance(c, Nonlinear) else c for c in problem.components
        )
        yield "the prior was dropped", replace(problem, prior=flat, components=tuple(fixed))
    if coupling := problem.coupling:
        others = tuple(c for c in problem.components if c is not coupling)
        ignored = f"{coupling.keyword} was left out, so that the rows count as independent"
        yield ignored, replace(problem, components=others)
    if any(c.needs_rows for c in problem.components if not isinstance(c, Nonlinear)):
        return
    if not problem.needs_rows:
        twice = replace(problem, summary=problem.summary + problem.summary)
        yield "every row was counted twice", twice
    if prior.kind == "alpha" and noise.kind == "constant":
        swapped = replace(
            problem, prior=replace(prior, alpha=beta), noise=replace(noise, beta=alpha)
        )
        yield "α and β were swapped", swapped
    for power, mistake in _SCALES.items():
        on_noise = f"the noise is on the wrong scale: {mistake}"
        if noise.kind == "constant" and not isinstance(beta, Unknown) and abs(math.log(beta)) < 150:
            yield on_noise, replace(problem, noise=replace(noise, beta=beta**power))
        if rows is not None and rows.err is not None and problem.has_all_rows:
            yield on_noise, problem.on(replace(rows, err=np.clip(rows.err**power, 1e-100, 1e100)))
        if prior.kind == "alpha" and not isinstance(alpha, Unknown) and abs(math.log(alpha)) < 150:
            scaled = replace(problem, prior=replace(prior, alpha=alpha**power))
            yield f"the prior is on the wrong scale: {mistake}", scaled
    if rows is not None and rows.err is not None and problem.has_all_rows:
        plain = problem.on(replace(rows, err=None))
        for each in (1.0, float(np.mean(rows.err)) ** -2, Unknown(Jeffreys(), "sd")):
            yield "the error bars were ignored", replace(plain, noise=Noise("constant", each))


def width_mistakes(posterior: ExactPosterior, draws: Mapping[str, Array]) -> Iterator[Mistake]:
    """Mistakes that make the draws too wide or too narrow, by an amount fitted to them."""
    basis = posterior.problem.basis
    v = draws["v"] if "v" in draws else basis.working(draws["w"])
    flat = v.reshape(-1, len(basis))
    if "sigma" not in draws and not posterior.problem.needs_rows:
        yield from _other_noise(posterior.problem, draws, flat - flat.mean(axis=0))
    yield from _unadjusted(posterior, draws, v - posterior.mean)


def _other_noise(problem: Problem, draws: Mapping[str, Array], centred: Array) -> Iterator[Mistake]:
    """The known β that gives this spread: E[β |R v|² + α |root v|²] = D, for centred v."""
    prior, noise, width = problem.prior, problem.noise, centred.shape[1]

    def mean_square(matrix: Array) -> float:
        return float(np.sum((centred @ matrix.T) ** 2)) / len(centred)

    alpha = np.mean(draws.get("alpha", 0.0)) if isinstance(prior.alpha, Unknown) else prior.alpha
    spread = mean_square(problem.summary.least_squares.factor)
    beta = float(np.divide(width - alpha * mean_square(prior.root), spread))
    if not 1e-200 < beta < 1e200:
        return
    if isinstance(noise.beta, Unknown):
        text = f"sigma was not inferred, but held at about {beta**-0.5:.2g}"
    else:
        text = f"σ is about {factor((noise.beta / beta) ** 0.5)}: the noise is on the wrong scale"
    known = Noise("relative" if noise.has_error_bars else "constant", beta)
    yield Mistake(text, replace(problem, noise=known), draws)


def _unadjusted(
    posterior: ExactPosterior, draws: Mapping[str, Array], offsets: Array
) -> Iterator[Mistake]:
    """Uncorrected steps of size ε widen a Gaussian's variances from λ to λ / (1 - ε² / 4λ).

    The λ are those along its axes as the mass matrix sees them: unit, diagonal or dense.
    """
    problem, basis = posterior.problem, posterior.problem.basis
    covariance = posterior.covariance(np.eye(len(basis)))
    if not np.isfinite(covariance).all():
        return
    root = np.linalg.cholesky(covariance)
    named = basis.to_named @ root
    white = offsets @ np.linalg.inv(root).T
    text = "Langevin or Hamiltonian steps were taken without the Metropolis correction"
    for seen in (named, named / np.linalg.norm(named, axis=1, keepdims=True), np.eye(len(basis))):
        _, sds, axes = np.linalg.svd(seen)
        along, stiffness = white @ axes.T, (sds[-1] / sds) ** 2
        # A least-squares fit of ε, in units of the narrowest axis.
        step = (1 - 1 / np.mean(along**2, axis=(0, 1))) @ stiffness / (stiffness @ stiffness)
        if 0 < step < 1:
            v = posterior.mean + (along * np.sqrt(1 - step * stiffness)) @ axes @ root.T
            yield Mistake(text, problem, with_weights(problem, draws, v))

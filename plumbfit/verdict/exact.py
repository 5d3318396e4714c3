"""Every check of draws against a posterior that is known exactly."""

from collections.abc import Mapping

import numpy as np

from plumbfit.analytic import ExactPosterior
from plumbfit.arrays import Array
from plumbfit.errors import listing
from plumbfit.verdict.checks import Checked, Compared
from plumbfit.verdict.curve import curve_checks
from plumbfit.verdict.joint import joint_checks
from plumbfit.verdict.marginal import (
    hyperparameter_checks,
    predictive_checks,
    projected_checks,
    shift_gain,
)
from plumbfit.verdict.sample import Sample


def exact_checks(
    posterior: ExactPosterior, draws: Mapping[str, Array], rng: np.random.Generator
) -> Checked:
    """`draws` holds `w`, and any of `v` and the hyperparameters."""
    if posterior.problem.design.curve:
        return curve_checks(posterior, draws, rng)
    problem, notes, obstacles = posterior.problem, [], []
    sample, terms = Sample(posterior, draws["w"], rng, draws.get("v")), problem.basis.terms
    weights = sample.project(problem.basis.to_named)
    checks = projected_checks("weights", terms, weights)
    if weights.blurred.any():
        narrow = listing(
            (t for t, blurred in zip(terms, weights.blurred, strict=True) if blurred), 4
        )
        obstacles.append(
            f"The posterior of {narrow} is narrower than the digits of the draws resolve, so only "
            "a gross error would show."
        )
    hyper = {name: draws[name] for name in problem.hyperparameters if name in draws}
    compared = {
        name: Compared((name,), posterior.hyperparameters[name].marginals, values[None])
        for name, values in hyper.items()
    }
    if "sigma" in hyper and _noise_is_rounding(posterior):
        notes.append("The fit is perfect, so sigma measures only rounding and was not checked.")
        del hyper["sigma"], hyper["beta"]
    if hyper:
        checks += hyperparameter_checks([compared[name] for name in hyper])
    joint, blurred = joint_checks(sample, weights, hyper)
    checks += joint
    if blurred and not obstacles:
        notes.append(
            f"{blurred} of the posterior's {len(terms)} directions are narrower than the digits of "
            "the draws resolve, so only a gross error would show along those."
        )
    if problem.rows is None:
        notes.append("The fit holds no rows, so there was nowhere to check predictions.")
    else:
        checks += predictive_checks(sample, problem.rows, hyper)
    table = [Compared(terms, weights.exact, np.moveaxis(sample.w, 2, 0)), *compared.values()]
    gains = (shift_gain(weights), weights.scores.stretch)
    return Checked(checks, notes, obstacles, table, gains)


def _noise_is_rounding(posterior: ExactPosterior) -> bool:
    """Whether the rounding of y moves the residuals enough to move the posterior of σ."""
    problem = posterior.problem
    if problem.needs_rows or not problem.summary.least_squares.rss:
        return False
    beta = posterior.hyperparameters["beta"].marginals.quantile(0.5)[0]
    return bool(beta * problem.summary.rounding > 1e-2)

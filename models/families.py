"""Which family, from each of the three rows, a problem has."""

from dataclasses import replace
from types import ModuleType, SimpleNamespace

from plumbfit.models import ard, gaussian, log_sigma, normal, scatter, student, weights
from plumbfit.spec import LogSigma, Problem, Relevance, Scatter, StudentT, Unknown


def prior_of(problem: Problem) -> ModuleType:
    """The prior on w: `textbook` and `fast`."""
    return ard if problem.prior.kind == "ard" else weights


def size_of(problem: Problem) -> ModuleType:
    """The size of σ_n: `textbook`, `covariate` and `variance`."""
    return {"scatter": scatter, "log_sigma": log_sigma}.get(problem.noise.kind, gaussian)


def tails_of(problem: Problem) -> ModuleType:
    """The shape of the noise: `textbook`, `log_likelihood` and `draw`."""
    return normal if problem.noise.nu is None else student


def flattened(problem: Problem) -> Problem:
    """With its components folded into the prior and the noise, as the families read them."""
    noise, prior = SimpleNamespace(**vars(problem.noise)), problem.prior
    noise.nu = noise.gamma = None
    noise.has_error_bars = problem.noise.has_error_bars
    for c in problem.components:
        if isinstance(c, Scatter):
            noise.kind, noise.beta = "scatter", c.precision
        elif isinstance(c, LogSigma):
            noise.kind, noise.gamma = "log_sigma", c.prior
        elif isinstance(c, StudentT):
            noise.nu = c.nu.hyperprior if isinstance(c.nu, Unknown) else c.nu
        elif isinstance(c, Relevance):
            prior = replace(prior, alpha=c.alpha)
        else:
            raise TypeError(f"plumbfit.models has no model for {type(c).__name__}.")
    flat = replace(problem, noise=noise, prior=prior)  # type: ignore[arg-type]
    vars(flat)["parameters"] = problem.parameters
    return flat

"""Which family, from each of the three rows, a problem has."""

from types import ModuleType

from plumbfit.models import ard, gaussian, log_sigma, normal, scatter, student, weights
from plumbfit.spec import Problem


def prior_of(problem: Problem) -> ModuleType:
    """The prior on w: `textbook` and `fast`."""
    return ard if problem.prior.kind == "ard" else weights


def size_of(problem: Problem) -> ModuleType:
    """The size of σ_n: `textbook`, `covariate` and `variance`."""
    return {"scatter": scatter, "log_sigma": log_sigma}.get(problem.noise.kind, gaussian)


def tails_of(problem: Problem) -> ModuleType:
    """The shape of the noise: `textbook`, `log_likelihood` and `draw`."""
    return normal if problem.noise.nu is None else student

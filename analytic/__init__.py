"""Exact posteriors, predictions and evidence, in NumPy and SciPy. Nothing here uses PyMC."""

from plumbfit.analytic.exact import ExactPosterior, solve
from plumbfit.analytic.posterior import Marginals, Posterior

__all__ = ["ExactPosterior", "Marginals", "Posterior", "solve"]

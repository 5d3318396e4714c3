"""Exact posteriors, predictions and evidence, in NumPy and SciPy. Nothing here uses PyMC."""

from plumbfit.analytic.interface import Marginals, Posterior
from plumbfit.analytic.posterior import ExactPosterior, solve

__all__ = ["ExactPosterior", "Marginals", "Posterior", "solve"]

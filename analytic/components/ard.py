"""Automatic relevance determination: each standardised weight is N(0, 1/α_k)."""

from dataclasses import replace

from plumbfit.analytic.components.effect import Effect, effect_of
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.spec import Problem, Relevance


@effect_of(Relevance)
class RelevanceEffect(Effect[Relevance]):
    def log_prior_precision(self, theta: Theta, log_precision: Array) -> Array:
        return log_precision + theta["relevance"]

    def nearest_exact(self, problem: Problem) -> Problem:
        """One α for all the weights."""
        prior = replace(problem.prior, kind="shrink", alpha=self.component.alpha)
        return replace(problem, prior=prior)

"""Noise whose size follows a second formula: log σ_n = γ·ψ_n."""

import math
from dataclasses import replace

from plumbfit.analytic.components.effect import Effect, effect_of
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.spec import LogSigma, Noise, Problem


@effect_of(LogSigma)
class LogSigmaEffect(Effect[LogSigma]):
    def variance(self, theta: Theta, points: Points, variance: Array) -> Array:
        assert points.psi is not None
        return variance * bounded_exp(2 * theta["gamma"] @ points.psi.T)

    def nearest_exact(self, problem: Problem) -> Problem:
        """Constant noise, of the size on which the prior is centred."""
        assert self.component.prior is not None
        beta = math.exp(-2 * self.component.prior.mean[0])
        return replace(problem, noise=Noise("constant", beta))

"""A quick guess at the posterior, from which the fast form takes its coordinates.

It alternates, as EM does, between a Gaussian fit of the weights and better guesses at the
precisions. Nothing here enters the density: a poor guess only slows the sampler.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plumbfit.arrays import Array, blocks
from plumbfit.design.summary import Summary
from plumbfit.models import ard, log_sigma, normal, student
from plumbfit.models.families import size_of
from plumbfit.models.frame import Frame
from plumbfit.models.hyperpriors import LogDensity
from plumbfit.models.precisions import Joint, Separate
from plumbfit.models.symbolic import Tensor
from plumbfit.models.warp import Warp
from plumbfit.spec import Problem, Unknown

_ROUNDS = 100
_SETTLED = 0.05  # A change in every log precision below this ends the search.
_FRAME_RANGE = 15.0  # A frame stays accurate while log α/β moves by this much.


@dataclass(frozen=True, eq=False)
class Guess:
    """One value for each unknown beside the weights.

    Attributes:
        a: log α; under ard, a vector.
        theta: What sets the size of the noise: log β, or the working weights of `log_sigma`.
        trust: The λ_n of Student-t noise.
    """

    problem: Problem
    a: Array
    theta: Array
    trust: Array | float = 1.0

    @classmethod
    def first(cls, problem: Problem) -> Self:
        prior, noise, summary = problem.prior, problem.noise, problem.summary
        factor, target, rss = summary.least_squares
        squares = rss or max(float(np.sum((target - factor @ prior.mean) ** 2)), summary.rounding)
        b = math.log(summary.n / squares)
        if noise.gamma is not None:
            theta = np.r_[-b / 2, noise.gamma.mean[1:]]
        else:
            theta = np.array(b if isinstance(noise.beta, Unknown) else math.log(noise.beta))
        if not isinstance(prior.alpha, Unknown):
            return cls(problem, np.array(math.log(prior.alpha)), theta)
        shape = len(prior.root) if prior.kind == "ard" else ()
        return cls(problem, np.full(shape, LogDensity.of(prior.alpha).centre), theta)

    @property
    def covariate(self) -> Array:
        return np.asarray(size_of(self.problem).covariate(self.problem.all_rows("This model")))

    @property
    def variance(self) -> Array:
        """σ_n², before λ_n; or 1/β, where the rows are not needed."""
        covariate = self.covariate if self.problem.needs_rows else 1.0
        return np.asarray(size_of(self.problem).variance(np, self.theta, covariate))

    @property
    def precision(self) -> Array:
        """λ_n / σ_n²."""
        return self.trust / self.variance

    @property
    def typical(self) -> Array:
        """The covariate of a row that is typical of those with most weight."""
        return np.asarray(np.average(self.covariate, axis=0, weights=self.precision))

    def frame(self) -> Frame:
        problem, sd = self.problem, self.precision**-0.5
        if problem.needs_rows:
            rows = problem.all_rows("This model")
            return Frame.of(Summary.of(rows.phi, rows.y, sd), problem.prior, self.a)
        return Frame.of(replace(problem.summary, r=problem.summary.r / sd), problem.prior, self.a)

    def growth(self, xp: Any, theta: Tensor, held: Any = lambda x, _: x) -> Tensor:
        """The log of the factor by which a typical row's precision at `theta` exceeds the guess."""
        if self.problem.noise.kind not in ("scatter", "log_sigma"):
            return theta - held(self.theta, "guessed_log_beta")
        variance, typical = size_of(self.problem).variance, self.typical
        guessed = held(np.log(variance(np, self.theta, typical)), "guessed_log_variance")
        return guessed - xp.log(variance(xp, theta, held(typical, "typical_covariate")))


@dataclass(frozen=True, eq=False)
class Pilot:
    """The last guess, the frame made for it, and the coordinates of the hyperparameters."""

    guess: Guess
    frame: Frame
    precisions: Joint | Separate
    log_nu: Warp | None

    @classmethod
    def of(cls, problem: Problem) -> Self:
        problem.prior.require_determined(problem.summary)
        better = Guess.first(problem)
        for _ in range(_ROUNDS):
            guess, frame = better, better.frame()
            precisions = _precisions(guess, frame)
            better, log_nu = _improve(guess, frame, *precisions.median)
            if _is_settled(guess, better):
                break
        # From here the curve only moves away from the data, so no residual is a small
        # difference of large numbers, however small σ becomes.
        frame = frame.centred(*_offsets(guess, *precisions.least_shrunk))
        return cls(guess, frame, precisions, log_nu)

    @property
    def weights(self) -> tuple[Array, Array]:
        """The mean of v at the median precisions, and a square root of its covariance."""
        return self.frame.conditional(*_offsets(self.guess, *self.precisions.median))


def _offsets(guess: Guess, a: Array, theta: Array) -> tuple[float, float]:
    return float(np.mean(a - guess.a)), float(guess.growth(np, theta))


def _precisions(guess: Guess, frame: Frame) -> Joint | Separate:
    """Fit coordinates to the posterior of a and b, with everything else held at the guess."""
    alpha, beta = guess.problem.prior.alpha, guess.problem.noise.beta
    alpha_prior = LogDensity.of(alpha) if isinstance(alpha, Unknown) and not guess.a.ndim else None
    beta_prior = LogDensity.of(beta) if isinstance(beta, Unknown) else None
    a0, b0, is_scatter = guess.a, guess.theta, guess.problem.noise.kind == "scatter"

    def of_a(a: Array) -> Array:
        assert alpha_prior
        return np.asarray(alpha_prior(np, a) + frame.log_evidence(a - a0, np.zeros(())))

    def of_b(b: Array) -> Array:
        assert beta_prior
        growth = guess.growth(np, b)
        # Under ard the α_k can all move together, which may let the weights explain the noise.
        shift = np.arange(-4.0, 5.0)[:, None] if a0.ndim else np.zeros((1, 1))
        evidence = frame.log_evidence(shift - growth, growth) - shift**2 / 2
        log_p = beta_prior(np, b) + np.logaddexp.reduce(evidence)
        return np.asarray(log_p + _unevenness(guess, frame, b) if is_scatter else log_p)

    def of_both(ratio: Array, b: Array) -> Array:
        assert alpha_prior
        assert beta_prior
        growth = guess.growth(np, b)
        evidence = frame.log_evidence(ratio - a0 + (b - growth if is_scatter else b0), growth)
        return np.asarray(alpha_prior(np, ratio + b) + beta_prior(np, b) + evidence)

    if alpha_prior and beta_prior and not (is_scatter and frame.summary.least_squares.rss):
        return Joint.fitted(of_both, float(a0), float(b0))
    return Separate(
        Warp.fitted(of_a, float(a0)) if alpha_prior else a0,
        Warp.fitted(of_b, float(b0)) if beta_prior else b0,
    )


def _unevenness(guess: Guess, frame: Frame, b: Array) -> Array:
    """What the likelihood of each b gains from not scaling every row's variance alike."""
    rows, growth = guess.problem.all_rows("This model"), guess.growth(np, b)
    squares = guess.trust * (rows.y - rows.phi @ frame.conditional(0.0, 0.0)[0]) ** 2
    gain = -0.5 * (len(rows) * growth - np.exp(growth) * np.sum(squares / guess.variance))
    covariate = guess.covariate
    for part in blocks(len(rows), len(b)):
        variance = size_of(guess.problem).variance(np, b, covariate[part, None])
        gain += normal.log_likelihood(np, squares[part, None], variance).sum(axis=0)
    return np.asarray(gain)


def _improve(guess: Guess, frame: Frame, a: Array, theta: Array) -> tuple[Guess, Warp | None]:
    problem, prior, noise = guess.problem, guess.problem.prior, guess.problem.noise
    v, scale = frame.conditional(*_offsets(guess, a, theta))

    def expected_squares(matrix: Array, target: Array) -> Array:
        return np.asarray((matrix @ v - target) ** 2 + np.sum((matrix @ scale) ** 2, axis=1))

    if prior.kind == "ard":
        assert isinstance(prior.alpha, Unknown)
        a = ard.improve(prior.alpha, expected_squares(prior.root, prior.root @ prior.mean))
    if noise.gamma is None and noise.nu is None:
        return Guess(problem, a, theta), None
    rows = problem.all_rows("This model")
    squares = expected_squares(rows.phi, rows.y) + rounding(problem)
    if noise.gamma is not None:
        theta = log_sigma.improve(problem, theta, guess.trust * squares)
    better = Guess(problem, a, theta)
    if noise.nu is None:
        return better, None
    trust, log_nu = student.improve(noise.nu, squares / better.variance)
    return replace(better, trust=trust), log_nu


def rounding(problem: Problem) -> float:
    """What rounding y leaves of a squared residual, which keeps a perfect fit's σ above zero."""
    summary = problem.summary
    return summary.rounding / summary.precision if summary.least_squares.rss else 0.0


def _is_settled(guess: Guess, better: Guess) -> bool:
    a = better.a - guess.a
    b = np.log(better.precision / guess.precision)
    if guess.problem.needs_rows or a.ndim:
        return bool(max(np.abs(a).max(), np.abs(b).max()) < _SETTLED)
    return bool(abs(a - b) < _FRAME_RANGE)

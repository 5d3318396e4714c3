"""The posterior of a model with no closed form, read from draws of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.analytic.components import noise_variance
from plumbfit.analytic.draws import named_draws
from plumbfit.analytic.interface import Hyperparameter
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.nonlinear.reducer import reducer_of
from plumbfit.analytic.student_mixture import StudentMixture
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points
from plumbfit.sampled.marginals import Sample
from plumbfit.sampled.state import State
from plumbfit.sampled.tails import SampledTails
from plumbfit.spec import Problem


@dataclass(frozen=True, eq=False)
class SampledPosterior:
    """p(w, hyperparameters | y), to Monte Carlo error. `Posterior` says what its methods mean."""

    problem: Problem
    state: State
    tails: SampledTails

    @classmethod
    def of(cls, problem: Problem, draws: Mapping[str, Array]) -> Self:
        """From arrays of shape (chain, draw, …), named as in `plumbfit.draws`."""
        return cls(problem, State.of(problem, draws), SampledTails(problem))

    @property
    def exact(self) -> bool:
        return False

    @property
    def size(self) -> int:
        return len(self.state)

    @cached_property
    def mean(self) -> Array:
        return np.asarray(self.state.v.mean(axis=0))

    @cached_property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        problem, found = self.problem, {}
        for name, values in named_draws(problem, self.state.theta).items():
            key, power, labels = problem.hyperparameters[name]
            moments, parameter = self.tails.moments(key, power), problem.parameters[key]
            positive = not (parameter.basis or (parameter.label and parameter.support))
            marginals = Sample(np.atleast_2d(values.T), moments < 2, positive, moments > 0)
            found[name] = Hyperparameter(labels, marginals)
        return found

    def curve(self, phi: Array) -> Sample:
        return Sample(phi @ self.state.v.T, self.tails.heavy(phi))

    def curve_at(self, points: Points) -> Sample:
        if self.problem.design.curve is None:
            return self.curve(points.phi)
        return Sample(self.state.curve(self.problem, points).T, self.tails.heavy(points.phi))

    def mean_at(self, points: Points) -> Array:
        if self.problem.design.curve is None:
            return points.phi @ self.mean
        parts = blocks(len(points), self.size, 1 << 21)
        return np.concatenate([np.zeros(0), *(self.curve_at(points[part]).mean for part in parts)])

    def covariance(self, phi: Array) -> Array:
        offsets, heavy = phi @ (self.state.v - self.mean).T, self.tails.heavy(phi)
        return np.where(np.outer(heavy, heavy), np.inf, offsets @ offsets.T / (self.size - 1))

    def reading(self, points: Points) -> Mixture:
        """Each draw's curve plus its noise, which is integrated over and not drawn."""
        if self.is_conditional(points):
            return self.conditional_reading(points)[0]
        curve, squares = self.curve_at(points), self._squared_scales(points)
        sd = np.sqrt(curve.sd**2 + self._noise_variance(points, squares))
        offsets, weight = curve.values - curve.mean[:, None], np.full(self.size, 1 / self.size)
        if self.state.nu is None or self._replaces_noise(points):
            return Mixture(weight, curve.mean, sd, offsets, squares)
        return StudentMixture(weight, curve.mean, sd, offsets, squares, self.state.nu[:, 0])

    def is_conditional(self, points: Points) -> bool:
        """Whether the rows say anything about the noise at these points."""
        return bool(self.problem.coupling and points.extras)

    def conditional_reading(self, points: Points) -> tuple[Mixture, Array]:
        """A reading whose noise depends on that of the rows, and that noise's mean variance."""
        means, variances = self.given_the_rows(points)
        mean, noise = means.mean(axis=1), self._noise_variance(points, variances)
        sd, weight = np.sqrt(means.var(axis=1) + noise), np.full(self.size, 1 / self.size)
        return Mixture(weight, mean, sd, means - mean[:, None], variances), noise

    def given_the_rows(self, at: Points, left_out: np.ndarray | None = None) -> tuple[Array, Array]:
        """Each draw's mean and variance of a reading, as (M, S). See `Reducer.readings`."""
        reducer = reducer_of(self.problem)
        theta = reducer.with_pinned(self.state.theta, self.state.v)
        phi, offset, variance, is_fitted = reducer.readings(theta, at, left_out)
        variance = variance * np.exp(-theta["beta"]) if is_fitted else variance
        return (np.matvec(phi, self.state.v) + offset).T, variance.T

    def noise_variance(self, points: Points) -> Array:
        return self._noise_variance(points, self._squared_scales(points))

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """The draws in random order, each used once before any is used again."""
        state = self.state[np.resize(rng.permutation(self.size), count)]
        return {"v": state.v, **named_draws(self.problem, state.theta)}

    def _squared_scales(self, points: Points) -> Array:
        return noise_variance(self.problem, self.state.theta, points).T

    def _replaces_noise(self, points: Points) -> bool:
        """An error bar given to a model that has none replaces the noise, tails and all."""
        return points.err is not None and not self.problem.noise.has_error_bars

    def _noise_variance(self, points: Points, squares: Array) -> Array:
        if self._replaces_noise(points):
            return squares[:, 0]
        if not self.tails.noise_has_variance:
            return np.asarray(squares[:, 0] * np.inf)
        nu = self.state.nu
        return np.asarray((squares if nu is None else squares * (nu / (nu - 2)).T).mean(axis=1))

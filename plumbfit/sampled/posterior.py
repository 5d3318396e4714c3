"""The posterior of a model with no closed form, read from draws of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.analytic.interface import Hyperparameter
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.sampled.marginals import Readings, Sample, StudentReadings
from plumbfit.sampled.state import State
from plumbfit.sampled.tails import Tails
from plumbfit.spec import Problem


@dataclass(frozen=True, eq=False)
class SampledPosterior:
    """p(w, hyperparameters | y), to Monte Carlo error. `Posterior` says what its methods mean."""

    problem: Problem
    state: State
    tails: Tails

    @classmethod
    def of(cls, problem: Problem, draws: Mapping[str, Array]) -> Self:
        """From arrays of shape (chain, draw, …), named as in `plumbfit.draws`."""
        return cls(problem, State.of(problem, draws), Tails(problem))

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
        found = {}
        for name in self.problem.hyperparameters:
            values, moments = (
                self.state.hyperparameter(self.problem, name),
                self.tails.moments(name),
            )
            marginals = Sample(values.T, moments < 2, name != "gamma", moments > 0)
            labels = tuple(f"{name}[{term}]" for term in self._elements(name)) or (name,)
            found[name] = Hyperparameter(labels, marginals)
        return found

    def curve(self, phi: Array) -> Sample:
        return Sample(phi @ self.state.v.T, self.tails.heavy(phi))

    def covariance(self, phi: Array) -> Array:
        offsets, heavy = phi @ (self.state.v - self.mean).T, self.tails.heavy(phi)
        return np.where(np.outer(heavy, heavy), np.inf, offsets @ offsets.T / (self.size - 1))

    def reading(self, points: Points) -> Readings:
        curve, squares = self.curve(points.phi), self._squared_scales(points)
        sd = np.sqrt(curve.sd**2 + self._noise_variance(points, squares))
        offsets, weight = curve.values - curve.mean[:, None], np.full(self.size, 1 / self.size)
        if not self._is_student(points):
            return Readings(weight, curve.mean, sd, offsets, squares)
        return StudentReadings(weight, curve.mean, sd, offsets, squares, np.exp(self.state.u[:, 0]))

    def noise_variance(self, points: Points) -> Array:
        return self._noise_variance(points, self._squared_scales(points))

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """The draws in random order, each used once before any is used again."""
        state = self.state[np.resize(rng.permutation(self.size), count)]
        values = {"v": state.v}
        for name in self.problem.hyperparameters:
            columns = state.hyperparameter(self.problem, name)
            values[name] = columns if self._elements(name) else columns[:, 0]
        return values

    def _elements(self, name: str) -> tuple[str, ...]:
        prior, noise_basis = self.problem.prior, self.problem.design.noise_basis
        if name == "gamma" and noise_basis:
            return noise_basis.terms
        return prior.shrunk if name == "alpha" and prior.kind == "ard" else ()

    def _squared_scales(self, points: Points) -> Array:
        return np.exp(2 * self.state.log_scale(self.problem, points)).T

    def _is_student(self, points: Points) -> bool:
        """An error bar given to a model that has none replaces the noise, tails and all."""
        noise = self.problem.noise
        return noise.nu is not None and (points.err is None or noise.has_error_bars)

    def _noise_variance(self, points: Points, squares: Array) -> Array:
        noise = self.problem.noise
        if points.err is not None and not noise.has_error_bars:
            return points.err**2
        if not self.tails.noise_has_variance:
            return np.asarray(squares[:, 0] * np.inf)
        nu = noise.nu
        return np.asarray(squares.mean(axis=1) * (nu / (nu - 2) if isinstance(nu, float) else 1.0))

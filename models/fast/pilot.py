"""A quick guess at the posterior, with no sampling, from which the fast form takes its coordinates.

It alternates, as EM does, between a Gaussian fit of the weights and better guesses at the
parameters. Nothing here enters the density: a poor guess only slows the sampler.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from plumbfit.arrays import Array, blocks
from plumbfit.design.summary import Summary
from plumbfit.models.fast.combined import Combined, ParameterValues
from plumbfit.models.fast.hyperpriors import LogDensity
from plumbfit.models.fast.joint import JointMap
from plumbfit.models.fast.quantiles import QuantileMap
from plumbfit.models.fast.vectors import FormulaWeights, Function, Precisions
from plumbfit.models.fast.whitening import Coordinates
from plumbfit.spec import Prior, Problem, Unknown

_ROUNDS = 100
_SETTLED = 0.05  # A change in every log precision below this ends the search.
_ACCURATE_RANGE = 15.0  # `Coordinates` stay accurate while log α/β moves by this much.


@dataclass(frozen=True, eq=False)
class Guess:
    """One value of each parameter.

    Attributes:
        x: Their coordinates, as in `Combined`.
        row_weights: Factors on the rows' precisions that make a Gaussian stand in for another
            likelihood, as in iteratively reweighted least squares.
    """

    combined: Combined
    x: ParameterValues
    row_weights: Array | float = 1.0

    @property
    def problem(self) -> Problem:
        return self.combined.problem

    def moved(self, **x: Array) -> Self:
        return replace(self, x={**self.x, **x})

    @cached_property
    def variance(self) -> Array:
        """σ_n²; or 1/β, where the rows are not needed."""
        each = self.combined.variance_at(self.x) if self.combined.by_row else 1.0
        return np.asarray(each * np.exp(-self.x["beta"])[..., None])

    @cached_property
    def precision(self) -> Array:
        return self.row_weights / self.variance

    @cached_property
    def prior_precision(self) -> Array:
        """That of each row of the prior's root."""
        return self.combined.prior_precision_at(self.x) * np.exp(self.x["alpha"])[..., None]

    def growth(self, other: "Guess") -> tuple[Array, Array]:
        """a and b of `Coordinates`: the logs of typical factors by which its precisions differ."""
        ratios = np.log(other.prior_precision / self.prior_precision)
        b = np.log(other.precision.sum(axis=-1) / self.precision.sum())
        return ratios.sum(axis=-1) / max(ratios.shape[-1], 1), b

    def coordinates(self) -> Coordinates:
        problem, sd = self.problem, self.precision**-0.5
        if self.combined.by_row:
            summary = Summary.of(self.combined.rows.phi, self.combined.rows.y, sd)
        else:
            summary = replace(problem.summary, r=problem.summary.r / sd)
        return Coordinates.of(summary, problem.prior, self.prior_precision)


@dataclass(eq=False)
class Pilot:
    """The last guess, the coordinates of the weights that were made for it, and those of the rest.

    Attributes:
        better: The next iterate after `guess`.
        joint: The key of the noise's parameter that is mapped together with α, and their map.
        scalars, vectors: The other unknowns, by key.
    """

    guess: Guess
    coordinates: Coordinates
    better: Guess
    vectors: dict[str, FormulaWeights | Precisions]
    joint: tuple[str, JointMap] | None = None
    scalars: dict[str, QuantileMap] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem) -> Self:
        problem.prior.require_determined(problem.summary)
        guess, vectors = _first_guess(Combined(problem))
        for _ in range(_ROUNDS):
            pilot = cls(guess, guess.coordinates(), guess, vectors)
            pilot._fit_alpha_and_beta()
            if problem.components:
                pilot._fit_components()
            if pilot._is_settled():
                break
            guess = pilot.better
        # The origin is the closest fit that is plausible. Every other curve has larger residuals,
        # so none is a small difference of large numbers, however small σ becomes.
        pilot.coordinates = pilot.coordinates.centred(*pilot.guess.growth(pilot._least_shrunk()))
        return pilot

    @property
    def problem(self) -> Problem:
        return self.guess.problem

    @property
    def combined(self) -> Combined:
        return self.guess.combined

    @property
    def median(self) -> ParameterValues:
        return self.better.x

    @property
    def scales(self) -> dict[str, Array]:
        """For the weights of each second formula, a square root of their covariance."""
        return {key: x.scale for key, x in self.vectors.items() if isinstance(x, FormulaWeights)}

    @property
    def weights(self) -> tuple[Array, Array]:
        """The mean of v at the better guess, and a square root of its covariance."""
        return self.coordinates.conditional(*self.guess.growth(self.better))

    def _fit_alpha_and_beta(self) -> None:
        """From the evidence, with every other parameter fixed at the guess."""
        guess, evidence = self.guess, self.coordinates.log_evidence
        combined, priors, a0 = guess.combined, _scalar_priors(guess.problem), guess.x["alpha"]
        # Where the weights can explain all of y, any parameter of the noise trades off against α.
        rivals = ["beta", *(() if guess.problem.summary.least_squares.rss else priors)]
        rivals = [key for key in rivals if key in {"beta", *combined.in_variance} & priors.keys()]
        if "alpha" in priors and rivals:
            key, b0 = rivals[0], guess.x[rivals[0]]
            grid = b0 + np.linspace(-100, 100, 801)
            table = None if key == "beta" else guess.growth(guess.moved(**{key: grid}))[1]

            def of_both(ratio: Array, b: Array) -> Array:
                growth = b - b0 if table is None else np.interp(b, grid, table)
                relative = ratio - a0 + (b0 if table is None else b - growth)
                log_prior = priors["alpha"](ratio + b) + priors[key](b)
                return np.asarray(log_prior + evidence(relative, growth))

            self.joint = key, JointMap.fitted(of_both, float(a0), float(b0))
            a, b = self.joint[1].median
            self.better = guess.moved(**{"alpha": a, key: b})
        elif "alpha" in priors:
            self._fit_scalar("alpha", lambda a: evidence(a - a0, np.zeros(())))
        elif "beta" in priors:
            # A vector of prior precisions can all move together, and so let w explain the noise.
            can_shift = bool(combined.in_prior & self.vectors.keys())
            shift = np.arange(-4.0, 5.0)[:, None] if can_shift else np.zeros((1, 1))

            def of_beta(b: Array) -> Array:
                growth = b - guess.x["beta"]
                each = evidence(shift - growth, growth) - shift**2 / 2
                return np.asarray(np.logaddexp.reduce(each))

            self._fit_scalar("beta", of_beta)

    def _fit_scalar(self, key: str, log_likelihood: Function) -> None:
        prior = _scalar_priors(self.guess.problem)[key]
        found = QuantileMap.fitted(lambda x: prior(x) + log_likelihood(x), self.better.x[key])
        self.scalars[key] = found
        self.better = self.better.moved(**{key: np.array(found.median)})

    def _fit_components(self) -> None:
        """Each of their parameters in turn, given the Gaussian fit of the weights."""
        combined, prior, (v, scale) = self.guess.combined, self.guess.problem.prior, self.weights

        def moments(matrix: Array, target: Array) -> tuple[Array, Array]:
            """The squares of matrix @ v - target, at the mean of v and on average."""
            at_mean = (matrix @ v - target) ** 2
            return at_mean, at_mean + np.sum((matrix @ scale) ** 2, axis=1)

        z2, expected_z2 = moments(prior.root, prior.root @ prior.mean)
        r2 = expected_r2 = np.zeros(0)
        if combined.by_row:
            rows = combined.rows
            r2, expected_r2 = (x + combined.rounding for x in moments(rows.phi, rows.y))
        for key, vector in self.vectors.items():
            weighted = self.guess.row_weights * expected_r2
            if isinstance(vector, Precisions):
                x = vector.improved(expected_z2 if key in combined.in_prior else weighted)
            else:
                vector = replace(vector, variance=_along(self.better, key, "variance"))
                x = vector.improved(self.better.x[key], weighted)
            self.better = self.better.moved(**{key: x})
        done = {"alpha", "beta", self.joint and self.joint[0]}
        for key in (key for key in _scalar_priors(self.guess.problem) if key not in done):
            if key in combined.in_prior | combined.in_variance:
                self._fit_scalar(key, partial(self._log_evidence, key, r2, z2))
            else:
                self._fit_scalar(key, partial(self._log_likelihood, key, expected_r2))
        if combined.noise:
            self.better = replace(self.better, row_weights=_row_weights(self.better, expected_r2))

    def _log_evidence(self, key: str, r2: Array, z2: Array, x: Array) -> Array:
        """Laplace's approximation at each x, with the mean of the weights kept where it is."""
        found = np.empty(len(x))
        for part in blocks(len(x), len(r2) + len(z2)):
            moved = self.better.moved(**{key: x[part]})
            log_p = self.coordinates.log_volume(*self.guess.growth(moved))
            log_p = log_p + _log_gaussian(z2, moved.prior_precision)
            found[part] = log_p + (_log_gaussian(r2, moved.precision) if len(r2) else 0.0)
        return found

    def _log_likelihood(self, key: str, r2: Array, x: Array) -> Array:
        """At each value x of a parameter that only the likelihood's shape depends on."""
        found, better = np.zeros(len(x)), self.better
        for part in blocks(len(x), len(r2)) if better.combined.noise else ():
            at = {**better.x, key: x[part]}
            each = better.combined.log_likelihood_at(at, np.sqrt(r2), better.variance)
            found[part] = each.reshape(len(each), -1).sum(axis=1)
        return found

    def _is_settled(self) -> bool:
        guess, better = self.guess, self.better
        if not guess.problem.components:
            a, b = (better.x[key] - guess.x[key] for key in ("alpha", "beta"))
            return bool(abs(a - b) < _ACCURATE_RANGE)
        ratios = better.prior_precision / guess.prior_precision, better.precision / guess.precision
        return bool(np.abs(np.log(np.concatenate(ratios))).max() < _SETTLED)

    def _least_shrunk(self) -> Guess:
        """The plausible α and β at which the prior matters least."""
        if self.joint:
            a, b = self.joint[1].least_shrunk
            return self.guess.moved(**{"alpha": a, self.joint[0]: b})
        ends = {"alpha": 0, "beta": -1}
        found = {key: self.scalars[key].values[i] for key, i in ends.items() if key in self.scalars}
        return self.guess.moved(**found)


def _first_guess(combined: Combined) -> tuple[Guess, dict[str, FormulaWeights | Precisions]]:
    """The noise explains the residuals of least squares, and the rest is as the priors expect."""
    problem, x = combined.problem, {}
    for key, parameter in problem.parameters.items():
        if isinstance(given := parameter.prior, Prior):
            x[key] = given.mean
        else:
            centre = LogDensity.of(given).centre if isinstance(given, Unknown) else math.log(given)
            x[key] = np.full((parameter.size,) if parameter.dim else (), centre)
    summary, priors = problem.summary, _scalar_priors(problem)
    factor, target, rss = summary.least_squares
    if "beta" in priors:
        misfit = float(np.sum((target - factor @ problem.prior.mean) ** 2))
        x["beta"] = np.array(math.log(summary.n / (rss or max(misfit, summary.rounding))))
    guess, r2 = Guess(combined, x), np.zeros(0)
    if combined.in_variance:
        v = summary.least_squares.solve(target) if rss else problem.prior.mean
        r2 = (combined.rows.phi @ v - combined.rows.y) ** 2 + summary.rounding / summary.precision
    vectors: dict[str, FormulaWeights | Precisions] = {}
    for key, parameter in problem.parameters.items():
        if isinstance(parameter.prior, Prior):
            weights = FormulaWeights.of(parameter.prior, _along(guess, key, "variance"), x[key])
            vectors[key], guess = weights, guess.moved(**{key: weights.first(x[key], r2)})
        elif parameter.dim and not parameter.is_known:
            what = "prior_precision" if key in combined.in_prior else "precision"
            vectors[key] = Precisions.of(parameter, _along(guess, key, what), x[key])
        elif key in priors and key in combined.in_variance:
            log_p = partial(_log_posterior_of_noise, guess, key, r2)
            guess = guess.moved(**{key: np.array(QuantileMap.fitted(log_p, x[key]).median)})
    return guess, vectors


def _log_posterior_of_noise(guess: Guess, key: str, r2: Array, x: Array) -> Array:
    """At each value x of one parameter, given the squared residuals."""
    precision = _along(guess, key, "precision")
    parts = [_log_gaussian(r2, precision(x[part])) for part in blocks(len(x), len(r2))]
    return np.asarray(_scalar_priors(guess.problem)[key](x) + np.concatenate(parts))


def _along(guess: Guess, key: str, what: str) -> Function:
    """An attribute of the guess, as a function of one parameter."""
    return lambda x: getattr(guess.moved(**{key: x}), what)


def _scalar_priors(problem: Problem) -> dict[str, LogDensity]:
    scalars = {key: p.prior for key, p in problem.parameters.items() if not p.dim}
    return {key: LogDensity.of(p) for key, p in scalars.items() if isinstance(p, Unknown)}


def _log_gaussian(squares: Array, precision: Array) -> Array:
    return np.asarray(0.5 * (np.log(precision).sum(axis=-1) - precision @ squares))


def _row_weights(guess: Guess, squares: Array) -> Array | float:
    """-2 σ_n² d log p(y_n) / d(squared residual), which is 1 for Gaussian noise."""
    step = 1e-4 * (squares + guess.variance)
    residuals = np.sqrt([squares, squares + step])
    near, far = guess.combined.log_likelihood_at(guess.x, residuals, guess.variance)
    if not near.ndim:  # The rows are not independent.
        return 1.0
    return np.asarray(np.maximum(2 * guess.variance * (near - far) / step, 1e-300))

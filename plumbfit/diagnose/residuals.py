"""Residuals in units of the noise, for the checks and the figures of a model's suitability."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from plumbfit.analytic import ExactPosterior, Posterior
from plumbfit.analytic.components.coupled import CoupledNoise
from plumbfit.analytic.nonlinear.reducer import reducer_of
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array, column_lengths
from plumbfit.design.rows import Rows
from plumbfit.diagnose.linearised import linearised, mean_curve
from plumbfit.sampled.density import log_alphas
from plumbfit.sampled.posterior import SampledPosterior
from plumbfit.sampled.state import State
from plumbfit.spec import Problem
from plumbfit.spec.coupled import in_time_order

MOST_COVARIATES = 20
FITTED = "the fitted value"


def medians(posterior: Posterior) -> dict[str, Array]:
    """One value for each unknown hyperparameter. Unlike its mean, its median always exists."""
    return {name: h.marginals.quantile(0.5) for name, h in posterior.hyperparameters.items()}


def sample(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` positions, in order, and the same ones every time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


class Projection(NamedTuple):
    """Least-squares residuals z = (I - Q Qᵀ) y / σ, where Q spans the weighted columns.

    If the model is right their distribution is known, whatever the weights and the prior. For a
    curve with unknowns that holds to first order, and the columns are those of its tangent.
    """

    positions: np.ndarray
    q: Array
    z: Array

    @property
    def free(self) -> int:
        return len(self.z) - int(self.q.shape[1])

    @property
    def leverage(self) -> Array:
        return np.asarray(np.sum(self.q**2, axis=1))


@dataclass(frozen=True, eq=False)
class Residuals:
    """Of the rows that a fit holds, about its posterior mean."""

    problem: Problem
    posterior: Posterior
    rows: Rows

    @cached_property
    def typical(self) -> State:
        """The weights at their mean, and the hyperparameters at their medians.

        Those of `log_sigma` are weights too: they are correlated, so their medians make no curve.
        """
        values = {"w": self.problem.basis.named(self.posterior.mean), **medians(self.posterior)}
        if isinstance(self.posterior, SampledPosterior):
            theta, parameters = self.posterior.state.theta, self.problem.parameters
            values |= {p.working: theta[k].mean(axis=0) for k, p in parameters.items() if p.working}
        return State.of(self.problem, {name: x[None, None] for name, x in values.items()})

    @cached_property
    def fitted(self) -> Array:
        return mean_curve(self.problem, self.posterior, self.rows)

    @cached_property
    def linear(self) -> Problem:
        return linearised(self.problem, self.posterior)

    @property
    def columns(self) -> Array:
        """The directions in which the fit can move the curve: Φ, and any ∂f/∂θ."""
        return (self.linear.rows or self.rows).phi if self.problem.design.curve else self.rows.phi

    @cached_property
    def scale(self) -> Array:
        return self.typical.scale(self.problem, self.rows).ravel()

    @cached_property
    def z(self) -> Array:
        return self.whitened(lambda at: (self.y - self.fitted)[at, None])[:, 0]

    @cached_property
    def y(self) -> Array:
        """Less any mean of the noise."""
        return (
            self.rows.y - self._coupled[0].mean(self._coupled[1]) if self._coupled else self.rows.y
        )

    def whitened(
        self, columns: Callable[[Any], Array], at: np.ndarray | slice = slice(None)
    ) -> Array:
        """Some rows of a matrix, in units in which the noise is independent and of variance 1.

        `columns` gives the rows at any positions. Coupled noise needs all of them.
        """
        if self._coupled is None:
            return columns(at) / self.scale[at, None]
        noise, theta = self._coupled
        return np.asarray(noise.whiten(theta, columns(slice(None)))[at] * np.exp(theta["beta"] / 2))

    @cached_property
    def _coupled(self) -> tuple[CoupledNoise, Theta] | None:
        if not self.problem.coupling:
            return None
        if isinstance(self.posterior, ExactPosterior):
            reducer = self.posterior.integrand.reducer
        else:
            reducer = reducer_of(self.problem)
        assert reducer.coupled
        return reducer.coupled, reducer.with_pinned(self.typical.theta, self.typical.v)

    @cached_property
    def scores(self) -> Array:
        """`z`, mapped to a standard normal where the noise is Student-t."""
        if (nu := self.typical.nu) is None:
            return self.z
        tail = np.maximum(special.stdtr(nu[0], -np.abs(self.z)), 1e-300)
        return np.asarray(np.copysign(special.ndtri(tail), self.z))

    @cached_property
    def predictors(self) -> dict[str, Array]:
        """The first few continuous predictors, as numbers."""
        frame = self.rows.frame
        if frame is None:
            return {}
        design = self.problem.design
        names = [name for name in design.predictors if name not in design.categorical]
        return {name: frame[name].to_numpy() for name in names[:MOST_COVARIATES]}

    @cached_property
    def covariates(self) -> dict[str, Array]:
        """What the residuals' mean and size should not depend on."""
        alone = len(self.predictors) == len(self.problem.design.predictors) == 1
        return self.predictors if alone else {**self.predictors, FITTED: self.fitted}

    @cached_property
    def orders(self) -> dict[str, np.ndarray]:
        """The orders in which neighbours could be correlated: along x or time, and as given."""
        if "time" in self.rows.extras:
            return {"in time": in_time_order(self.rows)[0]}
        y, orders = self.rows.y, {}
        for name, x in self.predictors.items():
            if len(self.predictors) == 1 or name in self.problem.design.dates:
                # Ties are shuffled: a table sorted by y within them would look correlated.
                shuffled = np.random.default_rng(0).permutation(len(x))
                orders[f"along {name}"] = shuffled[np.argsort(x[shuffled])]
        steps = np.diff(y)
        sorted_by_y = max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.8 if len(steps) else True
        as_given = np.arange(len(y))
        known = any(np.array_equal(order, as_given) for order in orders.values())
        return orders if known or sorted_by_y else {**orders, "in the order of the rows": as_given}

    @property
    def most_projected(self) -> int:
        """How many rows a projection can take at a cost that does not grow with N."""
        width = len(self.linear.basis)
        return max(min(20_000, 300_000_000 // width**2), 2 * width + 50)

    @cached_property
    def projection(self) -> Projection:
        """Of all the rows, or of a sample of many."""
        return self._projected(sample(len(self.rows), self.most_projected))

    def in_order(self, order: np.ndarray, run: int = 100) -> Projection:
        """Of all the rows in this order, or of evenly spaced runs of neighbours among many."""
        if len(order) <= self.most_projected:
            return Projection(*(part[order] for part in self.projection))
        starts = np.linspace(0, len(order) - run, self.most_projected // run).astype(int)
        return self._projected(order[(starts[:, None] + np.arange(run)).ravel()])

    def leverage(self, positions: np.ndarray) -> Array:
        """φᵀ V_N φ / σ², the share of a row's own y in its fitted value, at typical α and β."""
        prior, summary = self.linear.prior, self.problem.summary
        if self.problem.needs_rows:
            data = self.whitened(self.columns.__getitem__)
        else:
            err = 1.0 if self.rows.err is None else self.rows.err[0]
            data = summary.r[:, :-1] * (err / self.scale[0])
        # A tangent has more rows, which only keep θ within its range, so any α will do for them.
        log_alpha = np.resize(log_alphas(self.problem, self.typical), (len(prior.root), 1))
        root = np.exp(log_alpha / 2) * prior.root
        stack = np.vstack([data, root, prior.stacked[len(root) :]])
        weighted = self.whitened(self.columns.__getitem__, positions)
        solved = linalg.solve_triangular(np.linalg.qr(stack, mode="r"), weighted.T, trans="T")
        return np.asarray(np.sum(solved**2, axis=0).clip(max=1.0))

    def shown(self, most: int = 2500) -> np.ndarray:
        """The rows to draw: all of them, or a sample and the ten furthest from the curve."""
        if len(self.rows) <= most:
            return np.arange(len(self.rows))
        furthest = np.argpartition(-np.abs(self.z), 10)[:10]
        return np.union1d(sample(len(self.rows), most - 10), furthest)

    def labels(self, positions: np.ndarray) -> list[str]:
        """The user's names for these rows."""
        return [str(label) for label in self.rows.labels[positions]]

    def _projected(self, positions: np.ndarray) -> Projection:
        columns = self.whitened(self.columns.__getitem__, positions)
        q = linalg.orth(columns / column_lengths(columns))
        scores = self.scores[positions]
        return Projection(positions, q, scores - q @ (q.T @ scores))

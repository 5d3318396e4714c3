"""Weighing models of the same rows against each other, and pooling their predictions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax

from plumbfit.analytic.interface import Marginals, Posterior
from plumbfit.analytic.predict.bands import BANDS, tails
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points
from plumbfit.spec import Problem


def standard_error(pointwise: Array) -> float:
    """Of a sum over rows, √(N var)."""
    defined = len(pointwise) > 1 and np.isfinite(pointwise).all()
    return math.sqrt(len(pointwise) * pointwise.var(ddof=1)) if defined else math.nan


def widened(problem: Problem, factor: float) -> Problem:
    """The problem with every prior sd of the weights multiplied by `factor`."""
    prior = problem.prior
    intercept = None if prior.intercept is None else prior.intercept / factor
    log_det = prior.log_det - len(prior.mean) * math.log(factor)
    wider = replace(prior, root=prior.root / factor, intercept=intercept, log_det=log_det)
    return replace(problem, prior=wider)


def probabilities(log_evidence: Array) -> Array:
    """p(model | y) from equal prior odds, among those with an evidence, if it has a rival."""
    known, result = ~np.isnan(log_evidence), np.full(len(log_evidence), np.nan)
    if known.sum() >= min(2, len(known)):
        result[known] = softmax(log_evidence[known])
    return result


def stacking_weights(log_density: Array) -> Array:
    """The mixture of the models (lines) that best predicts the left-out rows (columns).

    It maximises Σ_n log Σ_m weight_m p_m(y_n | the others), as in Yao et al. (2018).
    """
    from scipy.optimize import minimize

    count, top = len(log_density), log_density.max(axis=0)
    density = np.exp(log_density[:, np.isfinite(top)] - top[np.isfinite(top)])
    start = np.full(count, 1 / count)
    if not density.size:
        return start

    # The minimum has Σ weight = 1 without being told to.
    def loss(weight: Array) -> tuple[float, Array]:
        mixed = weight @ density
        return weight.sum() - np.log(mixed).mean(), 1 - density @ (1 / mixed) / len(mixed)

    least, options = 1e-12, {"ftol": 1e-15, "gtol": 1e-10}
    weight = minimize(loss, start, jac=True, bounds=[(least, 1)] * count, options=options).x
    weight[weight < 2 * least] = 0.0
    return np.asarray(weight / weight.sum())


@dataclass(frozen=True, eq=False)
class Pooled:
    """Σ_m weight_m × the marginals of model m."""

    weight: Array
    parts: Sequence[Marginals]

    @cached_property
    def mean(self) -> Array:
        return np.asarray(self.weight @ [part.mean for part in self.parts])

    @property
    def sd(self) -> Array:
        squares = [part.sd**2 + (part.mean - self.mean) ** 2 for part in self.parts]
        return np.asarray(np.sqrt(self.weight @ squares))

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(np.stack([part.cdf(x) for part in self.parts], axis=-1) @ self.weight)

    def logpdf(self, x: ArrayLike) -> Array:
        each = np.stack([part.logpdf(x) for part in self.parts], axis=-1)
        return np.asarray(logsumexp(each, b=self.weight, axis=-1))

    def quantile(self, p: ArrayLike) -> Array:
        """It lies between the models' own quantiles."""
        from scipy.optimize.elementwise import find_root

        each = np.array([part.quantile(p) for part in self.parts])
        low, high = each.min(axis=0), each.max(axis=0)
        share, level = np.zeros(low.shape), np.asarray(p, dtype=np.float64)

        def miss(active: Array, where: np.ndarray) -> Array:
            share.flat[where] = active
            return np.asarray((self.cdf(low + share * (high - low)) - level).flat[where])

        where = np.arange(low.size).reshape(low.shape)
        found = find_root(miss, (0.0, 1.0), args=(where,), tolerances={"xatol": 1e-10})
        # Where one model has all the weight but for rounding, the root is at an end.
        end = np.abs(found.f_bracket[1]) < np.abs(found.f_bracket[0])
        return np.asarray(low + np.where(found.success, found.x, end) * (high - low))


def pooled_bands(
    weight: Array, models: Sequence[tuple[Posterior, Points]], prob: float
) -> dict[str, Array]:
    """As `bands`, for a mixture of models that each have their own Φ at the same points."""
    ends, width = tails(prob), sum(p.size + at.phi.shape[1] for p, at in models)

    def block(rows: slice) -> Array:
        def each[T](function: Callable[[Posterior, Points], T]) -> list[T]:
            return [function(posterior, at[rows]) for posterior, at in models]

        curve = Pooled(weight, each(lambda posterior, at: posterior.curve(at.phi)))
        reading = Pooled(weight, each(lambda posterior, at: posterior.reading(at)))
        noise = weight @ each(lambda posterior, at: posterior.noise_variance(at))
        values = (curve.mean, reading.sd, curve.sd, np.sqrt(noise))
        return np.array([*values, *reading.quantile(ends), *curve.quantile(ends)])

    table = np.empty((len(BANDS), len(models[0][1])))
    for rows in blocks(table.shape[1], width):
        table[:, rows] = block(rows)
    return dict(zip(BANDS, table, strict=True))

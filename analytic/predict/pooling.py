"""Predictions from a weighted mixture of models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from plumbfit.analytic.interface import Marginals, Posterior
from plumbfit.analytic.predict.bands import BANDS, tails
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points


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


def _noise_variance(posterior: Posterior, at: Points) -> Array:
    if posterior.problem.coupling and at.extras:
        return posterior.conditional_reading(at)[1]
    return posterior.noise_variance(at)


def pooled_bands(
    weight: Array, models: Sequence[tuple[Posterior, Points]], prob: float
) -> dict[str, Array]:
    """As `bands`, for a mixture of models that each have their own Φ at the same points."""
    ends, width = tails(prob), sum(p.size + at.phi.shape[1] for p, at in models)

    def block(rows: slice) -> Array:
        def each[T](function: Callable[[Posterior, Points], T]) -> list[T]:
            return [function(posterior, at[rows]) for posterior, at in models]

        curve = Pooled(weight, each(lambda posterior, at: posterior.curve_at(at)))
        reading = Pooled(weight, each(lambda posterior, at: posterior.reading(at)))
        noise = weight @ each(_noise_variance)
        mean = reading.mean if is_coupled else curve.mean
        values = (mean, reading.sd, curve.sd, np.sqrt(noise))
        edges = (*reading.quantile(ends), *curve.quantile(ends))
        return np.array([*values, *edges, curve.mean][: len(names)])

    is_coupled = any(at.extras for _, at in models)
    names = (*BANDS, "curve_mean") if is_coupled else BANDS
    table = np.empty((len(names), len(models[0][1])))
    for rows in blocks(table.shape[1], width):
        table[:, rows] = block(rows)
    return dict(zip(names, table, strict=True))

"""The curve and its bands along one predictor, at a cost that does not depend on the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from plumbfit.analytic import Posterior
from plumbfit.analytic.predict.bands import bands
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.diagnose.residuals import sample
from plumbfit.errors import InputError
from plumbfit.reports.predictors import Predictors
from plumbfit.sampled.posterior import SampledPosterior

_FINEST = 2560


@dataclass(frozen=True, eq=False)
class Slice:
    """Points along the predictor `name`.

    Attributes:
        x: Its values; for a categorical one, the positions of its `levels`.
    """

    name: str
    x: Array
    points: Points
    levels: tuple[Any, ...] = ()

    @classmethod
    def along(
        cls,
        predictors: Predictors,
        name: str,
        mean: Array,
        over: Any = None,
        held: Mapping[str, Any] | None = None,
    ) -> Self:
        """As finely as the curve with working weights `mean` needs."""
        if predictors.is_categorical(name):
            levels = predictors.levels(name)
            at = predictors.at({**(held or {}), name: levels})
            return cls(name, np.arange(len(levels), dtype=np.float64), at, tuple(levels))
        low, high = predictors.span(name) if over is None else _span(predictors, name, over)
        for count in (160, 640, _FINEST):
            # Slightly uneven, so that the points cannot fall in step with a period.
            t = np.linspace(0, 1, count)
            x = np.interp(t + 0.1 * t * (1 - t), [0, 1], [low, high])
            at = predictors.at({**(held or {}), name: x})
            curve = at.phi @ mean
            if not np.abs(np.diff(curve, 2)).max() > 0.01 * np.ptp(curve):
                break
        return cls(name, x, at)

    def coarse(self, most: int) -> Self:
        """Up to `most` of the points, evenly spread and with both ends."""
        which = np.unique(np.linspace(0, len(self.x) - 1, most).round().astype(int))
        return self if self.levels else replace(self, x=self.x[which], points=self.points[which])

    def bands(self, posterior: Posterior, prob: float) -> dict[str, Array]:
        """Where a point is costly, the bands' distances from the mean are interpolated."""
        mean = self.points.phi @ posterior.mean
        if isinstance(posterior, SampledPosterior):
            posterior = replace(posterior, state=posterior.state[sample(posterior.size, 2000)])
        some = self.coarse(max(48, 100_000 // posterior.size))
        found = bands(posterior, some.points, prob)
        centre = found.pop("mean")
        return {"mean": mean} | {
            name: np.interp(self.x, some.x, values)
            if name.endswith("sd")
            else mean + np.interp(self.x, some.x, values - centre)
            for name, values in found.items()
        }


def _span(predictors: Predictors, name: str, over: Any) -> tuple[float, float]:
    clock = predictors.problem.design.dates.get(name)
    try:
        if clock and clock.origin:
            over = clock.to_numbers(pd.to_datetime(pd.Series(over, name=name), utc=clock.zoned))
        low, high = map(float, over)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise InputError(f"over= must be the two ends of a range of {name}, not {over!r}.")
    return low, high

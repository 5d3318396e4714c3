"""The curve and its bands along one predictor, at a cost that does not depend on the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plumbfit.analytic import Posterior
from plumbfit.analytic.predict.bands import bands
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.diagnose.linearised import mean_curve
from plumbfit.diagnose.residuals import sample
from plumbfit.errors import InputError
from plumbfit.reports import style
from plumbfit.reports.predictors import Predictors
from plumbfit.reports.ticks import use_date_ticks
from plumbfit.reports.tracing import points_needed, rough_bands
from plumbfit.sampled.posterior import SampledPosterior
from plumbfit.sampled.state import State, drawn
from plumbfit.spec import Scatter


@dataclass(frozen=True, eq=False)
class Slice:
    """Points along the predictor `name`.

    Attributes:
        x: Its values; for a categorical one, the positions of its `levels`.
        on_axis: The same as they are drawn: dates as dates.
        held: The predictors that are held at a given level, and not at a typical value.
    """

    predictors: Predictors
    name: str
    x: Array
    points: Points
    on_axis: Any
    levels: tuple[Any, ...] = ()
    held: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def along(
        cls,
        predictors: Predictors,
        name: str | None,
        over: Any = None,
        held: Mapping[str, Any] | None = None,
        draws: State | None = None,
    ) -> Self:
        """As finely as the curve needs: the mean curve, or those of these `draws`."""
        name, held = predictors.chosen(name), held or {}
        if predictors.is_categorical(name):
            levels = predictors.levels(name)
            x, at = np.arange(len(levels), dtype=np.float64), predictors.at({**held, name: levels})
            return cls(predictors, name, x, at, x, tuple(levels), held)
        low, high = _span(predictors, name, over)
        problem, posterior = predictors.problem, predictors.fit.posterior
        if problem.design.curve:
            # A peak may be too narrow for any even spacing, but it was fitted to some rows.
            rows = () if problem.rows is None else predictors.frame[name].to_numpy()
            x = np.union1d(
                _spaced(low, high, 2560), np.clip(rows, low, high)[sample(len(rows), 20_000)]
            )
            at = predictors.at({**held, name: x})
            draws = draws or drawn(problem, posterior, 20, np.random.default_rng(0))
            kept = points_needed(
                x, draws[:20].curve(problem, at), 640 if "time" in at.extras else 160
            )
            return cls(
                predictors, name, x[kept], at[kept], predictors.on_axis(name, x[kept]), held=held
            )
        for count in (160, 640, 2560):
            x = _spaced(low, high, count)
            at = predictors.at({**held, name: x})
            curve = at.phi @ (posterior.mean if draws is None else draws.v[0])
            is_rough = count == 160 and "time" in at.extras
            if not (is_rough or np.abs(np.diff(curve, 2)).max() > 0.01 * np.ptp(curve)):
                break
        return cls(predictors, name, x, at, predictors.on_axis(name, x), held=held)

    def coarse(self, most: int) -> Self:
        """Up to `most` of the points, evenly spread and with both ends."""
        which = self._spread(most)
        picked = {name: getattr(self, name)[which] for name in ("x", "points", "on_axis")}
        return self if self.levels else replace(self, **picked)

    def _spread(self, most: int) -> np.ndarray:
        return np.unique(np.linspace(0, len(self.x) - 1, most).round().astype(int))

    @property
    def follows_the_rows(self) -> bool:
        """Whether it runs along the time of one series, so that a reading follows the rows.

        A curve with unknowns is not drawn so where that would take minutes.
        """
        design, posterior = self.predictors.problem.design, self.predictors.fit.posterior
        is_slow = design.curve is not None and posterior.size > 5000
        return list(self.points.extras) == ["time"] == list(design.extras) and not is_slow

    def bands(self, posterior: Posterior, prob: float) -> dict[str, Array]:
        """Where a point is costly, the bands' distances from the curve are interpolated.

        A curve with unknowns can have bands of any shape, so there it is their distances from the
        bands of some draws. `mean` is the curve's, and `reading_mean` a reading's. With error bars,
        a reading is taken to have none, which leaves any scatter.
        """
        problem = self.predictors.problem
        mean, least = (
            mean_curve(problem, posterior, self.points),
            16 if problem.design.curve else 48,
        )
        if isinstance(posterior, SampledPosterior):
            posterior = replace(posterior, state=posterior.state[sample(posterior.size, 2000)])
        follows = self.follows_the_rows and posterior.exact
        some = self.coarse(len(self.x) if follows else max(least, 100_000 // posterior.size))
        at = some.points if follows else replace(some.points, extras={})
        if at.err is None and problem.noise.has_error_bars and problem.component(Scatter):
            at = replace(at, err=np.zeros(len(at)))
        found = bands(posterior, at, prob)
        found["reading_mean"] = found.pop("mean")
        centre = found.pop("curve_mean", found["reading_mean"])
        lines = {"mean": mean} | {
            name: np.interp(self.x, some.x, values)
            if name.endswith("sd")
            else mean + np.interp(self.x, some.x, values - centre)
            for name, values in found.items()
        }
        if problem.design.curve and len(some.x) < len(self.x):
            curves = drawn(problem, posterior, 1000, np.random.default_rng(0)).curve(
                problem, self.points
            )
            noise = float(np.nan_to_num(np.median(found["noise_sd"]), posinf=0.0))
            for name, rough in rough_bands(curves, noise, prob).items():
                error = found[name] - rough[self._spread(len(some.x))]
                lines[name] = rough + np.interp(self.x, some.x, error)
        return lines

    def as_lines(self, curves: dict[str, Array]) -> tuple[Any, dict[str, Array]]:
        """What to draw for these curves. Each level is a short run, with a gap before the next."""
        if not self.levels:
            return self.on_axis, curves
        x = (self.x[:, None] + [-0.35, 0.35, np.nan]).ravel()
        return x, {name: np.repeat(values, 3) for name, values in curves.items()}

    def finish(self, ax: Axes, key: Mapping[str, Any], y: str = "") -> Figure:
        """Label axes that run along this slice; by default, against the response."""
        name = self.name
        if self.levels:
            style.name_ticks(ax, "x", list(map(level_name, self.levels)))
            if self.predictors.frame[name].nunique() > len(self.levels):
                name = f"{name} (the {len(self.levels)} most common)"
        x = axis_label(ax, self.predictors, name)
        return style.finish(ax, x, y or self.predictors.response, key=key)


def axis_label(ax: Axes, predictors: Predictors, name: str) -> str:
    """The name with its unit. A date gets ticks that are dates instead."""
    clock = predictors.problem.design.dates.get(name)
    if clock and clock.origin:
        use_date_ticks(ax)
    elif clock:
        name = f"{name} ({clock})"
    return predictors.problem.design.with_unit(name)


def level_name(level: Any) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)


def _spaced(low: float, high: float, count: int) -> Array:
    """Slightly unevenly, so that the points cannot fall in step with a period."""
    t = np.linspace(0, 1, count)
    return np.interp(t + 0.1 * t * (1 - t), [0, 1], [low, high])


def _span(predictors: Predictors, name: str, over: Any) -> tuple[float, float]:
    if over is None:
        return float(predictors.frame[name].min()), float(predictors.frame[name].max())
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

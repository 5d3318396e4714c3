"""The predictors of a fit: which to plot against, and the values at which to hold the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import blocks
from plumbfit.design.inputs import points
from plumbfit.design.rows import Points
from plumbfit.diagnose.linearised import mean_curve
from plumbfit.diagnose.residuals import Residuals, sample
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec import Problem

# On an axis; and as curves of their own on one plot.
MOST_LEVELS, MOST_GROUPS = 16, 6


@dataclass(frozen=True, eq=False)
class Predictors:
    """The columns that a formula reads; or, for a design matrix, its own columns."""

    fit: Fitted

    @property
    def problem(self) -> Problem:
        return self.fit.problem

    @cached_property
    def names(self) -> tuple[str, ...]:
        design, basis = self.problem.design, self.problem.basis
        if design.formula is not None:
            return design.predictors
        return tuple(term for j, term in enumerate(basis.terms) if j != basis.intercept)

    @property
    def response(self) -> str:
        return self.problem.design.with_unit(self.problem.design.response_name)

    @cached_property
    def residuals(self) -> Residuals:
        rows = self.problem.rows or self.problem.all_rows("Plotting over the data")
        return Residuals(self.problem, self.fit.posterior, rows)

    @cached_property
    def frame(self) -> pd.DataFrame:
        rows = self.residuals.rows
        if self.problem.design.formula is None:
            return pd.DataFrame(rows.phi, columns=self.problem.basis.terms, copy=False)
        assert rows.frame is not None
        return rows.frame

    @cached_property
    def typical(self) -> dict[str, Any]:
        """The median of each column, or its most common level."""
        some = self.frame.iloc[sample(len(self.frame), 5000)]
        return {
            name: some[name].mode().iloc[0] if self.is_categorical(name) else np.median(some[name])
            for name in (self.names if self.problem.design.formula else self.problem.basis.terms)
        }

    def is_categorical(self, name: str) -> bool:
        return name in self.problem.design.categorical

    def group(self, name: str) -> str | None:
        """The only other predictor, if it has few enough levels for each to get a curve."""
        others = [other for other in self.names if other != name]
        if len(others) != 1 or self.is_categorical(name) or not self.is_categorical(others[0]):
            return None
        return others[0] if len(self.levels(others[0])) <= MOST_GROUPS else None

    @property
    def only_axis(self) -> str | None:
        """The predictor against which the whole model can be drawn, if there is one."""
        return next((name for name in self.names if len(self.names) == 1 or self.group(name)), None)

    def chosen(self, name: str | None) -> str:
        """The user's `x=`, checked; by default, the predictor that shows most."""
        if name is None:
            return self.only_axis or self.by_effect[0]
        if name not in self.names:
            raise InputError(
                f"x={name!r} is not a predictor.{suggestion(str(name), self.names)} "
                f"The predictors are {listing(self.names) or 'none'}."
            )
        return name

    def levels(self, name: str) -> list[Any]:
        """The most common levels, in their own order."""
        counts = self.frame[name].value_counts()
        return list(counts[counts > 0].head(MOST_LEVELS).sort_index().index)

    def at(self, values: Mapping[str, Any]) -> Points:
        """Points with these values, and typical ones of the other predictors."""
        whole = self.problem.design.formula is not None and set(values) >= set(self.names)
        frame = pd.DataFrame({**({} if whole else self.typical), **values})
        if self.problem.design.formula is None:
            return Points(phi=frame.to_numpy(dtype=np.float64))
        return points(self.problem.design, frame)

    def on_axis(self, name: str, x: Any) -> Any:
        """Values of a predictor as a user knows them: dates as dates."""
        clock = self.problem.design.dates.get(name)
        return clock.to_dates(x) if clock and clock.origin else np.asarray(x)

    @cached_property
    def by_effect(self) -> list[str]:
        """The names, by how far each moves the curve over a few of its quantiles."""
        if not self.names:
            raise InputError("This model has no predictor to plot against.")
        if len(self.names) < 2:
            return list(self.names)
        some, probes = self.frame.iloc[sample(len(self.frame), 1000)], 7
        picks = np.linspace(0.05 * len(some), 0.95 * (len(some) - 1), probes).astype(int)
        effects: list[float] = []
        for part in blocks(len(self.names), probes * len(self.names), 1 << 22):
            names, values = self.names[part], {}
            for k, name in enumerate(names):
                column = [self.typical[name]] * (probes * len(names))
                column[k * probes : (k + 1) * probes] = some[name].sort_values().iloc[picks]
                values[name] = column
            curve = mean_curve(self.problem, self.fit.posterior, self.at(values))
            effects.extend(curve.reshape(-1, probes).std(axis=1))
        return [self.names[k] for k in np.argsort(-np.array(effects), kind="stable")]

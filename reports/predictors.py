"""Points along one predictor, with the others held at typical values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.arrays import Array, blocks
from plumbfit.design.design import points
from plumbfit.design.rows import Points, Rows
from plumbfit.diagnose.residuals import sample
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec import Problem

MOST_LEVELS = 16


@dataclass(frozen=True, eq=False)
class Predictors:
    """The columns that a formula reads; or, for a design matrix, its own columns."""

    problem: Problem

    @cached_property
    def names(self) -> tuple[str, ...]:
        design, basis = self.problem.design, self.problem.basis
        if design.formula is not None:
            return design.predictors
        return tuple(term for j, term in enumerate(basis.terms) if j != basis.intercept)

    @property
    def rows(self) -> Rows:
        rows = self.problem.rows
        return self.problem.all_rows("Plotting over the data") if rows is None else rows

    @cached_property
    def frame(self) -> pd.DataFrame:
        if self.problem.design.formula is None:
            return pd.DataFrame(self.rows.phi, columns=self.problem.basis.terms, copy=False)
        assert self.rows.frame is not None
        return self.rows.frame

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

    def checked(self, name: str) -> str:
        if name not in self.names:
            raise InputError(
                f"x={name!r} is not a predictor.{suggestion(str(name), self.names)} "
                f"The predictors are {listing(self.names) or 'none'}."
            )
        return name

    def levels(self, name: str, most: int = MOST_LEVELS) -> list[Any]:
        """The most common levels, in their own order."""
        counts = self.frame[name].value_counts()
        return list(counts[counts > 0].head(most).sort_index().index)

    def span(self, name: str) -> tuple[float, float]:
        return float(self.frame[name].min()), float(self.frame[name].max())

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

    def by_effect(self, mean: Array, probes: int = 7) -> list[str]:
        """The names, by how far each moves the curve with working weights `mean`."""
        if len(self.names) < 2:
            return list(self.names)
        some = self.frame.iloc[sample(len(self.frame), 1000)]
        picks = np.linspace(0.05 * len(some), 0.95 * (len(some) - 1), probes).astype(int)
        effects: list[float] = []
        for part in blocks(len(self.names), probes * len(self.names), 1 << 22):
            names, values = self.names[part], {}
            for k, name in enumerate(names):
                column = [self.typical[name]] * (probes * len(names))
                column[k * probes : (k + 1) * probes] = some[name].sort_values().iloc[picks]
                values[name] = column
            effects.extend((self.at(values).phi @ mean).reshape(-1, probes).std(axis=1))
        return [self.names[k] for k in np.argsort(-np.array(effects), kind="stable")]

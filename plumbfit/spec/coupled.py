"""The components under which the noise of one row says something about that of another."""

import math
import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.design import Design
from plumbfit.design.rows import Points, Rows
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec.components import Component, Data, NoiseWords, in_symbols
from plumbfit.spec.distributions import Beta, Gamma, HalfNormal, Precision, Unknown
from plumbfit.spec.parameters import Parameter
from plumbfit.spec.scaled import WEAK_WIDTH

# The default priors. `benchmarks/coupled_coverage.py` measures the coverage that they give.
SHARE_PRIOR = Beta(1.5, 0.5)
LENGTH_SHAPE, LENGTHS_IN_RECORD = 0.3, 2.0
X_SD_WIDTH = 2.0


@dataclass(frozen=True, eq=False)
class Correlated(Component):
    """The noise σ has the correlation share · exp(-|Δt| / length) within each series.

    With error bars, σ is that of the `Scatter` that comes before it.

    Attributes:
        defaults: Which of "length" and "share" have their default priors.
        gap: The median time from one row to the next.
    """

    keyword = "correlated="
    couples_rows = True

    length: Precision
    share: Precision
    defaults: tuple[str, ...] = ()
    gap: float = 1.0

    def parameters(self, design: Design) -> dict[str, Parameter]:
        return {name: Parameter(name, getattr(self, name)) for name in ("length", "share")}

    def describe(self, noise: NoiseWords, design: Design) -> NoiseWords:
        time, series = str(design.extras["time"] or "time"), design.extras.get("series", "")
        within = "" if series == "" else f" within each {series or 'series'}"
        unit = design.dates[time].unit if time in design.dates else design.units.get(time)
        kernel = "σ² [share · exp(−|Δt| / length) + (1 − share) I]"
        length = in_symbols("length", self.length) + (f" {unit}" if unit else "")
        return noise._replace(
            shape="Gaussian,",
            size=f"{noise.size}, which is correlated along {time}{within}",
            noise="ε",
            variance=noise.variance.replace("errₙ²", "diag(err²)").replace("σ²", kernel),
            equations=(*noise.equations, length, in_symbols("share", self.share)),
        )

    def scaled(self, data: Data) -> Self:
        """The prior is nearly flat in log length, up to a fraction of the longest series."""
        order, gaps = in_time_order(data.rows)
        steps, time = gaps[np.isfinite(gaps)], data.rows.extras["time"][order]
        if not steps.any():
            raise InputError(
                "correlated= needs a series with rows at two different times, and there is none."
            )
        if self.share == 1 and data.rows.err is None and not steps.all():
            row = data.rows.labels[order[np.argmax(gaps == 0)]]
            raise InputError(
                f"Row {row} has the same time as another, so with share=1 their noise would be the "
                "same. Leave share unknown; or, if they are of different series, give within=."
            )
        starts = np.flatnonzero(np.isinf(gaps))
        record = float((np.maximum.reduceat(time, starts) - time[starts]).max())
        gap, length = float(np.median(steps[steps > 0])), self.length
        if "length" in self.defaults:
            # With many series, even a length that is longer than each of them can be learnt.
            scale = max(record * math.sqrt(len(starts)) / LENGTHS_IN_RECORD, gap)
            length = Unknown(Gamma(LENGTH_SHAPE, 1 / scale))
        return replace(self, length=length, gap=gap)


def in_time_order(rows: Rows) -> tuple[np.ndarray, Array]:
    """Positions by series and then time; and the time since the row before, inf for a first."""
    time, series = rows.extras["time"], series_numbers(rows)[0]
    order = np.lexsort((time, series))
    is_first = np.diff(series[order], prepend=-1) != 0
    return order, np.where(is_first, np.inf, np.diff(time[order], prepend=0.0))


def series_numbers(rows: Rows) -> tuple[np.ndarray, list[object]]:
    """The number of each row's series, and the label of each number."""
    if "series" not in rows.extras:
        return np.zeros(len(rows), dtype=np.intp), []
    import pandas as pd

    numbers, labels = pd.factorize(rows.extras["series"])
    return numbers, list(labels)


@dataclass(frozen=True, eq=False)
class Covariance(Component):
    """The noise has a known covariance matrix, whose diagonal the error bars are the root of.

    Attributes:
        matrix: Of all the rows that were given. Each row's `position` says which is its own.
    """

    keyword = "cov="
    couples_rows = True

    matrix: Array

    def parameters(self, design: Design) -> dict[str, Parameter]:
        return {}

    def describe(self, noise: NoiseWords, design: Design) -> NoiseWords:
        return noise._replace(
            shape="Gaussian and correlated,",
            size=noise.size.replace("the error bars", "the covariance matrix C"),
            noise="ε",
            variance=noise.variance.replace("errₙ²", "C").replace("+ σ²", "+ σ² I"),
        )

    def of_rows(self, rows: Rows, others: Points | None = None) -> Array:
        """The block of the matrix for these rows and the `others`, by default themselves."""
        first, second = (x.extras["position"].astype(np.intp) for x in (rows, others or rows))
        return np.asarray(self.matrix[np.ix_(first, second)])


@dataclass(frozen=True, eq=False)
class ErrorsInX(Component):
    """One predictor is measured with error, and the curve is of its true value ξ (Kelly 2007).

        x_n ~ N(ξ_n, x_err_n²)        ξ_n ~ N(γ·z_n, x_sd²)

    z_n is 1 and the other terms. Each row's errors in x and in y have the correlation x_rho_n, and
    γ has the weak prior: the mean of x, give or take `WEAK_WIDTH` times its spread, at any row.

    Attributes:
        term: The predictor, which is a term of its own and in no other.
        is_default: Whether the prior on `x_sd` is scaled from the data.
        centre, spread: The mean of x and its rms about that, error bars included.
    """

    keyword = "x_sigma="
    couples_rows = True

    term: str
    x_sd: Precision
    is_default: bool = False
    centre: float = 0.0
    spread: float = 1.0

    def parameters(self, design: Design) -> dict[str, Parameter]:
        return {"x_sd": Parameter("x_sd", self.x_sd)}

    def describe(self, noise: NoiseWords, design: Design) -> NoiseWords:
        x, bars, basis = self.term, design.extras["x_err"], design.basis
        source = f" in {bars}" if isinstance(bars, str) else f" of {bars:g}" if bars else ""
        paired = ", correlated with those of y" * ("x_rho" in design.extras)
        linear = ", linear in the other terms," * (len(basis) > 1 + (basis.intercept is not None))
        sd = "an unknown" if isinstance(self.x_sd, Unknown) else "the given"
        return noise._replace(
            size=f"{noise.size}. The curve is of the true {x}, which is measured with the error "
            f"bars{source}{paired}. The true values are assumed to come from one Gaussian "
            f"population, with an unknown mean{linear} and {sd} sd",
            equations=(
                *noise.equations,
                f"measured {x} ~ N(true {x}, x_errₙ²)",
                f"true {x} ~ N(μ, x_sd²)",
                f"μ ~ N({self.centre:.4g}, {WEAK_WIDTH * self.spread:.4g}²)",
                in_symbols("x_sd", self.x_sd),
            ),
        )

    def scaled(self, data: Data) -> Self:
        basis, rows = data.design.basis, data.rows
        self._require_linear(data.design)
        j = basis.terms.index(self.term)
        if "x_rho" in rows.extras and rows.err is None:
            raise InputError("x_rho= correlates the errors of x and y, so it needs sigma= as well.")
        x = basis.named_columns(rows.phi)[:, j]
        others = np.column_stack([np.ones(len(rows)), np.delete(rows.phi, j, axis=1)])
        beyond = rows.phi[:, j] - others @ np.linalg.lstsq(others, rows.phi[:, j])[0]
        if np.linalg.norm(beyond) <= 1e-10 * np.linalg.norm(rows.phi[:, j]):
            raise InputError(
                f"x_sigma= needs {self.term} to vary in a way that the other terms do not explain."
            )
        spread = math.sqrt(x.var() + np.mean(rows.extras["x_err"] ** 2))
        x_sd = Unknown(HalfNormal(X_SD_WIDTH * spread)) if self.is_default else self.x_sd
        return replace(self, x_sd=x_sd, centre=float(x.mean()), spread=spread)

    def observing(self, rows: Rows, mask: np.ndarray) -> Rows:
        """Every x still tells of the population."""
        return replace(rows, extras={**rows.extras, "has_y": mask})

    def _require_linear(self, design: Design) -> None:
        x, terms = self.term, design.basis.terms
        uses = re.compile(rf"(?<![\w.]){re.escape(x)}(?!\w)").search
        named = (*terms, design.response_name) if design.formula else ()
        if others := [t for t in named if t != x and uses(re.sub(r"\[[^]]*\]", "", t))]:
            raise InputError(
                f"x_sigma= takes a predictor that enters linearly, as a term of its own, but {x} "
                f"is in {listing(others, 4)}."
            )
        if x not in terms:
            raise InputError(
                f"x_sigma= names {x!r}, which is not a term.{suggestion(x, terms)} The terms are "
                f"{listing(terms)}."
            )

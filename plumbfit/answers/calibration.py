"""Calibration, or inverse prediction: the x at which new readings were taken."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from plumbfit.analytic.predict.bands import tails
from plumbfit.analytic.predict.inverse import Density, NewReadings, Region
from plumbfit.analytic.predict.search_range import SHAPING, RangeSearch
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import Array, as_floats, as_vector
from plumbfit.design.design import Design
from plumbfit.design.error_bars import ErrorBars
from plumbfit.design.inputs import points
from plumbfit.design.rows import Points
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec import Problem

if TYPE_CHECKING:
    import xarray as xr

type Status = Literal["unique", "several", "unbounded", "unreachable"]

# Readings are unreachable if their tail probability is below this even at the likeliest x.
_UNREACHABLE = 1e-4
# Readings are not replicates if noise would rarely spread them so far. Few rows leave the noise too
# uncertain for that test, so their spread in units of the noise has a limit too.
_LEAST_CHANCE, _MOST_SPREAD = 1e-3, 8.0
# Fewer nodes serve if they change the log density across the solutions by under this.
_SAME = 2e-3
_HEADINGS = {
    "unique": "One solution",
    "several": "Several solutions",
    "unbounded": "An open-ended solution",
    "unreachable": "No solution",
}


@dataclass(frozen=True, eq=False, repr=False)
class Inversion:
    """The posterior of x given new readings. A date is a number, counted as `notes` says.

    Attributes:
        status: "unique"; "several" separate solutions; "unbounded", where an end of the range
            also suits the readings; or "unreachable", where no x in the range does.
        solutions: The pieces of the shortest region that holds `prob`, each with its `mode`,
            `lower`, `upper` and `probability`.
        mode, lower, upper: The likeliest x, and the ends of that region. Like `mean` and `sd`
            they span all solutions, so are of use where there is one.
    """

    name: str
    status: Status
    mean: float
    sd: float
    mode: float
    lower: float
    upper: float
    solutions: tuple[Region, ...]
    between: tuple[float, float]
    prob: float
    method: str
    notes: tuple[str, ...]
    _density: Density

    @property
    def density(self) -> "xr.DataArray":
        """The posterior density, at points that are close where it is high."""
        import xarray as xr

        return xr.DataArray(
            self._density.value, {self.name: self._density.x}, (self.name,), "density"
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything but the density, as JSON takes it."""
        public = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return public | {"solutions": [region._asdict() for region in self.solutions]}

    def __repr__(self) -> str:
        where = f"{self.name} in [{self.between[0]:g}, {self.between[1]:g}]"
        lines = [f"{_HEADINGS[self.status]} for {where} ({self.method})."]
        if self.status == "unique":
            value, low, high = _rounded(self.mode, self.lower, self.upper)
            lines.append(f"  {self.name} = {value}, {100 * self.prob:g}% interval {low} to {high}")
        elif self.status != "unreachable":
            for *place, probability in self.solutions:
                value, low, high = _rounded(*place)
                lines.append(
                    f"  {self.name} = {value}, {low} to {high}, probability {probability:.2f}"
                )
        return "\n".join([*lines, *self.notes])


def invert(
    fit: Fitted,
    readings: Any,
    between: Any,
    sigma: Any,
    sigma_of: str | None,
    at: Mapping[str, Any],
    prob: float,
) -> Inversion:
    """See `Fit.invert`."""
    problem, (tail, _) = fit.problem, tails(prob).ravel()
    name = _unknown_column(problem, at)
    full = NewReadings(fit.posterior, *_readings(problem, readings, sigma, sigma_of))
    seen = _fitted_values(problem, name)
    # Error bars that follow from x play no part: the readings' own are given.
    design = replace(problem.design, error_bars=None, extras={})
    if "time" in problem.design.extras and len(full.values) > 1:
        raise InputError(
            "Under correlated=, readings may share their noise, so they are not replicates. "
            "Invert one reading at a time."
        )

    def evaluated(x: Any, design: Design = design) -> Points:
        return points(design, {name: x} | {key: [value] * len(x) for key, value in at.items()})

    def log_likelihood(x: Array) -> Array:
        found = evaluated(x)
        finite, logs = np.isfinite(found.phi).all(axis=1), np.full(len(x), -1e300)
        if not finite.all() and (between is not None or not finite.any()):
            raise InputError(
                f"The curve is undefined at {name} = {x[~finite][0]:g}: narrow between=."
            )
        logs[finite] = new.log_likelihood(found[finite])
        return logs

    def is_defined(x: Array) -> bool:
        with suppress(InputError):
            found = evaluated(x, design.bounded)
            return all(np.isfinite(m).all() for m in (found.phi, found.psi) if m is not None)
        return False

    def is_reached(density: Density) -> bool:
        modes = np.array([region.mode for region in density.regions(prob)])
        return bool(new.tail(evaluated(modes)).max() > _UNREACHABLE)

    def solved() -> tuple[Density, np.ndarray]:
        if between is None:
            search = RangeSearch(log_likelihood, is_defined, is_reached, seen, tail)
            density = search.density(*_fitted_range(problem, name))
            return density, np.array(density.mass_beyond) > SHAPING * tail
        are_dates = np.shape(between) == (2,) and name in design.dates
        frame = evaluated(list(between)).frame if are_dates else None  # It has dates as numbers.
        ends = _given_range(between if frame is None else frame[name].to_numpy())
        return Density.of(log_likelihood, *ends, seen), np.zeros(2, dtype=bool)

    for new in chain(full.coarser(), [full]):
        density, is_open = solved()
        probes = evaluated(np.ravel([region[:3] for region in density.regions(prob)]))
        if new is full or np.ptp(new.log_likelihood(probes) - full.log_likelihood(probes)) < _SAME:
            break
    _require_replicates(new, evaluated(np.array([density.mode])), name)
    solutions, (low, high) = density.regions(prob), map(float, density.x[[0, -1]])
    lower, upper = solutions[0].lower, solutions[-1].upper
    # x has no bound on a side where the very end of the range still suits the readings.
    is_open |= (new.tail(evaluated(np.array([low, high]))) > tail) | [lower == low, upper == high]
    sides = [side for side, flag in zip(("lower", "upper"), is_open, strict=True) if flag]
    count = len(solutions) if is_reached(density) else 0
    status, notes = _status(name, count, sides, between is None)
    if name in design.dates:
        notes += (f"{name} is in {design.dates[name]}.",)
    summary = (density.mean, density.sd, density.mode, lower, upper, tuple(solutions), (low, high))
    return Inversion(name, status, *summary, prob, fit.method, notes, density)


def _require_replicates(new: NewReadings, at: Points, name: str) -> None:
    chance, ratio = new.agreement(at)
    if chance < _LEAST_CHANCE or ratio > _MOST_SPREAD:
        raise InputError(
            f"These readings, from {new.values.min():g} to {new.values.max():g}, cannot be "
            f"replicates at one {name}: they spread {ratio:.2g} times as far as the noise "
            f"(p = {chance:.1g}). Invert each sample on its own; or, if these are noisier than "
            "the fitted rows, give their error bars as sigma=."
        )


def _status(
    name: str, count: int, open_sides: list[str], is_default: bool
) -> tuple[Status, tuple[str, ...]]:
    if not count:
        return "unreachable", (f"No {name} in this range brings the curve near the readings.",)
    notes = [f"There are {count} separate solutions."] if count > 1 else []
    if open_sides:
        advice = f"Give the range in which {name} can lie as" if is_default else "Try a wider"
        notes.append(
            f"The readings give {name} no {' or '.join(open_sides)} bound within this range, so "
            f"the numbers depend on it. {advice} between=."
        )
        return "unbounded", tuple(notes)
    return "several" if notes else "unique", tuple(notes)


def _unknown_column(problem: Problem, at: Mapping[str, Any]) -> str:
    design = problem.design
    if design.formula is None:
        raise InputError("fit.invert() needs a formula: a design matrix does not say what x is.")
    for name in at.keys() - set(design.predictors):
        raise InputError(
            f"at= names {name!r}, which the formula does not use."
            + suggestion(name, design.predictors)
        )
    free = [name for name in design.predictors if name not in at]
    if len(free) != 1:
        raise InputError(
            f"fit.invert() solves for one column, and {listing(free) or 'none'} are left open. "
            "Give every column but that one in at=, such as at={'batch': 'a'}."
        )
    if free[0] in design.categorical:
        raise InputError(f"fit.invert() solves for a number, and {free[0]!r} is a category.")
    return free[0]


def _readings(
    problem: Problem, readings: Any, sigma: Any, sigma_of: str | None
) -> tuple[Array, Array | None]:
    design = problem.design
    values = np.atleast_1d(as_floats(readings, "The readings"))
    if values.ndim > 1 or not values.size or not np.isfinite(values).all():
        raise InputError(f"The readings must be one or more finite numbers, not {readings!r}.")
    if sigma is None:
        if problem.noise.has_error_bars:
            raise InputError("This fit has error bars, so give those of the readings as sigma=.")
        return values, None
    bars, response = design.error_bars or ErrorBars(), design.response and design.response.side
    if response and (bars.with_owner(sigma_of, response, ()) if sigma_of else bars).of:
        name = design.response_name
        raise InputError(
            f"The readings are values of {name}, so sigma= must give the error bars of {name} "
            f"too. Say that it does with sigma_of={name!r}."
        )
    err = as_floats(sigma, "sigma")
    err = as_vector(err, "sigma", len(values)) if err.ndim else np.full(len(values), err)
    if not ((err > 0) & np.isfinite(err)).all():
        raise InputError(f"sigma= must be positive and finite, not {sigma!r}.")
    return values, err


def _fitted_values(problem: Problem, name: str) -> Array:
    """Quantiles of the column among the fitted rows, its ends included."""
    if problem.rows is None or problem.rows.frame is None:
        return np.empty(0)
    return np.asarray(np.quantile(problem.rows.frame[name], np.linspace(0, 1, 257)))


def _fitted_range(problem: Problem, name: str) -> tuple[float, float]:
    low, high = problem.ranges.get(name, (0.0, 0.0))
    if low == high:
        raise InputError(f"This fit holds no range of {name}, so give one as between=.")
    return low, high


def _given_range(between: Any) -> tuple[float, float]:
    ends = as_floats(between, "between=")
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise InputError(
            f"between= must be two finite numbers, low then high, not {ends.tolist()}."
        )
    return float(ends[0]), float(ends[1])


def _rounded(value: float, low: float, high: float) -> list[str]:
    """To three digits of the interval's width."""
    digits = 3 + max(0, int(np.log10(max(abs(low), abs(high)) / (high - low)) + 1))
    return [f"{x:.{digits}g}" for x in (value, low, high)]

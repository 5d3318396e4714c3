"""Inverse prediction, with labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from plumbfit.analytic.bands import tails
from plumbfit.analytic.inverse import Density, NewReadings, Region
from plumbfit.api.core import FitCore
from plumbfit.arrays import Array, as_floats, as_vector
from plumbfit.data.rows import Points
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec import Problem

if TYPE_CHECKING:
    import xarray as xr

type Status = Literal["unique", "several", "unbounded", "unreachable"]

# The curve does not reach readings that lie this far in its tails even at their likeliest x.
_UNREACHABLE = 1e-4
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
    fit: FitCore, readings: Any, between: Any, sigma: Any, at: Mapping[str, Any], prob: float
) -> Inversion:
    """See `Fit.invert`."""
    problem, (tail, _) = fit.problem, tails(prob).ravel()
    name = _unknown_column(problem, at)
    new = NewReadings(fit.posterior, *_readings(problem, readings, sigma))
    seen = _fitted_values(problem, name)

    def evaluated(x: Any) -> Points:
        return fit.points({name: x} | {column: [value] * len(x) for column, value in at.items()})

    if np.shape(between) == (2,) and name in problem.design.dates:
        frame = evaluated(list(between)).frame
        assert frame is not None
        between = frame[name].to_numpy()
    low, high = _range(problem, name, between, seen)

    def places(x: Array) -> Points:
        found = evaluated(x)
        if not (finite := np.isfinite(found.phi).all(axis=1)).all():
            where = f"{name} = {x[~finite][0]:g}"
            raise InputError(f"The curve is undefined at {where}: narrow between=.")
        return found

    density = Density.of(lambda x: new.log_likelihood(places(x)), low, high, seen)
    solutions = density.regions(prob)
    lower, upper = solutions[0].lower, solutions[-1].upper
    at_low, at_high, *at_modes = new.tail(places(np.array([low, high, *(s[0] for s in solutions)])))
    open_ends = {"lower": lower == low or at_low > tail, "upper": upper == high or at_high > tail}
    status, notes = _verdict(name, len(solutions) * (max(at_modes) > _UNREACHABLE), open_ends)
    if name in problem.design.dates:
        notes += (f"{name} is in {problem.design.dates[name]}.",)
    summary = (density.mean, density.sd, density.mode, lower, upper, tuple(solutions), (low, high))
    return Inversion(name, status, *summary, prob, fit._method, notes, density)


def _verdict(name: str, count: int, open_ends: dict[str, bool]) -> tuple[Status, tuple[str, ...]]:
    if not count:
        return "unreachable", (f"No {name} in this range brings the curve near the readings.",)
    notes = [f"There are {count} separate solutions."] if count > 1 else []
    if sides := [side for side, is_open in open_ends.items() if is_open]:
        notes.append(
            f"The readings give {name} no {' or '.join(sides)} bound within this range, so the "
            "numbers depend on it. Try a wider between=."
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


def _readings(problem: Problem, readings: Any, sigma: Any) -> tuple[Array, Array | None]:
    values = np.atleast_1d(as_floats(readings, "The readings"))
    if values.ndim > 1 or not values.size or not np.isfinite(values).all():
        raise InputError(f"The readings must be one or more finite numbers, not {readings!r}.")
    if sigma is None:
        if problem.noise.has_error_bars:
            raise InputError("This fit has error bars, so give those of the readings as sigma=.")
        return values, None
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


def _range(problem: Problem, name: str, between: Any, seen: Array) -> tuple[float, float]:
    if between is None and not problem.has_all_rows:
        raise InputError(f"This fit lacks its rows, so give the range of {name} as between=.")
    ends = seen[[0, -1]] if between is None else as_floats(between, "between=")
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise InputError(
            f"between= must be two finite numbers, low then high, not {ends.tolist()}."
        )
    return float(ends[0]), float(ends[1])


def _rounded(value: float, low: float, high: float) -> list[str]:
    """To three digits of the interval's width."""
    digits = 3 + max(0, int(np.log10(max(abs(low), abs(high)) / (high - low)) + 1))
    return [f"{x:.{digits}g}" for x in (value, low, high)]

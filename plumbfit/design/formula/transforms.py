"""The bases that a formula can call: four of our own, and formulaic's splines.

Each returns its columns by name. What one learns from the first fit goes into `_state`, as
formulaic's `stateful_transform` lays down.
"""

import inspect
from collections.abc import Mapping, Sequence
from itertools import accumulate
from numbers import Integral, Real
from operator import mul
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, stateful_transform

from plumbfit.arrays import Array, as_floats
from plumbfit.design.polynomial import MAX_DEGREE
from plumbfit.errors import InputError

SPLINES = ("bs", "cr", "cs", "cc")


@stateful_transform  # type: ignore[untyped-decorator]
def powers(x: Any, degree: int, _state: Any = None) -> dict[str, Array]:
    """x, x², … x^degree. The range of x is kept, to choose the working basis."""
    _check_count("powers", degree, least=0)
    if degree > MAX_DEGREE:
        raise InputError(
            f"powers() of degree {degree:,} is past the limit of {MAX_DEGREE}, beyond which "
            "the weights overflow. Use bs(), rbf() or fourier() for a flexible curve."
        )
    x = as_floats(x, "The first argument of powers()")
    _range(x, _state)
    return {str(k): power for k, power in enumerate(accumulate([x] * degree, mul), start=1)}


def fourier(x: Any, period: float, harmonics: int = 1) -> dict[str, Array]:
    """sin(2πkx / period) and cos(2πkx / period), for k = 1 … harmonics."""
    _check_count("fourier", harmonics)
    if not (isinstance(period, Real) and 0 < period < np.inf):
        raise InputError(f"fourier() needs a positive period, not {period!r}.")
    turns = np.mod(as_floats(x, "The first argument of fourier()"), period) / period
    return {
        f"{wave.__name__}{k}": _snap(wave(2 * np.pi * k * turns), k)
        for k in range(1, harmonics + 1)
        for wave in (np.sin, np.cos)
    }


def centres(low: float, high: float, count: int) -> Array:
    return np.linspace(low, high, count) if count > 1 else np.array([(low + high) / 2])


def _evenly_spaced(name: str, shape: Any) -> Any:
    """The basis of `count` columns shape(z), with z = (x - centre) / width.

    The centres are evenly spaced between the bounds, which by default are the ends of x in the
    first fit. By default the width is their spacing.
    """

    def basis(
        x: Any,
        count: int,
        width: float | None = None,
        *,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        _state: Any = None,
    ) -> dict[str, Array]:
        _check_count(name, count)
        x = as_floats(x, f"The first argument of {name}()")
        low, high = _range(x, _state, lower_bound, upper_bound)
        if low > high:
            raise InputError(
                f"{name}() needs a lower bound below its upper one, not {low:g} to {high:g}."
            )
        if width is None:
            width = (high - low) / max(count - 1, 1)
        if not width > 0:
            raise InputError(f"{name}() needs values of x that differ, or a positive width.")
        places = enumerate(centres(low, high, count), start=1)
        return {str(k): shape((x - centre) / width) for k, centre in places}

    basis.__qualname__ = name  # Python names the function so when its arguments are wrong.
    return stateful_transform(basis)


def _spline(theirs: Any) -> Any:
    """formulaic's spline, which also keeps the range of x that its knots can describe."""

    def spline(x: Any, *arguments: Any, _state: Any = None, **keywords: Any) -> Any:
        x, is_new = as_floats(x, "The first argument of a spline"), not _state
        try:
            columns = theirs(x, *arguments, _state=_state, **keywords)
        except ValueError as error:
            if is_new:
                raise
            # The first fit took the same options, so it is the values that are refused.
            raise ValueError(
                "a value lies outside the range that the spline was made for. To go beyond it, "
                "fit with lower_bound= and upper_bound=, or extrapolation='extend', in the call."
            ) from error
        if is_new:
            options = inspect.signature(theirs).bind(x, *arguments, **keywords)
            options.apply_defaults()
            _state["reach"] = _spline_reach(x, options.arguments, len(columns))
        return columns

    return stateful_transform(spline)


BASES = {
    "powers": powers,
    "fourier": fourier,
    "rbf": _evenly_spaced("rbf", lambda z: np.exp(-0.5 * z**2)),
    "sigmoids": _evenly_spaced("sigmoids", lambda z: 0.5 + 0.5 * np.tanh(z / 2)),
    **{name: _spline(TRANSFORMS[name]) for name in SPLINES},
}


def require_within_reach(
    text: str, state: Mapping[str, Any], arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> None:
    """Refuse an x more than one spacing beyond the outer centres or knots of the call `text`."""
    reach = state.get("reach")
    if text.startswith(("rbf(", "sigmoids(")) and "low" in state:
        count = arguments[1] if len(arguments) > 1 else keywords["count"]
        reach = widened(state["low"], state["high"], count - 1)
    if reach is None:
        return
    x = as_floats(arguments[0], text)
    if (outside := (x < reach[0]) | (x > reach[1])).any():
        raise InputError(
            f"{text} was laid out for the rows of the first fit, and holds from "
            f"{reach[0]:.6g} to {reach[1]:.6g}; these rows reach {x[outside][0]:.6g}. Fit "
            "all the rows together, or give the call a lower_bound= and an upper_bound= "
            "that cover them all, and for a spline its knots= too."
        )


def widened(low: float, high: float, intervals: int) -> list[float]:
    """A range of so many intervals, with one more at each end."""
    spacing = (high - low) / max(intervals, 1)
    return [low - spacing, high + spacing]


def _spline_reach(x: Array, options: Mapping[str, Any], width: int) -> list[float] | None:
    """The range of x that an update accepts: one knot spacing beyond each outer knot.

    None for a cyclic spline whose period was given, which holds everywhere.
    """
    bounds = options["lower_bound"], options["upper_bound"]
    if "degree" in options:  # A B-spline.
        intervals = width - options["degree"] + (not options["include_intercept"])
    elif options["cyclic"] and None not in bounds:
        return None
    else:
        intervals = width + (options["constraints"] is not None) - (not options["cyclic"])
    if options["knots"] is None and intervals > 1:
        bounds = None, None  # Knots that were not given lie among the rows, whatever the bounds.
    return widened(*_range(x, {}, *bounds), intervals)


def _range(
    x: Array, state: dict[str, float], low: float | None = None, high: float | None = None
) -> tuple[float, float]:
    """The range of x in the first fit. Rows where it is not a number are refused later."""
    if not state:
        state["low"] = float(np.fmin.reduce(x) if low is None else low)
        state["high"] = float(np.fmax.reduce(x) if high is None else high)
    return state["low"], state["high"]


def _snap(wave: Array, harmonic: int) -> Array:
    """Make sin(π) zero. A column of rounding errors would count as a real predictor."""
    return np.where(np.abs(wave) < 2e-15 * harmonic, 0.0, wave)


def _check_count(name: str, count: object, least: int = 1) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise InputError(f"{name}() needs a whole number of at least {least}, not {count!r}.")

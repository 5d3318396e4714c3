"""The four bases that plumbfit adds to formulaic's. Each returns its columns by name."""

from itertools import accumulate
from numbers import Integral, Real
from operator import mul
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_transform

from plumbfit.arrays import Array, as_floats
from plumbfit.design.polynomial import MAX_DEGREE
from plumbfit.errors import InputError


@stateful_transform  # type: ignore[untyped-decorator]
def powers(x: Any, degree: int, _state: Any = None) -> dict[str, Array]:
    """x, x², … x^degree. The range of x is kept, to choose well-conditioned stand-ins."""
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


@stateful_transform  # type: ignore[untyped-decorator]
def rbf(
    x: Any,
    count: int,
    width: float | None = None,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    _state: Any = None,
) -> dict[str, Array]:
    """Gaussian bumps exp(-z²/2), with z = (x - centre) / width.

    The centres are evenly spaced between the bounds, which by default are the ends of x in the
    first fit. By default the width is their spacing.
    """
    offsets = _offsets("rbf", x, count, width, (lower_bound, upper_bound), _state)
    return {k: np.exp(-0.5 * z**2) for k, z in offsets.items()}


@stateful_transform  # type: ignore[untyped-decorator]
def sigmoids(
    x: Any,
    count: int,
    width: float | None = None,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    _state: Any = None,
) -> dict[str, Array]:
    """Logistic steps 1 / (1 + exp(-z)), with centres and width as for `rbf`."""
    offsets = _offsets("sigmoids", x, count, width, (lower_bound, upper_bound), _state)
    return {k: 0.5 + 0.5 * np.tanh(z / 2) for k, z in offsets.items()}


def _keeping_range(spline: Any) -> Any:
    """formulaic's spline, which also keeps the range of the rows that placed its knots."""

    @stateful_transform  # type: ignore[untyped-decorator]
    def keeping(x: Any, *arguments: Any, _state: Any = None, **keywords: Any) -> Any:
        if not _state and keywords.get("knots") is None:
            _range(as_floats(x, "The first argument of a spline"), _state)
        return spline(x, *arguments, _state=_state, **keywords)

    return keeping


BASES = {
    **{"powers": powers, "fourier": fourier, "rbf": rbf, "sigmoids": sigmoids},
    **{name: _keeping_range(TRANSFORMS[name]) for name in ("bs", "cr", "cs", "cc")},
}


def _snap(wave: Array, harmonic: int) -> Array:
    """Make sin(π) zero. A column of rounding errors would count as a real predictor."""
    return np.where(np.abs(wave) < 2e-15 * harmonic, 0.0, wave)


def _offsets(
    name: str, x: Any, count: int, width: float | None, bounds: Any, state: dict[str, float]
) -> dict[str, Array]:
    _check_count(name, count)
    x = as_floats(x, f"The first argument of {name}()")
    low, high = _range(x, state, bounds)
    if low > high:
        raise InputError(
            f"{name}() needs a lower bound below its upper one, not {low:g} to {high:g}."
        )
    if width is None:
        width = (high - low) / max(count - 1, 1)
    if not width > 0:
        raise InputError(f"{name}() needs values of x that differ, or a positive width.")
    centres = np.linspace(low, high, count) if count > 1 else [(low + high) / 2]
    return {str(k): (x - centre) / width for k, centre in enumerate(centres, start=1)}


def _range(x: Array, state: dict[str, float], bounds: Any = (None, None)) -> tuple[float, float]:
    """The range of x in the first fit. Rows where it is not a number are refused later."""
    if not state:
        for key, given, end in zip(("low", "high"), bounds, (np.fmin, np.fmax), strict=True):
            state[key] = float(end.reduce(x) if given is None else given)
    return state["low"], state["high"]


def _check_count(name: str, count: object, least: int = 1) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise InputError(f"{name}() needs a whole number of at least {least}, not {count!r}.")

"""Numbers with as many digits as their uncertainty supports."""

import math
from collections.abc import Sequence


def number(value: float, digits: int = 3) -> str:
    """`value` to about `digits` significant digits, in scientific notation only if extreme."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    value = float(f"{value:.{max(digits, _exponent(abs(value)) + 1) - 1}e}")
    return to_resolution([value], abs(value), digits)[0]


def to_resolution(values: Sequence[float], resolution: float, digits: int = 3) -> list[str]:
    """All of `values` down to the same place: that of the last of `digits` of `resolution`."""
    finite = [abs(value) for value in values if math.isfinite(value)]
    if not (0 < resolution < math.inf and any(finite)):
        return [number(value, 6) for value in values]
    top = _exponent(max(finite))
    last = min(max(_exponent(resolution) - digits + 1, top - 14), top)
    power = 0 if -4 <= top < 10 and last <= 3 else top
    suffix = f"e{power:+03d}" if power else ""
    return [
        f"{value / 10.0**power:z.{max(power - last, 0)}f}{suffix}"
        if math.isfinite(value)
        else f"{value:g}"
        for value in values
    ]


def alike(values: Sequence[float], resolution: float) -> list[str]:
    """Numbers to be read against each other: to one place, unless they are far apart."""
    if max(values) - min(values) < 1000 * resolution or not resolution:
        return to_resolution(values, resolution)
    return [number(value) for value in values]


def estimate(mean: float, sd: float, lower: float, upper: float, *more: float) -> list[str]:
    """A row of a summary. One that is positive and spans decades has no common last place."""
    if 0 < 20 * lower < upper and not 0.35 < (mean - lower) / (upper - lower) < 0.65:
        shown = [number(value) for value in (mean, lower, upper)]
    else:
        shown = alike([mean, lower, upper], min(sd, upper - lower))
    return [shown[0], number(sd), *shown[1:], *(number(value, 2) for value in more)]


def _exponent(value: float) -> int:
    return max(math.floor(math.log10(value)), -300)

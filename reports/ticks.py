"""Ticks whose labels stand alone, with no offset or factor in a corner, and never touch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from plumbfit.digits import to_resolution

# The width of a digit, and the least height that a label wants, in points.
_DIGIT, _LINE = 5.6, 23


def use_plain_ticks(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(_Spaced())
        axis.set_major_formatter(_Plain())


def use_log_ticks(ax: Axes, name: str, low: float, high: float) -> None:
    """Make "x" or "y" logarithmic, for values between `low` and `high`."""
    ax.set(**{f"{name}scale": "log"})
    axis: Axis = getattr(ax, f"{name}axis")
    axis.set_minor_locator(ticker.NullLocator())
    if high < 8 * low:
        axis.set_major_locator(_Spaced())
        axis.set_major_formatter(_Plain())
    else:
        steps = (1.0, 3.0) if high < 300 * low else (1.0,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=6 if steps[1:] else 5))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))


def use_date_ticks(ax: Axes) -> None:
    locator: Any = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _labels(values: Sequence[float]) -> list[str]:
    step = 1.001 * abs(values[1] - values[0]) if len(values) > 1 else 0.0
    labels = to_resolution(values, step, digits=1)
    return [
        "0" if abs(value) < 1e-6 * step else label.replace("-", "−")
        for value, label in zip(values, labels, strict=True)
    ]


class _Plain(ticker.Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        return _labels(values)


class _Spaced(ticker.Locator):
    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        ax = self.axis.axes
        width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
        for bins in (9, 7, 5, 4, 3, 2, 1):
            locator = ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=min(bins, 2))
            ticks = list(np.asarray(locator.tick_values(low, high)))
            share = (ticks[1] - ticks[0]) / (high - low) if len(ticks) > 1 else 1.0
            if self.axis is ax.yaxis and share * height > _LINE:
                break
            if self.axis is ax.xaxis and share * width > _DIGIT * (
                3 + max(map(len, _labels(ticks)))
            ):
                break
        return ticks

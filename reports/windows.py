"""An axis that is broken between narrow modes, which would be hairlines on a whole one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from plumbfit.arrays import Array
from plumbfit.digits import to_resolution
from plumbfit.reports import style

MOST_WINDOWS = 5
# A window takes this much of the unit of axis that is its own.
_WIDTH = 0.88


@dataclass(frozen=True, eq=False)
class Windows:
    """Ranges of one unknown, each drawn at its own scale about 0, 1, 2 and so on."""

    low: Array
    high: Array

    @classmethod
    def around(cls, draws: Array) -> Self | None:
        """One for each mode of these draws; or None, if a whole axis would serve."""
        x, run = np.sort(draws), max(len(draws) // 200, 5)
        if len(x) <= 2 * run:
            return None
        span = x[-1 - run // 2] - x[run // 2]
        is_dense = x[run:] - x[:-run] < span / 100
        low, high = _merged(x[:-run][is_dense], x[run:][is_dense])
        low, high = _merged(low - (high - low) / 6, high + (high - low) / 6)
        counts = np.searchsorted(x, high) - np.searchsorted(x, low)
        kept = np.sort(np.argsort(-counts)[: min(MOST_WINDOWS, np.count_nonzero(counts))])
        low, high = low[kept], high[kept]
        if len(kept) < 2 or counts[kept].sum() < 0.85 * len(x) or (high - low).sum() > span / 4:
            return None
        return cls(low, high)

    def edges(self, bins: int) -> Array:
        """Those of so many even bins in each window, as (bins + 1, windows)."""
        return np.linspace(self.low, self.high, bins + 1)

    def on_axis(self, x: Array) -> Array:
        """NaN for a value that is in no window."""
        k = (np.searchsorted(self.low, x, side="right") - 1).clip(min=0)
        share = (x - self.low[k]) / (self.high - self.low)[k]
        return np.where((share >= 0) & (share <= 1), k + _WIDTH * (share - 0.5), np.nan)

    def mark(self, ax: Axes, axis: str) -> None:
        """Shade each window along "x" or "y", and label its middle."""
        span, names = ax.axvspan if axis == "x" else ax.axhspan, []
        for k, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            span(k - _WIDTH / 2, k + _WIDTH / 2, color=style.FAINT, alpha=0.3, lw=0, zorder=0)
            names += to_resolution([(low + high) / 2], high - low, 2)
        style.name_ticks(ax, axis, [name.replace("-", "−") for name in names])
        ax.set(**{f"{axis}lim": (-0.5, len(names) - 0.5)})


def _merged(low: Array, high: Array) -> tuple[Array, Array]:
    """The union of intervals, as others that are apart and in order."""
    low, high = np.sort(low), np.sort(high)
    is_apart = low[1:] > high[:-1]
    return np.r_[low[:1], low[1:][is_apart]], np.r_[high[:-1][is_apart], high[-1:]]

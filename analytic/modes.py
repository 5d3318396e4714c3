"""Find the modes of a density of a few coordinates, and lay out axes that suit them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plumbfit.analytic.axis import Axis
from plumbfit.analytic.grid import LogFunction, Span
from plumbfit.arrays import Array


class _Mode(NamedTuple):
    """A peak of the log density, with its sd along each axis when the others are fixed."""

    height: float
    x: Array
    width: Array


def initial_axes(
    log_density: LogFunction, spans: Sequence[Span], steps: Sequence[float]
) -> tuple[Axis, ...]:
    """Axes with a centre at each mode that has any mass."""
    free = np.array([isinstance(span, tuple) for span in spans])
    spacing = 0.5 * free.sum()
    scan = scanned(spans, spacing)
    if not free.any():
        return tuple(Axis.point(x[0]) for x in scan)
    peaks = _peaks(log_density(*scan))
    starts = np.transpose([x[index] for x, index in zip(scan, peaks, strict=True)])
    modes = sorted(
        (_climb(log_density, x, free * spacing / 4) for x in starts), key=lambda m: -m[0]
    )
    modes = [mode for mode in modes if mode.height >= modes[0].height - 45]
    return tuple(
        _axis_through([(m.x[k], m.width[k]) for m in modes], steps[k])
        if free[k]
        else Axis.point(x[0])
        for k, x in enumerate(scan)
    )


def scanned(spans: Sequence[Span], spacing: float) -> list[Array]:
    """Evenly spaced coordinates that cover each span, with a margin."""
    return [
        np.arange(x[0] - 3, x[1] + 3 + spacing, spacing) if isinstance(x, tuple) else np.array([x])
        for x in spans
    ]


def highest_nearby(values: np.ndarray) -> np.ndarray:
    """The greatest of each entry and its neighbours, diagonal ones included."""
    highest = values.copy()
    for axis in range(values.ndim):
        lines = highest.swapaxes(0, axis)
        lines[1:] = np.maximum(lines[1:], lines[:-1])
        lines[:-1] = np.maximum(lines[:-1], lines[1:])
    return highest


def _peaks(values: Array, most: int = 6) -> tuple[np.ndarray, ...]:
    """The indices of the highest entries that no neighbour exceeds."""
    found = np.flatnonzero(values >= highest_nearby(values))
    return np.unravel_index(found[np.argsort(-values.flat[found])[:most]], values.shape)


def _climb(log_density: LogFunction, x: Array, step: Array) -> _Mode:
    """The mode near `x`, by zooming in on a small window. Fixed axes have a `step` of 0."""
    reach, width = 4 if np.count_nonzero(step) < 3 else 2, np.ones(len(x))
    for _ in range(100):
        window = [
            at + by * np.arange(-reach, reach + 1) if by else np.array([at])
            for at, by in zip(x, step, strict=True)
        ]
        values = log_density(*window)
        best: tuple[Any, ...] = np.unravel_index(values.argmax(), values.shape)
        x, done = np.array([axis[i] for axis, i in zip(window, best, strict=True)]), True
        for k in np.flatnonzero(step):
            line, at = values[(*best[:k], slice(None), *best[k + 1 :])], int(best[k])
            if at in (0, 2 * reach) and line[at] > line[reach] + 1e-6:
                step[k], done = step[k] * 2, False
                continue
            at = min(max(at, 1), 2 * reach - 1)
            drop = 2 * line[at] - line[at - 1] - line[at + 1]
            width[k] = step[k] / np.sqrt(max(drop, 1e-6))
            if drop > 4:
                step[k], done = step[k] / 4, False
        if done:
            break
    return _Mode(float(values[best]), x, width)


def _axis_through(modes: list[tuple[float, float]], step: float) -> Axis:
    """From places and widths. The scale suits the log of a Gamma variable, the usual shape here."""
    centres: list[float] = []
    scales: list[float] = []
    for x, width in modes:
        scale = 7.5 * width / (1 + 2.2 * width)
        if all(np.hypot(x - c, s) > 1.5 * scale for c, s in zip(centres, scales, strict=True)):
            centres.append(float(x))
            scales.append(float(scale))
    reach = [(x, min(width, 3.0) * (10 + 30 * min(width, 1.0))) for x, width in modes]
    low, high = min(x - r for x, r in reach), max(x + r for x, r in reach)
    return Axis(tuple(centres), tuple(scales), low, high, step)

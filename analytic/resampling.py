"""A parameter's marginal on an axis of its own, where the grid is coarse or sheared across it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plumbfit.analytic.axis import Axis
from plumbfit.analytic.grid import Grid, log_sum
from plumbfit.arrays import Array

# Log weights are interpolated down to this far below the greatest.
_DEPTH = 16.0
_MOST_LINES = 20_000


def resampled(grid: Grid, k: int, shift: Callable[..., Array]) -> tuple[Axis, Array]:
    """An axis for x_k + shift(*x), and the log masses on it.

    Each line of the grid along axis k adds a shifted copy of itself. Where one line's shift differs
    from the next by more than their widths, further lines are interpolated between them.
    """
    x, shape = grid.x, grid.log_weight.shape
    moved = np.broadcast_to(shift(*x), shape).take([0], axis=k)
    others = [j for j in range(len(x)) if j != k and np.ptp(moved, axis=j).any()]
    rest = tuple(j for j in range(len(x)) if j != k and j not in others)
    mass = np.exp(grid.log_weight).sum(axis=rest, keepdims=True)
    moved = moved[tuple(slice(1) if j in rest else slice(None) for j in range(len(x)))]
    along, line = (
        np.ix_(*x)[k],
        mass.sum(k, keepdims=True),
    )
    centre = np.sum(mass * along, k, keepdims=True) / (line + 1e-300)
    width = np.sqrt(np.sum(mass * (along - centre) ** 2, k, keepdims=True) / (line + 1e-300))
    own = grid.axes[k]
    axis = _axis_for(along + moved, mass) if moved.any() else replace(own, step=own.step / 4)

    table = np.log(np.maximum(mass, mass.max() * math.exp(-_DEPTH - 2)))
    at = [each[:1] for each in x]
    for j in others:
        steps = np.abs(np.gradient(moved, axis=j)) / (width + 1e-300)
        count = min(
            math.ceil(steps[line > 1e-3 * line.max()].max() / 1.3), _MOST_LINES // line.size + 1
        )
        place = np.arange(0, len(x[j]) - 1 + 1e-9, 1 / max(count, 1))
        at[j] = grid.axes[j].to_x(grid.axes[j].t[0] + grid.axes[j].step * place)
        table = np.moveaxis(_interpolated(np.moveaxis(table, j, -1), place), -1, j)
    moved = np.broadcast_to(shift(*at), [*map(len, at)]).ravel()
    lines = np.moveaxis(table, k, -1).reshape(len(moved), -1)
    matters = lines.max(axis=1) > lines.max() - 12
    points = axis.x - moved[matters, None]
    place = (own.to_t(points) - own.t[0]) / own.step
    logs = _interpolated(lines[matters], place.clip(0, len(own.t) - 1))
    inside = (logs > lines.max() - _DEPTH) & (place >= 0) & (place <= len(own.t) - 1)
    density = np.sum(np.exp(logs) * own.density(points) * inside, axis=0)
    log_mass = np.log(density + 1e-300) + axis.log_spacing
    return axis, log_mass - log_sum(log_mass)


def _axis_for(values: Array, mass: Array) -> Axis:
    kept = mass > 1e-8 * mass.max()
    low, middle, high = np.quantile(
        values[kept], [0.16, 0.5, 0.84], weights=mass[kept], method="inverted_cdf"
    )
    least, most = float(values[kept].min()), float(values[kept].max())
    return Axis((float(middle),), (float(high - low),), least, most, 0.07)


def _interpolated(lines: Array, place: Array) -> Array:
    """Each row at its own places, or all at the same, by the quintic through the nearest six."""
    *shape, length = lines.shape
    windows = np.lib.stride_tricks.sliding_window_view(lines.reshape(-1, length), 6, axis=1)
    coefficients = np.linalg.inv(np.vander(np.arange(6) - 2.5)) @ windows.reshape(-1, 6).T
    first = (place.astype(np.intp) - 2).clip(0, length - 6)
    index, offset = first + (length - 5) * np.arange(len(windows))[:, None], place - first - 2.5
    total = coefficients[0].take(index)
    for row in coefficients[1:]:
        total *= offset
        total += row.take(index)
    return np.asarray(total.reshape(*shape, -1))

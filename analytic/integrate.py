"""The outer rule: integrate a density of a few coordinates, on a grid that is fitted to it.

The density may be sharp, have several modes, or run on in long plateaus. Its log is smooth on
the scale of 1 however many rows there are, so a scan at that step sees every mode. Each is then
located, and the grid is extended and refined until every other node alone gives the same answer.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from plumbfit.analytic.axis import Axis
from plumbfit.arrays import EPS, Array
from plumbfit.errors import InputError

_DEAD = 1e-40  # Ends of an axis with less mass than this are not worth refining.
_REACH = 200.0  # Further than this from the mode, a precision is as good as 0 or infinite.
_MAX_NODES = 6_000_000
_USUAL_ATTEMPTS = 6
_MOST_ROUNDING = 1e-4

# From a vector for each axis to a table of logs, or to what broadcasts to that table.
type LogFunction = Callable[..., Array]
# A fixed coordinate, or a range that holds the modes, give or take a few units.
type Span = float | tuple[float, float]


class Unsettled(InputError):
    """The grid grew too large before it converged."""


class Accuracy(NamedTuple):
    """How fine a grid is to be.

    Attributes:
        step: Of each axis.
        check: How far every other node alone may differ from all of them.
        stride: 2 to keep every other node, whose error is then `check`; or 1 to keep them all,
            whose error is about its square.
    """

    step: float
    check: float
    stride: int

    @classmethod
    def affordable(cls, spans: Sequence[Span]) -> "Accuracy":
        """For the spans of θ, then α and β. Each θ costs a pass over the rows."""
        free = [isinstance(span, tuple) for span in spans]
        if sum(free[:-2]) > 1:
            return cls(0.1, 2.5e-4, 1)
        return cls(0.05, 1e-9 if sum(free) < 3 else 1e-7, 2)

    @property
    def tolerance(self) -> float:
        return self.check if self.stride == 2 else 16 * self.check**2


@dataclass(frozen=True, eq=False)
class Grid:
    """A product of axes, with a weight at each node. The weights sum to one.

    Attributes:
        error: How far a mean from every other node alone is from that of all, in sds.
    """

    axes: tuple[Axis, ...]
    log_weight: Array
    log_integral: float
    accuracy: Accuracy
    error: float

    @property
    def x(self) -> list[Array]:
        return [axis.x for axis in self.axes]

    @property
    def log_spacing(self) -> Array:
        """The log of each node's volume."""
        return _log_volume(self.axes)

    def coordinates(self, indices: Sequence[np.ndarray]) -> Array:
        """A column for each of the nodes that have these indices along the axes."""
        return np.array([axis.x[index] for axis, index in zip(self.axes, indices, strict=True)])

    def log_marginal(self, axis: int) -> Array:
        """The log weights along one axis, summed over the others."""
        table = _along(self.log_weight, axis)
        top = table.max(axis=1)
        return np.asarray(top + np.log(np.exp(table - top[:, None]).sum(axis=1)))

    def nodes(self, means: Sequence[LogFunction] = ()) -> tuple[Array, Array]:
        """The coordinates and log weights of the fewest nodes that keep the accuracy."""
        stride = self.accuracy.stride
        log_weight = self.log_weight[(slice(None, None, stride),) * len(self.axes)]
        x, keep = [axis.x[::stride] for axis in self.axes], np.zeros(log_weight.shape, dtype=bool)
        for terms in (log_weight, *(log_weight + function(*x) for function in means)):
            keep |= terms > terms.max() + np.log(self.accuracy.tolerance / 100)
        coordinates = self.coordinates([stride * index for index in np.nonzero(keep)])
        return coordinates, log_weight[keep] - log_sum(log_weight[keep])


def log_sum(values: Array) -> float:
    """log Σ exp(values)."""
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))


def integrate(
    log_density: LogFunction, spans: Sequence[Span], means: Sequence[LogFunction] = ()
) -> Grid:
    """A grid for the density, on which the functions in `means` have accurate means too."""
    accuracy = Accuracy.affordable(spans)
    axes = _initial_axes(log_density, spans, accuracy.step)
    if all(axis.fixed for axis in axes):
        value = log_density(*(axis.x for axis in axes))
        return Grid(axes, np.zeros_like(value), value.item(), accuracy, 0.0)
    return _settled(log_density, axes, _log_mass(log_density, axes), means, accuracy)


def covering(
    grid: Grid, log_density: LogFunction, means: Sequence[LogFunction], far: Sequence[float]
) -> Grid:
    """The grid, with any more nodes that further means need. They may peak as `far` up as this."""
    if not means:
        return grid
    axes = tuple(axis.reaching(x) for axis, x in zip(grid.axes, far, strict=True))
    same = axes == grid.axes
    log_mass = grid.log_weight + grid.log_integral if same else _log_mass(log_density, axes)
    return _settled(log_density, axes, log_mass, means, grid.accuracy)


def _log_volume(axes: Sequence[Axis]) -> Array:
    return reduce(np.add.outer, (axis.log_spacing for axis in axes))


def _log_mass(log_density: LogFunction, axes: Sequence[Axis]) -> Array:
    return log_density(*(axis.x for axis in axes)) + _log_volume(axes)


def _along(table: Array, axis: int) -> Array:
    """With a row for each node of one axis, and all the other axes as columns."""
    return table.swapaxes(0, axis).reshape(table.shape[axis], -1)


def _settled(
    log_density: LogFunction,
    axes: tuple[Axis, ...],
    log_mass: Array,
    means: Sequence[LogFunction],
    accuracy: Accuracy,
) -> Grid:
    rounding = 0.0
    for attempt in range(60):
        if attempt == _USUAL_ATTEMPTS:
            rounding = _rounding(log_density, axes, log_mass)
        x = [axis.x for axis in axes]
        stack = np.array([log_mass, *(log_mass + function(*x) for function in means)])
        flat = stack.reshape(len(stack), -1)
        tops = flat.max(axis=1, keepdims=True)
        mass = np.exp(np.maximum(flat - tops, -200.0))
        totals = mass.sum(axis=1, keepdims=True)
        mass = (mass / totals).reshape(stack.shape)
        floor = max(rounding, 64 * EPS * float(np.abs(tops).max()))
        reachable = accuracy._replace(check=max(accuracy.check, floor))
        better, errors = zip(
            *(_improved(axis, mass.swapaxes(1, k + 1), reachable) for k, axis in enumerate(axes)),
            strict=True,
        )
        if better == axes:
            log_integral = float(tops[0, 0] + np.log(totals[0, 0]))
            return Grid(axes, log_mass - log_integral, log_integral, accuracy, 4 * max(errors))
        axes = better
        if math.prod(len(a.x) for a in axes) > _MAX_NODES or any(
            a.high - a.low > 1e11 for a in axes
        ):
            break
        log_mass = _log_mass(log_density, axes)
    raise Unsettled(
        "The posterior of α and β is improper, or too nearly so to integrate. "
        "Give them hyperpriors with lighter tails, such as LogNormal."
    )


def _rounding(log_density: LogFunction, axes: Sequence[Axis], log_mass: Array) -> float:
    """The noise in the log density near its peak, which no finer grid can get under.

    It shows in high differences over steps so short that the density itself is a polynomial.
    """
    index = np.unravel_index(log_mass.argmax(), log_mass.shape)
    peak, noise = [axis.x[i : i + 1] for axis, i in zip(axes, index, strict=True)], 0.0
    for k in (k for k, axis in enumerate(axes) if not axis.fixed):
        near = log_density(*peak[:k], peak[k] + 1e-3 * np.arange(16), *peak[k + 1 :]).ravel()
        noise = max(noise, float(np.abs(np.diff(near, 6)).max()) / 16)
        if noise > max(_MOST_ROUNDING, 64 * EPS * float(np.abs(near).max())):
            raise InputError(
                "Rounding swamps the posterior of the noise, as the terms are nearly collinear. "
                "Centre x, as center(x) does, and write a polynomial as powers(x, M)."
            )
    return noise


def _improved(axis: Axis, mass: Array, accuracy: Accuracy) -> tuple[Axis, float]:
    """A better axis for `mass[function, node on this axis, …]`, or the same one; and its error."""
    if axis.fixed:
        return axis, 0.0
    mass = mass.reshape(*mass.shape[:2], -1)
    marginal = mass.sum(axis=2)
    below, above = marginal[:, [0, -1]].max(axis=0) > 1e-4 * accuracy.tolerance
    if below or above:
        return axis.extended(bool(below), bool(above)), math.inf
    # Even nodes less odd ones. The first moment shows an error that the total hides by symmetry.
    nodes = np.arange(len(axis.x))
    sign = 1.0 - 2 * (nodes % 2)
    offset = nodes - (marginal @ nodes)[:, None]
    sd = np.sqrt((marginal * offset**2).sum(axis=1, keepdims=True))
    tests = np.empty((len(mass), 2, len(nodes)))
    tests[:, 0], tests[:, 1] = sign, sign * offset / (4 * sd + 1)
    errors = np.abs(tests @ mass).sum(axis=2).max(axis=1)
    alive, error = marginal.max(axis=0) > _DEAD, float(errors.max())
    if error > accuracy.check:
        padded = np.pad(mass[errors.argmax()], ((12, 12), (0, 0)))
        roughest = np.abs(np.diff(padded, 24, axis=0)).sum(axis=1).argmax()
        return axis.refined_at(int(roughest), alive), error
    # On a plateau the density is smooth but the Gaussians that it mixes still change. Nodes h apart
    # in log precision leave a ripple in their CDF of about the density times exp(-π² / h).
    spacing = np.exp(axis.log_spacing)
    ripple = marginal[0] / spacing * np.exp(-(np.pi**2) / (accuracy.stride * spacing))
    ripple[np.abs(axis.x - axis.centres[0]) > _REACH] = 0.0
    if ripple.max() > 10 * accuracy.tolerance:
        return axis.refined_at(int(ripple.argmax()), alive), error
    return axis, error


class _Mode(NamedTuple):
    """A peak of the log density, with its sd along each axis when the others are fixed."""

    height: float
    x: Array
    width: Array


def _initial_axes(log_density: LogFunction, spans: Sequence[Span], step: float) -> tuple[Axis, ...]:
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
        _axis_through([(m.x[k], m.width[k]) for m in modes], step) if free[k] else Axis.point(x[0])
        for k, x in enumerate(scan)
    )


def scanned(spans: Sequence[Span], spacing: float) -> list[Array]:
    """Evenly spaced coordinates that cover each span, with a margin."""
    return [
        np.arange(x[0] - 3, x[1] + 3 + spacing, spacing) if isinstance(x, tuple) else np.array([x])
        for x in spans
    ]


def _peaks(values: Array, most: int = 6) -> tuple[np.ndarray, ...]:
    """The indices of the highest entries that no neighbour exceeds."""
    highest = values.copy()
    for axis in range(values.ndim):
        lines = highest.swapaxes(0, axis)
        lines[1:] = np.maximum(lines[1:], lines[:-1])
        lines[:-1] = np.maximum(lines[:-1], lines[1:])
    found = np.flatnonzero(values >= highest)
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

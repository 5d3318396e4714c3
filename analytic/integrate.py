"""Integrate a density over (a, b) = (log α, log β) on a grid that is fitted to it.

The density may be sharp, have several modes, or run on in long plateaus. Its log is smooth on
the scale of 1 however many rows there are, so a scan at that step sees every mode. Each is then
located, and the grid is extended and refined until every other node alone gives the same answer.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plumbfit.analytic.axis import STEP, Axis
from plumbfit.arrays import EPS, Array
from plumbfit.errors import InputError

TOLERANCE = 1e-9
_NEGLIGIBLE = 1e-13
_DEAD = 1e-40  # Ends of an axis with less mass than this are not worth refining.
_REACH = 200.0  # Further than this from the mode, a precision is as good as 0 or infinite.
_MAX_NODES = 4_000_000
_USUAL_ATTEMPTS = 6
_MOST_ROUNDING = 1e-4

# From vectors of a and b to the table of log densities.
type LogDensity = Callable[[Array, Array], Array]
# The log of a function whose mean must be accurate too, on a column of a and a row of b.
type Tilt = Callable[[Array, Array], Array]
type Span = float | tuple[float, float]


@dataclass(frozen=True, eq=False)
class Grid:
    """A settled grid. `log_weight[i, j]` belongs to (a.x[i], b.x[j]); the weights sum to one."""

    a: Axis
    b: Axis
    log_weight: Array
    log_integral: float

    @property
    def log_spacing(self) -> Array:
        """The log of each node's area."""
        return self.a.log_spacing[:, None] + self.b.log_spacing

    def nodes(self, tilts: Sequence[Tilt] = ()) -> tuple[Array, Array, Array]:
        """a, b and log weight of the fewest nodes that keep the tolerance, for the tilts too."""
        a, b, log_weight = self.a.x[::2], self.b.x[::2], self.log_weight[::2, ::2]
        log_weight = log_weight - log_sum(log_weight)
        keep = np.zeros(log_weight.shape, dtype=bool)
        for tilted in (log_weight, *(log_weight + tilt(a[:, None], b) for tilt in tilts)):
            keep |= tilted > tilted.max() + np.log(TOLERANCE / 100)
        j, i = np.nonzero(keep.T)
        return a[i], b[j], log_weight[i, j] - log_sum(log_weight[i, j])


def log_sum(values: Array) -> float:
    """log Σ exp(values)."""
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))


def integrate(log_density: LogDensity, a: Span, b: Span, tilts: Sequence[Tilt] = ()) -> Grid:
    """Each span is a fixed value, or a range that holds the modes, give or take a few units."""
    first, second = _initial_axes(log_density, (a, b))
    return _settled(log_density, first, second, _log_mass(log_density, first, second), tilts)


def covering(grid: Grid, log_density: LogDensity, tilts: Sequence[Tilt], far: Array) -> Grid:
    """The grid, with any more nodes that further tilts need. They may peak as `far` up as this."""
    a, b = grid.a.reaching(far[0]), grid.b.reaching(far[1])
    same = (a, b) == (grid.a, grid.b)
    log_mass = grid.log_weight + grid.log_integral if same else _log_mass(log_density, a, b)
    return _settled(log_density, a, b, log_mass, tilts)


def _log_mass(log_density: LogDensity, a: Axis, b: Axis) -> Array:
    return log_density(a.x, b.x) + a.log_spacing[:, None] + b.log_spacing


def _settled(
    log_density: LogDensity, a: Axis, b: Axis, log_mass: Array, tilts: Sequence[Tilt]
) -> Grid:
    rounding = 0.0
    for attempt in range(60):
        if attempt == _USUAL_ATTEMPTS:
            rounding = _rounding(log_density, a, b, log_mass)
        stack = np.array([log_mass, *(log_mass + tilt(a.x[:, None], b.x) for tilt in tilts)])
        tops = stack.max(axis=(1, 2), keepdims=True)
        mass = np.exp(np.maximum(stack - tops, -200.0))
        totals = mass.sum(axis=(1, 2), keepdims=True)
        mass /= totals
        tolerance = max(TOLERANCE, rounding, 64 * EPS * float(np.abs(tops).max()))
        better = _improved(a, mass, tolerance), _improved(b, mass.swapaxes(1, 2), tolerance)
        if better == (a, b):
            log_integral = float(tops.flat[0] + np.log(totals.flat[0]))
            return Grid(a, b, log_mass - log_integral, log_integral)
        a, b = better
        if len(a.x) * len(b.x) > _MAX_NODES or max(a.high - a.low, b.high - b.low) > 1e11:
            break
        log_mass = _log_mass(log_density, a, b)
    raise InputError(
        "The posterior of α and β is improper, or too nearly so to integrate. "
        "Give them hyperpriors with lighter tails, such as LogNormal."
    )


def _rounding(log_density: LogDensity, a: Axis, b: Axis, log_mass: Array) -> float:
    """The noise in the log density near its peak, which no finer grid can get under.

    It shows in high differences over steps so short that the density itself is a polynomial.
    """
    i, j = np.unravel_index(log_mass.argmax(), log_mass.shape)
    near = log_density(a.x[i : i + 1], b.x[j] + 1e-3 * np.arange(16) * (not b.fixed))
    noise = float(np.abs(np.diff(near, 6)).max()) / 16
    if noise > max(_MOST_ROUNDING, 64 * EPS * float(np.abs(near).max())):
        raise InputError(
            "Rounding swamps the posterior of the noise, as the terms are nearly collinear. "
            "Centre x, as center(x) does, and write a polynomial as powers(x, M)."
        )
    return noise


def _improved(axis: Axis, mass: Array, tolerance: float) -> Axis:
    """A better axis for `mass[tilt, node on this axis, node on the other]`, or the same one."""
    if axis.fixed:
        return axis
    marginal = mass.sum(axis=2)
    below, above = marginal[:, [0, -1]].max(axis=0) > _NEGLIGIBLE
    if below or above:
        return axis.extended(bool(below), bool(above))
    # Even nodes less odd ones. The first moment shows an error that the total hides by symmetry.
    nodes = np.arange(len(axis.x))
    sign = 1.0 - 2 * (nodes % 2)
    offset = nodes - (marginal @ nodes)[:, None]
    sd = np.sqrt((marginal * offset**2).sum(axis=1, keepdims=True))
    tests = np.stack([np.broadcast_to(sign, offset.shape), sign * offset / (4 * sd + 1)], axis=1)
    errors = np.abs(tests @ mass).sum(axis=2).max(axis=1)
    alive = marginal.max(axis=0) > _DEAD
    if errors.max() > tolerance:
        padded = np.pad(mass[errors.argmax()], ((12, 12), (0, 0)))
        roughest = np.abs(np.diff(padded, 24, axis=0)).sum(axis=1).argmax()
        return axis.refined_at(int(roughest), alive)
    # On a plateau the density is smooth but the Gaussians that it mixes still change. Nodes h apart
    # in log precision leave a ripple in their CDF of about the density times exp(-π² / h).
    spacing = np.exp(axis.log_spacing)
    ripple = marginal[0] / spacing * np.exp(-(np.pi**2) / (2 * spacing))
    ripple[np.abs(axis.x - axis.centres[0]) > _REACH] = 0.0
    return axis.refined_at(int(ripple.argmax()), alive) if ripple.max() > 10 * tolerance else axis


def _initial_axes(log_density: LogDensity, spans: tuple[Span, Span]) -> list[Axis]:
    """Axes with a centre at each mode that has any mass."""
    free = np.array([isinstance(span, tuple) for span in spans])
    if not free.any():
        return [Axis.point(span) for span in spans if not isinstance(span, tuple)]
    step = 0.5 * free.sum()
    scan = [
        np.arange(span[0] - 3, span[1] + 3 + step, step)
        if isinstance(span, tuple)
        else np.array([span])
        for span in spans
    ]
    starts = [np.array([scan[0][i], scan[1][j]]) for i, j in _peaks(log_density(*scan))]
    modes = sorted((_climb(log_density, x, free * step / 4) for x in starts), key=lambda m: -m[0])
    modes = [mode for mode in modes if mode[0] >= modes[0][0] - 45]
    return [
        _axis_through([(mode[1][k], mode[2][k]) for mode in modes])
        if free[k]
        else Axis.point(scan[k][0])
        for k in range(2)
    ]


def _peaks(values: Array, most: int = 6) -> list[tuple[int, int]]:
    """The highest entries that no neighbour exceeds."""
    padded = np.full((values.shape[0] + 2, values.shape[1] + 2), -np.inf)
    padded[1:-1, 1:-1] = values
    rows = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    i, j = np.nonzero(values >= np.maximum(np.maximum(rows[:, :-2], rows[:, 2:]), rows[:, 1:-1]))
    return [(int(i[k]), int(j[k])) for k in np.argsort(-values[i, j])[:most]]


def _climb(log_density: LogDensity, x: Array, step: Array) -> tuple[float, Array, Array]:
    """The height, place and widths of the mode near `x`, by zooming in on a small window."""
    reach, width = 4, np.ones(2)
    for _ in range(100):
        window = [
            x[k] + step[k] * np.arange(-reach, reach + 1) if step[k] else x[k : k + 1]
            for k in range(2)
        ]
        values = log_density(*window)
        i, j = divmod(int(values.argmax()), values.shape[1])
        x, done = np.array([window[0][i], window[1][j]]), True
        for k, (line, at) in enumerate([(values[:, j], i), (values[i], j)]):
            if not step[k]:
                continue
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
    return float(values[i, j]), x, width


def _axis_through(modes: list[tuple[float, float]]) -> Axis:
    """The scale suits the log of a Gamma variable of that width, the usual shape here."""
    centres: list[float] = []
    scales: list[float] = []
    for x, width in modes:
        scale = 0.375 / STEP * width / (1 + 2.2 * width)
        if all(np.hypot(x - c, s) > 1.5 * scale for c, s in zip(centres, scales, strict=True)):
            centres.append(float(x))
            scales.append(float(scale))
    reach = [(x, min(width, 3.0) * (10 + 30 * min(width, 1.0))) for x, width in modes]
    return Axis(
        tuple(centres), tuple(scales), min(x - r for x, r in reach), max(x + r for x, r in reach)
    )

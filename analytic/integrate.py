"""The outer rule: integrate a density of a few coordinates, on a grid that is fitted to it.

The density may be sharp, have several modes, or run on in long plateaus. Its log is smooth on the
scale of 1 however many rows there are, so a scan with a step of about that sees every mode. Each is
then located, and the grid is extended and refined until coarser ones give the same answer.
"""

import math
from collections.abc import Sequence

import numpy as np

from plumbfit.analytic.axis import Axis
from plumbfit.analytic.grid import UNSEEN, Accuracy, Grid, LogFunction, Span, log_volume
from plumbfit.analytic.modes import highest_nearby, initial_axes
from plumbfit.arrays import EPS, Array
from plumbfit.errors import InputError

_DEAD = 1e-40  # Ends of an axis with less mass than this are not worth refining.
_REACH = 200.0  # Further than this from the mode, a precision is as good as 0 or infinite.
_MAX_NODES = 6_000_000
_USUAL_ATTEMPTS = 6
_MOST_ROUNDING = 1e-4


class Unsettled(InputError):
    """The grid grew too large before it converged."""


def integrate(
    log_density: LogFunction,
    spans: Sequence[Span],
    means: Sequence[LogFunction] = (),
    finer: int | None = None,
) -> Grid:
    """A grid for the density, on which the functions in `means` have accurate means too.

    The axis `finer` gets nodes under a third of an sd apart.
    """
    accuracy = Accuracy.affordable(spans)
    steps = [0.06 / accuracy.stride if k == finer else accuracy.step for k in range(len(spans))]
    axes = initial_axes(log_density, spans, steps)
    if all(axis.fixed for axis in axes):
        value = log_density(*(axis.x for axis in axes))
        return Grid(axes, np.zeros_like(value), value.item(), accuracy, 0.0)
    return _settled(log_density, axes, None, means, accuracy)


def covering(
    grid: Grid, log_density: LogFunction, means: Sequence[LogFunction], far: Sequence[float]
) -> Grid:
    """The grid, with any more nodes that further means need. They may peak as `far` up as this."""
    if not means:
        return grid
    if not grid.accuracy.is_fine:
        far = [
            x if _matters(grid, log_density, means, k, x) else -np.inf for k, x in enumerate(far)
        ]
    axes = tuple(axis.reaching(x) for axis, x in zip(grid.axes, far, strict=True))
    log_mass = grid.log_weight + grid.log_integral if axes == grid.axes else None
    return _settled(log_density, axes, log_mass, means, grid.accuracy)


def _matters(
    grid: Grid, log_density: LogFunction, means: Sequence[LogFunction], k: int, far: float
) -> bool:
    """Whether any mean gains from a coordinate beyond axis k, by a glance along the other axes."""
    if far <= grid.x[k][-1]:
        return False
    x = [np.array([far]) if j == k else each[::2] for j, each in enumerate(grid.x)]
    there, here = log_density(*x), grid.log_weight + grid.log_integral - grid.log_spacing
    gaps = ((here + mean(*grid.x)).max() - (there + mean(*x)).max() for mean in means)
    return bool(min(gaps) < 2 * grid.accuracy.depth)


def _log_masses(
    log_density: LogFunction,
    axes: Sequence[Axis],
    log_mass: Array | None,
    means: Sequence[LogFunction],
    depth: float,
) -> Array:
    """A table for the density and one for each mean, from any `log_mass` that is at hand.

    With a finite `depth`, the density is followed outwards from every other θ until it is that low.
    """
    x, volume = [axis.x for axis in axes], log_volume(axes)
    factors = [np.zeros(()), *(function(*x) for function in means)]
    if depth == math.inf:
        log_mass = log_density(*x) + volume if log_mass is None else log_mass
        return np.array([log_mass + factor for factor in factors])
    if log_mass is None:
        where = np.zeros(volume.shape[:-2], dtype=bool)
        where[(slice(None, None, 2),) * where.ndim] = True
        log_mass = log_density(*x, where=where) + volume
    while True:
        stack = np.array([log_mass + factor for factor in factors])
        heights = stack.max(axis=(-2, -1))
        tops = heights.max(axis=tuple(range(1, heights.ndim)), keepdims=True)
        matters = (heights > tops - depth).any(axis=0)
        where = (highest_nearby(matters) > 0) & (heights[0] < UNSEEN / 2)
        if not where.any():
            return stack
        log_mass = np.maximum(log_mass, log_density(*x, where=where) + volume)


def _settled(
    log_density: LogFunction,
    axes: tuple[Axis, ...],
    log_mass: Array | None,
    means: Sequence[LogFunction],
    accuracy: Accuracy,
) -> Grid:
    rounding = 0.0
    for attempt in range(60):
        stack = _log_masses(log_density, axes, log_mass, means, accuracy.depth)
        log_mass = stack[0]
        if attempt == _USUAL_ATTEMPTS:
            rounding = _rounding(log_density, axes, log_mass)
        flat = stack.reshape(len(stack), -1)
        tops = flat.max(axis=1, keepdims=True)
        mass = np.exp(np.maximum(flat - tops, -200.0))
        totals = mass.sum(axis=1, keepdims=True)
        mass = (mass / totals).reshape(stack.shape)
        floor = max(rounding, 64 * EPS * float(np.abs(tops).max()))
        reachable = accuracy._replace(tolerance=max(accuracy.tolerance, floor))
        better, errors = zip(
            *(_improved(axis, mass.swapaxes(1, k + 1), reachable) for k, axis in enumerate(axes)),
            strict=True,
        )
        if better == axes:
            log_integral = float(tops[0, 0] + np.log(totals[0, 0]))
            return Grid(axes, log_mass - log_integral, log_integral, accuracy, max(errors))
        axes = better
        if math.prod(len(a.x) for a in axes) > _MAX_NODES or any(
            a.high - a.low > 1e11 for a in axes
        ):
            break
        log_mass = None
    raise Unsettled(
        "The quadrature did not converge, as the posterior is improper or nearly so. Give α, β and "
        "any other unknowns hyperpriors with lighter tails, such as LogNormal."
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
    on_edge = accuracy.tolerance * (1e-4 if accuracy.is_fine else 2e-3)
    below, above = marginal[:, [0, -1]].max(axis=0) > on_edge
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
    if not accuracy.is_fine:
        errors = np.maximum(_extrapolated(mass), errors**2 / 2)
    alive, error = marginal.max(axis=0) > _DEAD, float(errors.max())
    if error > accuracy.tolerance:
        padded = np.pad(mass[errors.argmax()], ((12, 12), (0, 0)))
        roughest = np.abs(np.diff(padded, 24, axis=0)).sum(axis=1).argmax()
        return axis.refined_at(int(roughest), alive), error
    # On a plateau the density is smooth but the Gaussians that it mixes still change. Nodes h apart
    # in log precision leave a ripple in their CDF of about the density times exp(-π² / h).
    spacing = np.exp(axis.log_spacing)
    ripple = marginal[0] / spacing * np.exp(-(np.pi**2) / (accuracy.stride * spacing))
    ripple[np.abs(axis.x - axis.centres[0]) > _REACH] = 0.0
    if accuracy.is_fine and ripple.max() > 10 * accuracy.tolerance:
        return axis.refined_at(int(ripple.argmax()), alive), error
    return axis, error


def _extrapolated(mass: Array) -> Array:
    """The error of all the nodes of an axis, for each function in `mass[function, node, rest]`.

    A rule whose nodes are h apart errs by the function's amplitude at the period h, which falls as
    C q^(1/h). So the amplitudes at two and at four steps give that at one. They are measured node
    by node, so that a broad peak cannot hide a small, sharp edge.
    """
    lag = np.subtract.outer(*[np.arange(mass.shape[1])] * 2)
    window = np.exp(-(lag**2) / 12) / math.sqrt(12 * math.pi)
    two = 2 * np.abs(window * np.cos(np.pi * lag) @ mass).sum(axis=2)
    four = 2 * np.hypot(*(window * f(np.pi * lag / 2) @ mass for f in (np.cos, np.sin))).sum(axis=2)
    return np.asarray(np.sum(two * np.minimum(two / (four + 1e-300), 1.0) ** 2, axis=1))

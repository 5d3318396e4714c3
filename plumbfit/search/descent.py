"""Levenberg and Marquardt's method, from many starts at once and within the ranges."""

from typing import NamedTuple

import numpy as np

from plumbfit.arrays import EPS, Array, blocks
from plumbfit.search.profile import Profile

# Each round tries these multiples of the damping.
_TRIALS = np.array([1 / 30, 1.0, 30.0])
_ROUNDS = 80
# A start has arrived once a full step would move it by under this many sds, squared.
_ARRIVED = 1e-4


class Points(NamedTuple):
    """Coordinates (K, d), the rss at each, and JᵀJ there, for the Jacobian J of the residuals."""

    x: Array
    rss: Array
    gram: Array

    def picked(self, which: np.ndarray | slice) -> "Points":
        return Points(*(part[which] for part in self))

    def joined(self, other: "Points") -> "Points":
        return Points(*map(np.concatenate, zip(self, other, strict=True)))


def descend(profile: Profile, starts: Array, moving: np.ndarray) -> Points:
    """The local minimum below each start. Only the unknowns that are `moving` do."""
    parts = blocks(len(starts), len(profile) * (starts.shape[1] + 3), 1 << 22)
    found = [_descend(profile, starts[part].copy(), moving) for part in parts]
    return Points(*map(np.concatenate, zip(*found, strict=True)))


def polish(profile: Profile, x: Array, moving: np.ndarray) -> Array:
    """One minimum to nearly all of its digits, by Gauss-Newton steps with central differences."""
    x, last = x[None].copy(), np.inf
    nudge = 10 * _first_nudges(profile, x)
    for _ in range(200):
        residuals, above = _slopes(profile, x, nudge, moving)
        jacobian = (above + _slopes(profile, x, -nudge, moving)[1]) / 2
        gram, rss = jacobian @ jacobian.mT, np.vecdot(residuals, residuals)
        nudge = _nudges(profile, x, gram, 3e-6)
        step = _steps(
            profile, x, gram, np.matvec(jacobian, residuals), rss, np.full((1, 1), 1e-15)
        )[:, 0]
        size = float(np.linalg.norm(np.vecmat(step, jacobian)))
        trials = (x + step * np.array([[1], [0.5], [0.1]])).clip(*profile.ranges.ends)
        is_lower = profile.rss(trials) <= rss + 4 * np.sqrt(rss * profile.rounding)
        if not is_lower.any() or (size >= last and size**2 < 1e-10 * rss[0] + profile.rounding):
            break
        x, last = trials[[is_lower.argmax()]], size
    return np.asarray(x[0])


def _descend(profile: Profile, x: Array, moving: np.ndarray) -> Points:
    count, d = x.shape
    rss, gram, damping = np.empty(count), np.empty((count, d, d)), np.full(count, 1e-3)
    nudge, active = _first_nudges(profile, x), np.arange(count)
    for done in range(_ROUNDS):
        at = x[active]
        residuals, jacobian = _slopes(profile, at, nudge[active], moving)
        rss[active] = now = np.vecdot(residuals, residuals)
        gram[active] = products = jacobian @ jacobian.mT
        gradient = np.matvec(jacobian, np.where(np.isfinite(now)[:, None], residuals, 0.0))
        nudge[active] = _nudges(profile, at, products, 1e-7)
        tried = np.column_stack([np.outer(damping[active], _TRIALS), np.full(len(at), 1e-12)])
        steps = _steps(profile, at, products, gradient, now, tried)
        gain = -np.vecdot(steps[:, -1], gradient)
        going = (gain > _ARRIVED * now / len(profile) + profile.rounding) & (damping[active] < 1e7)
        if done > 3:  # Give up on those that cannot catch up at their pace, and on twins.
            going &= now - (_ROUNDS - done) * gain < rss.min() * (1 + 100 / len(profile)) * 1.01
        if 1 < count <= 200 and done:
            is_twin = going & near_a_better(Points(x, rss, gram), len(profile), 0.5)[active]
            going, rss[active[is_twin]] = going & ~is_twin, np.inf  # It is at no minimum.
        active, at, now = active[going], at[going], now[going]
        if not len(active):
            break
        trials = (at[:, None] + steps[going, :-1]).clip(*profile.ranges.ends)
        found = profile.rss(trials.reshape(-1, d)).reshape(len(at), -1)
        best, each = found.argmin(axis=1), np.arange(len(at))
        is_lower = found[each, best] < now
        x[active[is_lower]], rss[active[is_lower]] = (
            trials[each, best][is_lower],
            found[each, best][is_lower],
        )
        damping[active] = np.maximum(
            damping[active] * np.where(is_lower, _TRIALS[best] / 2, 2e4), 1e-12
        )
    return Points(x, rss, gram)


def near_a_better(points: Points, n: int, sds: float) -> np.ndarray:
    """Which points have another within so many sds, by the measure of each, that fits better."""
    x, rss, gram = points
    gaps = x[:, None] - x
    with np.errstate(all="ignore"):
        squares = np.vecdot(gaps @ gram, gaps) * (n / rss[:, None])
    rank = np.argsort(np.argsort(rss, kind="stable"))
    is_flat = np.linalg.diagonal(gram) == 0  # There, a distance says nothing.
    differs = ((gaps != 0) & is_flat[:, None]).any(axis=2)
    return np.asarray(
        ((np.fmax(squares, squares.T) < sds**2) & ~differs & (rank < rank[:, None])).any(axis=1)
    )


def _slopes(profile: Profile, x: Array, nudge: Array, moving: np.ndarray) -> tuple[Array, Array]:
    """The residuals (K, N), and their derivatives (K, d, N) by a step that stays in the ranges."""
    (low, high), axes = profile.ranges.ends, np.flatnonzero(moving)
    nudge = np.where((x + nudge > high) | (x + nudge < low), -nudge, nudge)
    places = np.repeat(x[:, None], len(axes) + 1, axis=1)
    places[:, np.arange(1, len(axes) + 1), axes] += nudge[:, axes]
    found = profile.residuals(places.reshape(-1, x.shape[1])).reshape(len(x), len(axes) + 1, -1)
    jacobian = np.zeros((*x.shape, len(profile)))
    with np.errstate(all="ignore"):
        jacobian[:, axes] = (found[:, 1:] - found[:, :1]) / ((x + nudge) - x)[:, axes, None]
        jacobian[~(np.vecdot(jacobian, jacobian) < 1e300)] = 0.0
    return found[:, 0], jacobian


def _first_nudges(profile: Profile, x: Array) -> Array:
    """A range can be far wider than the value that it holds."""
    width = profile.ranges.width
    return np.asarray(1e-8 * np.minimum(width, 1e3 * np.abs(x) + 1e-6 * width))


def _nudges(profile: Profile, x: Array, gram: Array, share: float) -> Array:
    """Steps that change the residuals by this share of y."""
    wanted = share * profile.size / (np.sqrt(np.linalg.diagonal(gram)) + 1e-100 * profile.size)
    return np.asarray(
        np.maximum(np.minimum(wanted, 10 * share * profile.ranges.width), 64 * EPS * np.abs(x))
    )


def _steps(
    profile: Profile, x: Array, gram: Array, gradient: Array, rss: Array, damping: Array
) -> Array:
    """A step (K, T, d) for each of T dampings. An unknown at an end that it would pass stays."""
    (low, high), diagonal = profile.ranges.ends, np.linalg.diagonal(gram)
    is_free = ~(((x <= low) & (gradient > 0)) | ((x >= high) & (gradient < 0))) & (diagonal > 0)
    scale = is_free / np.sqrt(diagonal + 1e-300)
    # In units of each column's length. One that is very short is damped by its range instead.
    floor = np.minimum(np.minimum(rss, 1e280)[:, None] * (scale / profile.ranges.width) ** 2, 1e12)
    added = damping[..., None] * (1 + floor[:, None])
    matrix = (gram * scale[:, None] * scale[..., None])[:, None] + added[..., None] * np.eye(
        x.shape[1]
    )
    return np.asarray(
        -np.linalg.solve(matrix, (gradient * scale)[:, None, :, None])[..., 0] * scale[:, None]
    )

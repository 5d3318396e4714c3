"""The separate modes of a curve's posterior."""

from typing import NamedTuple, Self

import numpy as np

from plumbfit.analytic.nonlinear.lattice import Lattice
from plumbfit.arrays import Array


class Modes(NamedTuple):
    """The likeliest first. Each gap between two places where the curve jumps counts as one.

    Attributes:
        mean, sd: Of each of the curve's unknowns within each mode, as (G, d).
        gaps: By the number of an unknown in which the curve jumps, the two ends of its gaps.
    """

    probability: Array
    mean: Array
    sd: Array
    gaps: dict[int, tuple[Array, Array]]

    @classmethod
    def of(cls, lattice: Lattice, least: float) -> Self:
        layout, space = lattice.layout, lattice.layout.space
        (patch, t), jumping = layout.t(lattice.keys), list(space.places)
        labels = np.column_stack([_summits(lattice)[patch], np.floor(t[:, jumping])]).astype(int)
        kinds, which = np.unique(labels, axis=0, return_inverse=True)
        probability = np.bincount(which, lattice.mass)
        order = np.argsort(-probability, kind="stable")[: max(np.sum(probability >= least), 1)]
        theta = space.integrand.reducer.values(space.integrand.theta(lattice.values.outer))
        weight = (which == order[:, None]) * lattice.mass / probability[order, None]
        mean = weight @ theta
        variance, gaps = np.vecmat(weight, (theta - mean[:, None]) ** 2), {}
        for axis, gap in zip(jumping, kinds[order, 1:].T, strict=True):
            k, places = space.columns[axis], space.places[axis]
            gaps[k] = places[gap], places[gap + 1]
            variance[:, k] += (np.diff(places)[gap] * layout.step[kinds[order, 0], axis]) ** 2 / 12
        return cls(probability[order], mean, np.sqrt(variance), gaps)


def _summits(lattice: Lattice) -> np.ndarray:
    """For each patch, the highest that it reaches with no real dip in the likelihood between."""
    patches, patch, x = lattice.layout.patches, lattice.patch, lattice.values.x
    height, count = lattice.values.log_mass - lattice.values.log_volume, len(patches)
    peaks, passes = np.full(count, -np.inf), np.full((count, count), -np.inf)
    np.maximum.at(peaks, patch, height)
    for k, (i, j) in enumerate(lattice.edges if count > 1 else ()):
        widest = np.zeros(count)
        np.maximum.at(widest, patch[i], (x[j, k] - x[i, k]) * (height[i] > peaks[patch[i]] - 1))
        for face, sign in ((patches.low[patch, k], -1), (patches.high[patch, k], 1)):
            near = np.flatnonzero(
                (np.abs(x[:, k] - face) < widest[patch]) & (height > peaks[patch] - 1)
            )
            near = near[~np.isin(face[near], patches.space.ranges.ends[:, k])]
            beyond = x[near].copy()
            beyond[:, k] = np.nextafter(face[near], sign * np.inf)
            np.maximum.at(passes, (patch[near], patches.containing(beyond)), height[near])
    passes[peaks <= peaks[:, None]] = -np.inf
    summit = np.where(np.isfinite(passes.max(axis=1)), passes.argmax(axis=1), np.arange(count))
    for _ in range(count.bit_length()):
        summit = summit[summit]
    return np.asarray(summit)

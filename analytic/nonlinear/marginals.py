"""The marginal posterior of each θ, from a lattice."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.interface import Marginals
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.nonlinear.lattice import Lattice
from plumbfit.analytic.nonlinear.smoothing import Smoothing
from plumbfit.arrays import Array


@dataclass(frozen=True, eq=False)
class Linked:
    """The distribution of `link.value(u)`, where the coordinate u is a mixture."""

    coordinate: Mixture
    link: Link
    mean: Array
    sd: Array

    def cdf(self, x: ArrayLike) -> Array:
        below = self.coordinate.cdf(self.link.coordinate(np.asarray(x, dtype=np.float64)))
        return below if self.link.power > 0 else 1 - below

    def logpdf(self, x: ArrayLike) -> Array:
        at = np.asarray(x, dtype=np.float64)
        u, (low, high) = self.link.coordinate(at), self.link.support or (0.0, np.inf)
        log_density = self.coordinate.logpdf(u) - self.link.log_slope(u)
        return np.where((low < at) & (at < high), log_density, -np.inf)

    def quantile(self, p: ArrayLike) -> Array:
        p = np.asarray(p, dtype=np.float64)
        return self.link.value(self.coordinate.quantile(p if self.link.power > 0 else 1 - p))


@dataclass(frozen=True, eq=False)
class Histogram:
    """A density that is level between its `edges`, with these probabilities `below` them."""

    edges: Array
    below: Array

    @classmethod
    def of(cls, low: Array, high: Array, mass: Array) -> Self:
        """From cells that may overlap."""
        cells, which = np.unique(low + 1j * high, return_inverse=True)
        edges, density = np.union1d(low, high), np.bincount(which, mass) / (cells.imag - cells.real)
        first, last = np.searchsorted(edges, [cells.real, cells.imag])
        counts = last - first
        bins = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts - first, counts)
        masses = np.bincount(bins, np.repeat(density, counts), len(edges) - 1) * np.diff(edges)
        return cls(edges, np.cumulative_sum(masses, include_initial=True) / masses.sum())

    @cached_property
    def mean(self) -> Array:
        return np.array([np.diff(self.below) @ (self.edges[1:] + self.edges[:-1]) / 2])

    @property
    def sd(self) -> Array:
        middles, widths = (self.edges[1:] + self.edges[:-1]) / 2, np.diff(self.edges)
        return np.sqrt([np.diff(self.below) @ ((middles - self.mean) ** 2 + widths**2 / 12)])

    def cdf(self, x: ArrayLike) -> Array:
        return np.atleast_1d(np.interp(np.asarray(x, dtype=np.float64), self.edges, self.below))

    def logpdf(self, x: ArrayLike) -> Array:
        density = np.pad(np.diff(self.below) / np.diff(self.edges), 1)
        with np.errstate(divide="ignore"):
            return np.atleast_1d(np.log(density[np.searchsorted(self.edges, np.asarray(x))]))

    def quantile(self, p: ArrayLike) -> Array:
        return np.atleast_1d(np.interp(np.asarray(p, dtype=np.float64), self.below, self.edges))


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


def of_theta(lattice: Lattice, smoothing: Smoothing, key: str, power: float) -> Marginals:
    """That of a power of one unknown. `smoothing` is for the lattice's inner nodes."""
    space, mass = lattice.layout.space, lattice.mass
    integrand, axis = space.integrand, space.keys.index(key)
    if (places := space.places.get(axis)) is not None:
        patch, t = lattice.layout.t(lattice.keys)
        half = lattice.layout.step[patch, axis] / 2
        ends = np.interp([t[:, axis] - half, t[:, axis] + half], np.arange(len(places)), places)
        is_cell = ends[1] > ends[0]
        return Histogram.of(ends[0, is_cell], ends[1, is_cell], mass[is_cell])
    link, u = Link.of(integrand.priors[key], power), lattice.values.outer[:, space.columns[axis]]
    moments, values = 2 if link.support else integrand.tails.moments(key, power), link.value(u)
    mean = mass @ values if moments else np.inf
    sd = np.sqrt(mass @ (values - mean) ** 2) if moments > 1 else np.inf
    u, weight = u[lattice.is_inner, None], mass[lattice.is_inner]
    shift, variances = smoothing(u, np.zeros_like(u))
    centre = u[weight.argmax()]
    terms = Mixture(
        weight / weight.sum(), centre, np.full(1, np.nan), (u + shift - centre).T, variances.T
    )
    return Linked(terms, link, np.array([mean]), np.array([sd]))

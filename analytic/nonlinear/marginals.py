"""The marginal posterior of each θ, from a lattice."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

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

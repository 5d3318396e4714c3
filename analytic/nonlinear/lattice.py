"""Equally spaced nodes in each patch, spread from a few seeds to wherever they have any mass."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from plumbfit.analytic.grid import UNSEEN, log_sum
from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.integrate import Unsettled
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.nonlinear.integrand import log_evidence_table
from plumbfit.analytic.nonlinear.interpolation import Interpolant
from plumbfit.analytic.nonlinear.patches import Patches
from plumbfit.analytic.nonlinear.precisions import Precisions
from plumbfit.analytic.nonlinear.space import Space
from plumbfit.arrays import Array

# A node this much further below the depth is not followed, however far out its weights lie.
_FURTHER = 16.0
UNSETTLED = (
    "The quadrature did not converge, as this posterior is too sharp or too spread out. Give the "
    "unknowns narrower ranges."
)


@dataclass(frozen=True, eq=False)
class Values:
    """The integrand at K points.

    Attributes:
        outer: The coordinates of θ, as `Integrand` takes them.
        log_volume: The log of the prior's mass about each point.
        table: The log mass at each of the P nodes in α and β, as (K, P).
        log_mass: Its sum over those.
        means, variances: Of each reported unknown, then each working weight, given the point.
    """

    x: Array
    outer: Array
    spectra: Spectra
    log_volume: Array
    table: Array
    log_mass: Array
    means: Array
    variances: Array

    def __getitem__(self, which: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[which] for each in fields(self)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        found: dict[str, Any] = {f.name: [getattr(p, f.name) for p in parts] for f in fields(cls)}
        return cls(
            spectra=Spectra.joined(found.pop("spectra")),
            **{k: np.concatenate(x) for k, x in found.items()},
        )


class Layout(NamedTuple):
    """Where the nodes of a lattice can be. Each has a `key`, which packs its patch and its index.

    Attributes:
        step: The spacing in t, as (Q, d). Among gaps it is 1 over a whole number.
        depth: How far below the whole mass, in the log, that of a unit of t is followed.
        most: The most nodes that may be tried.
    """

    patches: Patches
    precisions: Precisions
    step: Array
    depth: float
    most: int
    interpolant: Interpolant | None

    @property
    def space(self) -> Space:
        return self.patches.space

    @property
    def strides(self) -> np.ndarray:
        """What a key gains from the next patch, and then from one step along each axis."""
        d = len(self.space)
        return np.asarray(1 << (45 // max(d, 1) * np.arange(d, -1, -1)))

    def same_patches(self, other: "Layout") -> np.ndarray:
        """Which have the same nodes, and the same values there."""
        mine, theirs = ((x.step, *x.patches.centres, *x.patches.log_scales) for x in (self, other))
        is_same = (np.hstack(mine) == np.hstack(theirs)).all(axis=1)
        return np.asarray(is_same & (self.precisions is other.precisions))

    def keys(self, patch: np.ndarray, t: Array) -> np.ndarray:
        """Of the nodes nearest to these points."""
        half = self.strides[-2:][0] // 2
        index = (
            np.rint(t / self.step[patch] - self._halves).clip(8 - half, half - 8).astype(np.int64)
        )
        return np.asarray(np.column_stack([patch, index + half]) @ self.strides)

    def unpacked(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The patch, and the index along each axis."""
        strides = self.strides
        return keys // strides[0], keys[:, None] % strides[:-1] // strides[1:] - strides[-2:][
            0
        ] // 2

    def t(self, keys: np.ndarray) -> tuple[np.ndarray, Array]:
        patch, index = self.unpacked(keys)
        return patch, (index + self._halves) * self.step[patch]

    def around(self, keys: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The nodes within so many steps of these along each axis, in order."""
        for stride, steps in zip(self.strides[1:], reach, strict=True):
            keys = _distinct(np.add.outer(stride * np.arange(-steps, steps + 1), keys))
        return _distinct(keys)

    def spectra(self, x: Array, outer: Array) -> Spectra:
        reduced = self.interpolant(x, outer) if self.interpolant else None
        return self.space.integrand.diagonalise(outer, reduced)

    def evaluate(self, patch: np.ndarray, t: Array) -> Values:
        space, (log_alpha, log_beta, log_weight) = self.space, self.precisions.nodes
        x, log_slope = self.patches.to_x(patch, t)
        outer, log_prior = space.outer(x)
        spectra = self.spectra(x, outer)
        table = log_evidence_table(spectra, log_alpha, log_beta) + log_weight
        top = table.max(axis=1)
        weight = np.exp(table - top[:, None])
        total = weight.sum(axis=1)
        log_volume = log_slope + log_prior + np.log(self.step).sum(axis=1)[patch]
        log_mass = top + np.log(total) + log_volume
        table += log_volume[:, None]
        typical = Gaussians.at(
            spectra, *((weight @ x / total)[:, None] for x in (log_alpha, log_beta))
        )
        own = reported_values(space, outer)
        means = np.hstack([own, spectra.origin + typical.mean_of(spectra.basis)[..., 0]])
        variances = np.hstack([0 * own, typical.variance_of(spectra.basis)[..., 0]])
        return Values(
            x, outer, spectra, log_volume, table, np.fmax(log_mass, UNSEEN), means, variances
        )

    @property
    def _halves(self) -> Array:
        """Among gaps, a node is in the middle of its step."""
        return np.array([0.5 * (k in self.space.places) for k in range(len(self.space))])


@dataclass(frozen=True, eq=False)
class Lattice:
    """K nodes, in the order of their keys.

    Attributes:
        is_inner: Which had enough mass for all of their neighbours to be tried.
    """

    layout: Layout
    keys: np.ndarray
    values: Values
    is_inner: np.ndarray

    @classmethod
    def spread(cls, layout: Layout, seeds: np.ndarray, known: Self | None = None) -> Self:
        """From these keys, and `known` nodes, to each neighbour of one that matters, and so on."""
        d, new = len(layout.space), _distinct(seeds)
        keys, parts, is_inner = new[:0], list[Values](), np.zeros(0, dtype=bool)
        if known:
            keys, parts, is_inner = known.keys, [known.values], known.is_inner
        log_cell = np.log(layout.step).sum(axis=1)
        while len(new):
            if len(keys) + len(new) > layout.most:
                raise Unsettled(UNSETTLED)
            parts.append(layout.evaluate(*layout.t(new)))
            keys, is_inner = np.r_[keys, new], np.r_[is_inner, np.zeros(len(new), dtype=bool)]
            log_mass, means, variances = (
                np.concatenate([getattr(part, name) for part in parts])
                for name in ("log_mass", "means", "variances")
            )
            log_mass = log_mass - log_sum(log_mass)
            gain = np.log1p(
                standardised(np.exp(log_mass), means, variances)[1].max(axis=1, initial=0)
            )
            height = log_mass - log_cell[keys // layout.strides[0]] + np.minimum(gain, _FURTHER)
            edge = (height > -layout.depth) & ~is_inner
            is_inner |= edge
            # The longer it goes on, the longer the strides.
            reach = (
                min(2 << len(parts), 256)
                if d == 1
                else 1 + min(len(parts) // 3, 6 // max(d, 1) - 1)
            )
            new = layout.around(keys[edge], np.full(d, reach))
            new = new[~np.isin(new, keys, assume_unique=True)]
        values = Values.joined(parts)
        order = np.argsort(keys)
        order = order[values.log_mass[order] > UNSEEN / 2]
        if not len(order):
            raise Unsettled(UNSETTLED)
        return cls(layout, keys[order], values[order], is_inner[order])

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: np.ndarray) -> Self:
        return type(self)(self.layout, self.keys[which], self.values[which], self.is_inner[which])

    def relaid(self, layout: Layout) -> Self:
        """The same region, on other nodes."""
        is_same = layout.same_patches(self.layout)[self.patch]
        if is_same[self.is_inner].all():
            return self
        patch, x = self.patch[self.is_inner & ~is_same], self.values.x[self.is_inner & ~is_same]
        ratio = (self.layout.step / layout.step)[patch]
        seeds, ratio = (
            layout.keys(patch, layout.patches.to_t(patch, x)),
            np.ceil(ratio / 2 - 0.05).astype(int),
        )
        kinds, kind = (
            np.unique(ratio, axis=0, return_inverse=True)
            if len(self.layout.step) > 1
            else (ratio[:1], 0 * patch)
        )
        seeds = np.concatenate([layout.around(seeds[kind == j], r) for j, r in enumerate(kinds)])
        return self.spread(layout, seeds, self[is_same])

    def in_space(self, space: Space) -> Self:
        """The same, where `space` has further places. Each part of a gap is seeded."""
        layout = self.layout._replace(
            patches=replace(self.layout.patches, space=space), most=1 << 30
        )
        patch, t = self.layout.t(self.keys[self.is_inner])
        for k, old in self.layout.space.places.items():
            gap, within = np.divmod(t[:, k], 1)
            first, last = np.searchsorted(
                space.places[k], old[[gap.astype(int), gap.astype(int) + 1]]
            )
            copies = np.repeat(np.arange(len(t)), last - first)
            patch, t = patch[copies], t[copies]
            t[:, k] = (
                within[copies]
                + first[copies]
                + np.arange(len(copies))
                - np.searchsorted(copies, copies)
            )
        return self.spread(layout, layout.keys(patch, t))

    @cached_property
    def patch(self) -> np.ndarray:
        return np.asarray(self.keys // self.layout.strides[0])

    @cached_property
    def index(self) -> np.ndarray:
        return self.layout.unpacked(self.keys)[1]

    @cached_property
    def log_integral(self) -> float:
        return log_sum(self.values.log_mass)

    @cached_property
    def mass(self) -> Array:
        """It sums to 1."""
        return np.exp(self.values.log_mass - self.log_integral)

    @cached_property
    def edges(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each axis, the pairs of nodes that are one step apart with no jump between them."""
        found = []
        for k, stride in enumerate(self.layout.strides[1:]):
            after = np.searchsorted(self.keys, self.keys + stride).clip(max=len(self) - 1)
            is_edge = self.keys[after] == self.keys + stride
            if k in self.layout.space.places:
                is_edge &= (self.index[:, k] + 1) % np.rint(1 / self.layout.step[self.patch, k]) > 0
            found.append((np.flatnonzero(is_edge), after[is_edge]))
        return found


def reported_values(space: Space, outer: Array) -> Array:
    """Each unknown θ as a summary has it, if that has a variance; or its coordinate."""
    integrand, columns = space.integrand, [outer[:, :0]]
    for key, power, _ in integrand.problem.hyperparameters.values():
        if key in space.keys:
            link, u = Link.of(integrand.priors[key], power), outer[:, integrand.keys.index(key)]
            is_tame = link.support or integrand.tails.moments(key, power) == 2
            columns.append(link.value(u).clip(-1e140, 1e140) if is_tame else u)
    return np.column_stack(columns)


def standardised(mass: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """At each node, the means of z and z² for each quantity, where z is its standard score."""
    means = means.clip(-1e140, 1e140)
    centred = means - means[mass.argmax()]
    centred -= mass @ centred
    squares = centred**2 + np.minimum(variances, 1e280)
    total = mass @ squares + 1e-300
    with np.errstate(over="ignore"):
        return centred / np.sqrt(total), np.minimum(squares / total, math.exp(600))


def _distinct(keys: np.ndarray) -> np.ndarray:
    """As `np.unique`, but quick for runs that are in order already."""
    keys = np.sort(keys, axis=None, kind="stable")
    return keys[np.diff(keys, prepend=-1) > 0]

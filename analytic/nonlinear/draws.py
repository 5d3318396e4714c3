"""Independent draws of a curve's posterior, by rejection under the lattice's own masses."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import maximum_filter

from plumbfit.analytic.draws import from_gaussians, pick
from plumbfit.analytic.integrand import combinations
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.nonlinear.integrand import log_evidence_table
from plumbfit.analytic.nonlinear.lattice import Lattice
from plumbfit.analytic.nonlinear.precisions import Precisions
from plumbfit.arrays import Array, blocks

# The log of a factor on each envelope, for a peak that lies between two nodes.
_MARGIN = 0.2


def draw_curve(lattice: Lattice, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The coordinates of θ, α and β, with a row for each draw; and v."""
    layout, drawn = lattice.layout, _draw_x(lattice, count, rng)
    outer = layout.space.outer(drawn)[0]
    x, v = [], []
    for part in blocks(
        count, int(np.prod([len(axis.x) for axis in layout.precisions.axes])), 1 << 20
    ):
        spectra = layout.spectra(drawn[part], outer[part])
        x.append(inner := _draw_precisions(layout.precisions, spectra, rng))
        z = rng.standard_normal((len(spectra), len(spectra.origin), 1))
        v.append(from_gaussians(Gaussians.at(spectra, inner[:, :1], inner[:, 1:]), z)[..., 0])
    return np.hstack([outer, np.vstack(x)]), np.vstack(v)


def _draw_x(lattice: Lattice, count: int, rng: np.random.Generator) -> Array:
    layout, log_mass = lattice.layout, lattice.values.log_mass
    (patch, t), envelope = layout.t(lattice.keys), log_mass + _MARGIN
    for i, j in lattice.edges:  # Within half a step, the density gains about half of its rise.
        rise = np.zeros(len(lattice))
        rise[i] = np.maximum(log_mass[j] - log_mass[i], 0.0)
        rise[j] = np.maximum(log_mass[i] - log_mass[j], rise[j])
        envelope = envelope + np.minimum(0.6 * rise, 6.0)

    def proposed(which: np.ndarray) -> tuple[Array, Array]:
        node = pick(envelope[None], np.zeros(len(which), dtype=np.intp), rng)
        jitter = (rng.random((len(node), t.shape[1])) - 0.5) * layout.step[patch[node]]
        found = layout.evaluate(patch[node], t[node] + jitter)
        return found.x, found.log_mass - envelope[node]

    return _accepted(proposed, count, rng)


def _draw_precisions(precisions: Precisions, spectra: Spectra, rng: np.random.Generator) -> Array:
    """log α and log β, given each θ."""
    axes, hyperpriors = precisions.axes, precisions.integrand.hyperpriors

    def log_prior(x: Array) -> Array:
        """As a density in the axes' t."""
        total = np.zeros(len(x))
        for key, axis, own in zip(("alpha", "beta"), axes, x.T, strict=True):
            total += (
                0.0 if axis.fixed else hyperpriors[key].log_density(own) - np.log(axis.density(own))
            )
        return total

    nodes, shape = combinations([axis.x for axis in axes]), [len(axis.x) for axis in axes]
    table = (log_evidence_table(spectra, *nodes.T) + log_prior(nodes)).reshape(-1, *shape)
    envelope = maximum_filter(table, (1, 3, 3)).reshape(len(table), -1) + _MARGIN / 4

    def proposed(which: np.ndarray) -> tuple[Array, Array]:
        cell = pick(envelope[which], np.arange(len(which)), rng)
        x = nodes[cell]
        for k, (axis, index) in enumerate(zip(axes, np.unravel_index(cell, shape), strict=True)):
            if not axis.fixed:
                x[:, k] = axis.to_x(axis.t[index] + axis.step * (rng.random(len(x)) - 0.5))
        at = Gaussians.at(spectra[which], x[:, :1], x[:, 1:])
        return x, (at.log_evidence_without_rss - at.misfit)[:, 0] + log_prior(x) - envelope[
            which, cell
        ]

    return _accepted(proposed, len(spectra), rng)


def _accepted(
    proposed: Callable[[np.ndarray], tuple[Array, Array]], count: int, rng: np.random.Generator
) -> Array:
    """`proposed` gives a value for some of the draws, and the log probability of keeping each."""
    pending, found = np.arange(count), None
    while len(pending):
        values, log_chance = proposed(pending)
        found = values if found is None else found
        found[pending] = values
        pending = pending[~(np.log(rng.random(len(pending))) < log_chance)]
    assert found is not None
    return found

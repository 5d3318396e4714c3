"""What a lattice says of its own errors, in posterior sds, by patch and by axis."""

from typing import NamedTuple, Self

import numpy as np

from plumbfit.analytic.nonlinear.lattice import Lattice, standardised
from plumbfit.analytic.nonlinear.smoothing import STEEP, kappa
from plumbfit.arrays import Array


class Errors(NamedTuple):
    """Each has the shape (Q, d).

    Attributes:
        sums: In the evidence, and in the means and sds of θ. It is a third of the change from using
            only every other node, as the error falls at least with the square of the step.
        weights: The same for the mean and sd of each weight, along a third axis.
        quantiles: What `smoothing` leaves at 2.5%, which is under ½ (κ step / sd)⁴.
        steepness: The step in units of the local sd, typically.
    """

    sums: Array
    weights: Array
    quantiles: Array
    steepness: Array

    @classmethod
    def of(cls, lattice: Lattice, for_quantiles: bool) -> Self:
        layout, mass, patch = lattice.layout, lattice.mass, lattice.patch
        (count, d), width = layout.step.shape, len(lattice.values.spectra.origin)
        z, squares = standardised(mass, lattice.values.means, lattice.values.variances)
        terms = mass[:, None] * np.column_stack([np.ones(len(z)), z, squares / 2])
        classes = patch * 2**d + parities(lattice) @ 2 ** np.arange(d)
        sums = np.array([np.bincount(classes, column, count * 2**d) for column in terms.T])
        # A change of sign along any set of axes. Ripples across the axes show only in several.
        involves = np.arange(2**d)[:, None] >> np.arange(d) & 1
        changes = np.abs(sums.reshape(-1, count, 2**d) @ (-1.0) ** (involves @ involves.T)) / 3
        changes[..., involves @ layout.space.is_level > 0] = 0.0
        by_axis = (changes[..., None] * involves).max(axis=2)
        each = np.maximum(*np.split(by_axis[1:], 2))
        own = len(each) - width
        fourth = np.zeros((count, d))
        for k, (i, j) in enumerate(lattice.edges):
            rise = np.abs(lattice.values.log_mass[j] - lattice.values.log_mass[i]).clip(max=STEEP)
            fourth[:, k] = np.bincount(patch[i], (mass[i] + mass[j]) / 2 * rise**4, count) / 3
        steepness = (fourth / (np.bincount(patch, mass, count)[:, None] + 1e-300)) ** 0.25
        return cls(
            np.maximum(by_axis[0], each[:own].max(axis=0, initial=0.0)),
            np.moveaxis(each[own:], 0, -1) * for_quantiles,
            0.5 * kappa(d) ** 4 * fourth * for_quantiles,
            steepness,
        )


def parities(lattice: Lattice) -> np.ndarray:
    """0 and 1 by turns along each axis. Within a gap it is 0, 1, 1, 0, which a slope cancels in."""
    in_gaps = np.array(
        [k in lattice.layout.space.places for k in range(lattice.index.shape[1])], dtype=bool
    )
    return np.where(in_gaps, (lattice.index + 1) // 2, lattice.index) % 2


def total(errors: Array) -> Array:
    """Over the axes, and then the patches, whose errors have no common sign."""
    return np.asarray(np.linalg.norm(errors.max(axis=1, initial=0.0), axis=0))

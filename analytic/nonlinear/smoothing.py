"""Make the terms of a mixture overlap from one node of the lattice to the next.

Given θ, a weight can be far better known than it is overall, and a curve with no weights is known
exactly. Its CDF would then be a staircase. So each term is widened by κ of the step to its
neighbours, and moved uphill by as much as undoes the widening to second order, as in a diffusion
that leaves the posterior as it is. What remains is of order κ⁴, and `errors` counts it.
"""

import numpy as np
from scipy import sparse

from plumbfit.analytic.nonlinear.lattice import Lattice
from plumbfit.arrays import Array


def kappa(d: int) -> float:
    """The ripple that is left is about exp(-2 π² κ²) / π of a step."""
    return 0.75 if d < 2 else 0.58


class Smoothing:
    """For the nodes of one lattice."""

    def __init__(self, lattice: Lattice) -> None:
        first, second = np.hstack([np.empty((2, 0), dtype=np.intp), *map(np.array, lattice.edges)])
        rise = lattice.values.log_mass[second] - lattice.values.log_mass[first]
        # The flow along an edge is by the geometric mean of its masses, unless they differ hugely.
        flow = (
            kappa(len(lattice.edges)) ** 2 / 2 / np.hypot(1, np.cosh(rise.clip(-200, 200) / 2) / 30)
        )
        ends, edge = np.r_[first, second], np.tile(np.arange(len(first)), 2)
        parts = np.r_[
            flow * np.exp(rise.clip(-200, 200) / 2), flow * np.exp(-rise.clip(-200, 200) / 2)
        ]
        signs, shape = np.repeat([1.0, -1.0], len(first)), (len(lattice), len(first))
        self.first, self.second = first, second
        self.widening = sparse.csr_array((parts, (ends, edge)), shape)
        self.drift = sparse.csr_array((parts * signs, (ends, edge)), shape)

    def __call__(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """What to add to each of M means and variances, given as (K, M). Wide terms stay so."""
        steps = means[self.second] - means[self.first]
        squares = steps**2
        with np.errstate(all="ignore"):
            need = np.nan_to_num(np.exp(-variances / (self.widening @ squares)))
        need = need[self.first] + need[self.second]
        return self.drift @ (need * steps) / 2, self.widening @ (need * squares) / 2

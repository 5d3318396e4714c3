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

# A rise in log mass from one node to the next counts as at most this.
STEEP = 4.0


def kappa(d: int) -> float:
    """The ripple that is left is about exp(-2 π² κ²) / π of a step."""
    return 0.75 if d < 2 else 0.58


class Smoothing:
    """For the nodes of one lattice."""

    def __init__(self, lattice: Lattice) -> None:
        count, log_mass = len(lattice), lattice.values.log_mass
        half = kappa(len(lattice.edges)) ** 2 / 2
        nodes, others = np.empty((2, 0), dtype=np.intp)
        drift, widening = np.empty((2, 0))
        for i, j in lattice.edges:
            here, there = np.r_[i, j], np.r_[j, i]
            rise = (log_mass[there] - log_mass[here]).clip(-STEEP, STEEP)
            # The drift spreads a Gaussian by itself, which the factor on the widening allows for.
            bend = np.bincount(here, rise, count) * (np.bincount(here, minlength=count) == 2)
            nodes, others = np.r_[nodes, here], np.r_[others, there]
            drift = np.r_[drift, half * (1 + rise / 2)]
            widening = np.r_[widening, half * (1 + half * bend[here].clip(-1, 1) / 2)]
        self.nodes, self.others = nodes, others
        places, shape = (nodes, np.arange(len(nodes))), (count, len(nodes))
        self.drift, self.widening = (
            sparse.csr_array((x, places), shape) for x in (drift, widening)
        )

    def __call__(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """What to add to each of M means and variances, given as (K, M). Wide terms stay so."""
        steps = means[self.others] - means[self.nodes]
        wider = self.widening @ steps**2
        with np.errstate(all="ignore"):
            need = np.nan_to_num(np.exp(-variances / wider))
        steps *= need[self.others] + need[self.nodes]
        return self.drift @ steps / 2, need * wider

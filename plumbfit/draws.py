"""The names and dimensions of plumbfit's own draws, shared by all that make or read them.

w       (chain, draw, term)
sigma   (chain, draw)          beta^(-1/2); these three only where unknown
beta    (chain, draw)
alpha   (chain, draw)          or (chain, draw, shrunk) under prior="ard"
nu      (chain, draw)
gamma   (chain, draw, noise_term)    the weights of `log_sigma`, as named

Any other component's parameters are there too, under their own names. So are a curve's unknowns,
with a `_` after a name that is taken. A curve with no weights has a `w` of length 0.

High powers of a distant x lose their digits as named. So where a basis has polynomials, a tree
from `fit.sample` also has a group `working`, with the same draws in the working basis:

v       (chain, draw, term)          w = T v
g       (chain, draw, noise_term)    the same for gamma
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from plumbfit import __version__
from plumbfit.arrays import Array
from plumbfit.spec import Problem

if TYPE_CHECKING:
    import xarray as xr

# The attribute by which a group says that its `alpha` and `beta` are precisions.
MARK = "plumbfit_version"
# The names of the working weights.
WORKING = {"w": "v", "gamma": "g"}


def as_dataset(problem: Problem, values: Mapping[str, Array]) -> "xr.Dataset":
    """Label arrays of shape (chain, draw, …)."""
    import xarray as xr

    labels = {"w": ("term", problem.basis.terms)}
    labels |= {p.name: (p.dim, p.elements) for p in problem.parameters.values() if p.dim}
    labels |= {short: labels[name] for name, short in WORKING.items() if name in labels}
    chains, count = values["w"].shape[:2]
    coords = {"chain": np.arange(chains), "draw": np.arange(count)}
    variables = {}
    for name, value in values.items():
        own = {labels[name][0]: np.array(labels[name][1])} if value.ndim > 2 else {}
        variables[name] = (("chain", "draw", *own), value)
        coords |= own
    return xr.Dataset(variables, coords, {MARK: __version__})

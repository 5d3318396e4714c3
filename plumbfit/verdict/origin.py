"""Whether draws belong to a given fit, so that it may be summarised from them.

Draws that plumbfit made carry a stamp: a few of the draws, with the log density of their model at
each. Other rows, another prior or another noise model give another density there. Unlike a hash,
the density is the same when the rows come in another order, or are rounded by another machine.
Draws with no stamp are put to the verdict.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.sampled.density import log_density
from plumbfit.sampled.state import State
from plumbfit.spec import Problem
from plumbfit.verdict.judge import judge
from plumbfit.verdict.naming import read_draws
from plumbfit.verdict.sample import ARITHMETIC

if TYPE_CHECKING:
    import xarray as xr

# The attribute of the `posterior` group that holds the stamp, as JSON.
STAMP = "plumbfit_model"
_POINTS = 3
# Densities that agree to this fraction give draws that no run could tell apart.
_TOLERANCE = 1e-4
# How often right draws with no stamp may be refused.
_LEVEL = 1e-6


def stamped(problem: Problem, draws: "xr.DataTree") -> "xr.DataTree":
    """Mark the tree, in place, as holding draws of this problem. It has plumbfit's own names."""
    groups = (draws.children[name] for name in ("posterior", "working") if name in draws.children)
    arrays = {str(name): x.values for group in groups for name, x in group.data_vars.items()}
    picked = np.linspace(0, arrays["w"].shape[1] - 1, _POINTS).astype(int)
    points = {name: x[:1, picked] for name, x in arrays.items()}
    with np.errstate(all="ignore"):
        log_p = log_density(problem, State.of(problem, points))
    stamp = {"points": {name: x.tolist() for name, x in points.items()}, "log_p": log_p.tolist()}
    draws["posterior"].attrs[STAMP] = json.dumps(stamp)
    return draws


def require_own(problem: Problem, draws: "xr.DataTree", found: "xr.Dataset") -> None:
    """Refuse draws of any other model. `found` is what `read_draws` made of them."""
    way_out = "Make this fit's own with fit.sample()."
    if stamp := draws.children.get("posterior", draws).attrs.get(STAMP):
        if not _has_density(problem, **json.loads(stamp)):
            raise InputError(
                f"These are the draws of another fit, whose rows, prior or noise differ. {way_out}"
            )
    elif (verdict := judge(problem, None, found, _LEVEL)).status == "fail":
        raise InputError(
            f"These are not draws of this fit's posterior ({verdict.findings[0]}). "
            f"fit.verify(draws) says more. {way_out}"
        )


def _has_density(problem: Problem, points: Mapping[str, Array], log_p: list[float]) -> bool:
    """Whether the problem has this log density at the points, to within their rounding."""
    try:
        found = read_draws(problem, points, {name: name for name in problem.hyperparameters})
    except InputError:  # The points have other unknowns.
        return False
    state = State.of(problem, {str(name): x.values for name, x in found.data_vars.items()})
    with np.errstate(all="ignore"):
        here = log_density(problem, state)
        nearby = log_density(problem, replace(state, v=state.v * (1 + ARITHMETIC)))
        return bool(np.abs(here - log_p).max() <= _TOLERANCE + np.abs(nearby - here).max())

"""Error bars plus an intrinsic scatter that they do not include.

σ_n² = err_n² + 1 / β
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.models import gaussian
from plumbfit.models.symbolic import Tensor
from plumbfit.spec import Problem


def textbook(problem: Problem, rows: Rows) -> Tensor:
    """σ_n."""
    err = pm.Data("err", rows.err, dims="obs")
    return pt.sqrt(err**2 + gaussian.sigma(problem.noise.beta) ** 2)


def covariate(rows: Rows) -> Array:
    """err_n²."""
    return gaussian.covariate(rows)


def variance(xp: Any, log_beta: Tensor, err2: Tensor) -> Tensor:
    """σ_n²."""
    return err2 + xp.exp(-log_beta)

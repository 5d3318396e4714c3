"""The groups of a DataTree that have an entry for each row: what `az.loo` and the plots need."""

from typing import TYPE_CHECKING

import numpy as np

from plumbfit.arrays import Array, blocks
from plumbfit.models.families import size_of, tails_of
from plumbfit.spec import Problem, Unknown

if TYPE_CHECKING:
    import xarray as xr


def groups(problem: Problem, posterior: "xr.Dataset", seed: int) -> dict[str, "xr.Dataset"]:
    """`observed_data`, `log_likelihood` and `posterior_predictive`, each with the variable y.

    `posterior` must have the working weights too.
    """
    rows, rng = problem.all_rows("pointwise=True"), np.random.default_rng([seed, 1])
    size, tails, noise = size_of(problem), tails_of(problem), problem.noise
    chains, count = posterior["w"].shape[:2]

    def columns(name: str) -> Array:
        return posterior[name].to_numpy().reshape(chains * count, -1).T

    v = columns("v")
    nu = columns("nu") if "nu" in posterior else noise.nu
    covariate = size.covariate(rows).reshape(len(rows), -1)
    if noise.gamma is not None:
        theta = columns("g")
    else:
        theta = np.log(columns("beta") if isinstance(noise.beta, Unknown) else noise.beta)
    log_likelihood, predictive = np.empty((2, len(rows), chains * count))
    for part in blocks(len(rows), chains * count):
        curve, variance = rows.phi[part] @ v, size.variance(np, theta, covariate[part])
        squares = (rows.y[part, None] - curve) ** 2
        log_likelihood[part] = tails.log_likelihood(np, squares, variance, nu)
        predictive[part] = curve + np.sqrt(variance) * tails.draw(rng, curve.shape, nu)

    observed = rows.labelled({"y": rows.y})
    coords = {"chain": posterior["chain"], "draw": posterior["draw"], **observed.coords}

    def group(values: Array) -> "xr.Dataset":
        shaped = values.T.reshape(chains, count, -1)
        return type(observed)({"y": (("chain", "draw", "obs"), shaped)}, coords)

    return {
        "observed_data": observed,
        "log_likelihood": group(log_likelihood),
        "posterior_predictive": group(predictive),
    }

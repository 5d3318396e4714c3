"""The groups of a DataTree that have an entry for each row: what `az.loo` and the plots need."""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from plumbfit.arrays import Array, blocks
from plumbfit.models.fast.combined import Combined
from plumbfit.models.fast.pilot import Guess


def groups(guess: Guess, draws: Mapping[str, Array], seed: int) -> dict[str, xr.Dataset]:
    """`observed_data`, `log_likelihood` and `posterior_predictive`, each with the variable y.

    `draws` must have the working weights too. `guess` supplies the parameters that are known.
    A likelihood under which the rows are not independent has no `log_likelihood`.
    """
    combined, problem = guess.combined, guess.problem
    rows, rng = problem.all_rows("pointwise=True"), np.random.default_rng([seed, 1])
    chains, count = draws["w"].shape[:2]
    flat = {name: x.reshape(chains * count, *x.shape[2:]) for name, x in draws.items()}
    unknown = {
        key: flat[p.working] if p.working else np.log(flat[p.name])
        for key, p in problem.parameters.items()
        if not p.is_known
    }
    draw = _drawing(combined, rng)
    log_likelihood, predictive = np.empty((2, chains * count, len(rows)))
    for part in blocks(chains * count, len(rows)):
        x = {**guess.x, **{key: values[part] for key, values in unknown.items()}}
        curve = flat["v"][part] @ rows.phi.T
        variance = combined.variance_at(x) * np.exp(-x["beta"])[..., None]
        each = combined.log_likelihood_at(x, curve - rows.y, variance)
        log_likelihood[part], predictive[part] = (
            each.reshape(len(curve), -1),
            draw(x, curve, variance),
        )

    observed = rows.labelled({"y": rows.y})
    coords = {"chain": np.arange(chains), "draw": np.arange(count), **observed.coords}
    found = {"log_likelihood": log_likelihood} if each.ndim == 2 else {}
    return {"observed_data": observed} | {
        name: xr.Dataset({"y": (("chain", "draw", "obs"), x.reshape(chains, count, -1))}, coords)
        for name, x in (found | {"posterior_predictive": predictive}).items()
    }


def _drawing(combined: Combined, rng: np.random.Generator) -> Callable[..., Array]:
    """A function from the parameters, the curve and σ_n² to a new reading at each row."""
    if combined.noise:
        return combined.vectorized(combined.reading, vectors=2, seed=int(rng.integers(2**63)))
    return lambda x, curve, variance: curve + np.sqrt(variance) * rng.standard_normal(curve.shape)

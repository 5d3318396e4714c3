"""The groups of a DataTree that have an entry for each row: what `az.loo` and the plots need."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import xarray as xr

from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Rows
from plumbfit.models.effects import JointLikelihood
from plumbfit.models.fast.combined import Combined
from plumbfit.models.fast.coupled import CoupledPilot
from plumbfit.models.fast.curve_pilot import AnyPilot, CurvePilot
from plumbfit.models.fast.hyperpriors import coordinate
from plumbfit.models.fast.pilot import Pilot
from plumbfit.spec import Problem

# For some of the draws: their positions, each row's log likelihood, and a new reading at each row.
type _Parts = Iterator[tuple[slice, Array, Array]]


def groups(pilot: AnyPilot, draws: Mapping[str, Array], seed: int) -> dict[str, xr.Dataset]:
    """`observed_data`, `log_likelihood` and `posterior_predictive`, each with the variable y.

    `draws` must have the working weights too, and any latent coefficients. The log likelihood of a
    row is given the other rows, as leave-one-out needs. Where a user's own component makes the rows
    dependent and does not say how, there is no `log_likelihood`.
    """
    rows, rng = pilot.problem.all_rows("pointwise=True"), np.random.default_rng([seed, 1])
    chains, count = draws["w"].shape[:2]
    flat = {name: x.reshape(chains * count, *x.shape[2:]) for name, x in draws.items()}
    log_likelihood, predictive = np.empty((2, chains * count, len(rows)))
    if isinstance(pilot, CoupledPilot):
        parts = _coupled(pilot.problem, pilot.conditional.likelihood, flat, rng)
    elif isinstance(pilot, CurvePilot) and pilot.likelihood:
        parts = _coupled(pilot.problem, pilot.likelihood, flat, rng)
    else:
        parts = _independent(pilot, flat, rng)
    for part, each, new in parts:
        log_likelihood[part], predictive[part] = each.reshape(len(new), -1), new

    observed = rows.labelled({"y": rows.y})
    coords = {"chain": np.arange(chains), "draw": np.arange(count), **observed.coords}
    found = {"log_likelihood": log_likelihood} if each.ndim == 2 else {}
    return {"observed_data": observed} | {
        name: xr.Dataset({"y": (("chain", "draw", "obs"), x.reshape(chains, count, -1))}, coords)
        for name, x in (found | {"posterior_predictive": predictive}).items()
    }


def _independent(
    pilot: Pilot | CurvePilot, draws: Mapping[str, Array], rng: np.random.Generator
) -> _Parts:
    combined, rows = pilot.combined, pilot.combined.rows
    unknown = {
        key: draws[p.working] if p.working else coordinate(p, draws[p.name])
        for key, p in pilot.problem.parameters.items()
        if not p.is_known
    }
    draw = _drawing(combined, rng)
    for part in blocks(len(draws["v"]), len(rows)):
        x = {**pilot.median, **{key: values[part] for key, values in unknown.items()}}
        curve = _curve(pilot.problem, rows, draws, part)
        variance = combined.variance_at(x) * np.exp(-x["beta"])[..., None]
        yield (
            part,
            combined.log_likelihood_at(x, curve - rows.y, variance),
            draw(x, curve, variance),
        )


def _coupled(
    problem: Problem, joint: JointLikelihood, draws: Mapping[str, Array], rng: np.random.Generator
) -> _Parts:
    count = len(draws["v"])
    theta = {
        key: np.full(count, p.prior) if p.is_known else draws[p.name]
        for key, p in problem.parameters.items()
    }
    if joint.weight is not None:
        theta["weight"] = draws["w"][:, joint.weight]
    if joint.latent_size:
        theta["latent"] = draws[joint.latent_name] - joint.latent_centre
    for part in blocks(count, len(joint.rows), 1 << 20):
        curve, at = (
            _curve(problem, joint.rows, draws, part),
            {key: x[part] for key, x in theta.items()},
        )
        each, noise = joint.pointwise(at, curve - joint.rows.y, rng)
        yield part, each, curve + noise


def _curve(problem: Problem, rows: Rows, draws: Mapping[str, Array], part: slice) -> Array:
    """At each row, for some of the draws."""
    v, curve = draws["v"][part], problem.design.curve
    if curve is None or rows.inputs is None:
        return v @ rows.phi.T
    theta = np.column_stack([v[:, :0], *(draws[key][part] for key in problem.curve_keys)])
    return curve.values(rows.inputs, theta, v)


def _drawing(combined: Combined, rng: np.random.Generator) -> Callable[..., Array]:
    """A function from the parameters, the curve and σ_n² to a new reading at each row."""
    if combined.noise:
        return combined.vectorized(combined.reading, vectors=2, seed=int(rng.integers(2**63)))
    return lambda x, curve, variance: curve + np.sqrt(variance) * rng.standard_normal(curve.shape)

"""The density of any model, in the coordinates that its pilot chose."""

import math
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit import spec
from plumbfit.design.basis import Basis
from plumbfit.design.summary import Summary
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.coupled import CoupledPilot
from plumbfit.models.fast.curve import declare_curve
from plumbfit.models.fast.curve_pilot import AnyPilot, CurvePilot
from plumbfit.models.fast.graphs import Transformed, dimensions, directions, shared
from plumbfit.models.fast.hyperpriors import LogDensity, natural
from plumbfit.models.fast.pilot import Pilot
from plumbfit.models.fast.vectors import FormulaWeights, Precisions
from plumbfit.models.fast.whitening import (
    Coordinates,
    Factor,
    Linear,
    mean_and_scale,
    whiten_in_full,
)
from plumbfit.spec import Prior, Problem, Unknown


class _Declared(NamedTuple):
    """What the free variables of a model come to.

    Attributes:
        x: Each parameter's coordinate.
        z: The prior's root and intercept, times v less the prior's mean.
        log_prior: Any more of it, beside the densities of z and of each x.
    """

    x: dict[str, Tensor]
    z: Tensor
    likelihood: Tensor
    jacobians: list[Tensor]
    log_prior: Tensor = None


def fast(pilot: AnyPilot) -> pm.Model:
    """The free variables are flat, and the density is three potentials.

    They are the `prior` of w and of each parameter's coordinate, the `likelihood`, and the
    `jacobian` of the map from the free variables.
    """
    problem = pilot.problem
    with pm.Model(coords=dimensions(problem), model=None) as model:
        if isinstance(pilot, CurvePilot):
            declared = _curve(pilot)
        else:
            declared = _independent(pilot) if isinstance(pilot, Pilot) else _coupled(pilot)
        x, z, likelihood, jacobians, more = declared
        log_prior = _log_prior_of_weights(
            z, _log_prior_precision(pilot, x), problem.prior, problem.basis
        )
        log_prior = log_prior if more is None else log_prior + more
        pm.Potential("prior", log_prior + _log_hyperprior(problem, x))
        pm.Potential("likelihood", pt.sum(likelihood))
        pm.Potential("jacobian", pt.add(*jacobians))
        for name, (key, power, _) in problem.hyperparameters.items():
            if (parameter := problem.parameters[key]).basis is None:
                pm.Deterministic(name, natural(parameter, power * x[key]), dims=parameter.dim)
    return model


def _independent(pilot: Pilot) -> _Declared:
    """Where the likelihood is that of the summary, or has a factor for each row."""
    combined, problem, coordinates = pilot.guess.combined, pilot.problem, pilot.coordinates
    prior, rows = problem.prior, combined.rows if combined.by_row else None
    matrix, target = problem.summary.least_squares[:2] if rows is None else (rows.phi, rows.y)
    residual, z = coordinates.misfit(matrix, target), coordinates.from_prior_mean(prior.stacked)
    in_full = _needs_factorising(pilot)
    # These take their coordinates from the weights, so the weights' cannot depend on them.
    late = {
        key: vector
        for key, vector in pilot.vectors.items()
        if isinstance(vector, Precisions) and not in_full
        if key in combined.in_prior - combined.in_variance
    }
    x, jacobians = _parameters(pilot, set(late))
    variance = None if rows is None else combined.variance(x)
    whiten = _whitened_in_full if in_full else _whitened
    u = whiten(pilot, residual, z, x, variance, directions(len(problem.basis)))
    jacobians += [u.log_jacobian, _weights(problem, coordinates, u.value).log_jacobian]
    z_at, residual_at = z(u.value, "z"), residual(u.value, "residual")
    for key, vector in late.items():
        x[key], log_jacobian = vector.given(z_at)
        jacobians.append(log_jacobian)
    if rows is None:
        likelihood = _likelihood_of_summary(problem.summary, residual_at, x["beta"])
    else:
        likelihood = combined.log_likelihood(x, residual_at, variance * pt.exp(-x["beta"]))
    return _Declared(x, z_at, likelihood, jacobians)


def _coupled(pilot: CoupledPilot) -> _Declared:
    """Where a component gives the likelihood of all the rows together."""
    problem, given = pilot.problem, pilot.conditional
    joint, (x, latent, u, log_jacobian) = given.likelihood, pilot.declare()
    v = _weights(problem, given.coordinates, u)
    theta = {key: natural(p, x[key]) for key, p in problem.parameters.items()}
    if joint.weight is not None:
        theta["weight"] = shared(problem.basis.to_named[joint.weight], "to_weight") @ v.value
    if joint.latent_size:
        theta["latent"] = latent
        pm.Deterministic(joint.latent_name, shared(joint.latent_centre, "latent_centre") + latent)
    # With many rows and few columns, the product is several times quicker by columns.
    columns = shared(np.vstack([given.residual.slopes.T, given.residual.at_centre]), "columns")
    likelihood = joint.log_density(theta, pt.concatenate([u, [1.0]]) @ columns)
    return _Declared(x, given.z(u, "z"), likelihood, [log_jacobian, v.log_jacobian])


def _curve(pilot: CurvePilot) -> _Declared:
    """Where Φ and an offset depend on unknowns. The rest keep the coordinates of the tangent."""
    linear, basis = pilot.linear, pilot.problem.basis
    if isinstance(linear, Pilot):
        late = {key: x for key, x in linear.vectors.items() if isinstance(x, Precisions)}
        x, jacobians = _parameters(linear, set(late))
        for key, vector in late.items():
            x[key], log_jacobian = vector.around(pilot.median[key])
            jacobians.append(log_jacobian)
    else:
        x, log_jacobian, *_ = linear.declare_scalars()
        jacobians = [log_jacobian]
    terms = declare_curve(pilot, x, lambda x: pt.exp(_log_prior_precision(pilot, x)))
    if len(basis):
        jacobians.append(shared(_record(terms.v, basis, "w", "v", "term"), "w_log_det"))
    jacobians.append(terms.log_jacobian)
    return _Declared(terms.x, terms.z, terms.likelihood, jacobians, terms.log_prior)


def _weights(problem: Problem, coordinates: Coordinates, u: Tensor) -> Transformed:
    """Record w. Returns v, and the log Jacobian from u to w."""
    v = Linear(coordinates.centre, coordinates.basis)(u, "v")
    log_det = _record(v, problem.basis, "w", "v", "term") + np.linalg.slogdet(coordinates.basis)[1]
    return Transformed(v, shared(log_det, "w_log_det"))


def _parameters(pilot: Pilot, late: set[str]) -> tuple[dict[str, Tensor], list[Tensor]]:
    """Each parameter's coordinate, and log Jacobians. Known and `late` ones are at the guess."""
    guess, parameters = pilot.guess.x, pilot.guess.problem.parameters
    x, jacobians = {key: shared(value, f"log_{key}") for key, value in guess.items()}, []
    if pilot.joint:
        key, joint = pilot.joint
        (x["alpha"], x[key]), log_jacobian = joint.declare(parameters[key].name)
        jacobians.append(log_jacobian)
    for key, found in (pilot.scalars | pilot.vectors).items():
        p = parameters[key]
        if key in late:
            continue
        if isinstance(found, FormulaWeights):
            assert p.basis is not None
            scale = found.scale
            x[key] += shared(scale, f"{key}_scale") @ pm.Flat(f"t_{p.name}", dims=p.dim)
            log_det = _record(x[key], p.basis, p.name, p.working, p.dim)
            log_jacobian = shared(log_det + np.linalg.slogdet(scale)[1], f"{key}_log_det")
        elif isinstance(found, Precisions):
            x[key], log_jacobian = found.around(guess[key])
        else:
            x[key], log_jacobian = found(pm.Flat(f"t_{p.name}"), key)
        jacobians.append(log_jacobian)
    return x, jacobians


def _needs_factorising(pilot: Pilot) -> bool:
    """Whether single precisions are so uncertain that L must follow each, and that is cheap."""
    combined, summary = pilot.guess.combined, pilot.guess.problem.summary
    equations = summary.width + (summary.n if combined.by_row else summary.width)
    if equations * summary.width**2 >= 5e6:  # About a millisecond.
        return False
    for key, vector in pilot.vectors.items():
        if isinstance(vector, FormulaWeights):
            if np.linalg.norm(vector.slopes @ vector.scale, axis=1).max() > 0.25:
                return True
        elif key in combined.in_prior:
            # Only the steep tail of a Gamma keeps a precision from growing very large.
            match vector.parameter.prior:
                case Unknown(spec.Gamma(rate=rate) | spec.Exponential(rate), "precision"):
                    if rate < 1e-3:
                        return True
                case _:
                    return True
    return False


def _whitened(
    pilot: Pilot, residual: Linear, z: Linear, x: dict[str, Tensor], variance: Tensor, e: Tensor
) -> Transformed:
    """u = m + L e with a diagonal L, which follows the typical precision of prior and of data."""
    guess, combined = pilot.guess, pilot.guess.combined
    a, b = (x[key] - shared(guess.x[key], f"guessed_{key}") for key in ("alpha", "beta"))
    if combined.in_prior - pilot.vectors.keys():
        guessed = shared(combined.prior_precision_at(guess.x), "guessed_precision")
        a += pt.mean(pt.log(combined.prior_precision(x) / guessed))
    if combined.in_variance:
        shares = guess.precision / guess.precision.sum() * combined.variance_at(guess.x)
        b += pt.log(pt.sum(shared(shares, "shares") / variance))
    factors = (residual.factor(guess.precision), *pilot.coordinates.factors[1:])
    data, root, intercept = map(Factor.as_input, factors, ("data", "root", "intercept"))
    m, log_l = mean_and_scale(pt, data, root, intercept, a, b)
    return Transformed(m + pt.exp(log_l) * e, pt.sum(log_l))


def _whitened_in_full(
    pilot: Pilot, residual: Linear, z: Linear, x: dict[str, Tensor], variance: Tensor, e: Tensor
) -> Transformed:
    """u = m + L e with L factorised afresh, so that it follows every precision."""
    precision = pt.exp(x["beta"])
    if variance is not None:
        weights = np.broadcast_to(pilot.guess.row_weights, len(residual.slopes))
        precision *= shared(weights, "row_weights") / variance
    squares = {"data": (residual, precision), "root": (z, pt.exp(_log_prior_precision(pilot, x)))}
    return Transformed(*whiten_in_full(squares, e))


def _log_prior_precision(pilot: AnyPilot, x: dict[str, Tensor]) -> Tensor:
    """Of each row of the prior's root, and then of the prior on the intercept if there is one."""
    prior = pilot.problem.prior
    if isinstance(pilot, CoupledPilot) or not pilot.combined.changes("prior_precision"):
        return shared(np.arange(len(prior.stacked)) < len(prior.root), "has_alpha") * x["alpha"]
    log_precision = x["alpha"] + pt.log(pilot.combined.prior_precision(x))
    has_intercept = len(prior.stacked) > len(prior.root)
    return pt.concatenate([log_precision, [0.0]]) if has_intercept else log_precision


def _log_hyperprior(problem: Problem, x: dict[str, Tensor]) -> Tensor:
    total = 0.0
    for key, parameter in problem.parameters.items():
        if isinstance(prior := parameter.prior, Unknown):
            total += LogDensity.of(prior).total(x[key], key)
        elif isinstance(prior, Prior) and parameter.basis:
            z = shared(prior.stacked, f"{key}_root") @ (x[key] - shared(prior.mean, f"{key}_mean"))
            total += _log_prior_of_weights(z, 0.0, prior, parameter.basis)
    return total


def _log_prior_of_weights(z: Tensor, log_precision: Tensor, prior: Prior, basis: Basis) -> Tensor:
    """The density of weights as named, where each z_k is normal about zero."""
    log_det = prior.log_det - _log_det_named(basis) if len(prior.stacked) else 0.0
    constant = shared(log_det - len(prior.stacked) / 2 * math.log(2 * math.pi), "prior_constant")
    return constant + 0.5 * pt.sum(log_precision - pt.exp(log_precision) * z**2)


def _likelihood_of_summary(summary: Summary, residual: Tensor, log_beta: Tensor) -> Tensor:
    """Of all the rows when σ_n² = err_n² / β, from the residual of their triangular factor."""
    constant = -summary.n / 2 * math.log(2 * math.pi) - summary.log_errors
    squares = shared(summary.least_squares.rss, "rss") + pt.sum(residual**2)
    return shared(constant, "likelihood_constant") + 0.5 * (
        shared(summary.n, "n") * log_beta - pt.exp(log_beta) * squares
    )


def _record(working: Tensor, basis: Basis, name: str, short: str | None, dim: str | None) -> float:
    """Record weights as named, and return log |det T|.

    High powers of a distant x lose digits as named, so their working weights are recorded too.
    """
    if basis.polynomials:
        pm.Deterministic(short, working, dims=dim)
        working = shared(basis.to_named, f"{name}_from_working") @ working
    pm.Deterministic(name, working, dims=dim)
    return _log_det_named(basis)


def _log_det_named(basis: Basis) -> float:
    return float(np.log(np.abs(np.diag(basis.to_named))).sum())

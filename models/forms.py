"""The two forms of every model, put together from its families."""

from typing import Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.models import hyperpriors, log_sigma, normal, student, weights
from plumbfit.models.families import prior_of, size_of, tails_of
from plumbfit.models.frame import Linear, whiten_in_full
from plumbfit.models.pilot import Pilot, rounding
from plumbfit.models.symbolic import Part, Tensor, held
from plumbfit.spec import Problem, Unknown

type Form = Literal["fast", "textbook"]


def build(problem: Problem, form: Form = "fast", pilot: Pilot | None = None) -> pm.Model:
    """The PyMC model of a problem, in either form."""
    if form == "fast":
        return fast(problem, pilot or Pilot.of(problem))
    if form == "textbook":
        return textbook(problem)
    raise InputError(f"form= must be 'fast' or 'textbook', not {form!r}.")


def textbook(problem: Problem) -> pm.Model:
    """The model as a book would write it: a row at a time, with y observed."""
    rows = problem.all_rows("form='textbook'")
    with pm.Model(coords=_coords(problem)) as model:
        model.add_coord("obs", np.arange(len(rows)))
        phi = pm.Data("phi", problem.basis.named_columns(rows.phi), dims=("obs", "term"))
        w = prior_of(problem).textbook(problem)
        sigma = size_of(problem).textbook(problem, rows)
        tails_of(problem).textbook(problem, pm.Data("y_data", rows.y, dims="obs"), phi @ w, sigma)
    return model


def fast(problem: Problem, pilot: Pilot) -> pm.Model:
    """The same density in coordinates where it is close to standard normal.

    The free variables are flat, and the density is three potentials: the `prior` of w and of the
    log of each precision, the `likelihood`, and the `jacobian` of the map from the free variables.
    """
    prior, frame = problem.prior, pilot.frame
    residual = frame.misfit(*_equations(problem))
    with pm.Model(coords=_coords(problem)) as model:
        pair = pilot.precisions.declare()
        log_alpha, log_beta = pair.value
        theta = _noise_parameter(problem, pilot, log_beta)
        nu = _degrees_of_freedom(problem, pilot)
        u = _whitened(pilot, residual, log_alpha, theta.value)
        z = frame.from_prior_mean(weights.stacked(prior))(u.value, "z")
        alpha = prior_of(problem).fast(problem, z, log_alpha)
        parts = (pair, theta, nu, u, alpha)

        likelihood = _likelihood(problem, residual(u.value, "residual"), theta.value, nu.value)
        pm.Potential("prior", pt.add(*(part.log_prior for part in parts)))
        pm.Potential("likelihood", likelihood)
        pm.Potential("jacobian", pt.add(*(part.log_jacobian for part in parts)))
    return model


def _noise_parameter(problem: Problem, pilot: Pilot, log_beta: Tensor) -> Part:
    """What sets the size of σ_n: log β, or the working weights of `log_sigma`."""
    if problem.noise.gamma is not None:
        return log_sigma.fast(problem, pilot.guess.theta)
    if isinstance(problem.noise.beta, Unknown):
        pm.Deterministic("sigma", pt.exp(-log_beta / 2))
    return Part(log_beta, hyperpriors.fast("beta", problem.noise.beta, log_beta))


def _degrees_of_freedom(problem: Problem, pilot: Pilot) -> Part:
    nu = problem.noise.nu
    return Part(None) if nu is None else student.fast(nu, pilot.log_nu)


def _whitened(pilot: Pilot, residual: Linear, log_alpha: Tensor, theta: Tensor) -> Part:
    """u = m + L e, and the log determinant of dw/de. It names w = T (centre + B u)."""
    guess, frame, problem = pilot.guess, pilot.frame, pilot.guess.problem
    pm.modelcontext(None).add_coord("direction", np.arange(len(problem.basis)))
    e = pm.Flat("e", dims="direction")
    root, level = frame.springs[1].held("root"), frame.springs[2].held("level")
    shrinkage = 0.0 if guess.a.ndim else log_alpha - held(guess.a, "guessed_log_alpha")
    prior = root.times(pt.exp(shrinkage)).plus(level)
    if problem.noise.gamma is not None and log_sigma.is_loose(problem):
        trust, psi = guess.trust * np.ones(problem.summary.n), guess.covariate
        precision = held(trust, "trust") / log_sigma.variance(pt, theta, held(psi, "psi"))
        u, log_det_l = whiten_in_full(residual, precision, prior, e)
    else:
        data = residual.spring(guess.precision).held("data")
        m, log_l = data.times(pt.exp(guess.growth(pt, theta, held))).plus(prior).whitening(pt)
        u, log_det_l = m + pt.exp(log_l) * e, pt.sum(log_l)
    v = Linear(frame.centre, frame.basis)(u, "v")
    log_det = weights.record(v, problem.basis, "w", "term") + np.linalg.slogdet(frame.basis)[1]
    return Part(u, log_jacobian=held(log_det, "w_log_det") + log_det_l)


def _equations(problem: Problem) -> tuple[Array, Array]:
    """Φ and y; or, where that is enough, their triangular factor R."""
    if not problem.needs_rows:
        return problem.summary.least_squares[:2]
    rows = problem.all_rows("This model")
    return rows.phi, rows.y


def _likelihood(problem: Problem, residual: Tensor, theta: Tensor, nu: Tensor) -> Tensor:
    if not problem.needs_rows:
        return normal.fast(problem.summary, residual, theta)
    size = size_of(problem)
    covariate = held(size.covariate(problem.all_rows("This model")), "covariate")
    squares = residual**2 + held(rounding(problem), "rounding")
    variance = size.variance(pt, theta, covariate)
    return pt.sum(tails_of(problem).log_likelihood(pt, squares, variance, nu))


def _coords(problem: Problem) -> dict[str, tuple[str, ...]]:
    coords = {"term": problem.basis.terms}
    if problem.prior.kind == "ard":
        coords["shrunk"] = problem.prior.shrunk
    if problem.design.noise_basis is not None:
        coords["noise_term"] = problem.design.noise_basis.terms
    return coords

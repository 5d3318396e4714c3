"""The two forms of every model, put together from its families."""

from typing import Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.model.transform.optimization import freeze_dims_and_data
from pytensor.graph import ancestors

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.models import ard, hyperpriors, log_sigma, normal, student, weights
from plumbfit.models.families import flattened, prior_of, size_of, tails_of
from plumbfit.models.frame import Linear, Spring, whiten_in_full, whitening
from plumbfit.models.pilot import Pilot, rounding
from plumbfit.models.start import start_at_guess
from plumbfit.models.symbolic import Part, Tensor, held, using_pytensor
from plumbfit.spec import Problem, Unknown

type Form = Literal["fast", "textbook"]


@using_pytensor()
def build(problem: Problem, form: Form = "fast") -> pm.Model:
    """The PyMC model of a problem, in either form."""
    problem = flattened(problem)
    if check_form(form) == "fast":
        return fast(problem, Pilot.of(problem))
    # PyMC cannot tell whether data upstream of a draw have changed, and warns when predicting.
    model = textbook(problem)
    upstream = set(ancestors(model.free_RVs))
    model = freeze_dims_and_data(model, [], [x.name for x in model.data_vars if x in upstream])
    start_at_guess(model, Pilot.of(problem))
    return model


def check_form(form: Form) -> Form:
    if form not in ("fast", "textbook"):
        raise InputError(f"form= must be 'fast' or 'textbook', not {form!r}.")
    return form


def textbook(problem: Problem) -> pm.Model:
    """The model as a book would write it: a row at a time, with y observed.

    The prior's parameters are data too, so that one compiled graph serves every data set.
    """
    rows = problem.all_rows("form='textbook'")
    with pm.Model(coords=_coords(problem), model=None) as model:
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
    residual = pilot.frame.misfit(*_equations(problem))
    z = pilot.frame.from_prior_mean(problem.prior.stacked)
    with pm.Model(coords=_coords(problem), model=None) as model:
        model.add_coord("direction", np.arange(len(problem.basis)))
        pair = pilot.precisions.declare()
        log_alpha = ard.declare(pilot.guess.a) if ard.is_loose(problem) else Part(pair.value[0])
        theta = _noise_parameter(problem, pilot, pair.value[1])
        nu = _degrees_of_freedom(problem, pilot)
        u = _whitened(pilot, residual, z, log_alpha.value, theta.value)
        alpha = prior_of(problem).fast(problem, z(u.value, "z"), log_alpha.value)
        parts = (pair, log_alpha, theta, nu, u, alpha)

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


def _whitened(pilot: Pilot, residual: Linear, z: Linear, log_alpha: Tensor, theta: Tensor) -> Part:
    """u = m + L e, and the log determinant of dw/de. It names w = T (centre + B u)."""
    guess, frame, problem = pilot.guess, pilot.frame, pilot.guess.problem
    e = pm.Flat("e", dims="direction")
    if ard.is_loose(problem) or log_sigma.is_loose(problem):
        alphas = pt.exp(log_alpha) * held(np.ones(len(problem.prior.root)), "ones")
        alphas = alphas if problem.prior.intercept is None else pt.concatenate([alphas, [1.0]])
        precisions = 1 / _variance(problem, theta)
        if problem.noise.nu is not None:
            precisions *= held(guess.trust, "trust")
        u, log_det_l = whiten_in_full({"data": (residual, precisions), "root": (z, alphas)}, e)
    else:
        shrinkage = 0.0 if guess.a.ndim else log_alpha - held(guess.a, "guessed_log_alpha")
        springs = (residual.spring(guess.precision), *frame.springs[1:])
        data, root, level = map(Spring.held, springs, ("data", "root", "level"))
        m, log_l = whitening(pt, data, root, level, shrinkage, guess.growth(pt, theta, held))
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


def _variance(problem: Problem, theta: Tensor) -> Tensor:
    """σ_n² for each of the equations."""
    size = size_of(problem)
    covariate = size.covariate(problem.all_rows("This model")) if problem.needs_rows else 1.0
    return size.variance(pt, theta, held(covariate, "covariate"))


def _likelihood(problem: Problem, residual: Tensor, theta: Tensor, nu: Tensor) -> Tensor:
    if not problem.needs_rows:
        return normal.fast(problem.summary, residual, theta)
    squares = residual**2 + held(rounding(problem), "rounding")
    return pt.sum(tails_of(problem).log_likelihood(pt, squares, _variance(problem, theta), nu))


def _coords(problem: Problem) -> dict[str, tuple[str, ...]]:
    coords = {"term": problem.basis.terms}
    if problem.prior.kind == "ard":
        coords["shrunk"] = problem.parameters["relevance"].elements
    if problem.design.noise_basis is not None:
        coords["noise_term"] = problem.design.noise_basis.terms
    return coords

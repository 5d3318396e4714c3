"""The two forms of every model, put together from its families."""

from typing import Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.models import hyperpriors, log_sigma, normal, precisions, weights
from plumbfit.models.families import prior_of, size_of, tails_of
from plumbfit.models.frame import Frame, whitening
from plumbfit.models.pilot import Pilot, rounding
from plumbfit.models.symbolic import Part, Tensor, held
from plumbfit.spec import Hyperprior, Problem, Unknown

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
    prior, noise, guess, frame = problem.prior, problem.noise, pilot.guess, pilot.frame
    with pm.Model(coords=_coords(problem)) as model:
        model.add_coord("direction", np.arange(len(problem.basis)))
        pair = pilot.precisions.declare()
        a, theta = pair.value
        parts = [pair]
        if noise.gamma is not None:
            parts.append(log_sigma.fast(problem, guess.theta))
            theta = parts[-1].value

        springs = [x.held(name) for x, name in zip(frame.springs, _SPRINGS, strict=True)]
        shrinkage = 0.0 if guess.a.ndim else a - held(guess.a, "guessed_log_alpha")
        m, log_l = whitening(pt, springs, shrinkage, guess.growth(pt, theta, held))
        u = m + pt.exp(log_l) * pm.Flat("e", dims="direction")
        parts.append(_named(problem, frame, u, log_l))

        root = weights.stacked(prior)
        z = _linear(frame, root, root @ (frame.centre - prior.mean), u, "prior")
        parts.append(prior_of(problem).fast(problem, z, a))
        if isinstance(prior.alpha, Unknown):
            dims = "shrunk" if guess.a.ndim else None
            parts.append(_unknown("alpha", prior.alpha, parts[-1].value, dims))
        if isinstance(noise.beta, Unknown):
            parts.append(_unknown("beta", noise.beta, theta))
            pm.Deterministic("sigma", pt.exp(-theta / 2))
        nu = None
        if isinstance(noise.nu, Hyperprior):
            log_nu = precisions.declare("nu", pilot.log_nu)
            parts += [log_nu, _unknown("nu", Unknown(noise.nu), log_nu.value)]
            nu = parts[-1].value
        elif noise.nu is not None:
            nu = held(noise.nu, "nu")

        pm.Potential("prior", pt.add(*(part.log_prior for part in parts)))
        pm.Potential("likelihood", _likelihood(problem, frame, u, theta, nu))
        pm.Potential("jacobian", pt.add(*(part.log_jacobian for part in parts)))
    return model


_SPRINGS = ("data", "root", "level")


def _named(problem: Problem, frame: Frame, u: Tensor, log_l: Tensor) -> Part:
    """w = T (centre + B u), and the log determinant of dw/de."""
    basis = problem.basis
    centre, columns = basis.named(frame.centre), basis.named(frame.basis.T).T
    w = held(centre, "w_centre") + held(columns, "w_basis") @ u
    log_det = np.log(np.abs(np.diag(basis.to_named))).sum() + np.linalg.slogdet(frame.basis)[1]
    return Part(
        pm.Deterministic("w", w, dims="term"),
        log_jacobian=held(log_det, "w_log_det") + pt.sum(log_l),
    )


def _unknown(name: str, unknown: Unknown, x: Tensor, dims: str | None = None) -> Part:
    """exp(x) under its name, and the log prior of x."""
    value = pm.Deterministic(name, pt.exp(x), dims=dims)
    return Part(value, pt.sum(hyperpriors.log_prior(name, unknown, x)))


def _likelihood(problem: Problem, frame: Frame, u: Tensor, theta: Tensor, nu: Tensor) -> Tensor:
    """From R where that is enough, and otherwise row by row."""
    if not problem.needs_rows:
        factor, target, _ = problem.summary.least_squares
        residual = _linear(frame, factor, factor @ frame.centre - target, u, "residual")
        return normal.fast(problem.summary, residual, theta)
    rows, size = problem.all_rows("This model"), size_of(problem)
    residual = _linear(frame, rows.phi, rows.phi @ frame.centre - rows.y, u, "residual")
    squares = residual**2 + held(rounding(problem), "rounding")
    variance = size.variance(pt, theta, held(size.covariate(rows), "covariate"))
    return pt.sum(tails_of(problem).log_likelihood(pt, squares, variance, nu))


def _linear(frame: Frame, matrix: Array, at_centre: Array, u: Tensor, name: str) -> Tensor:
    """A linear function of v, from its value at the centre: large offsets cancel only once."""
    return (
        held(at_centre, f"{name}_at_centre") + held(frame.times_basis(matrix), f"{name}_basis") @ u
    )


def _coords(problem: Problem) -> dict[str, tuple[str, ...]]:
    coords = {"term": problem.basis.terms}
    if problem.prior.kind == "ard":
        coords["shrunk"] = problem.prior.shrunk
    if problem.design.noise_basis is not None:
        coords["noise_term"] = problem.design.noise_basis.terms
    return coords

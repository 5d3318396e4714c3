"""The exact conditionals of models with no closed form, as transforms of draws.

Each maps draws of the posterior to standard normals, and other draws to something else.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammainc, gammaincc, ndtri

from plumbfit import spec
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Rows
from plumbfit.sampled.density import log_alphas, prior_squares, residual_squares
from plumbfit.sampled.state import State
from plumbfit.spec import Parameter, Problem, Unknown


class Whitened(NamedTuple):
    """The weights against their Gaussian conditional, as arrays of shape (S, D).

    Attributes:
        axes: V_N^(-1/2) (v - w_N), which is N(0, I).
        named: Each named weight less its mean, over its sd. These are N(0, 1), but correlated.
    """

    axes: Array
    named: Array


def whitened_weights(problem: Problem, state: State, rng: np.random.Generator) -> Whitened:
    """With w_N and V_N given each draw's own α and σ_n.

    Under Student-t noise the σ_n are first drawn given the rest. That assumes nothing about v:
    if its draws are wrong, so is their distribution given those σ_n.
    """
    stack, targets = _stacked(problem)
    width = len(problem.basis)

    def whiten(part: State) -> Whitened:
        roots = _root_precisions(problem, part, lambda rows: part.draw_noise(problem, rows, rng))
        # With the residuals as a last column, QR leaves R (v - w_N) in it, where RᵀR = V_N⁻¹.
        system = np.empty((len(part), len(stack), width + 1))
        system[..., :width], system[..., width] = stack, part.v @ stack.T - targets
        r = np.linalg.qr(system * roots[..., None], mode="r")[:, :width]
        r *= np.sign(np.diagonal(r, axis1=1, axis2=2))[..., None]
        axes, loadings = r[..., width], problem.basis.to_named @ np.linalg.inv(r[..., :width])
        return Whitened(axes, np.matvec(loadings, axes) / np.linalg.norm(loadings, axis=2))

    parts = [whiten(state[part]) for part in blocks(len(state), stack.size)]
    return Whitened(*map(np.vstack, zip(*parts, strict=True)))


def sensitivity(problem: Problem, state: State, errors: Array, named: bool) -> Array:
    """How far errors of these sizes in w, if `named`, or else in v, can move each draw.

    It is in conditional sds, and depends on the draws' scales alone, so draws can be picked by it
    without biasing w.
    """
    columns = _stacked(problem)[0]
    sizes = np.abs(problem.basis.named_columns(columns) if named else columns) @ errors

    def moved(part: State) -> Array:
        roots = _root_precisions(problem, part, lambda rows: part.scale(problem, rows))
        return np.asarray(np.linalg.norm(roots * sizes, axis=1))

    return np.concatenate([moved(state[part]) for part in blocks(len(state), len(sizes))])


def whitened_precisions(problem: Problem, state: State) -> dict[str, Array]:
    """By key, the normal scores of each precision whose conditional given v is a Gamma."""
    theta, squares = state.theta, prior_squares(problem.prior, state.v)
    squares = squares * np.exp(log_alphas(problem, state))
    # How many Gaussians have each precision, and their sum of squares in units of its variance.
    gaussians = {
        "alpha": (squares.shape[1], squares.sum(axis=1, keepdims=True)),
        "relevance": (1, squares),
    }
    if not problem.needs_rows:
        total = np.exp(theta["beta"]) * residual_squares(problem, state.v)
        gaussians["beta"] = problem.summary.n, total
    return {
        key: _gamma_scores(*gamma, theta[key], *gaussians[key])
        for key, parameter in problem.parameters.items()
        if key in gaussians and (gamma := _shape_and_rate(parameter))
    }


def _stacked(problem: Problem) -> tuple[Array, Array]:
    """The data and the prior as one least-squares problem in v: its matrix and its targets."""
    prior = problem.prior
    if problem.needs_rows:
        rows = problem.all_rows("Checking the draws")
        factor, target = rows.phi, rows.y
    else:
        factor, target, _ = problem.summary.least_squares
    return np.vstack([factor, prior.stacked]), np.r_[target, prior.stacked @ prior.mean]


def _root_precisions(problem: Problem, state: State, sigma: Callable[[Rows], Array]) -> Array:
    """The weight of each row of that problem, in each draw."""
    if problem.needs_rows:
        data = 1 / sigma(problem.all_rows("Checking the draws"))
    else:
        data = np.exp(state.theta["beta"] / 2) * np.ones(problem.summary.least_squares.rank)
    intercept = np.ones((len(state), int(problem.prior.intercept is not None)))
    return np.hstack([data, np.exp(log_alphas(problem, state) / 2), intercept])


def _shape_and_rate(parameter: Parameter) -> tuple[float, float] | None:
    match parameter.prior:
        case Unknown(spec.Gamma(shape, rate), "precision"):
            return shape, rate
        case Unknown(spec.Exponential(rate), "precision"):
            return 1.0, rate
    return None


def _gamma_scores(shape: float, rate: float, log: Array, count: int, squares: Array) -> Array:
    """Gamma(shape, rate) on the precision of Gaussians gives Gamma(shape + n/2, rate + Σx²/2)."""
    shape, x = shape + count / 2, np.exp(log) * rate + squares / 2
    below, above = gammainc(shape, x), gammaincc(shape, x)
    return np.asarray(np.copysign(ndtri(np.minimum(below, above) + 1e-300), below - above))

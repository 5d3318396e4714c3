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
from plumbfit.sampled.density import prior_squares, residual_squares
from plumbfit.sampled.state import State
from plumbfit.spec import Precision, Problem, Unknown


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
        roots = _root_precisions(problem, part, lambda rows: np.exp(part.log_scale(problem, rows)))
        return np.asarray(np.linalg.norm(roots * sizes, axis=1))

    return np.concatenate([moved(state[part]) for part in blocks(len(state), len(sizes))])


def whitened_alpha(problem: Problem, state: State) -> Array | None:
    """The normal scores of each α given v, if that is a Gamma: a column for each."""
    return _gamma_scores(problem.prior.alpha, state.a, *prior_squares(problem.prior, state.v))


def whitened_beta(problem: Problem, state: State) -> Array | None:
    """The normal scores of β given v, if that is a Gamma, as a column."""
    if problem.needs_rows:
        return None
    squares = residual_squares(problem, state.v)
    return _gamma_scores(problem.noise.beta, state.b, problem.summary.n, squares)


def _stacked(problem: Problem) -> tuple[Array, Array]:
    """The data and the prior as one least-squares problem in v: its matrix and its targets."""
    prior = problem.prior
    if problem.needs_rows:
        rows = problem.all_rows("Checking the draws")
        factor, target = rows.phi, rows.y
    else:
        factor, target, _ = problem.summary.least_squares
    held = prior.stacked
    return np.vstack([factor, held]), np.r_[target, held @ prior.mean]


def _root_precisions(problem: Problem, state: State, sigma: Callable[[Rows], Array]) -> Array:
    """The weight of each row of that problem, in each draw."""
    prior, ones = problem.prior, np.ones((len(state), 1))
    if problem.needs_rows:
        data = 1 / sigma(problem.all_rows("Checking the draws"))
    else:
        data = np.exp(state.b / 2) * np.ones(problem.summary.least_squares.rank)
    level = [] if prior.level is None else [ones]
    return np.hstack([data, np.exp(state.a / 2) * np.ones(len(prior.root)), *level])


def _gamma_scores(precision: Precision, log: Array, count: int, squares: Array) -> Array | None:
    """Gamma(shape, rate) on the precision of Gaussians gives Gamma(shape + n/2, rate + Σx²/2)."""
    match precision:
        case Unknown(spec.Gamma(shape, rate), "precision"):
            pass
        case Unknown(spec.Exponential(rate), "precision"):
            shape = 1.0
        case _:
            return None
    shape, x = shape + count / 2, np.exp(log) * (rate + squares / 2)
    below, above = gammainc(shape, x), gammaincc(shape, x)
    return np.asarray(np.copysign(ndtri(np.minimum(below, above) + 1e-300), below - above))

"""The exact conditionals of models with no closed form, as transforms of draws.

Each maps draws of the posterior to standard normals, and other draws to something else.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammainc, gammaincc, ndtri

from plumbfit import spec
from plumbfit.analytic.nonlinear.reducer import reducer_of, unknowns
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Rows
from plumbfit.sampled.density import log_alphas, prior_roots, prior_squares, residual_squares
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
    width = len(problem.basis)

    def whiten(part: State) -> Whitened:
        stack, targets, roots = _system(problem, part, lambda at: part.draw_noise(problem, at, rng))
        # With the residuals as a last column, QR leaves R (v - w_N) in it, where RᵀR = V_N⁻¹.
        system = np.empty((*roots.shape, width + 1))
        fitted = part.v @ stack.T if stack.ndim == 2 else np.matvec(stack, part.v)
        system[..., :width], system[..., width] = stack, fitted - targets
        r = np.linalg.qr(system * roots[..., None], mode="r")[:, :width]
        r *= np.sign(np.diagonal(r, axis1=1, axis2=2))[..., None]
        axes, loadings = r[..., width], problem.basis.to_named @ np.linalg.inv(r[..., :width])
        return Whitened(axes, np.matvec(loadings, axes) / np.linalg.norm(loadings, axis=2))

    parts = [whiten(state[part]) for part in blocks(len(state), _height(problem) * width)]
    return Whitened(*map(np.vstack, zip(*parts, strict=True)))


def sensitivity(
    problem: Problem, state: State, errors: Array, named: bool, rounding: float = 0.0
) -> Array:
    """How far errors of these sizes in w, if `named`, or else in v, can move each draw.

    It is in conditional sds, and depends on the draws' scales alone, so draws can be picked by it
    without biasing w. A curve's unknowns add the effect of their own relative `rounding`.
    """

    def moved(part: State) -> Array:
        columns, _, roots = _system(problem, part, lambda rows: part.scale(problem, rows))
        if named and problem.basis.polynomials:
            flat = problem.basis.named_columns(columns.reshape(-1, len(errors)))
            columns = flat.reshape(columns.shape)
        return np.asarray(np.linalg.norm(roots * (np.abs(columns) @ errors), axis=1))

    parts = blocks(len(state), _height(problem) * (1 + len(errors) * bool(problem.curve_keys)))
    found = np.concatenate([moved(state[part]) for part in parts])
    return found + _from_unknowns(problem, state, rounding) if problem.curve_keys else found


def _from_unknowns(problem: Problem, state: State, rounding: float) -> float:
    """How far that relative error in each unknown typically moves the curve, in noise sds."""
    rows, some = problem.all_rows("Checking the draws"), state[:: max(1, len(state) // 8)]
    curve, theta = problem.design.curve, unknowns(problem, some.theta)
    assert curve is not None
    assert rows.inputs is not None
    changes = np.zeros((len(some), len(rows)))
    for factors in 1 + rounding * np.eye(theta.shape[1]):
        changes += np.abs(
            curve.values(rows.inputs, theta * factors, some.v) - some.curve(problem, rows)
        )
    return float(np.median(np.linalg.norm(changes / some.scale(problem, rows), axis=1)))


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


def _system(
    problem: Problem, state: State, sigma: Callable[[Rows], Array]
) -> tuple[Array, Array, Array]:
    """The data and the prior as one least-squares problem in v, of R rows.

    Returns:
        Its matrix and its targets, which for a curve have a first axis of draws; and the weight of
        each row in each draw.
    """
    prior, curve, log_beta = prior_roots(problem, state), problem.design.curve, state.theta["beta"]
    if curve and problem.coupling:
        squares = reducer_of(problem).squares(state.theta)
        factor, target = squares.factor, squares.target
        data = np.exp((log_beta - squares.log_unit[:, None]) / 2) * np.ones_like(target)
    elif problem.needs_rows:
        rows = problem.all_rows("Checking the draws")
        factor, target, data = rows.phi, rows.y, 1 / sigma(rows)
        if curve and rows.inputs is not None:
            columns = curve.columns(rows.inputs, unknowns(problem, state.theta))
            factor, target = columns[:, :-1].mT, rows.y - columns[:, -1]
    else:
        factor, target, _ = problem.summary.least_squares
        data = np.exp(log_beta / 2) * np.ones(len(target))
    intercept = np.ones((len(state), int(problem.prior.intercept is not None)))
    roots = np.hstack([data, np.exp(log_alphas(problem, state) / 2), intercept])
    prior = np.broadcast_to(prior, (*factor.shape[:-2], *prior.shape[-2:]))
    targets = np.concatenate([target, prior @ problem.prior.mean], axis=-1)
    return np.concatenate([factor, prior], axis=-2), targets, roots


def _height(problem: Problem) -> int:
    """At least R."""
    return len(problem.basis) + (problem.summary.n if problem.needs_rows else len(problem.basis))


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

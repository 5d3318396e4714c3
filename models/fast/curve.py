"""The fast form of a curve: θ whitened about the best fit, and v = m(θ) + L(θ) e.

m and L come from least squares in the graph, so e stays near N(0, I) along a curved ridge.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.scalar.basic as ps
import pytensor.tensor as pt
from pytensor.tensor.elemwise import Elemwise

from plumbfit.arrays import Array
from plumbfit.design.curve.expression import INPUT, OWN, UNKNOWN, OwnFunction
from plumbfit.models.effects import Tensor, Tensors
from plumbfit.models.expressions import black_box, graph, in_pytensor
from plumbfit.models.fast.curve_pilot import CurvePilot
from plumbfit.models.fast.graphs import shared
from plumbfit.models.fast.hyperpriors import natural
from plumbfit.models.fast.pilot import Pilot
from plumbfit.models.fast.unknowns import Bounds
from plumbfit.models.fast.whitening import Linear, whitened_by_cholesky
from plumbfit.spec import Nonlinear, Problem


class CurveTerms(NamedTuple):
    """What the free variables of θ and of the weights come to.

    Attributes:
        x: Every parameter's coordinate.
        v: The working weights, if there are any.
        z: The root of their prior at θ, times v less its mean.
        log_prior: What θ adds to the log determinant of that root, and what ordering adds.
    """

    x: dict[str, Tensor]
    v: Tensor
    z: Tensor
    log_prior: Tensor
    likelihood: Tensor
    log_jacobian: Tensor


def declare_curve(
    pilot: CurvePilot, others: Tensors, prior_precision: Callable[[dict[str, Tensor]], Tensor]
) -> CurveTerms:
    """Given the coordinates of all `others`, and a function of x for the precision of each z."""
    problem, joint = pilot.problem, pilot.likelihood
    component = problem.component(Nonlinear)
    assert component is not None
    guess = pilot.laplace(pilot.ordered)
    theta, x, log_jacobian = _unknowns(problem, pilot.ordered, guess.centre, guess.scale)
    rows = problem.all_rows("This model")
    every, (*phi, offset) = {**others, **x}, _columns(problem, theta, rows.inputs)
    residual = offset - shared(rows.y, "y")
    if joint:
        values = {key: natural(p, every[key]) for key, p in problem.parameters.items()}
    else:
        variance = pilot.combined.variance(every) * pt.exp(-every["beta"])
    v, z, log_prior = None, pt.zeros(0), shared(-component.log_ordered, "log_ordered")
    if phi:
        columns, prior = pt.stack(phi), problem.prior
        anchors = component.anchors
        in_prior = columns if anchors is None else pt.stack(_columns(problem, theta, anchors)[:-1])
        root, log_growth = _prior_root(problem, component, in_prior)
        # As functions of u, where v = centre + spread u.
        centre, spread = shared(guess.weights, "v_centre"), shared(guess.spread, "v_spread")
        misfit = pt.concatenate([spread.T @ columns, (centre @ columns + residual)[None]])
        from_mean = Linear(root @ (centre - shared(prior.mean, "v_mean")), root @ spread)
        if joint:
            white, precision = joint.decorrelated(values, joint.arranged(misfit))
        else:
            assert isinstance(pilot.linear, Pilot)
            weights = np.broadcast_to(pilot.linear.guess.row_weights, problem.summary.n)
            white, precision = misfit, shared(weights, "row_weights") / variance
        squares = [
            (Linear(white[-1], white[:-1].T), precision),
            (from_mean, prior_precision(every)),
        ]
        u, log_l = whitened_by_cholesky(squares, pm.Flat("t_w", dims="term"), len(phi))
        v, z = centre + spread @ u, from_mean.at_centre + from_mean.slopes @ u
        residual, log_prior = u @ misfit[:-1] + misfit[-1], log_prior + log_growth
        log_jacobian += log_l + shared(np.linalg.slogdet(guess.spread)[1], "v_log_det")
    if joint:
        likelihood = joint.log_density(values, joint.arranged(residual))
    else:
        likelihood = pilot.combined.log_likelihood(every, residual, variance)
    return CurveTerms(every, v, z, log_prior, likelihood, log_jacobian)


def _unknowns(
    problem: Problem, bounds: Bounds, centre: Array, scale: Array
) -> tuple[list[Tensor], dict[str, Tensor], Tensor]:
    """θ; each one's usual coordinate, in which its prior is stated; and their log Jacobian."""
    if not len(centre):
        return [], {}, 0.0
    y = shared(centre, "centre") + shared(scale, "scale") @ pm.Flat("t_unknowns", shape=len(centre))
    (theta, log_jacobian), x = bounds(y), {}
    for key, value in zip(problem.curve_keys, theta, strict=True):
        if support := problem.parameters[key].support:
            low, high = (shared(end, "end") for end in support)
            above, under = pt.log(value - low), pt.log(high - value)
            x[key], log_slope = above - under, above + under - pt.log(high - low)
        else:
            x[key] = log_slope = pt.log(value)
        log_jacobian -= log_slope
    return theta, x, log_jacobian + shared(np.linalg.slogdet(scale)[1], "scale_log_det")


def _columns(problem: Problem, theta: list[Tensor], inputs: Array | None) -> list[Tensor]:
    """Each column of Φ(θ), and then the offset."""
    curve = problem.design.curve
    assert curve is not None
    assert inputs is not None
    zeros = shared(np.zeros(len(inputs)), "zeros")
    values = {f"{INPUT}{q}": shared(column, "input") for q, column in enumerate(inputs.T)}
    values |= {f"{UNKNOWN}{k}": _finite_gradient(u + zeros) for k, u in enumerate(theta)}
    values |= {f"{OWN}{k}": _called(own) for k, own in enumerate(curve.own)}
    return [graph(in_pytensor(part, {}), values) + zeros for part in curve.parts]


def _called(own: OwnFunction) -> Any:
    """Here θ has a copy for each row, and the user's function takes one of them."""
    box = black_box(own.once)
    return lambda *given: box(
        *(x if by_row or not x.ndim else x[0] for x, by_row in zip(given, own.by_row, strict=True))
    )


def _prior_root(problem: Problem, component: Nonlinear, columns: Tensor) -> tuple[Tensor, Tensor]:
    """A root of V0(θ)⁻¹, and by how much its log determinant exceeds that at the reference."""
    root = shared(problem.prior.stacked, "root")
    if not component.width:
        return root, 0.0
    relative = shared(np.linalg.inv(problem.prior.root).T / component.width, "inverse") @ columns
    identity = shared(np.eye(len(problem.basis)), "identity")
    lower = pt.linalg.cholesky(
        relative @ relative.T + shared(component.floor**2, "floor") * identity
    )
    return lower.T @ root, pt.sum(pt.log(pt.sum(identity * lower, axis=0)))


class _FiniteGradient(ps.UnaryScalarOp):  # type: ignore[misc]
    """x itself, but a row whose gradient is not finite counts for nothing in it.

    A curve can be finite where the chain rule gives 0 × ∞, as (x / K) ** n does at x = 0.
    """

    nfunc_spec = ("positive", 1, 1)
    # Compiled code is kept under a digest of its graph, in which this stands for the operation.
    source_digest = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()

    def impl(self, x: Any) -> Any:
        return x

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [ps.switch(ps.lt(abs(cotangents[0]), np.inf), cotangents[0], 0.0)]


_finite_gradient = Elemwise(_FiniteGradient())

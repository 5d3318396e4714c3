"""The fast form of a curve: θ whitened about the best fit, and v = m(θ) + L(θ) e.

m and L come from least squares in the graph, so e stays near N(0, I) along a curved ridge.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.design.curve.expression import INPUT, OWN, UNKNOWN
from plumbfit.models.effects import Tensor, Tensors
from plumbfit.models.expressions import for_each_row, graph, in_pytensor, operation
from plumbfit.models.fast.curve_pilot import CurvePilot
from plumbfit.models.fast.graphs import shared
from plumbfit.models.fast.hyperpriors import natural
from plumbfit.models.fast.pilot import Pilot
from plumbfit.models.fast.unknowns import Bounds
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
    rows, every = problem.all_rows("This model"), {**others, **x}
    *phi, offset = _columns(problem, theta, rows.inputs)
    residual = offset - shared(rows.y, "y")
    if joint:
        values = {key: natural(p, every[key]) for key, p in problem.parameters.items()}
    else:
        variance = pilot.combined.variance(every) * pt.exp(-every["beta"])
    v, z, log_prior = None, pt.zeros(0), shared(-component.log_ordered, "log_ordered")
    if phi:
        from plumbfit.models.fast.least_squares import LeastSquares  # It loads Numba.

        system = pt.stack([*phi, residual])
        if joint:
            system, precision = joint.decorrelated(values, joint.arranged(system))
        else:
            assert isinstance(pilot.linear, Pilot)
            weights = np.broadcast_to(pilot.linear.guess.row_weights, len(rows))
            precision = shared(weights, "row_weights") / variance
        # Beside the rows, only the floor of a prior that follows θ can matter to m and L.
        root = problem.prior.stacked * (component.floor if component.width else 1.0)
        prior = shared(np.c_[root, -root @ problem.prior.mean].T, "prior")
        parts = [system * pt.sqrt(precision), prior * pt.sqrt(prior_precision(every))]
        v, log_det = LeastSquares()(
            pt.concatenate(parts, axis=1), pm.Flat("t_w", dims="term"), False
        )
        residual, log_jacobian = (
            pt.add(residual, *(v[j] * x for j, x in enumerate(phi))),
            log_jacobian - log_det,
        )
        if component.width:
            if component.anchors is not None:
                phi = _columns(problem, theta, component.anchors)[:-1]
            columns = pt.stack([*phi, pt.zeros_like(phi[0])]) / shared(component.width, "width")
            system = pt.concatenate(
                [columns, shared(np.c_[root, np.zeros(len(root))].T, "floor")], axis=1
            )
            z, log_det = LeastSquares()(system, v - shared(problem.prior.mean, "v_mean"), True)
            log_prior += log_det - shared(problem.prior.log_det, "reference_log_det")
        else:
            z = v @ prior[:-1] + prior[-1]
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
    values |= {f"{UNKNOWN}{k}": for_each_row(u, zeros) for k, u in enumerate(theta)}
    values |= {f"{OWN}{k}": operation(own) for k, own in enumerate(curve.own)}
    return [graph(in_pytensor(part, {}), values) + zeros for part in curve.parts]

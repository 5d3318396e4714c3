"""The linear model that touches a curve at its reference: for residuals, and for pilots."""

from dataclasses import replace

import numpy as np

from plumbfit.design.basis import Basis
from plumbfit.design.summary import Summary
from plumbfit.spec.components import Relevance
from plumbfit.spec.distributions import Unknown
from plumbfit.spec.nonlinear import Nonlinear
from plumbfit.spec.problem import Problem


def tangent(problem: Problem) -> Problem:
    """y - offset ≈ Φ v + J δ, where δ is the change in the search's coordinates x of θ.

    Its weights are v and then δ, its rows' y is less the offset, and it has the same noise. In the
    prior, each δ is as wide as its range. An unknown in which the curve jumps has zeros in J.
    """
    design, minima, rows = problem.design, problem.minima, problem.all_rows("This model")
    curve, ranges, prior = design.curve, minima.profile.ranges, problem.prior
    assert curve is not None
    assert rows.inputs is not None
    x = ranges.x(np.array(curve.reference))
    sd = np.diag(minima.precision[0]) ** -0.5
    nudge = np.diag(np.maximum(1e-3 * sd, 1e-12 * np.abs(x)))
    ends = np.array([x + nudge, x - nudge]).clip(*ranges.ends)
    v = np.tile(minima.profile.weights(x[None]), (len(x), 1))
    above, below = (curve.values(rows.inputs, ranges.theta(end), v) for end in ends)
    with np.errstate(all="ignore"):
        slopes = np.nan_to_num((above - below).T / np.diag(ends[0] - ends[1]), posinf=0, neginf=0)
    slopes[:, list(minima.steps.jumping)] = 0.0
    rows = replace(
        rows,
        phi=np.column_stack([rows.phi, slopes]),
        y=rows.y - curve.at_reference(rows.inputs)[1],
        inputs=None,
    )
    (count, width), more = prior.root.shape, len(x)
    widths = ranges.width * (1.0 if isinstance(prior.alpha, Unknown) else prior.alpha**0.5)
    root = np.zeros((count + more, width + more))
    root[:count, :width], root[count:, width:] = prior.root, np.diag(1 / widths)
    if (owner := problem.component(Nonlinear)) and owner.width:
        # The weak prior follows θ, so it bounds the change in the curve and not that in v.
        root[:count, width:] = (
            np.linalg.lstsq(prior.root.T, rows.phi[:, :width].T @ slopes)[0] / owner.width**2
        )
    wider = replace(
        prior,
        mean=np.r_[prior.mean, np.zeros(more)],
        root=root,
        intercept=None if prior.intercept is None else np.r_[prior.intercept, np.zeros(more)],
        log_det=prior.log_det - float(np.log(widths).sum()),
    )
    basis = Basis(
        (*problem.basis.terms, *curve.unknowns), problem.basis.intercept, problem.basis.side
    )
    return Problem(
        replace(design, basis=basis, curve=None),
        wider,
        problem.noise,
        Summary.observed(rows.phi, rows.y, rows.err),
        rows,
        tuple(
            replace(c, terms=(*c.terms, *curve.unknowns)) if isinstance(c, Relevance) else c
            for c in problem.components[1:]
        ),
        replace(problem.options, unknown=()),
    )


def why_no_gradient(problem: Problem) -> str | None:
    """In words, if the model is a curve with a step."""
    if not (curve := problem.design.curve) or not (jumping := problem.minima.steps.jumping):
        return None
    names = " or ".join(curve.unknowns[k] for k in sorted(jumping))
    return f"it jumps as {names} changes, and a step has no gradient to follow"

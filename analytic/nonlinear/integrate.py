"""Find a lattice for a curve's posterior, and refine it until its own error is small enough."""

from typing import NamedTuple

import numpy as np

from plumbfit.analytic.integrate import Unsettled
from plumbfit.analytic.nonlinear.errors import Errors, total
from plumbfit.analytic.nonlinear.integrand import CurveIntegrand
from plumbfit.analytic.nonlinear.interpolation import Interpolant
from plumbfit.analytic.nonlinear.lattice import UNSETTLED, Lattice, Layout
from plumbfit.analytic.nonlinear.precisions import log_sums
from plumbfit.analytic.nonlinear.space import Space
from plumbfit.analytic.nonlinear.start import first_lattice

# The error aimed at with one unknown, and the most that is called exact, in posterior sds.
FINE, COARSE = 1e-6, 1e-3
# A map is fitted again, before its step is cut, at most this many times; and for so many patches.
_REFITS, _MOST_REFITTED = 6, 12
_ROUNDS = 24
# Once the error is under `COARSE`, nodes are limited to this many for each patch, and nine more.
_MOST_FOR_DIGITS = 1000


class Integral(NamedTuple):
    """A lattice, its error, and the weights whose tails are too heavy for a mean and an sd."""

    lattice: Lattice
    error: float
    heavy: np.ndarray


def integrate_curve(integrand: CurveIntegrand, for_quantiles: bool = True) -> Integral:
    """Raises `Unsettled` if the error is still above `COARSE` when the nodes run out.

    Unless it is `for_quantiles`, the lattice need only give the evidence, which takes fewer nodes.
    """
    space, prior = Space.of(integrand), integrand.problem.prior
    tolerance = FINE if len(space) < 2 else COARSE
    # Under these, weights are all but free where columns vanish, and may have no variance.
    may_be_heavy = bool(prior.flat_directions or integrand.component.width)
    lattice, refits, for_weights, before = first_lattice(space, tolerance), 0, 0, np.inf
    is_interpolated = False
    for done in range(_ROUNDS + 1):
        if done <= _REFITS and (wider := _with_wider_precisions(lattice)):
            lattice = wider
            continue
        errors = Errors.of(lattice, for_quantiles)
        error = float(total(np.maximum(errors.sums, errors.quantiles)))
        of_weights = total(errors.weights)
        worst = max(error, of_weights.max(initial=0))
        for_weights += may_be_heavy and error <= tolerance
        if worst <= tolerance or for_weights > 2 or done == _ROUNDS:
            break
        may_refit = refits < _REFITS and error < 0.7 * before
        layout, is_refined = _improved(
            lattice, errors, tolerance, may_refit, may_be_heavy and not for_weights
        )
        refits, before = refits + (not is_refined), np.inf if is_refined else error
        if not is_interpolated:
            layout, is_interpolated = _interpolated(lattice, layout, tolerance), True
        if worst <= COARSE:  # Further digits come slowly, as beside a jump.
            layout = layout._replace(
                most=min(layout.most, _MOST_FOR_DIGITS * (9 + len(layout.step)))
            )
        try:
            lattice = lattice.relaid(layout)
        except Unsettled:
            break
    heavy = may_be_heavy & (of_weights > COARSE)
    error = max(error, float(of_weights[~heavy].max(initial=0.0)))
    if not error <= COARSE:
        raise Unsettled(UNSETTLED)
    return Integral(lattice, max(error, tolerance), heavy)


def _interpolated(lattice: Lattice, layout: Layout, tolerance: float) -> Layout:
    """About the heaviest patch, if the search misjudged its spread, as it does coupled noise."""
    own, x = lattice.patch == lattice.patch[lattice.mass.argmax()], lattice.values.x
    if layout.interpolant and layout.interpolant.covers(x[own & lattice.is_inner]).mean() > 0.9:
        return layout
    if own.sum() < 4 ** x.shape[1] or len(layout.space.integrand.problem.components) == 1:
        return layout
    centre = np.average(x[own], axis=0, weights=lattice.mass[own])
    covariance = np.atleast_2d(np.cov(x[own].T, aweights=lattice.mass[own], ddof=0))
    covariance *= 1 + 1e-6 * np.eye(len(centre))
    found = Interpolant.around(layout.space, centre, covariance, tolerance)
    return layout._replace(interpolant=found or layout.interpolant)


def _with_wider_precisions(lattice: Lattice) -> Lattice | None:
    """The lattice on other nodes in α and β, if θ moves those too far for the ones that it has."""
    layout, values = lattice.layout, lattice.values
    given = np.exp(values.table - values.log_mass[:, None])
    wider = layout.precisions.widened(
        given @ np.transpose(layout.precisions.nodes[:2]), lattice.mass
    )
    return None if wider is layout.precisions else lattice.relaid(layout._replace(precisions=wider))


def _improved(
    lattice: Lattice, errors: Errors, tolerance: float, may_refit: bool, spares_weights: bool
) -> tuple[Layout, bool]:
    """Better maps for the patches with most error; and, unless one was far off, shorter steps."""
    layout, (count, d) = lattice.layout, lattice.layout.step.shape
    share = np.bincount(lattice.patch, lattice.mass, count)
    # Were each patch at what it is allowed, together they would be at half of the tolerance.
    allowed = tolerance / 2 * np.sqrt((share + 1 / count) / 2)[:, None]
    sums = (
        errors.sums
        if spares_weights
        else np.maximum(errors.sums, errors.weights.max(axis=2, initial=0))
    )
    worst, patches = (np.maximum(sums, errors.quantiles) / allowed).max(axis=1), layout.patches
    refitted = np.argsort(-worst)[:_MOST_REFITTED]
    refitted = refitted[(worst[refitted] > 1) & (d > 1) & may_refit]
    for q in refitted:
        own = slice(*np.searchsorted(lattice.patch, [q, q + 1]))
        patches = patches.refitted(
            q, lattice.index[own], lattice.values.x[own], lattice.mass[own], layout.step[q]
        )
    steepness = errors.steepness[refitted] / layout.step[refitted]
    if (steepness[share[refitted] > 0.01] > 2.0).any() and layout.step[refitted].min() > 0.2:
        return layout._replace(patches=patches), False
    with np.errstate(divide="ignore"):
        ratio = np.minimum((allowed / errors.quantiles) ** 0.25, 1.0)
        # Once the density itself is resolved, what is left converges slowly, as at a kink.
        slow = np.clip((allowed / sums) ** 0.5, 0.1 if d < 2 else 0.5, 0.7)
    ratio = np.where(
        sums > 2 * allowed, np.minimum(ratio, np.where(errors.steepness > 0.5, 0.5, slow)), ratio
    )
    ratio = np.maximum(ratio, 0.02 if d < 2 else 0.27)
    for k in layout.space.places:
        ratio[:, k] = 2 ** np.floor(np.log2(ratio[:, k]) + 0.1)
    if (precisions := layout.precisions).kept is None:
        precisions = precisions.pruned(log_sums(lattice.values.table), tolerance * 1e-4)
    return layout._replace(patches=patches, step=layout.step * ratio, precisions=precisions), True

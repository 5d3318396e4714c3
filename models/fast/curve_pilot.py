"""The pilot of a curve: that of the linear model which touches it at the best fit.

Nothing here enters the density: a poor guess only slows the sampler.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from plumbfit.arrays import Array
from plumbfit.models.effects import JointLikelihood, joint_likelihood
from plumbfit.models.fast.combined import Combined
from plumbfit.models.fast.coupled import CoupledPilot
from plumbfit.models.fast.pilot import Pilot
from plumbfit.models.fast.unknowns import Bounds
from plumbfit.spec import Nonlinear, Problem
from plumbfit.spec.tangent import tangent


class Laplace(NamedTuple):
    """Roughly, y = centre + scale t and v = weights + follow t + spread e, for N(0, I) t and e."""

    centre: Array
    scale: Array
    weights: Array
    follow: Array
    spread: Array


@dataclass(frozen=True, eq=False)
class CurvePilot:
    """`linear` is the pilot of the `tangent`, and gives the other parameters' coordinates."""

    problem: Problem
    linear: Pilot | CoupledPilot

    @cached_property
    def combined(self) -> Combined:
        return Combined(self.problem)

    @cached_property
    def likelihood(self) -> JointLikelihood | None:
        return joint_likelihood(self.problem)

    @cached_property
    def ordered(self) -> Bounds:
        """The bounds that keep exchangeable unknowns in order."""
        first = self.problem.components[0]
        assert isinstance(first, Nonlinear)
        return Bounds.of(self.problem, first.order)

    @property
    def median(self) -> dict[str, Array]:
        """Of all but the curve's unknowns. Under ard the tangent has more α than there are."""
        parameters = self.problem.parameters
        return {k: x[: parameters[k].size] if x.ndim else x for k, x in self.linear.median.items()}

    def laplace(self, bounds: Bounds) -> Laplace:
        """In the coordinates y of these bounds. No sd of y is over 1, as suits a range's end."""
        assert self.problem.design.curve is not None
        ranges, width = self.problem.minima.profile.ranges, len(self.problem.basis)
        best = np.array(self.problem.design.curve.reference)
        (mean, root), d = self.linear.weights, len(best)
        # A triangular root of the covariance of the tangent's δ and then v.
        root = np.linalg.qr(np.roll(root, -width, axis=0).T, mode="r").T
        unit = np.exp(ranges.log_slope(ranges.x(best)))
        whiten = linalg.solve_triangular(root[:d, :d], np.diag(1 / unit), lower=True)
        margins = 0.5 / np.linalg.norm(whiten, axis=0)
        theta = np.array(self.ordered(self.ordered.near(best, margins), np)[0])
        centre = bounds.near(theta, np.zeros(d))
        moved = np.array(bounds(centre[:, None] + 0.01 * np.eye(d), np)[0]).reshape(d, d)
        slopes = whiten @ (moved - theta[:, None]) / 0.01
        scale = np.linalg.inv(np.linalg.qr(np.vstack([slopes, np.eye(d)]), mode="r"))
        weights = mean[:width] + root[d:, :d] @ whiten @ (theta - best - unit * mean[width:])
        return Laplace(centre, scale, weights, root[d:, :d] @ slopes @ scale, root[d:, d:])


type AnyPilot = Pilot | CoupledPilot | CurvePilot


def pilot_of(problem: Problem) -> AnyPilot:
    linear = tangent(problem) if problem.design.curve else problem
    likelihood = joint_likelihood(linear)
    pilot = Pilot.of(linear) if likelihood is None else CoupledPilot.of(linear, likelihood)
    return CurvePilot(problem, pilot) if problem.design.curve else pilot

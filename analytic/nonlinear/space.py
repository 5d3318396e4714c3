"""The coordinates x in which a lattice is laid out: one for each unknown θ."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.nonlinear.integrand import CurveIntegrand
from plumbfit.arrays import Array
from plumbfit.search import Ranges
from plumbfit.spec import Uniform

# How far a hyperprior with no ends is followed: as a factor on a value, and as a coordinate.
_FAR_FACTOR, _FAR = 1e30, 200.0
# An end of a range this many sds from the best fit cuts nothing off.
_ROOMY = 7.0


@dataclass(frozen=True, eq=False)
class Space:
    """The curve's unknowns have the x of their `Ranges`, and the noise's keep their coordinates.

    Axes come in an order in which each can follow those before it: unknowns in which the curve
    jumps, its others, then the noise's. One that its range cuts off comes early, so that the cut is
    square to the lattice.

    Attributes:
        columns: For each axis, the position of its key in `integrand.keys`.
        places: By axis, the values at which the curve jumps, between the two ends of the range.
    """

    integrand: CurveIntegrand
    columns: tuple[int, ...]
    ranges: Ranges
    places: dict[int, Array]

    @classmethod
    def of(cls, integrand: CurveIntegrand) -> Self:
        problem, component, keys = integrand.problem, integrand.component, integrand.keys
        steps, given = problem.minima.steps, component.ranges
        x, ends = problem.minima.points.x[0], given.ends
        room = (
            np.abs(x - ends).min(axis=0)
            / np.diag(np.linalg.inv(problem.minima.precision[0])) ** 0.5
        )
        by_room = np.argsort(np.minimum(room, _ROOMY), kind="stable").tolist()
        own = list(dict.fromkeys([*(k for chain in component.order for k in chain), *by_room]))
        own.sort(key=lambda k: k not in steps.crossings)
        others = [k for k in range(len(own), len(keys) - 2) if keys[k] in integrand.hyperpriors]
        has_ends = np.array(
            [problem.parameters[keys[k]].support is not None for k in own], dtype=bool
        )
        factor = np.where(has_ends, 1.0, _FAR_FACTOR)
        low = np.r_[given.low[own] / factor, np.full(len(others), -_FAR)]
        high = np.r_[given.high[own] * factor, np.full(len(others), _FAR)]
        space = cls(integrand, (*own, *others), Ranges(low, high), {})
        return space.cut_at(problem.minima.profile.inputs)

    def cut_at(self, inputs: Array) -> Self:
        """With the places at which the curve jumps at these points too."""
        steps, places = self.integrand.problem.minima.steps, {}
        for axis, k in enumerate(self.columns):
            if k in steps.crossings:
                bulk = self.integrand.component.ranges
                more = steps.places(k, inputs, bulk.low[k], bulk.high[k])
                places[axis] = np.union1d(self.places.get(axis, ()), more)
        return replace(self, places=places)

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def keys(self) -> list[str]:
        return [self.integrand.keys[k] for k in self.columns]

    @property
    def curve_axes(self) -> int:
        """How many of the axes are the curve's."""
        return len(self.integrand.component.priors)

    @cached_property
    def is_level(self) -> np.ndarray:
        """Along which axes nothing changes between two places, so that a gap needs one node."""
        level, priors = self.integrand.problem.minima.steps.level, self.integrand.component.priors
        return np.array(
            [k in level and isinstance(priors[k].hyperprior, Uniform) for k in self.columns],
            dtype=bool,
        )

    @cached_property
    def follows(self) -> dict[int, int]:
        """For each axis of an unknown that is kept above another, the axis of that other."""
        return {
            self.columns.index(b): self.columns.index(a)
            for a, b in self.integrand.component.ascending
        }

    def along(self, axis: int) -> Ranges:
        """The range of one axis, which converts plain vectors of its x or its θ."""
        return Ranges(self.ranges.low[axis : axis + 1], self.ranges.high[axis : axis + 1])

    def from_curve(self, theta: Array, rest: Array) -> Array:
        """x, from K values of the curve's unknowns and one of the noise's."""
        own = theta[:, list(self.columns[: self.curve_axes])]
        return self.ranges.x(np.column_stack([own, np.tile(rest, (len(theta), 1))]))

    def outer(self, x: Array) -> tuple[Array, Array]:
        """The coordinates of every θ, as `Integrand` takes them; and the log prior density of x."""
        integrand, values = self.integrand, self.ranges.theta(x)
        outer = np.tile([np.mean(span) for span in integrand.theta_spans], (len(x), 1))
        log_prior = self.ranges.log_slope(x).sum(axis=1) - integrand.component.log_ordered
        for axis, (k, key) in enumerate(zip(self.columns, self.keys, strict=True)):
            outer[:, k] = values[:, axis]
            if axis < self.curve_axes:
                link = Link.of(integrand.priors[key])
                outer[:, k] = link.coordinate(values[:, axis])
                log_prior -= link.log_slope(outer[:, k])
            log_prior += integrand.hyperpriors[key].log_density(outer[:, k])
        return outer, log_prior

"""The component that owns a curve's non-linear parameters, and the prior that goes with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.design import Design
from plumbfit.errors import InputError
from plumbfit.io.limits import MAX_UNKNOWNS
from plumbfit.search import Minima, Ranges
from plumbfit.spec.components import Component
from plumbfit.spec.distributions import (
    HalfFlat,
    Hyperprior,
    Jeffreys,
    Normal,
    TruncatedNormal,
    Uniform,
    Unknown,
)
from plumbfit.spec.parameters import Parameter

# In draws and in PyMC models these names are taken, so an unknown gets a `_` after it there.
TAKEN = """w v g y y_data err curve inputs C time series psi term obs chain draw shrunk noise_term
    alpha beta sigma nu gamma scatter relevance length share x_sd pinned ordered prior likelihood
    jacobian t_w t_unknowns t_ratio t_alpha t_beta t_nu t_gamma t_length t_share"""
# A `Normal` on an unknown is cut off this many sds from its mean.
_NORMAL_REACH = 12.0


@dataclass(frozen=True, eq=False)
class Nonlinear(Component):
    """θ of the design's `Curve`: the mean of y is offset(θ) + Φ(θ) w.

    Attributes:
        priors: One for each of the curve's unknowns.
        order: Lists of unknowns, by number, that are exchangeable. The prior is cut down to where
            each list ascends, and scaled up again by exp(-`log_ordered`).
        swapped: For each list, and each unknown in it after the first, the pairs of unknowns that
            change places when that one does so with the one before it.
        width, floor: Under the weak prior, which follows θ, its 10 s √N and its ε. Otherwise 0.
            V0(θ)⁻¹ = Φ(θ)ᵀ Φ(θ) / width² + ε² rootᵀ root, where root is that at the reference.
        anchors: The inputs at which that Φ is taken, if they are not those of the problem's rows.
    """

    keyword = "unknown="

    priors: tuple[Unknown, ...]
    order: tuple[tuple[int, ...], ...] = ()
    swapped: tuple[tuple[tuple[tuple[int, int], ...], ...], ...] = ()
    log_ordered: float = 0.0
    width: float = 0.0
    floor: float = 0.0
    anchors: Array | None = None

    def parameters(self, design: Design) -> dict[str, Parameter]:
        assert design.curve is not None
        labels, found = design.curve.unknowns, dict[str, Parameter]()
        for label, prior in zip(labels, self.priors, strict=True):
            name = label.replace("/", "_")
            while name in (*TAKEN.split(), *found) or (name != label and name in labels):
                name += "_"
            found[name] = Parameter(name, prior, label=label)
        return found

    @property
    def ranges(self) -> Ranges:
        """Where the search looks: each hyperprior's ends, or else nearly all of its mass."""
        return Ranges(*np.reshape([p.hyperprior.bulk for p in self.priors], (-1, 2)).T)

    @property
    def ascending(self) -> list[tuple[int, int]]:
        """The pairs of unknowns of which the first is below the second."""
        return [pair for chain in self.order for pair in pairwise(chain)]

    def sorting(self, theta: Array) -> np.ndarray:
        """For each of K values of θ, the rearrangement that gives the same curve, in order."""
        order = np.tile(np.arange(theta.shape[1]), (len(theta), 1))
        exchanges = [pairs for chain in self.swapped for pairs in chain]
        for _ in exchanges:
            for (a, b), pairs in zip(self.ascending, exchanges, strict=True):
                now = np.take_along_axis(theta, order, axis=1)
                wrong, (i, j) = np.flatnonzero(now[:, a] > now[:, b])[:, None], np.transpose(pairs)
                order[wrong, i], order[wrong, j] = order[wrong, j], order[wrong, i]
        return order

    def in_order(self, minima: Minima) -> Minima:
        """With each minimum as its twin that is in order; or, with no order, beside its twins."""
        if not self.order:
            return minima.with_twins()
        order, ranges = self.sorting(minima.theta), self.ranges
        theta = np.take_along_axis(minima.theta, order, axis=1)
        return minima.moved(ranges.x(theta.clip(ranges.low, ranges.high)), order)


def read_unknown(given: Any) -> tuple[tuple[str, float | Hyperprior], ...]:
    """`unknown=` as pairs of a name and its hyperprior, or the number at which it is fixed."""
    is_pairs = isinstance(given, tuple) and all(isinstance(x, tuple) and len(x) == 2 for x in given)
    if not (isinstance(given, Mapping) or is_pairs) or not all(
        isinstance(k, str) for k in dict(given)
    ):
        raise InputError(
            f"unknown= takes a range for each name, as in {{'tau': (0.1, 10)}}, not {given!r}."
        )
    pairs = tuple((name, _hyperprior(name, value)) for name, value in dict(given).items())
    if sum(isinstance(value, Hyperprior) for _, value in pairs) > MAX_UNKNOWNS:
        raise InputError(f"unknown= may have {MAX_UNKNOWNS} ranges, and this has more.")
    return pairs


def _hyperprior(name: str, value: Any) -> float | Hyperprior:
    if isinstance(value, HalfFlat | Jeffreys):
        raise InputError(
            f"{value} on {name} gives no range to search, and can make the posterior improper. "
            "Use a pair (low, high), or LogUniform(low, high)."
        )
    if isinstance(value, Hyperprior):
        return value
    if isinstance(value, Normal) and _are_numbers([value.mean, value.sd]):
        mean, sd = float(value.mean), float(value.sd)  # type: ignore[arg-type]
        return TruncatedNormal(mean, sd, mean - _NORMAL_REACH * sd, mean + _NORMAL_REACH * sd)
    if _are_numbers([value]):
        return float(value)
    ends = list(value) if isinstance(value, Sequence | np.ndarray) and np.iterable(value) else []
    if len(ends) == 2 and _are_numbers(ends) and ends[0] < ends[1]:
        return Uniform(*ends)
    raise InputError(
        f"unknown= must give {name} two finite numbers (low, high), a hyperprior such as "
        f"plumbfit.LogUniform(1, 100), or one number at which to fix it, not {value!r}. Along a "
        "column of dates, count as the fit's notes do."
    )


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(
        isinstance(x, Real) and not isinstance(x, bool) and abs(float(x)) < 1e100 for x in values
    )

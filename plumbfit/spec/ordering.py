"""Put exchangeable unknowns in order, so that each name means one of them.

Two decay rates can change places and give the same curve. Left so, the posterior would have twin
modes, and each rate's mean would lie between the two.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from plumbfit.design.curve.symmetry import Swap, swaps
from plumbfit.search import Minima
from plumbfit.spec.distributions import Hyperprior, LogUniform, Uniform
from plumbfit.spec.nonlinear import Nonlinear
from plumbfit.spec.prior import Prior


def ordered(component: Nonlinear, minima: Minima, given: Prior | None) -> Nonlinear:
    """With the order of each set that the curve and the priors do not tell apart.

    `given` is the prior on the weights, unless that is to be scaled from the data.
    """
    priors = [unknown.hyperprior for unknown in component.priors]
    if len(priors) < 2:
        return component
    usable = [
        swap
        for swap in swaps(minima.profile.curve)
        if all(_are_alike(priors[a], priors[b]) for a, b in swap.pairs) and _is_even(given, swap)
    ]
    by_pair = {pair: swap.pairs for swap in usable for pair in swap.pairs}
    roles = {
        frozenset(k for pair in by_pair if one in pair for k in pair) for p in by_pair for one in p
    }
    theta, ranges, taken = minima.theta, component.ranges, set[int]()
    sd = np.sqrt(np.diag(np.linalg.inv(minima.precision[0]))) * np.exp(
        ranges.log_slope(minima.points.x[0])
    )

    def separation(role: frozenset[int]) -> tuple[float, int]:
        """In sds, at the best fit. Two peaks are ordered by place, and not by their like widths."""
        by_value = sorted(role, key=theta[0].__getitem__)
        gaps = (
            (theta[0, b] - theta[0, a]) / math.hypot(sd[a], sd[b]) for a, b in pairwise(by_value)
        )
        return min(gaps), -min(role)

    for role in sorted(roles, key=separation, reverse=True):
        chain = tuple(sorted(role, key=lambda k: (ranges.low[k], ranges.high[k], k)))
        exchanges = tuple(by_pair.get((min(pair), max(pair)), ()) for pair in pairwise(chain))
        if role & taken or not all(exchanges):
            continue
        longer = replace(
            component,
            order=(*component.order, chain),
            swapped=(*component.swapped, exchanges),
            log_ordered=component.log_ordered + _log_ascending([priors[k] for k in chain]),
        )
        # Where the ranges differ, a good fit might have no twin that is both in order and in range.
        moved = np.take_along_axis(theta, longer.sorting(theta), axis=1)[minima.shares > 1e-9]
        if ((ranges.low <= moved) & (moved <= ranges.high)).all():
            component, taken = (
                longer,
                taken | {k for pairs in exchanges for pair in pairs for k in pair},
            )
    return component


def _are_alike(first: Hyperprior, second: Hyperprior) -> bool:
    """Whether they are the same, or differ only in ranges that overlap."""
    if isinstance(first, Uniform | LogUniform) and isinstance(second, type(first)):
        return max(first.lower, second.lower) < min(first.upper, second.upper)
    return first == second


def _is_even(prior: Prior | None, swap: Swap) -> bool:
    """Whether the prior is the same when the weights change places."""
    if prior is None:
        return True
    order, precision = list(swap.weights), prior.root.T @ prior.root
    scale = np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    gap = np.abs(precision[np.ix_(order, order)] - precision)
    return bool(np.allclose(prior.mean[order], prior.mean, 1e-9, 0) and (gap <= 1e-9 * scale).all())


def _log_ascending(priors: list[Hyperprior]) -> float:
    """The log probability that independent draws ascend.

    Between two neighbouring ends every density is constant, in θ or in log θ. So m draws that fall
    there ascend with probability 1 / m!.
    """
    if len(set(priors)) == 1:
        return -math.lgamma(len(priors) + 1)
    ends = np.array([prior.bulk for prior in priors])
    ends = np.log(ends) if isinstance(priors[0], LogUniform) else ends
    placed = np.eye(len(priors) + 1)[0]  # The probability that the first m are placed, ascending.
    for a, b in pairwise(np.unique(ends)):
        inside = ((ends[:, 0] <= a) & (b <= ends[:, 1])) * (b - a) / np.ptp(ends, axis=1)
        placed = np.array([
            sum(placed[i] * inside[i:m].prod() / math.factorial(m - i) for i in range(m + 1))
            for m in range(len(placed))
        ])  # fmt: skip
    return math.log(placed[-1])

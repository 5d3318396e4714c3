"""The first, coarse lattice of a curve's posterior, from what the search found."""

import numpy as np

from plumbfit.analytic.integrand import combinations
from plumbfit.analytic.integrate import integrate
from plumbfit.analytic.modes import initial_axes
from plumbfit.analytic.nonlinear.interpolation import Interpolant
from plumbfit.analytic.nonlinear.lattice import Lattice, Layout
from plumbfit.analytic.nonlinear.patches import Patches
from plumbfit.analytic.nonlinear.precisions import Precisions
from plumbfit.analytic.nonlinear.space import Space

# Minima closer than this many sds are one mode.
_APART = 4.0


def first_lattice(space: Space, tolerance: float) -> Lattice:
    """A coarse one, seeded at the minima and at the better places that the search tried."""
    integrand, d = space.integrand, len(space)
    minima, others = integrand.problem.minima, list(space.columns[space.curve_axes :])
    spans, noise, sd = integrand.spans(), np.empty((1, 0)), np.empty(0)
    if others:
        axes = initial_axes(integrand.log_density, spans, [1.0] * len(spans))
        noise = combinations([np.array(axes[k].centres) for k in others])
        sd = np.array([axes[k].scales[0] / 4 for k in others])
        spans[:-2] = [axis.centres[0] for axis in axes[:-2]]
    grid = integrate(integrand.log_density, spans, integrand.variances)
    centre = np.array(
        [np.exp(grid.log_marginal(k)) @ grid.x[k] for k in (len(spans) - 2, len(spans) - 1)]
    )
    precisions = Precisions(integrand, grid.axes[-2:], 2.0 if d < 2 else 2.6, centre)

    depth = 22.0 if d < 2 else 12.0
    which = _modes(space, depth)
    modes, own = (
        space.from_curve(minima.theta[which], noise[0]),
        list(space.columns[: space.curve_axes]),
    )
    # From the search's coordinates to these, which differ for a hyperprior with no ends.
    slope = np.exp(
        minima.profile.ranges.log_slope(minima.points.x[which])[:, own]
        - space.ranges.log_slope(modes)[:, : len(own)]
    )
    covariance = np.tile(np.diag(np.r_[np.ones(len(own)), sd**2]), (len(which), 1, 1))
    inverse = np.linalg.inv(minima.precision[which])[:, own][:, :, own]
    covariance[:, : len(own), : len(own)] = inverse * slope[:, None] * slope[..., None]
    covariance *= 1 + 1e-12 * np.eye(d)
    patches = Patches.around(space, modes, covariance)

    step = np.array(
        [1.0 if space.is_level[k] else 0.25 if k in space.places else 0.9 for k in range(d)]
    )
    most = int(np.clip(2e8 / integrand.problem.summary.n, 60_000, 400_000))
    interpolant = Interpolant.around(space, modes[0], covariance[0], tolerance)
    layout = Layout(patches, precisions, np.tile(step, (len(modes), 1)), depth, most, interpolant)
    tried = np.argsort(minima.tried.rss)[: np.isfinite(minima.tried.rss).sum()]
    count = int(np.clip(1e6 / integrand.problem.summary.n, 4, 100))
    tried = np.r_[tried[:count], tried[count :: len(tried) // count + 1]]
    theta = np.vstack([minima.theta[:200], minima.profile.ranges.theta(minima.tried.x[tried])])
    theta = np.take_along_axis(theta, integrand.component.sorting(theta), axis=1)
    x = np.vstack(
        [space.from_curve(theta, noise[0]), *(space.from_curve(theta[:1], each) for each in noise)]
    )
    x = x.clip(*space.ranges.ends)
    patch = np.r_[np.arange(len(modes)), patches.containing(x)]
    seeds = layout.keys(patch, patches.to_t(patch, np.vstack([modes, x])))
    seeds = np.r_[seeds, layout.around(seeds[:1], np.full(d, (0, 10, 6, 4)[d]))]
    return Lattice.spread(layout, seeds)


def _modes(space: Space, depth: float) -> np.ndarray:
    """The minima that get a patch: those that could matter, and lie apart from every better one."""
    minima, smooth = (
        space.integrand.problem.minima,
        [k for axis, k in enumerate(space.columns[: space.curve_axes]) if axis not in space.places],
    )
    theta, shares = minima.theta[:, smooth], minima.shares
    variance = (
        np.linalg.diagonal(np.linalg.inv(minima.precision))[:, smooth]
        * np.exp(2 * minima.profile.ranges.log_slope(minima.points.x))[:, smooth]
    )
    squares = (theta - shares @ theta) ** 2 + variance
    gain = (squares / (shares @ squares)).max(axis=1, initial=1.0)
    which = np.flatnonzero(shares * np.maximum(gain, 1) > np.exp(-depth - 2))
    precision = np.linalg.inv(np.linalg.inv(minima.precision[which])[:, smooth][:, :, smooth])
    x, kept = minima.points.x[which][:, smooth], [0]
    for j in range(1, len(which)):
        gaps = x[kept] - x[j]
        theirs, own = (
            np.vecdot(np.vecmat(gaps, precision[kept]), gaps),
            np.vecdot(gaps @ precision[j], gaps),
        )
        if np.minimum(theirs, own).min() > _APART**2:
            kept.append(j)
    return np.asarray(which[kept])

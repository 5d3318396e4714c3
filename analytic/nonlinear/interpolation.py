"""With many rows, the sum of squares near a mode is all but a polynomial in θ.

A few passes over the rows then serve every node there. The polynomial is kept only if it predicts
each pass from the others, so closely that the likelihood is as good as unchanged.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from plumbfit.analytic.nonlinear.reducer import Reduced
from plumbfit.analytic.nonlinear.space import Space
from plumbfit.arrays import Array, blocks

# With fewer rows, a pass over them costs no more than the polynomial.
FEWEST_ROWS = 400
# By the number of axes: how many sds it reaches, and the degrees that are tried.
_REACH = {1: 14.0, 2: 9.0, 3: 8.0}
_DEGREES = {1: (8, 16), 2: (5, 8, 12), 3: (4, 6, 9)}


@dataclass(frozen=True, eq=False)
class Interpolant:
    """Of `Reduced`, within the ball |u| < 1, where u = (x - centre) @ to_ball.

    Attributes:
        typical: At the centre. The polynomial gives the change from it.
    """

    space: Space
    centre: Array
    to_ball: Array
    typical: Reduced
    degree: int
    coefficients: Array

    @classmethod
    def around(cls, space: Space, centre: Array, covariance: Array, aim: float) -> Self | None:
        """None unless its error is well under the `aim`, weighted by how much mass it affects."""
        d, integrand, error = len(space), space.integrand, aim / 30
        if space.places or not d or integrand.problem.summary.n < FEWEST_ROWS:
            return None
        root = _REACH[d] * np.linalg.cholesky(covariance).T
        rng, to_ball = np.random.default_rng(0), np.linalg.inv(root)
        typical = _reduced(space, centre[None])
        u, table = np.empty((0, d)), _table(typical)[:0]
        for degree in _DEGREES[d]:
            more = rng.standard_normal((2 * len(_powers(d, degree)) + 10 - len(u), d))
            radius = np.sin(np.linspace(0.03, 1, len(more)) * np.pi / 2)
            more *= (radius / np.linalg.norm(more, axis=1))[:, None]
            x = centre + more @ root
            x = (2 * x.clip(*space.ranges.ends) - x).clip(*space.ranges.ends)  # Reflected inside.
            u = np.vstack([u, (x - centre) @ to_ball])
            table = np.vstack([table, _table(_reduced(space, x)) - _table(typical)])
            weight = np.exp(-np.minimum(_REACH[d] ** 2 * np.vecdot(u, u) / 6, -np.log(100 * error)))
            q, r = np.linalg.qr(chebyshev_terms(u, degree) * weight[:, None])
            along = q.T @ (weighted := table * weight[:, None])
            left_out = (weighted - q @ along) / np.maximum(1 - np.vecdot(q, q), 1e-9)[:, None]
            if (worst := _largest_effect(left_out, typical, space)) < error:
                return cls(space, centre, to_ball, typical, degree, np.linalg.solve(r, along))
            if not worst < 1e4 * error:
                break
        return None

    def covers(self, x: Array) -> np.ndarray:
        return np.asarray(np.linalg.norm((x - self.centre) @ self.to_ball, axis=1) < 1)

    def __call__(self, x: Array, outer: Array) -> Reduced:
        """Beyond its ball, from the rows."""
        integrand, inside = self.space.integrand, self.covers(x)
        u, table = (x - self.centre) @ self.to_ball, _table(self.typical).repeat(len(x), axis=0)
        for part in blocks(len(x), len(self.coefficients), 1 << 17):
            table[part] += chebyshev_terms(u[part].clip(-1, 1), self.degree) @ self.coefficients
        if not inside.all():
            table[~inside] = _table(integrand.reducer.reduced(integrand.theta(outer[~inside])))
        factor, target, rss, log_errors, unweighted = _parts(table, self.typical)
        squares = self.typical.squares._replace(
            factor=factor,
            target=target,
            rss=rss,
            log_unit=integrand.reducer.log_unit(integrand.theta(outer)),
            log_errors=log_errors,
            rounding=self.typical.squares.rounding.repeat(len(x)),
        )
        return Reduced(squares, unweighted)


def _reduced(space: Space, x: Array) -> Reduced:
    return space.integrand.reducer.reduced(space.integrand.theta(space.outer(x)[0]))


def _table(reduced: Reduced) -> Array:
    """A row for each θ, of all that depends on the rows."""
    squares, unweighted = reduced
    parts = squares.factor, squares.target, squares.rss, squares.log_errors, unweighted
    return np.hstack([p.reshape(len(p), p[:1].size) for p in parts if p is not None])


def _parts(table: Array, like: Reduced) -> tuple[Array, Array, Array, Array, Array | None]:
    width = like.squares.target.shape[1]
    factor, target, two, rest = np.split(table, np.cumsum([width**2, width, 2]), axis=1)
    shape = len(table), width, width
    unweighted = None if like.unweighted is None else rest.reshape(shape)
    return factor.reshape(shape), target, two[:, 0], two[:, 1], unweighted


def _largest_effect(errors: Array, typical: Reduced, space: Space) -> float:
    """Of errors in a table: on the log likelihood, and on the weights in their own sds."""
    squares, problem = typical.squares, space.integrand.problem
    factor, target, rss, log_errors, unweighted = _parts(errors, typical)
    variance = squares.rss[0] / squares.n
    if problem.noise_is_known:
        variance = min(variance, problem.minima.variance or 1.0)
    inverse = np.linalg.pinv(squares.factor[0], rtol=0)
    effects = [
        rss / variance,
        log_errors,
        factor @ inverse,
        (target - factor @ inverse @ squares.target[0]) / np.sqrt(variance),
    ]
    if typical.unweighted is not None:
        effects.append(unweighted @ np.linalg.pinv(typical.unweighted[0], rtol=0))
    return float(np.max([np.abs(effect).max(initial=0.0) for effect in effects]))


@cache
def _powers(d: int, degree: int) -> np.ndarray:
    return np.array([p for p in product(range(degree + 1), repeat=d) if sum(p) <= degree])


def chebyshev_terms(u: Array, degree: int) -> Array:
    """At points (K, d) within ±1, the products of Chebyshev polynomials up to a total degree."""
    each = np.polynomial.chebyshev.chebvander(u.T, degree).mT
    first, *rest = (one[k] for one, k in zip(each, _powers(len(each), degree).T, strict=True))
    for factor in rest:
        first *= factor
    return np.asarray(first.T)

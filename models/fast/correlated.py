"""The likelihood of noise that is correlated in time, in O(N)."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorLike as Tensor
from scipy.linalg import lapack

from plumbfit.arrays import Array, blocks
from plumbfit.models.effects import JointLikelihood, Tensors, register
from plumbfit.models.fast.graphs import shared
from plumbfit.spec import Correlated, Problem
from plumbfit.spec.coupled import in_time_order


class CorrelatedRows(JointLikelihood):
    """The same in O(N). In time order, the correlated part of the noise is a Markov process:

    state_n = a_n state_(n-1) + N(0, signal (1 - a_n²))          a_n = exp(-gap_n / length)
    """

    def __init__(self, component: Correlated, problem: Problem) -> None:
        super().__init__(component, problem)
        rows = self.rows
        self.order, gaps = in_time_order(rows)
        self.phi, self.y = rows.phi[self.order], rows.y[self.order]
        self.squared_errors = np.zeros(len(rows)) if rows.err is None else rows.err[self.order] ** 2
        self.gaps, self.which = np.unique(gaps, return_inverse=True)

    def parts(self, theta: Tensors) -> tuple[Tensor, Tensor, Tensor]:
        """The variance of the correlated part, that of the white part, and the length."""
        variance = 1 / theta.get("scatter", theta["beta"])
        return variance * theta["share"], variance * (1 - theta["share"]), theta["length"]

    def log_density(self, theta: Tensors, residual: Tensor) -> Tensor:
        from plumbfit.models.fast.kalman import Kalman  # It loads Numba.

        errors, gaps = shared(self.squared_errors, "squared_errors"), shared(self.gaps, "gaps")
        which = shared(self.which, "which", np.uint32)
        return Kalman()(residual, pt.stack(self.parts(theta)), errors, gaps, which)[0]

    def arranged(self, columns: Tensor) -> Tensor:
        return columns[..., shared(self.order, "order", np.int64)]

    def decorrelated(self, theta: Tensors, columns: Tensor) -> tuple[Tensor, Tensor]:
        """As for the AR(1) process with the same variance, and the same power at zero frequency."""
        signal, white, length = self.parts(theta)
        variance = signal + white + shared(self.squared_errors, "squared_errors")
        gaps, share = (
            shared(np.minimum(self.gaps[self.which], 1e100), "each_gap"),
            signal / variance,
        )
        a = 0.9999 * pt.exp(-pt.minimum(gaps / length, 100.0))
        a = share * a / (1 - a + share * a)
        before = columns[:, shared(np.arange(len(self.y)) - 1, "before", np.int64)]
        return columns - a * before, 1 / (variance * (1 - a**2))

    def squares(self, theta: Mapping[str, Array], columns: Array) -> tuple[Array, Array]:
        """The differences r_n - a_n r_(n-1) have a tridiagonal covariance, which LAPACK solves."""
        # Without error bars σ only scales the covariance, so values of θ can share one solution.
        scale = np.ones(len(theta["beta"])) if self.rows.err is not None else theta["beta"]
        unscaled = np.column_stack(self.parts({**theta, "beta": np.ones(len(scale))}))
        is_new = np.r_[True, np.diff(unscaled, axis=0).any(axis=1)]
        distinct, same = unscaled[is_new], np.cumsum(is_new) - 1
        count, width = columns.shape
        now, before = np.ascontiguousarray(columns.T)[:, None], np.roll(columns.T, 1, axis=1)
        before = np.ascontiguousarray(before)[:, None]
        squares, log_det = np.empty((len(distinct), width, width)), np.empty(len(distinct))
        for part in blocks(len(distinct), columns.size, 1 << 16):
            a, fresh, noise = self._steps(*distinct[part].T[..., None])
            carried = a * np.roll(noise, 1, axis=1)
            # The systems are stacked into one, as a is 0 at the start of each. The floor keeps a
            # singular one from stopping the rest.
            diagonal = (fresh + noise + a * carried) * (1 + 1e-14) + 1e-300
            pivots, lower, _ = lapack.dpttrf(diagonal.ravel(), -carried.ravel()[1:])
            differences = now - a * before
            solved = lapack.dpttrs(pivots, lower, differences.reshape(width, -1).T)[0]
            solved = solved.T.reshape(differences.shape)
            squares[part] = differences.transpose(1, 0, 2) @ solved.transpose(1, 2, 0)
            log_det[part] = np.log(pivots).reshape(-1, count).sum(axis=1)
        return squares[same] * scale[:, None, None], log_det[same] - count * np.log(scale)

    def pointwise(
        self, theta: Mapping[str, Array], residual: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        a, fresh, noise = (
            x.T.copy() for x in self._steps(*(x[:, None] for x in self.parts(theta)))
        )
        r = residual.T[self.order]
        gain, precision, solved_so_far = np.empty((3, *r.shape))
        new, mean, variance = np.sqrt(fresh) * rng.standard_normal(r.shape), 0.0, 0.0
        for n in range(len(r)):  # A Kalman filter, for every draw at once.
            new[n] += a[n] * new[n - 1]
            mean, predicted = a[n] * mean, a[n] ** 2 * variance + fresh[n]
            precision[n] = 1 / (predicted + noise[n])
            gain[n], solved_so_far[n] = predicted * precision[n], (r[n] - mean) * precision[n]
            mean, variance = mean + predicted * solved_so_far[n], gain[n] * noise[n]
        new += np.sqrt(noise) * rng.standard_normal(r.shape)
        each, later, later_precision = np.empty(r.shape), 0.0, 0.0
        for n in reversed(range(len(r))):  # Its smoother gives Σ⁻¹ r and the diagonal of Σ⁻¹.
            solved = solved_so_far[n] - gain[n] * later
            each[n] = self.given_the_rest(solved, precision[n] + gain[n] ** 2 * later_precision)
            later = a[n] * (solved + later)
            later_precision = a[n] ** 2 * (precision[n] + (1 - gain[n]) ** 2 * later_precision)
        back = np.argsort(self.order)
        return each[back].T, new[back].T

    def _steps(self, signal: Array, white: Array, length: Array) -> tuple[Array, Array, Array]:
        """For each θ and row: a, the variance that the state gains, and that of the white noise."""
        lengths = self.gaps / length
        a, fresh = np.exp(-lengths) * (lengths < 100), -signal * np.expm1(-2 * lengths)
        return (
            a.take(self.which, axis=1),
            fresh.take(self.which, axis=1),
            white + self.squared_errors,
        )


register(Correlated, joint=CorrelatedRows)

"""Which integrals of a sampled posterior are finite. Draws cannot tell: theirs always are."""

import math
from functools import cached_property

import numpy as np
from scipy import linalg

from plumbfit.analytic.hyperpriors import log_precision, log_scale
from plumbfit.analytic.surface import Surface
from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.spec import Hyperprior, Problem, Unknown


class Tails:
    """The tails of one posterior. Making it refuses a posterior that is improper.

    Student-t noise, ard and `log_sigma` fall off as the Gaussian model does when the noise grows,
    so `Surface` judges that. They differ where the noise shrinks or a weight grows.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._surface = Surface(problem)
        noise, summary = problem.noise, problem.summary
        self._least_nu = 0.0 if isinstance(noise.nu, Hyperprior) else noise.nu or math.inf
        self._spare_rows = summary.n - summary.least_squares.rank
        if not self._beta_has_moment(0):
            assert isinstance(noise.beta, Unknown)
            ties = ", or would be if a few rows lay on one curve" * (self._least_nu == 0)
            raise InputError(
                f"The posterior is improper{ties}: with {problem.sampled_because}, the data do not "
                f"bound the noise under the prior {noise.beta.hyperprior} ({summary.n:,} rows, "
                f"{len(problem.basis):,} weights). Leave the noise at its default prior, or use "
                "Gamma on beta."
            )

    def moments(self, name: str) -> int:
        """How many of the first two moments of a hyperparameter exist."""
        if name in ("sigma", "beta"):
            return sum(self._beta_has_moment(k if name == "beta" else -k / 2) for k in (1, 2))
        # The likelihood levels off as α or ν grows, which leaves the tail of the hyperprior.
        alpha, nu, decay = self.problem.prior.alpha, self.problem.noise.nu, math.inf
        if name == "alpha" and isinstance(alpha, Unknown):
            decay = log_precision(alpha).decay[1]
        if name == "nu" and isinstance(nu, Hyperprior):
            decay = log_scale(nu).decay[1]
        return sum(k < decay for k in (1, 2))

    @cached_property
    def noise_has_variance(self) -> bool:
        """Whether E σ² is finite. An unknown ν can always be 2 or less, so then it is not."""
        return self._least_nu > 2 and self._beta_has_moment(-1)

    def heavy(self, phi: Array) -> np.ndarray:
        """Whether the variance of v·φ diverges, for each row of `phi`."""
        if not self._heavy_directions.size:
            return np.zeros(len(phi), dtype=bool)
        along = np.abs(phi @ self._heavy_directions).max(axis=1)
        return np.asarray(along > 1e-9 * np.abs(phi @ self._surface.spectrum.basis).max(axis=1))

    def _beta_has_moment(self, power: float) -> bool:
        beta = self.problem.noise.beta
        if not isinstance(beta, Unknown):
            return True
        # A curve through `rank` rows has the other rows as outliers, each at a cost of β^(-ν/2).
        if self._least_nu < math.inf and self.problem.noise.kind != "scatter":
            cost = self._least_nu * self._spare_rows / 2
            if power >= cost + log_precision(beta).decay[1]:
                return False
        return self._surface.converges(lambda a, b: power * b)

    @cached_property
    def _heavy_directions(self) -> Array:
        """As columns. They lie where the prior is flat or the rows are silent."""
        problem, spectrum = self.problem, self._surface.spectrum
        prior, found = problem.prior, [spectrum.basis[:, :0]]
        flat = spectrum.basis[:, : prior.flat_directions]
        silent = spectrum.basis[:, spectrum.both.stop :]
        if flat.size and not self._beta_has_moment(-1):
            found.append(flat)
        elif flat.size and self._least_nu < math.inf:
            found.append(_loosely_held(flat, problem.all_rows("nu=").phi, self._least_nu))
        if silent.size and isinstance(prior.alpha, Unknown):
            if prior.kind == "ard":
                freedom = 2 * log_precision(prior.alpha).decay[0]
                found.append(_loosely_held(silent, prior.root, freedom))
            elif not self._surface.converges(lambda a, b: -a):
                found.append(silent)
        return np.hstack(found)


def _loosely_held(directions: Array, rows: Array, freedom: float) -> Array:
    """Of K directions held only by rows with Student-t tails, those of infinite variance.

    Far out, M rows leave a density of r^(-M (freedom + 1)), which has a variance only if the
    power exceeds K + 2. That is applied to them all, and to each that one row holds alone.
    """
    q, r = linalg.qr(rows @ directions, mode="economic")
    leverage = np.sum(q**2, axis=1)
    if np.sum(leverage > 1e-18) * (freedom + 1) <= directions.shape[1] + 2:
        return directions
    alone = q[(leverage > 1 - 1e-9) & (freedom <= 2)]
    held = linalg.solve_triangular(r, alone.T)
    return np.asarray(directions @ (held / np.linalg.norm(held, axis=0)))

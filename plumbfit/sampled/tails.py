"""Which integrals of a sampled posterior are finite. Draws cannot tell: theirs always are."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg

from plumbfit.analytic.components import effects
from plumbfit.analytic.hyperpriors import coordinate_prior
from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.integrate import Unsettled
from plumbfit.analytic.posterior import improper_hyperpriors
from plumbfit.analytic.solving import solve, weights_can_cancel
from plumbfit.arrays import Array
from plumbfit.errors import Improper, InputError
from plumbfit.spec import Problem, Relevance, StudentT, Unknown
from plumbfit.spec.problem import MOST_OUTER
from plumbfit.spec.tangent import tangent, why_no_gradient


class SampledTails:
    """The tails of one posterior. Making it refuses a posterior that is improper.

    They are mostly those of the nearest model that is exact. Student-t noise differs as the noise
    shrinks; and it and ard, where a few heavy-tailed terms are all that limit a weight. A curve
    has those of its tangent, but for its unknowns, whose hyperpriors decide.
    """

    def __init__(self, problem: Problem) -> None:
        self._parameters, because = problem.parameters, problem.sampled_because
        problem = tangent(problem) if problem.design.curve else problem
        self.problem, self._nearest = problem, Integrand(nearest_exact(problem))
        student, summary = problem.component(StudentT), problem.summary
        nu = student.nu if student else math.inf
        self._least_nu = 0.0 if isinstance(nu, Unknown) else nu
        if not self._has_moment("beta", 0):
            beta = problem.noise.beta
            prior = (
                beta.hyperprior
                if isinstance(beta, Unknown)
                else improper_hyperpriors(self._nearest)
            )
            ties = ", or would be if a few rows lay on one curve" * (self._least_nu == 0)
            raise Improper(
                f"The posterior is improper{ties}: with {because}, the data do not "
                f"bound the noise under the prior {prior} "
                f"({summary.n:,} rows, {len(problem.basis):,} weights). Leave the noise at its "
                "default prior, or use Gamma on beta."
            )

    def moments(self, key: str, power: float) -> int:
        """How many of the first two moments of a power of a parameter exist."""
        return sum(self._has_moment(key, order * power) for order in (1, 2))

    @property
    def noise_has_variance(self) -> bool:
        """Whether E σ² is finite. An unknown ν can always be 2 or less, so then it is not."""
        return self._least_nu > 2 and self._nearest.tails.finite_variances.data_only

    def heavy(self, phi: Array) -> np.ndarray:
        """Whether the variance of v·φ diverges, for each row of `phi`."""
        if not self._heavy_directions.size:
            return np.zeros(len(phi), dtype=bool)
        phi = np.pad(phi, ((0, 0), (0, len(self.problem.basis) - phi.shape[1])))
        along = np.abs(phi @ self._heavy_directions).max(axis=1)
        basis = self._nearest.typical_spectrum.basis[0]
        return np.asarray(along > 1e-9 * np.abs(phi @ basis).max(axis=1))

    def _has_moment(self, key: str, power: float) -> bool:
        tails, prior = self._nearest.tails, self._parameters[key].prior
        if self._parameters[key].support:
            return True
        decay = coordinate_prior(prior).decay[1] if isinstance(prior, Unknown) else math.inf
        if key not in tails.directions:
            # The likelihood levels off as ν or one weight's α grows, which leaves the hyperprior.
            return power < decay
        if key == "beta" and self._least_nu < math.inf:
            # A curve through `rank` rows has the others as outliers, each at a cost of β^(-ν/2).
            spare = self.problem.summary.n - self.problem.summary.least_squares.rank
            if power >= self._least_nu * spare / 2 + decay:
                return False
        return tails.has_mean(power * tails.directions[key])

    @cached_property
    def _heavy_directions(self) -> Array:
        """As columns. They lie where the prior is flat or the rows say nothing."""
        problem, spectra = self.problem, self._nearest.typical_spectrum
        prior, finite, basis = problem.prior, self._nearest.tails.finite_variances, spectra.basis[0]
        flat, unseen = basis[:, : prior.flat_directions], basis[:, spectra.both.stop :]
        found = [basis[:, :0]]
        if flat.size and not finite.data_only:
            found.append(flat)
        elif flat.size and self._least_nu < math.inf:
            found.append(_heavy_tailed(flat, problem.all_rows("nu=").phi, self._least_nu))
        if unseen.size and (ard := problem.component(Relevance)):
            found.append(
                _heavy_tailed(unseen, prior.root, 2 * coordinate_prior(ard.alpha).decay[0])
            )
        elif not finite.prior_only:
            found.append(unseen)
        return np.hstack(found)


def nearest_exact(problem: Problem) -> Problem:
    """The problem with each component that has no closed form replaced by what is most like it."""
    kept = tuple(component for component in problem.components if component.closed_form)
    nearest = replace(problem, components=kept)
    for effect in effects(problem):
        nearest = nearest if effect.component.closed_form else effect.nearest_exact(nearest)
    return nearest


def require_sampleable(problem: Problem) -> None:
    """Refuse a posterior that is improper, or whose weights would be lost to rounding."""
    if jumps := why_no_gradient(problem):
        raise InputError(
            f"With {problem.sampled_because}, this curve has no exact posterior; and NUTS cannot "
            f"sample it, because {jumps}. Use Gaussian noise and at most {MOST_OUTER} unknowns, "
            "those of the noise included, with each comparison linear in one of them, as in "
            "(x > start) & (x < stop), and no floor or %; "
            "or smooth the step, as in expit((x - c) / width)."
        )
    SampledTails(problem)
    if problem.design.curve:
        return
    if weights_can_cancel(problem) and not (nearest := nearest_exact(problem)).sampled_because:
        with suppress(Unsettled):
            solve(nearest)


def _heavy_tailed(directions: Array, rows: Array, freedom: float) -> Array:
    """Of K directions limited only by rows with Student-t tails, those of infinite variance.

    Far out, M rows leave a density of r^(-M (freedom + 1)), which has a variance only if the
    power exceeds K + 2. That is applied to them all, and to each that one row alone limits.
    """
    q, r = linalg.qr(rows @ directions, mode="economic")
    leverage = np.sum(q**2, axis=1)
    if np.sum(leverage > 1e-18) * (freedom + 1) <= directions.shape[1] + 2:
        return directions
    alone = q[(leverage > 1 - 1e-9) & (freedom <= 2)]
    limited = linalg.solve_triangular(r, alone.T)
    return np.asarray(directions @ (limited / np.linalg.norm(limited, axis=0)))

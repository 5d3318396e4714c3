"""Leave-one-out cross-validation from one fit.

At known α and β, a row with residual e and leverage h = φᵀ V_N φ / σ² has, given the others,

    y_n ~ N(y_n - e / (1 - h), σ² / (1 - h))

(Rasmussen and Williams 2006, section 5.4.2). Leaving it out also divides the posterior of α, β and
θ by that density, so 1 / p(y_n | the others) is the posterior mean of its inverse. The few rows for
which the grid or the subtraction 1 - h is not good enough are refitted. Where the rows' noise is
coupled, the same holds of each row once the others' noise is allowed for (see `Readings`).
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.mixture import LOG_ROOT_2PI
from plumbfit.analytic.nodes import Nodes
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.analytic.validate.held_out import cross_validate, held_out, in_blocks
from plumbfit.analytic.validate.rules import Rule, by_cheapest_rule
from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.errors import InputError

# Below this, 1 - h keeps fewer than ten digits.
_LEAST_SLACK = 1e-5
# A row that holds more of the residual sum of squares can hide a mode that fits the others closely.
_LARGEST_SHARE = 0.9


class LeftOut(NamedTuple):
    """As `HeldOut`, then each row's mean leverage and its log density given all of the rows."""

    log_density: Array
    pit: Array
    residual: Array
    leverage: Array
    fitted_log_density: Array


def leave_one_out(posterior: ExactPosterior, which: np.ndarray | None = None) -> LeftOut:
    """Predict each row from all the others.

    Args:
        posterior: Of all the rows.
        which: Positions in `problem.rows`, to score those alone. The rows may then be a sample;
            one that needs a refit from the others, which a sample cannot give, gets NaN.
    """
    problem = posterior.problem
    if problem.summary.n < 2:
        raise InputError("Leave-one-out needs at least 2 rows, and there is 1.")
    sampled = problem.rows if which is not None else None
    rows = replace(sampled or problem.all_rows("Leave-one-out"), frame=None)
    rows = replace(rows, index=np.arange(len(rows)))
    positions = np.arange(len(rows)) if which is None else np.asarray(which)
    table, doubtful = by_cheapest_rule(
        posterior,
        rows,
        len(positions),
        lambda rule, at: _on_rule(posterior, rule, rows, positions[at]),
    )
    table[:3, doubtful] = np.nan
    if len(doubtful) and problem.has_all_rows:
        if not problem.coupling:  # There a new reading would have noise of its own.
            table[4, doubtful] = held_out(posterior, rows[positions[doubtful]]).log_density
        refitted = cross_validate(problem, list(np.unique(positions[doubtful])[:, None]))
        table[:3, doubtful] = np.array(refitted)[:, positions[doubtful]]
    return LeftOut(*table)


def _on_rule(posterior: ExactPosterior, rule: Rule, rows: Rows, at: np.ndarray) -> Array:
    nodes, weight = posterior.integrand.nodes(rule.x), rule.used * np.exp(rule.log_weight)
    apply = (
        partial(_by_subtraction, nodes) if nodes.problem.design.curve else _Smoother(nodes).apply
    )

    def score(part: Rows) -> Array:
        e, slack, log_sigma, accurate = apply(part)
        standard = e * np.exp(-log_sigma)
        z = standard / np.sqrt(slack)
        log_mean, without, passed = rule.reweighted(0.5 * (z * z - np.log(slack)) + log_sigma)
        given_all = -0.5 * (standard**2 / (2 - slack) + np.log(2 - slack)) - log_sigma
        return np.array([
            -log_mean - LOG_ROOT_2PI,
            np.einsum("kn,kn->n", without, ndtr(z)),
            np.einsum("kn,kn->n", without, e / slack),
            1 - weight @ slack,
            rule.reweighted(given_all)[0] - LOG_ROOT_2PI,
            passed & accurate,
        ])  # fmt: skip

    return in_blocks(score, rows, at, nodes.width)


def _by_subtraction(nodes: Nodes, rows: Rows) -> tuple[Array, Array, Array, np.ndarray]:
    """As `_Smoother.apply`, for a curve: at some θ its columns have no orthonormal basis."""
    mean, from_weights, noise = (x.T for x in nodes.reading(rows, np.asarray(rows.index)))
    slack = 1 - from_weights / noise
    return rows.y - mean, np.maximum(slack, 1e-300), np.log(noise) / 2, slack.min(axis=0) > 1e-10


class _Smoother:
    """Each row's residual e and slack 1 - h: those of least squares, plus what the prior adds.

    With U the orthonormal columns of the weighted design, and the prior's share of direction j
    k_j = α s_j² / (α s_j² + β c_j²),

        e = e_LS + Σ_j U_j k_j d_j        1 - h = (1 - h_LS) + Σ_j U_j² k_j

    These keep their digits as h nears 1, as it does wherever there are no more rows than weights.
    """

    def __init__(self, nodes: Nodes) -> None:
        gaussians, spectra = nodes.gaussians, nodes.gaussians.spectra
        rank = spectra.both.stop
        c, s = spectra.c[:, None, :rank], spectra.s[:, None, :rank]
        self.nodes, self.d = nodes, spectra.d[:, :rank]
        self.to_orthonormal = (spectra.basis[..., :rank] / c).mT
        with np.errstate(divide="ignore"):
            log_odds = (gaussians.log_alpha - gaussians.log_beta)[..., None] + 2 * np.log(s / c)
        self.share = expit(log_odds)
        self.intercept_update = (
            None
            if gaussians.intercept_update is None
            else gaussians.intercept_update[:, :rank].mT * c
        )

    def apply(self, rows: Rows) -> tuple[Array, Array, Array, np.ndarray]:
        """e, 1 - h and log σ, each (J, M), and the rows for which they are accurate.

        The rows' `index` holds their positions.
        """
        nodes, gaussians = self.nodes, self.nodes.gaussians
        spectra, log_beta = gaussians.spectra, gaussians.log_beta[..., None]
        phi, offset, variance, _ = nodes.reducer.readings(nodes.theta, rows, np.asarray(rows.index))
        scale = np.sqrt(variance * np.exp(-spectra.log_unit)[:, None])[:, None]
        u = self.to_orthonormal @ phi.mT / scale
        squares = u * u
        e, slack = self.share @ (self.d[..., None] * u), self.share @ squares
        if self.intercept_update is not None:
            along = self.intercept_update @ u
            e += along * gaussians.innovation[..., None]
            slack += (along * bounded_exp(log_beta / 2)) ** 2
        least_e = (rows.y - offset - phi @ spectra.origin)[:, None] / scale - self.d[:, None] @ u
        least_slack = 1 - squares.sum(axis=1, keepdims=True)
        if spectra.n == spectra.both.stop:
            # The least-squares terms are zero but for rounding. That cancels the rounding of U in
            # directions that the data barely see, so it is dropped only where it would swamp 1 - h.
            kept, accurate = slack > _LEAST_SLACK, np.ones(len(rows), dtype=bool)
            e, slack = e + kept * least_e, slack + kept * least_slack
        else:
            e, slack = e + least_e, np.maximum(slack + least_slack, 0.0)
            most = spectra.rss[:, None, None] * np.maximum(least_slack, _LEAST_SLACK)
            accurate = (least_e**2 <= _LARGEST_SHARE * most).all(axis=(0, 1))
            accurate &= slack.min(axis=(0, 1)) > _LEAST_SLACK
        tables = e * scale, slack, np.log(scale) - log_beta / 2
        e, slack, log_sigma = (x[0] if len(x) == 1 else x[nodes.used] for x in tables)
        return e, slack, log_sigma, accurate

"""Leave-one-out cross-validation from one fit.

At known α and β, a row with residual e and leverage h = φᵀ V_N φ / σ² has, given the others,

    y_n ~ N(y_n - e / (1 - h), σ² / (1 - h))

(Rasmussen and Williams 2006, section 5.4.2). Leaving it out also divides the posterior of α and β
by that density, so 1 / p(y_n | the others) is the posterior mean of its inverse. The few rows for
which the grid or the subtraction 1 - h is not good enough are refitted.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.mixture import LOG_ROOT_2PI
from plumbfit.analytic.posterior import ExactPosterior, solve
from plumbfit.analytic.validate.held_out import cross_validate, held_out, in_blocks
from plumbfit.analytic.validate.rules import Rule, Run, by_cheapest_rule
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
    positions = np.arange(len(rows)) if which is None else np.asarray(which)
    table, doubtful = by_cheapest_rule(
        posterior, len(positions), lambda rule, at: _on_rule(posterior, rule, rows, positions[at])
    )
    table[:3, doubtful] = np.nan
    if len(doubtful) and problem.has_all_rows:
        table[4, doubtful] = held_out(posterior, rows[positions[doubtful]]).log_density
        if problem.summary.n == problem.summary.least_squares.rank + 1 and not problem.needs_rows:
            with suppress(InputError):  # Improper without a row: the refits will say so.
                typical = positions[table[3].argmin()]
                *scores, trusted = _with_one_to_spare(posterior, rows, positions[doubtful], typical)
                table[:3, doubtful], doubtful = scores, doubtful[trusted == 0]
        if len(doubtful):
            refitted = cross_validate(problem, list(np.unique(positions[doubtful])[:, None]))
            table[:3, doubtful] = np.array(refitted)[:, positions[doubtful]]
    return LeftOut(*table)


def _on_rule(posterior: ExactPosterior, rule: Rule, rows: Rows, at: np.ndarray) -> Array:
    smoothers = [_Smoother(run) for run in rule.runs(posterior.surface)]
    weight = rule.used * np.exp(rule.log_weight)

    def score(part: Rows) -> Array:
        *columns, sound = zip(*(smoother.apply(part) for smoother in smoothers), strict=True)
        e, slack, log_sigma = map(np.vstack, columns)
        standard = e * np.exp(-log_sigma)
        z = standard / np.sqrt(slack)
        log_mean, without, trusted = rule.tilted(0.5 * (z * z - np.log(slack)) + log_sigma)
        fitted = rule.tilted(-0.5 * (standard**2 / (2 - slack) + np.log(2 - slack)) - log_sigma)[0]
        return np.array([
            -log_mean - LOG_ROOT_2PI,
            np.einsum("kn,kn->n", without, ndtr(z)),
            np.einsum("kn,kn->n", without, e / slack),
            1 - weight @ slack,
            fitted - LOG_ROOT_2PI,
            trusted & np.all(sound, axis=0),
        ])  # fmt: skip

    return in_blocks(score, rows, at, len(weight))


def _with_one_to_spare(
    posterior: ExactPosterior, rows: Rows, at: np.ndarray, typical: int
) -> Array:
    """For N = rank + 1, where any row holds all of rss, and without it β is free to grow.

    The grid of a refit without one `typical` row then serves for the others. Far along it the two
    terms of z² - β rss are huge, so they are cancelled by hand, using e_LS² = rss (1 - h_LS).
    """
    surface, spectrum = posterior.surface, posterior.surface.spectrum
    grid = solve(posterior.problem.on(rows[np.arange(len(rows)) != typical])).grid
    log_evidence = posterior.grid.log_integral + surface.constant
    rule = Rule.on_grid(grid, surface.log_hyperprior(grid.a.x, grid.b.x) + grid.log_spacing)
    rule = replace(rule, log_weight=rule.log_weight + spectrum.log_evidence(rule.a, rule.b))
    smoother, b = _Smoother(*rule.runs(surface)), rule.b[:, None]

    def score(part: Rows) -> Array:
        least_e, least_slack, more_e, more_slack, scale = smoother.parts(part)
        e, slack = least_e + more_e, least_slack + more_slack
        excess = more_e * (least_e + e) - spectrum.summary.least_squares.rss * more_slack
        log_factor = 0.5 * (np.exp(b) * excess / slack - np.log(slack) - b)
        log_mass, without, trusted = rule.tilted(log_factor)
        return np.array([
            log_evidence - log_mass - np.log(scale) - LOG_ROOT_2PI,
            np.einsum("kn,kn->n", without, ndtr(e * np.sqrt(np.exp(b) / slack))),
            np.einsum("kn,kn->n", without, e / slack) * scale,
            trusted & (least_slack > _LEAST_SLACK),
        ])  # fmt: skip

    return in_blocks(score, rows, at, len(b))


class _Smoother:
    """Residuals and leverages at a run of nodes: least squares, plus what the prior gives back.

    With U the orthonormal columns of the weighted design, and the prior's share of direction j
    k_j = α s_j² / (α s_j² + β c_j²),

        e = e_LS + Σ_j U_j k_j d_j        1 - h = (1 - h_LS) + Σ_j U_j² k_j

    These keep their digits as h nears 1, as it does wherever there are no more rows than weights.
    """

    def __init__(self, run: Run) -> None:
        spectrum, rank = run.spectrum, run.spectrum.both.stop
        c, s = spectrum.c[:rank], spectrum.s[:rank]
        self.run, self.d = run, spectrum.d[:rank]
        self.to_orthonormal = spectrum.basis[:, :rank] / c
        self.interpolates = spectrum.summary.n == rank
        with np.errstate(divide="ignore"):
            log_odds = (run.a - run.b)[:, None] + 2 * np.log(s / c)
        self.share = expit(log_odds)
        self.level: tuple[Array, Array] | None = None
        if (g := spectrum.level) is not None:
            # The level's prior is one more observation, which adds a term of rank one.
            gain, unseen = expit(-log_odds) * (g[:rank] / c), g[rank:] / spectrum.s[rank:]
            own = bounded_exp(run.b) + bounded_exp(run.b - run.a) * (unseen @ unseen)
            loading = gain / np.sqrt(own + gain @ (g[:rank] / c))[:, None]
            self.level = loading, loading @ self.d

    def parts(self, rows: Rows) -> tuple[Array, Array, Array, Array, Array]:
        """e_LS and 1 - h_LS; what the prior adds to each, (K, M); and the unit of e in each row."""
        spectrum, scale = self.run.spectrum, self.run.scale(rows)
        u = self.to_orthonormal.T @ rows.phi.T / scale
        squares = u * u
        e, slack = self.share @ (self.d[:, None] * u), self.share @ squares
        if self.level:
            pull = self.level[0] @ u
            e += pull * self.level[1][:, None]
            slack += pull * pull
        least_e = (rows.y - rows.phi @ spectrum.origin) / scale - self.d @ u
        return least_e, 1 - squares.sum(axis=0), e, slack, scale

    def apply(self, rows: Rows) -> tuple[Array, Array, Array, np.ndarray]:
        """e, 1 - h and log σ, each (K, M), and which rows these can be relied on for."""
        least_e, least_slack, e, slack, scale = self.parts(rows)
        if self.interpolates:
            # The least-squares terms are zero but for rounding. That cancels the rounding of U in
            # directions that the data barely see, so it is dropped only where it would swamp 1 - h.
            kept, sound = slack > _LEAST_SLACK, np.ones(len(rows), dtype=bool)
            e, slack = e + kept * least_e, slack + kept * least_slack
        else:
            e, slack = e + least_e, np.maximum(slack + least_slack, 0.0)
            rss = self.run.spectrum.summary.least_squares.rss
            sound = least_e**2 <= _LARGEST_SHARE * rss * np.maximum(least_slack, _LEAST_SLACK)
            sound &= slack.min(axis=0) > _LEAST_SLACK
        return e * scale, slack, np.log(scale) - self.run.b[:, None] / 2, sound

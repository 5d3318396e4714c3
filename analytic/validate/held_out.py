"""Scores of rows that a posterior has not seen, and S-fold cross-validation from summaries."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from plumbfit.analytic.grid import UNSEEN
from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.interface import Marginals, Posterior
from plumbfit.analytic.mixture import LOG_ROOT_2PI
from plumbfit.analytic.nonlinear.integrand import CurveIntegrand
from plumbfit.analytic.nonlinear.integrate import integrate_curve
from plumbfit.analytic.nonlinear.posterior import CurvePosterior
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.analytic.solving import solve
from plumbfit.analytic.validate.rules import Rule, by_cheapest_rule
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.errors import Improper
from plumbfit.parallel import map_blocks
from plumbfit.spec import Problem


class HeldOut(NamedTuple):
    """For each row: log p(y_n), the predictive CDF at y_n, and y_n less the predictive mean.

    They are -inf, NaN and NaN where the training rows leave the posterior improper.
    """

    log_density: Array
    pit: Array
    residual: Array


def held_out(posterior: Posterior, rows: Rows) -> HeldOut:
    """Score new rows, each on its own, under the posterior predictive distribution."""
    rows = replace(rows, frame=None)
    if not isinstance(posterior, ExactPosterior):
        return scored(posterior.reading, rows, posterior.size)
    exact = posterior.cut_at(rows) if isinstance(posterior, CurvePosterior) else posterior
    table, far = by_cheapest_rule(
        exact, rows, len(rows), lambda rule, at: _on_rule(exact.integrand, rule, rows, at)
    )
    if isinstance(exact, CurvePosterior) and len(far):
        table[:, far] = scored(exact.reading, rows[far], exact.size)
        table[0, far] = [_by_refitting(exact, rows[k : k + 1]) for k in far]
    else:
        table[0, far] = _far_log_density(exact, rows[far])
    return HeldOut(*table)


def scored(reading: Callable[[Rows], Marginals], rows: Rows, size: int = 1) -> HeldOut:
    """Score rows under any predictive distribution, which takes `size` numbers for each."""

    def score(part: Rows) -> Array:
        marginals = reading(part)
        # A plug-in fit that interpolates its rows has no noise, so it has no density.
        log_density = np.where(marginals.sd == 0, -np.inf, marginals.logpdf(part.y))
        return np.array([log_density, marginals.cdf(part.y), part.y - marginals.mean])

    return HeldOut(*in_blocks(score, rows, np.arange(len(rows)), size))


def cross_validate(
    problem: Problem,
    folds: Sequence[np.ndarray],
    posterior_of: Callable[[Problem], Posterior] = solve,
) -> HeldOut:
    """Score each fold, given as positions, by all other rows. Rows in no fold get NaN."""
    rows = replace(problem.all_rows("Cross-validation"), frame=None)
    table = np.full((3, len(rows)), np.nan)
    for fold, training in zip(folds, _training_sets(problem, rows, folds), strict=True):
        try:
            posterior = posterior_of(training)
        except Improper:
            table[0, fold] = -np.inf
        else:
            table[:, fold] = held_out(posterior, rows[fold])
    return HeldOut(*table)


def rms(residual: Array, err: Array | None) -> float:
    """The root mean square, weighted by the precisions of any error bars."""
    return math.sqrt(np.average(residual**2, weights=None if err is None else err**-2.0))


def in_blocks(function: Callable[[Rows], Array], rows: Rows, at: np.ndarray, width: int) -> Array:
    """The columns that `function` gives for `rows[at]`, from blocks that fit in the cache."""
    whole = len(at) == len(rows) and bool((np.diff(at) == 1).all())

    def apply(block: slice) -> Array:
        # A far row overflows at far nodes. It then fails the rule's checks, or has no weight.
        with np.errstate(all="ignore"):
            return function(rows[block if whole else at[block]])

    return np.hstack(list(map_blocks(apply, blocks(len(at), width + rows.phi.shape[1]))))


def _on_rule(integrand: Integrand, rule: Rule, rows: Rows, at: np.ndarray) -> Array:
    """p(y*) = Σ_k weight_k N(y*; w_N·φ*, σ*² + φ*ᵀ V_N φ*)."""
    nodes, weight = integrand.nodes(rule.x), rule.used * np.exp(rule.log_weight)

    def score(part: Rows) -> Array:
        mean, variance, noise = nodes.reading(part)
        residual = np.subtract(part.y, mean.T, order="C")
        sd = np.sqrt((variance + noise).T, order="C")
        z = residual / sd
        log_density, _, passed = rule.reweighted(-0.5 * z * z - np.log(sd))
        return np.array([log_density - LOG_ROOT_2PI, weight @ ndtr(z), weight @ residual, passed])

    return in_blocks(score, rows, at, nodes.width)


def _far_log_density(posterior: ExactPosterior, rows: Rows) -> Array:
    """For rows whose density comes from values of α, β or θ off the grid.

    The grid that is fitted for one such row also serves those that are about as far out.
    """
    log_density, pending = np.empty(len(rows)), np.arange(len(rows))
    integrand, base = posterior.integrand, posterior.grid.log_integral
    while len(pending):
        first, pending = pending[:1], pending[1:]
        grid = integrand.integrate(partial(_with_row, integrand, rows[first]))
        log_density[first] = grid.log_integral - base
        if len(pending):
            seen = (grid.log_weight > UNSEEN / 2).any(axis=(-2, -1))
            log_weight = integrand.log_density(*grid.x, where=seen) + grid.log_spacing - base
            rule = Rule.on_grid(grid, log_weight)
            log_density[pending], *_, passed = _on_rule(integrand, rule, rows, pending)
            pending = pending[passed == 0]
    return log_density


def _by_refitting(posterior: CurvePosterior, row: Rows) -> float:
    """The same for a curve: the ratio of the evidence with the row to that without it."""
    problem = posterior.problem
    both = Rows.joined(
        [replace(each, frame=None, index=None) for each in (problem.all_rows("Scoring"), row)]
    )
    if both.extras.keys() != problem.all_rows("Scoring").extras.keys():
        return float(posterior.reading(row).logpdf(row.y)[0])
    integral = integrate_curve(CurveIntegrand(problem.on(both)), for_quantiles=False)
    return integral.lattice.log_integral - posterior.lattice.log_integral


def _with_row(
    integrand: Integrand, row: Rows, *axes: Array, where: np.ndarray | None = None
) -> Array:
    """The table of log p(y, y*, θ, α, β), for one more row."""
    table = integrand.log_density(*axes, where=where)
    seen = np.flatnonzero(table > UNSEEN / 2)
    for part in blocks(len(seen), row.phi.size, 1 << 20):
        index = np.unravel_index(seen[part], table.shape)
        nodes = integrand.nodes(np.array([x[i] for x, i in zip(axes, index, strict=True)]))
        with np.errstate(all="ignore"):
            mean, from_weights, noise = (x[0] for x in nodes.reading(row))
            sd = np.sqrt(from_weights + noise)
            terms = -(((row.y - mean) / sd) ** 2) / 2 - np.log(sd) - LOG_ROOT_2PI
        table.flat[seen[part]] += np.fmax(terms, UNSEEN / 4)
    return table


def _training_sets(problem: Problem, rows: Rows, folds: Sequence[np.ndarray]) -> Iterator[Problem]:
    """The problem without each fold in turn. Where summaries suffice, that takes one pass."""
    if problem.needs_rows:
        masks, coupling = (_others(len(rows), fold) for fold in folds), problem.coupling
        return (problem.on(coupling.observing(rows, m) if coupling else rows[m]) for m in masks)
    rest = _others(len(rows), np.concatenate(folds))
    always = [_summary(rows[rest])] if rest.any() else []
    summaries = _all_but_one([_summary(rows[fold]) for fold in folds], always)
    return (replace(problem, summary=summary, rows=None) for summary in summaries)


def _all_but_one(parts: list[Summary], always: list[Summary]) -> Iterator[Summary]:
    """The sum of `always` and all parts but the first, but the second, …, by halving."""
    if len(parts) == 1:
        yield always[0]
        return
    first, second = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for left_out, kept in ((first, second), (second, first)):
        head, *tail = always + kept
        yield from _all_but_one(left_out, [sum(tail, head)])


def _others(count: int, positions: np.ndarray) -> np.ndarray:
    mask = np.ones(count, dtype=bool)
    mask[positions] = False
    return mask


def _summary(rows: Rows) -> Summary:
    return Summary.of(rows.phi, rows.y, rows.err)

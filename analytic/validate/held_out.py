"""Scores of rows that a posterior has not seen, and S-fold cross-validation from summaries."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.interface import Marginals, Posterior
from plumbfit.analytic.mixture import LOG_ROOT_2PI
from plumbfit.analytic.posterior import ExactPosterior, solve
from plumbfit.analytic.validate.rules import Rule, by_cheapest_rule
from plumbfit.arrays import Array, blocks
from plumbfit.design.merging import merge_rows
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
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
    table, far = by_cheapest_rule(
        posterior, len(rows), lambda rule, at: _on_rule(posterior.integrand, rule, rows, at)
    )
    table[0, far] = _far_log_density(posterior, rows[far])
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
        except InputError:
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
        mean, variance = nodes.curve(part.phi)
        residual = np.subtract(part.y, mean.T, order="C")
        sd = np.sqrt((variance + nodes.noise_variance(part)).T, order="C")
        z = residual / sd
        log_density, _, passed = rule.reweighted(-0.5 * z * z - np.log(sd))
        return np.array([log_density - LOG_ROOT_2PI, weight @ ndtr(z), weight @ residual, passed])

    return in_blocks(score, rows, at, nodes.width)


def _far_log_density(posterior: ExactPosterior, rows: Rows) -> Array:
    """For rows whose density comes from values of α, β or θ off the grid: p(y, y*) / p(y).

    The grid that is fitted for one such row also serves those that are about as far out.
    """
    log_density, pending = np.empty(len(rows)), np.arange(len(rows))
    base = posterior.grid.log_integral
    while len(pending):
        first, pending = pending[:1], pending[1:]
        joint = solve(_joined(posterior.problem, rows[first]))
        grid, misfit = joint.grid, posterior.integrand.constant - joint.integrand.constant
        log_density[first] = grid.log_integral - base - misfit
        if len(pending):
            log_weight = posterior.integrand.log_density(*grid.x) + grid.log_spacing - base
            rule = Rule.on_grid(grid, log_weight)
            log_density[pending], *_, passed = _on_rule(posterior.integrand, rule, rows, pending)
            pending = pending[passed == 0]
    return log_density


def _joined(problem: Problem, more: Rows) -> Problem:
    if not problem.needs_rows:
        return replace(problem, summary=problem.summary + _summary(more), rows=None)
    return problem.on(
        merge_rows(problem.all_rows("This model"), problem.summary.n, more, len(more))
    )


def _training_sets(problem: Problem, rows: Rows, folds: Sequence[np.ndarray]) -> Iterator[Problem]:
    """The problem without each fold in turn. Where summaries suffice, that takes one pass."""
    if problem.needs_rows:
        return (problem.on(rows[_others(len(rows), fold)]) for fold in folds)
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

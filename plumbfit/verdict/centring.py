"""The mistake of centring or standardising the predictors in only one of two models.

Both models then describe the same curves, by other weights: the sampler's w' are the fit's working
weights v = M w', where the sampler's design matrix is Φ M.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plumbfit.analytic import ExactPosterior
from plumbfit.arrays import Array
from plumbfit.design.inputs import points
from plumbfit.errors import InputError, listing
from plumbfit.spec import Problem
from plumbfit.verdict.mistakes import Mistake, with_weights

# Each of this many predictors or fewer is tried alone, as well as all together.
_FEW = 4
# M is fitted on about this many rows.
_ROWS = 2000
# What was done, whether it centres, and the `ddof` of the sd that it divides by.
_CHANGES = (
    ("centred", True, None),
    ("standardised", True, 0),
    ("standardised", True, 1),
    ("divided by the sd", False, 0),
    ("divided by the sd", False, 1),
)


class _Change(NamedTuple):
    """One of `_CHANGES`, made to some columns. The usual ones centre them all."""

    names: list[str]
    what: str
    centres: bool
    ddof: int | None
    is_usual: bool


def centring_mistakes(posterior: ExactPosterior, draws: Mapping[str, Array]) -> Iterator[Mistake]:
    """With the fit's prior on the curve, and with its numbers as a prior on the other weights."""
    problem, w = posterior.problem, draws["w"]
    if posterior.integrand.reducer.pinned:  # The error bars of x would have changed too.
        return
    has_numbers = problem.prior.kind in ("alpha", "normal")
    for change, m in _changes(problem):
        moved, done = with_weights(problem, draws, w @ m.T), f"{_were(change.names)} {change.what}"
        text = f"{done} in the sampler's model, but not in the fit"
        yield Mistake(text, problem, moved)
        if has_numbers and change.is_usual:
            other = _with_prior_on(problem, m)
            yield Mistake(text, other, moved)
            yield Mistake(f"the prior was put on the weights after {done}", other, draws)
    for what, names, m in _undone_changes(posterior, w):
        text = f"{_were(names)} {what} in the fit, but not in the sampler's model"
        moved = with_weights(problem, draws, w @ m.T)
        yield Mistake(text, problem, moved)
        if has_numbers:
            yield Mistake(text, _with_prior_on(problem, m), moved)


def _were(names: list[str]) -> str:
    return f"{listing(names, _FEW)} {'was' if len(names) == 1 else 'were'}"


def _with_prior_on(problem: Problem, m: Array) -> Problem:
    """The same means and sds, as a prior on w'."""
    prior, basis = problem.prior, problem.basis
    root = basis.named_columns(prior.root) @ np.linalg.inv(m)
    moved = replace(prior, kind="normal", mean=m @ basis.named(prior.mean), root=root)
    return replace(problem, prior=moved)


def _changes(problem: Problem) -> Iterator[tuple[_Change, Array]]:
    """Each change to the columns of Φ, or to the predictors behind them, with its M."""
    basis, design, rows = problem.basis, problem.design, problem.rows
    means, sds, n = *_moments(problem), problem.summary.n
    columns = [term for term, sd in zip(basis.terms, sds, strict=True) if sd > 0]
    for change in _trials(columns, n):
        names, _, centres, ddof, _ = change
        picked, b = np.isin(basis.terms, names), np.eye(len(basis))
        if centres:
            if basis.intercept is None:
                continue
            ones = means[basis.intercept]
            b[basis.intercept, picked] = -means[picked] / ones
        if ddof is not None:
            b[:, picked] /= sds[picked] * (n / (n - ddof)) ** 0.5
        yield change, basis.working(b.T).T

    # Where a predictor is inside a power or a product, the formula must be evaluated afresh.
    numeric = [
        name for name in design.predictors if name not in {*design.categorical, *design.dates}
    ]
    if rows is None or rows.frame is None or set(basis.terms) <= {*numeric, "Intercept"}:
        return
    every = slice(None, None, max(1, len(rows) // _ROWS))
    frame, phi = rows.frame, rows.phi[every]
    for change in _trials(numeric, n):
        names, _, centres, ddof, _ = change
        x = frame[names].astype(float)
        x = (x - centres * x.mean()) / (1 if ddof is None else x.std(ddof=ddof))
        try:
            theirs = basis.named_columns(points(design, frame.assign(**x).iloc[every]).phi)
        except InputError:  # The formula is not defined there, so nobody made this change.
            continue
        if np.isfinite(theirs).all():
            m, _, rank, _ = np.linalg.lstsq(phi, theirs)
            misfit = np.linalg.norm(phi @ m - theirs, axis=0) / np.linalg.norm(theirs, axis=0)
            if rank == len(basis) and misfit.max() < 1e-6:
                yield change, m


def _trials(names: list[str], n: int) -> Iterator[_Change]:
    alone = [[name] for name in names] if 1 < len(names) <= _FEW else []
    for some in [names, *alone] if names and n > 1 else []:
        for what, centres, ddof in _CHANGES:
            yield _Change(some, what, centres, ddof, is_usual=centres and some is names)


def _undone_changes(posterior: ExactPosterior, w: Array) -> Iterator[tuple[str, list[str], Array]]:
    """Where the fit's columns are centred, their first means and sds must come from the draws."""
    problem, basis = posterior.problem, posterior.problem.basis
    (means, sds), first = _moments(problem), basis.intercept
    centred = (sds > 0) & (np.abs(means) < 1e-3 * sds)
    if first is None or not centred.any():
        return
    flat, mean = w.reshape(-1, len(basis)), basis.named(posterior.mean)
    covariance = posterior.covariance(basis.to_named)
    units = np.sqrt((mean**2 + np.diag(covariance)) / np.mean(flat**2, axis=0))
    standardised = centred & (np.abs(sds - 1) < 1 / problem.summary.n + 1e-3)
    others = np.arange(len(basis)) != first
    regression = np.linalg.solve(covariance[others][:, others], covariance[others, first])
    lengths = np.linalg.norm(flat[:, centred], axis=0)
    for what, scaled in (("centred", np.zeros_like(centred)), ("standardised", standardised)):
        b = np.diag(np.where(scaled, units, 1.0))
        # The sampler's intercept is the fit's, less each slope times its column's mean.
        intercept = mean[first] + (flat * np.diag(b) - mean)[:, others] @ regression
        origins = np.linalg.lstsq(flat[:, centred] / lengths, intercept - flat[:, first])[0]
        b[first, centred] = origins / lengths
        # Beside a steep slope, any small error in the intercept looks like a slight shift of x.
        shifted = np.abs(b[first]) > 0.3 * sds / np.diag(b)
        changed = scaled if what == "standardised" else centred & shifted
        if changed.any() and np.isfinite(b).all():
            names = [term for term, is_so in zip(basis.terms, changed, strict=True) if is_so]
            yield what, names, basis.working(b.T).T


def _moments(problem: Problem) -> tuple[Array, Array]:
    """The mean and the sd of each column of Φ as named. The intercept's sd is exactly 0."""
    basis, summary = problem.basis, problem.summary.unweighted
    columns = basis.named_columns(summary.r[:, :-1]) / summary.n**0.5
    if basis.intercept is None:
        if problem.rows is None:
            return np.zeros(len(basis)), np.zeros(len(basis))
        phi = basis.named_columns(problem.rows.phi)
        return phi.mean(axis=0), phi.std(axis=0)
    ones = columns[:, basis.intercept] / np.linalg.norm(columns[:, basis.intercept])
    means = ones @ columns
    sds = np.linalg.norm(columns - np.outer(ones, means), axis=0)
    sds[basis.intercept] = 0.0
    return means, sds

"""Which figures a report shows for a fit, and the sentence on how to read each."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from plumbfit.reports import agreement, criticism, curves, joint, weights
from plumbfit.reports.page import Exhibit, exhibit
from plumbfit.reports.parameters import Parameters
from plumbfit.reports.predictors import Predictors
from plumbfit.verdict import Verdict

if TYPE_CHECKING:
    from plumbfit.fitting import Fit

MOST_TILES, MOST_EFFECTS, MOST_PAIRS = 12, 6, 3


def answer(fit: "Fit", draws: Any) -> Iterator[Exhibit]:
    """The curve, or what stands in for it when there are many predictors or no rows."""
    predictors, y = Predictors(fit.problem), fit.problem.design.response_name
    overlay = " Dashed orange lines are the same bands from the draws." * (
        fit.exact and draws is not None
    )
    bands = "The darker band holds the curve with 95% probability" + (
        "; the bars are the error bars as given."
        if fit.problem.noise.has_error_bars
        else ", and a lighter one holds a new reading."
    )
    if fit.problem.rows is not None and (x := curves.only_axis(predictors)):
        draw = partial(curves.plot_curve, fit, x, draws)
        caption = (
            bands
            if len(predictors.names) == 1
            else "Each band holds its curve with 95% probability."
        )
        yield exhibit(
            "The curve",
            caption + overlay,
            [(f"{y} against {x}, with the fitted curve", draw)],
            "wide",
        )
    elif fit.problem.rows is not None and predictors.names:
        names = predictors.by_effect(fit.posterior.mean)
        some = f" These {MOST_EFFECTS} of the {len(names):,} predictors move it most."
        yield exhibit(
            "The curve along each predictor",
            f"The others are held at typical values, and each row is moved to match. {bands}"
            + overlay
            + some * (len(names) > MOST_EFFECTS),
            [
                (
                    f"The partial effect of {x} on {y}",
                    partial(curves.plot_curve, fit, x, draws, legend=False),
                )
                for x in names[:MOST_EFFECTS]
            ],
        )
    if len(fit.terms) > weights.MOST_NAMED:
        draw = partial(weights.plot_weights, fit)
        caption = "Each weight's mean and 95% interval, in the order of the table."
        yield exhibit("All the weights", caption, [("The interval of every weight", draw)], "wide")


def sampler(fit: "Fit", draws: Any, verdict: Verdict) -> Iterator[Exhibit]:
    """Draws against the exact posterior."""
    parameters = Parameters(fit, draws)
    names = featured(parameters, MOST_TILES, list(failed(verdict)["quantity"].unique()[:4]))
    yield exhibit(
        "Marginals",
        (
            "The orange histogram of the draws should follow the exact density, in blue."
            if fit.exact
            else "Histograms of the draws. This model has no exact marginals to lay over them."
        )
        + " The ticks mark the 95% interval."
        + _some(names, parameters),
        [
            (
                f"The marginal posterior of {name}",
                partial(weights.plot_marginal, fit, name, draws, legend=False),
            )
            for name in names
        ],
        "tile" if len(names) > 3 else "panel",
    )
    if fit.exact:
        yield from _joint(fit, draws, parameters)
    if fit.exact and fit.problem.rows is not None and Predictors(fit.problem).names:
        yield exhibit(
            "The band, sampled less exact",
            "The curve's 95% band from the draws, less the exact one, in Monte Carlo standard "
            "errors (MCSE). Right draws wander mostly within the grey, and rarely past 3.5.",
            [("The error of the sampled band", partial(agreement.plot_band_error, fit, draws))],
        )
    yield exhibit(
        "Every check",
        "Each dot is one check behind the verdict. Any to the right of the line fails it.",
        [("Each check's error against its limit", partial(agreement.plot_checks, verdict))],
    )


def _joint(fit: "Fit", draws: Any, parameters: Parameters) -> Iterator[Exhibit]:
    pairs = [
        (f"The joint posterior of {a} and {b}", partial(joint.plot_pair, fit, a, b, draws))
        for a, b in _telling_pairs(parameters)
    ]
    if {"alpha", "beta"} <= parameters.draws.keys():
        surface = (
            "The joint posterior of α and β",
            partial(joint.plot_hyperparameters, fit, draws),
        )
        pairs = [*pairs[: MOST_PAIRS - 1], surface]
    if len(fit.terms) > 1:
        some = f" These are the first {joint.MOST_IN_MATRIX} weights."
        yield exhibit(
            "The covariance of the weights",
            "V_N and the covariance of the draws, both divided by the exact sds. They should look "
            "alike, and their difference should be pale."
            + some
            * (len(fit.terms) > joint.MOST_IN_MATRIX),
            [
                (f"The covariance matrix: {show}", partial(joint.plot_covariance, fit, draws, show))
                for show in joint.SHOWS
            ],
        )
    if pairs:
        yield exhibit(
            "Pairs",
            "The exact contours should enclose 50, 90 and 99% of the draws, and lean as they do.",
            pairs,
        )


def mixing(fit: "Fit", draws: Any, names: Sequence[str]) -> Iterator[Exhibit]:
    """ArviZ's plots of these unknowns."""
    from plumbfit.reports import convergence

    def each(what: str, plot: Any) -> list[tuple[str, Any]]:
        return [(f"{what} of {name}", partial(plot, fit, draws, name)) for name in names]

    chains, count = Parameters(fit, draws).chains(names[0]).shape
    yield exhibit(
        "Traces",
        "The unknowns that mixed worst, with a colour for each chain. The chains should overlap in "
        "one level, featureless band. A black tick marks a divergence.",
        each("The trace", convergence.plot_trace),
    )
    if chains > 1 and count >= 40:
        yield exhibit(
            "Ranks",
            "Each chain's share of the low ranks, less an even share. Lines that wander about zero "
            "are good; an arch is a chain that kept to one side.",
            each("The rank plot", convergence.plot_rank),
        )
    if count >= 40:
        yield exhibit(
            "Effective sample size",
            "Both lines should rise steadily as draws are added, and end above the grey one.",
            each("The effective sample size", convergence.plot_ess)[:2],
        )
    if count >= 40 and convergence.statistic(draws, "energy") is not None:
        yield exhibit(
            "Energy",
            "If the transitions are much narrower than the marginal, the sampler is slow to reach "
            "the tails.",
            [("The sampler's energy", partial(convergence.plot_energy, draws))],
        )


def suitability(fit: "Fit") -> Iterator[Exhibit]:
    """The residuals and the priors."""
    if fit.problem.rows is not None and len(fit.problem.rows) > 2:
        if curves.only_axis(Predictors(fit.problem)) is None:
            caption = (
                "Each row against its fitted value. The closer to the line, the more is explained."
            )
            draw = partial(curves.plot_observed, fit)
            yield exhibit("Data against the fit", caption, [("The data against the fit", draw)])
        for title, plot, caption in _RESIDUALS:
            yield exhibit(title, caption, [(title, partial(plot, fit))])
    parameters = Parameters(fit)
    names = featured(parameters, MOST_TILES // 2)
    spike = " With α unknown a weight's prior has heavy tails, so to lie beside its peak is none."
    yield exhibit(
        "Prior against posterior",
        "The prior is dotted and green, and both are scaled to one height. A level prior leaves it "
        "to the data; a posterior far out in the prior's tail is a conflict."
        + spike * ("alpha" in fit.problem.hyperparameters)
        + _some(names, parameters),
        [
            (
                f"The prior and posterior of {name}",
                partial(weights.plot_prior, fit, name, legend=False),
            )
            for name in names
        ],
        "tile" if len(names) > 3 else "panel",
    )


_RESIDUALS: tuple[tuple[str, Any, str], ...] = (
    (
        "Residuals",
        criticism.plot_residuals,
        "Look for a shapeless, even cloud. With Gaussian noise, 95% of it lies in the grey.",
    ),
    (
        "Autocorrelation",
        criticism.plot_autocorrelation,
        "If the rows are independent, as the model assumes, nearly all bars end in the grey.",
    ),
    (
        "Posterior predictive check",
        criticism.plot_replicates,
        "The data should look like one more of the data sets that the fitted model simulates.",
    ),
    (
        "Calibration (LOO-PIT)",
        criticism.plot_loo_pit,
        "Each row is predicted from the others. The line should stay in the grey: up then down "
        "means that the bands are too narrow, and down then up too wide.",
    ),
    (
        "Influential rows",
        criticism.plot_influence,
        "A row moves the fit if it has both leverage and a large residual. Three are named, "
        "by the table's index or counting from 0.",
    ),
)


def featured(parameters: Parameters, most: int, first: Sequence[str] = ()) -> list[str]:
    """Up to `most` unknowns, in their own order: `first`, then σ, α and ν, then the rest."""
    every = [p for p in parameters.all.values() if p.variable != "beta"]
    known = [p for p in every if not parameters.draws or parameters.has_draws(p.label)]
    sizes = {name: len(h.labels) for name, h in parameters.fit.posterior.hyperparameters.items()}
    ranked = sorted(known, key=lambda p: (p.label not in first, sizes.get(p.variable) != 1))
    chosen = set(ranked[:most])
    return [p.label for p in known if p in chosen]


def failed(verdict: Verdict) -> pd.DataFrame:
    """The checks that failed, the worst first."""
    return verdict.checks[~verdict.checks["passed"]].sort_values("z", key=abs, ascending=False)


def _some(names: Sequence[str], parameters: Parameters) -> str:
    count = sum(p.variable != "beta" for p in parameters.all.values())
    return f" These are {len(names)} of the {count:,} unknowns." * (len(names) < count)


def _telling_pairs(parameters: Parameters) -> list[tuple[str, str]]:
    """The most correlated pairs of weights, short of those so thin that they draw as a line."""
    terms = parameters.fit.terms[: joint.MOST_IN_MATRIX]
    with np.errstate(all="ignore"):
        size = np.abs(np.atleast_2d(np.corrcoef([parameters.chains(t).ravel() for t in terms])))
    first, second = np.triu_indices(len(terms), 1)
    size = np.nan_to_num(size[first, second])
    order = np.argsort(np.where(size < 0.99, -size, size), kind="stable")[:MOST_PAIRS]
    return [(terms[first[k]], terms[second[k]]) for k in order]

"""Which figures a report shows for a fit, and the sentence on how to read each."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.answers.fitted import Fitted
from plumbfit.answers.summary import summary
from plumbfit.reports import agreement, criticism, curves, joint, weights
from plumbfit.reports.page import Exhibit, exhibit
from plumbfit.reports.parameters import Parameters
from plumbfit.reports.predictors import Predictors
from plumbfit.verdict import Verdict

MOST_TILES, MOST_EFFECTS, MOST_PAIRS = 12, 6, 3
# With fewer draws in a chain, only the traces can be read.
LEAST_DRAWS = 40


def answer(fit: Fitted, draws: Any) -> Iterator[Exhibit]:
    """The curve, or what stands in for it when there are many predictors or no rows."""
    predictors, y = Predictors(fit), fit.problem.design.response_name
    if fit.problem.rows is not None and predictors.names:
        bands = "The darker band holds the curve with 95% probability"
        if fit.problem.noise.has_error_bars:
            bands += ", and a lighter one the scatter" * ("scatter" in fit.problem.parameters)
            bands += "; the bars are the error bars as given."
        else:
            bands += ", and a lighter one holds a new reading."
        is_overlaid = fit.exact and draws is not None
        dashes = " Dashed orange lines are the same bands from the draws." if is_overlaid else ""
        draw, names = partial(curves.plot_curve, fit, draws=draws), predictors.names
        if x := predictors.only_axis:
            bands = bands if len(names) == 1 else "Each band holds its curve with 95% probability."
            drawing = {f"{y} against {x}, with the fitted curve": draw}
            yield exhibit("The curve", bands + dashes, drawing, "wide")
        else:
            some = f" These {MOST_EFFECTS} of the {len(names):,} predictors move it most."
            yield exhibit(
                "The curve along each predictor",
                "The others are held at typical values, and each row is moved to match. "
                f"{bands}{dashes}{some * (len(names) > MOST_EFFECTS)}",
                {
                    f"The partial effect of {x} on {y}": partial(draw, x, legend=False)
                    for x in predictors.by_effect[:MOST_EFFECTS]
                },
            )
    if fit.problem.curve_keys:
        yield _unknowns(fit)
    if len(fit.terms) > weights.MOST_NAMED:
        caption = "Each weight's mean and 95% interval, in the order of the table."
        drawing = {"The interval of every weight": partial(weights.plot_weights, fit)}
        yield exhibit("All the weights", caption, drawing, "wide")


def _unknowns(fit: Fitted) -> Exhibit:
    """The posterior of a curve's unknowns: each alone, and the first few in pairs."""
    parameters = Parameters(fit)
    names = parameters.of_curve[:MOST_TILES]
    drawings = {
        f"The posterior of {name}": partial(weights.plot_marginal, fit, name, legend=False)
        for name in names
    } | {
        f"The joint posterior of {a} and {b}": partial(joint.plot_pair, fit, a, b, legend=False)
        for a, b in list(combinations(names, 2) if names[1:] else product(names, fit.terms[-1:]))[
            :MOST_PAIRS
        ]
    }
    is_broken = [parameters.windows(name) is not None for name in names]
    caption = "The density of each parameter that is not linear."
    caption += " Two ticks mark a 95% interval." * (not all(is_broken))
    if any(is_broken):
        caption += " Modes that are far apart each have a grey window, at a scale of its own."
    caption += " Dots are draws from a joint posterior." * (len(drawings) > len(names))
    return exhibit("The unknowns", caption, drawings)


def sampler(fit: Fitted, draws: Any, verdict: Verdict) -> Iterator[Exhibit]:
    """Draws against the exact posterior."""
    parameters = Parameters(fit, draws)
    yield _marginals(
        "Marginals",
        "The orange histogram of the draws should follow the exact density, in blue. "
        "The ticks mark the 95% interval."
        if fit.exact
        else "Histograms of the draws. This model has no exact marginals to lay over them. "
        "The ticks mark the 95% interval.",
        ("The marginal posterior", partial(weights.plot_marginal, fit, draws=draws)),
        featured(parameters, MOST_TILES, list(failed(verdict)["quantity"].unique()[:4])),
        parameters,
    )
    if fit.exact:
        yield from _joint(fit, draws, parameters)
    if fit.exact and fit.problem.rows is not None and Predictors(fit).names:
        yield exhibit(
            "The band, sampled less exact",
            "The curve's 95% band from the draws, less the exact one, in Monte Carlo standard "
            "errors (MCSE). Right draws wander mostly within the grey, and rarely past 3.5.",
            {"The error of the sampled band": partial(agreement.plot_band_error, fit, draws)},
        )
    yield exhibit(
        "Every check",
        "Each dot is one check behind the verdict. Any to the right of the line fails it.",
        {"Each check's error against its limit": partial(agreement.plot_checks, verdict)},
    )


def _joint(fit: Fitted, draws: Any, parameters: Parameters) -> Iterator[Exhibit]:
    is_curve = bool(fit.problem.curve_keys)
    if len(fit.terms) > 1 and not (
        is_curve and np.isinf(summary(fit, 0.95)["sd"].iloc[: len(fit.terms)]).any()
    ):
        some = f" These are the first {joint.MOST_IN_MATRIX} weights."
        draw = partial(joint.plot_covariance, fit, draws)
        yield exhibit(
            "The covariance of the weights",
            "V_N and the covariance of the draws, both divided by the exact sds. They should look "
            "alike, and their difference should be pale."
            f"{some * (len(fit.terms) > joint.MOST_IN_MATRIX)}",
            {f"The covariance matrix: {show}": partial(draw, show) for show in joint.SHOWS},
        )
    has_surface = {"alpha", "beta"} <= parameters.draws.keys() and not fit.problem.coupling
    pairs = {
        f"The joint posterior of {a} and {b}": partial(joint.plot_pair, fit, a, b, draws)
        for a, b in _correlated_pairs(parameters)[: MOST_PAIRS - has_surface]
    }
    if has_surface:
        pairs["The joint posterior of α and β"] = partial(joint.plot_hyperparameters, fit, draws)
    if pairs:
        caption = (
            "The exact contours should enclose 50, 90 and 99% of the draws, and lean as they do."
        )
        if is_curve:
            caption = "The orange draws should lie among the blue ones, from the exact posterior."
        yield exhibit("Pairs", caption, pairs)


def chains(fit: Fitted, draws: Any, names: Sequence[str]) -> Iterator[Exhibit]:
    """ArviZ's plots of these unknowns."""
    from plumbfit.reports import convergence

    def each(what: str, plot: Any, most: int | None = None) -> dict[str, Any]:
        return {f"{what} of {name}": partial(plot, fit, draws, name) for name in names[:most]}

    chain_count, draw_count = Parameters(fit, draws).chains(names[0]).shape
    yield exhibit(
        "Traces",
        "The unknowns that mixed worst, with a colour for each chain. The chains should overlap in "
        "one flat, featureless band. A black tick marks a divergence.",
        each("The trace", convergence.plot_trace),
    )
    if draw_count < LEAST_DRAWS:
        return
    if chain_count > 1:
        yield exhibit(
            "Ranks",
            "Each chain's share of the low ranks, less an even share. Lines that wander about zero "
            "are good; an arch is a chain that kept to one side.",
            each("The rank plot", convergence.plot_rank),
        )
    yield exhibit(
        "Effective sample size",
        "Both lines should rise steadily as draws are added, and end above the grey one.",
        each("The effective sample size", convergence.plot_ess, most=2),
    )
    if convergence.statistic(draws, "energy") is not None:
        yield exhibit(
            "Energy",
            "If the transitions are much narrower than the marginal, the sampler is slow to reach "
            "the tails.",
            {"The sampler's energy": partial(convergence.plot_energy, draws)},
        )


def suitability(fit: Fitted) -> Iterator[Exhibit]:
    """The residuals and the priors."""
    if fit.problem.rows is not None and len(fit.problem.rows) > 2:
        if Predictors(fit).only_axis is None:
            yield exhibit(
                "Data against the fit",
                "Each row against its fitted value. The closer to the line, the more is explained.",
                {"The data against the fit": partial(curves.plot_observed, fit)},
            )
        for title, (plot, caption) in _RESIDUALS.items():
            yield exhibit(title, caption, {title: partial(plot, fit)})
    parameters = Parameters(fit)
    caption = (
        "The prior is dotted and green, and both are scaled to one height. A flat prior leaves it "
        "to the data; a posterior far out in the prior's tail is a conflict."
    )
    if "alpha" in fit.problem.hyperparameters:
        caption += " An unknown α gives heavy tails, so to miss the prior's peak is no conflict."
    yield _marginals(
        "Prior against posterior",
        caption,
        ("The prior and posterior", partial(weights.plot_prior, fit)),
        featured(parameters, MOST_TILES // 2),
        parameters,
    )


_RESIDUALS: dict[str, tuple[Any, str]] = {
    "Residuals": (
        criticism.plot_residuals,
        "Look for a shapeless, even cloud. With Gaussian noise, 95% of it lies in the grey.",
    ),
    "Autocorrelation": (
        criticism.plot_autocorrelation,
        "If the model allows for any correlation between rows, nearly all bars end in the grey.",
    ),
    "Posterior predictive check": (
        criticism.plot_replicates,
        "The data should look like one more of the data sets that the fitted model simulates.",
    ),
    "Calibration (LOO-PIT)": (
        criticism.plot_loo_pit,
        "Each row is predicted from the others. The line should stay in the grey: up then down "
        "means that the bands are too narrow, and down then up too wide.",
    ),
    "Influential rows": (
        criticism.plot_influence,
        "A row moves the fit if it has both leverage and a large residual. Three are named, "
        "by the table's index or counting from 0.",
    ),
}


def featured(parameters: Parameters, most: int, first: Sequence[str] = ()) -> list[str]:
    """Up to `most` unknowns in their own order, preferring `first`, then scalar hyperparameters."""
    every = [p for p in _distinct(parameters) if not parameters.draws or parameters.has_draws(p)]
    reported = parameters.fit.problem.hyperparameters
    scalars = [name for name, h in reported.items() if len(h.labels) == 1]
    ranked = sorted(every, key=lambda p: (p not in first, parameters[p].variable not in scalars))
    chosen = set(ranked[:most])
    return [label for label in every if label in chosen]


def _distinct(parameters: Parameters) -> list[str]:
    """The labels of the unknowns, less any precision that is also reported as an sd."""
    twice = {p.name for p in parameters.fit.problem.parameters.values() if p.sd}
    return [label for label, p in parameters.all.items() if p.variable not in twice]


def failed(verdict: Verdict) -> pd.DataFrame:
    """The checks that failed, the worst first."""
    return verdict.checks[~verdict.checks["passed"]].sort_values("z", key=abs, ascending=False)


def _marginals(
    title: str, caption: str, drawing: tuple[str, Any], names: Sequence[str], parameters: Parameters
) -> Exhibit:
    """One small figure for each of these unknowns."""
    what, plot = drawing
    if len(names) < (count := len(_distinct(parameters))):
        caption += f" These are {len(names)} of the {count:,} unknowns."
    drawings = {f"{what} of {name}": partial(plot, name, legend=False) for name in names}
    return exhibit(title, caption, drawings, "tile" if len(names) > 3 else "panel")


def _correlated_pairs(parameters: Parameters) -> list[tuple[str, str]]:
    """The most correlated pairs of the curve's parameters, except any that draw as a line."""
    terms = [*parameters.of_curve, *parameters.fit.terms][: joint.MOST_IN_MATRIX]
    with np.errstate(all="ignore"):
        size = np.abs(np.atleast_2d(np.corrcoef([parameters.chains(t).ravel() for t in terms])))
    first, second = np.triu_indices(len(terms), 1)
    size = np.nan_to_num(size[first, second])
    order = np.argsort(np.where(size < 0.99, -size, size), kind="stable")[:MOST_PAIRS]
    return [(terms[first[k]], terms[second[k]]) for k in order]

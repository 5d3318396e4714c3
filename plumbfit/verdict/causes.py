"""Why draws fail: try the usual mistakes, and name those that would give these very draws."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import combinations

import numpy as np
from scipy.special import softmax

from plumbfit.analytic import ExactPosterior, Marginals, solve
from plumbfit.analytic.integrate import Unsettled
from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.sampled.chains import mixing
from plumbfit.sampled.state import State
from plumbfit.spec import Problem, Unknown
from plumbfit.verdict.centring import centring_mistakes
from plumbfit.verdict.checks import Checks
from plumbfit.verdict.conditional import MOST_BLUR, blur_of, conditional_checks, weight_checks
from plumbfit.verdict.exact import exact_checks
from plumbfit.verdict.joint import correlation
from plumbfit.verdict.mistakes import Mistake, model_mistakes, width_mistakes
from plumbfit.verdict.verdict import Verdict

# How often the true mistake may go unnamed because the draws fail a check against it by chance.
_LEVEL = 1e-3
# A first, quick look rules out mistakes that are this many Monte Carlo errors from the draws.
_NEAR = 6.0
# The most mistakes of one kind that then get every check.
_FINALISTS = 3
# One sd either side of the median, in a Gaussian.
_ENDS = np.array([0.16, 0.84])
_EXACT_DRAWS = 20_000


def likely_cause(
    posterior: ExactPosterior,
    draws: Mapping[str, Array],
    verdict: Verdict,
    rng: np.random.Generator,
) -> str | None:
    """A sentence, if a known mistake accounts for the draws."""
    failed = {batch.group for batch, failed in verdict.outcomes if failed.any()}
    if "summary" in failed:
        return "the fit's summary does not match its rows. Was the design matrix changed in place?"
    if verdict.doubts:
        return None
    # A mistake must fit clearly better than no mistake does.
    bound = min(1.0, 0.7 * _worst(verdict.checked.checks))
    with np.errstate(all="ignore"):
        # Those with the fewest numbers fitted to the draws come first.
        is_linear = posterior.problem.design.curve is None
        for kind in (model_mistakes, centring_mistakes, width_mistakes)[: 3 if is_linear else 1]:
            with suppress(np.linalg.LinAlgError):  # The draws are too degenerate to fit.
                if found := _matching(posterior, kind(posterior, draws), bound, rng):
                    return f"{'; or '.join(found)}. The draws match that model."
        if "hyperparameters" in failed and (found_here := _hyperprior(posterior, draws, rng)):
            return found_here
        return _missing_correlations(posterior, draws["w"]) if is_linear else None


def _worst(checks: Iterable[Checks]) -> float:
    """The largest |z| as a fraction of its limit: above 1, the draws fail."""
    batches = list(checks)
    return float(np.max([np.abs(b.z).max() / b.limit(_LEVEL / len(batches)) for b in batches]))


def _matching(
    posterior: ExactPosterior, mistakes: Iterable[Mistake], bound: float, rng: np.random.Generator
) -> list[str]:
    """The two best of the mistakes against which the draws pass every check of the verdict."""
    near, solved = [], {posterior.problem: posterior}
    for mistake in mistakes:
        drawn = set(mistake.draws) - {"w", "v"}
        if not drawn <= set(mistake.problem.hyperparameters) or not _finite(mistake.draws):
            continue
        with suppress(InputError, Unsettled):  # This mistake would leave no posterior to sample.
            rival = solved[mistake.problem] = solved.get(mistake.problem) or solve(mistake.problem)
            if (distance := _distance(rival, mistake.draws)) < _NEAR:
                near.append((distance, mistake, rival))
    matches: list[str] = []
    for _, mistake, rival in sorted(near, key=lambda entry: entry[0])[:_FINALISTS]:
        if mistake.text not in matches:
            checked = exact_checks(rival, mistake.draws, rng)
            if not checked.obstacles and _worst(checked.checks) < bound:
                matches.append(mistake.text)
    return matches[:2]


def _finite(draws: Mapping[str, Array]) -> bool:
    return all(np.isfinite(values).all() for values in draws.values())


def _distance(rival: ExactPosterior, draws: Mapping[str, Array]) -> float:
    """How far the quantiles of a few weights, σ and θ are from the rival's, in their errors."""
    to_named = rival.problem.basis.to_named
    some = np.unique(np.linspace(0, len(to_named) - 1, 8).astype(int))
    compared: list[tuple[Marginals, Array]] = [
        (rival.hyperparameters[name].marginals, draws[name][None])
        for name in ("sigma", *rival.problem.curve_keys)
        if name in draws
    ]
    if len(to_named):
        compared.append((rival.curve(to_named[some]), np.moveaxis(draws["w"][..., some], 2, 0)))
    errors = []
    for exact, values in compared:
        ends = np.quantile(values, _ENDS, axis=(1, 2))
        ess = mixing((values < ends[0, :, None, None]).astype(float)).ess
        errors.append(np.abs(exact.cdf(ends) - _ENDS[:, None]) * np.sqrt(ess / _ENDS.prod()))
    return float(np.max(np.hstack(errors)))


def _hyperprior(
    posterior: ExactPosterior, draws: Mapping[str, Array], rng: np.random.Generator
) -> str | None:
    """If the weights are right given the hyperparameters, only the hyperprior is left to differ."""
    problem = posterior.problem
    if problem.coupling or not set(problem.hyperparameters) <= set(draws):
        return None
    if problem.design.curve:
        return _prior_of_curve(problem, draws, rng)
    checked = conditional_checks(problem, draws, rng)
    # Checks of the hyperparameters given the weights are bound to fail. One of σ against β is not.
    given = [b for b in checked.checks if not b.names[0].endswith("given the weights")]
    if checked.obstacles or not _worst(given) < 1:
        return None
    if _lacks_jacobian(posterior, draws, rng):
        return (
            "the Jacobian of a log transform was dropped, or a hyperprior differs by as much. "
            "The draws match that model."
        )
    return "a hyperprior differs. The weights are right for the hyperparameters that were drawn."


def _prior_of_curve(
    problem: Problem, draws: Mapping[str, Array], rng: np.random.Generator
) -> str | None:
    """The same for a curve, where a sampler can also be at fault in the unknowns alone."""
    state, chains = State.of(problem, draws), len(draws["w"])
    if not state.v.size:
        return None
    blur = blur_of(problem, draws)(state)
    if (
        np.median(blur) > MOST_BLUR
        or not _worst(weight_checks(problem, state, chains, blur, rng)) < 1
    ):
        return None
    return (
        "a hyperprior or a range differs, or the chains have not explored the unknowns. The "
        "weights are right for the unknowns that were drawn."
    )


def _lacks_jacobian(
    posterior: ExactPosterior, draws: Mapping[str, Array], rng: np.random.Generator
) -> bool:
    """Sampling log x with the density of x gives p(x) / x. Exact draws are reweighted to that."""
    given = {p.name: p.prior for p in posterior.problem.parameters.values()}
    unknown = {name: x for name, x in given.items() if isinstance(x, Unknown)}
    exact = posterior.draw(_EXACT_DRAWS, rng)
    logs = np.log([exact[name] for name in unknown])
    sampled = np.log([draws[name] for name in unknown])
    ends, ess = np.quantile(sampled, _ENDS, axis=(1, 2)), mixing(sampled).ess
    # The hyperprior may be on the precision or on its sd.
    log_x = logs * [[1.0 if x.on == "precision" else -0.5] for x in unknown.values()]
    for count in range(1, len(unknown) + 1):
        for dropped in combinations(log_x, count):
            weights = softmax(-np.sum(dropped, axis=0))
            below = (logs < ends[..., None]) @ weights
            error = np.sqrt(_ENDS.prod() * (1 / ess + weights @ weights))
            if weights @ weights < 2e-3 and (np.abs(below - _ENDS[:, None]) < 4 * error).all():
                return True
    return False


def _missing_correlations(posterior: ExactPosterior, w: Array) -> str | None:
    """Independent weights about the right means, each as wide as it is alone or given the others.

    A variational fit is itself found by a noisy search, so this match is looser than the rest.
    """
    to_named, flat = posterior.problem.basis.to_named, w.reshape(-1, w.shape[2])
    exact, pairs = correlation(posterior.covariance(to_named)), np.triu_indices(w.shape[2], 1)
    if not (np.abs(exact[pairs]) > 0.3).any():
        return None
    noise = 5 / np.sqrt(mixing(np.moveaxis(w, 2, 0)).ess.min())
    low, high = posterior.curve(to_named).quantile(_ENDS[:, None])
    drawn_low, drawn_high = np.quantile(flat, _ENDS, axis=0)
    shifts = (drawn_low + drawn_high - low - high) / (high - low)
    if (
        np.abs(correlation(np.cov(flat.T))[pairs]).max() > noise
        or np.abs(shifts).max() > 0.3 + noise
    ):
        return None
    ratios = (drawn_high - drawn_low) / (high - low)
    for expected, how in (
        (np.diag(np.linalg.pinv(exact, hermitian=True)) ** -0.5, "in a mean-field approximation"),
        (1.0, "when each weight is drawn or shuffled by itself"),
    ):
        if np.abs(np.log(ratios / expected)).max() < 0.2 + noise:
            return f"the correlations are missing, as {how}."
    return None

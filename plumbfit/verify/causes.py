"""Why draws fail: try the usual mistakes, and see which of them would give these draws."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from plumbfit.analytic import ExactPosterior, solve
from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.spec import Jeffreys, Noise, Prior, Problem, Unknown
from plumbfit.verify.joint import correlation
from plumbfit.verify.verdict import Verdict
from plumbfit.verify.wording import factor

# The power of the right sd that the sampler used, and how that comes about.
_SCALES = {
    2.0: "a variance was given as an sd",
    0.5: "an sd was given as a variance",
    -2.0: "a precision was given as an sd",
    -0.5: "an sd was given as a precision",
}


def likely_cause(
    posterior: ExactPosterior, draws: Mapping[str, Array], verdict: Verdict
) -> str | None:
    """A sentence, if the pattern of the failures shows a cause."""
    failed = {batch.group for batch, failed in verdict.outcomes if failed.any()}
    if "summary" in failed:
        return "the fit's summary does not match its rows. Was the design matrix changed in place?"
    if verdict.doubts:
        return None
    with np.errstate(all="ignore"):
        return (
            _missing_correlations(posterior, draws["w"])
            or _sigma_scale(posterior, draws)
            or _matching_mistake(posterior, draws["w"], verdict)
            or _hyperprior(verdict)
            or _wrong_width(verdict)
        )


def _missing_correlations(posterior: ExactPosterior, w: Array) -> str | None:
    flat = w.reshape(-1, w.shape[2])
    pairs = np.triu_indices(flat.shape[1], 1)
    exact = correlation(posterior.covariance(posterior.problem.basis.to_named))[pairs]
    sampled = correlation(np.atleast_2d(np.cov(flat.T)))[pairs]
    strong = np.abs(exact) > 0.3
    if strong.any() and np.abs(sampled[strong]).sum() < 0.2 * np.abs(exact[strong]).sum():
        return "the correlations are missing, as in a mean-field approximation."
    return None


def _sigma_scale(posterior: ExactPosterior, draws: Mapping[str, Array]) -> str | None:
    if "sigma" not in draws:
        return None
    exact = np.log(posterior.hyperparameters["sigma"].marginals.quantile([0.16, 0.5, 0.84]))
    sampled = np.log(np.quantile(draws["sigma"], [0.16, 0.5, 0.84]))
    for power, meaning in {
        0.5: "its square is the sd",
        2.0: "it is a variance",
        -2.0: "it is a precision",
    }.items():
        if (
            np.abs(np.sort(sampled / power) - exact).max()
            < 0.2 * (exact[2] - exact[0])
            < np.abs(sampled - exact).max()
        ):
            return f"the noise is on the wrong scale: in these draws of sigma, {meaning}."
    return None


def _matching_mistake(posterior: ExactPosterior, w: Array, verdict: Verdict) -> str | None:
    """The mistaken model whose weights have these means and sds, if the right one's do not."""
    flat, ess = w.reshape(-1, w.shape[2]), verdict.evidence.checks[1].mixing.ess
    mean, sd = flat.mean(axis=0), flat.std(axis=0)

    def misfit(rival: ExactPosterior) -> float:
        exact = rival.curve(rival.problem.basis.to_named)
        errors = np.array([(mean - exact.mean) / exact.sd, math.sqrt(2) * np.log(sd / exact.sd)])
        return float(np.nan_to_num(np.abs(errors * np.sqrt(ess)).max(), nan=np.inf))

    matches, bound = {}, min(5.0, misfit(posterior) / 2)
    for mistake, problem in _mistakes(posterior.problem):
        try:
            distance = misfit(solve(problem))
        except InputError:  # This mistake would leave no posterior to sample.
            continue
        if distance < bound:
            matches[mistake] = distance
    best = sorted(matches, key=matches.__getitem__)[:2]
    return f"{'; or '.join(best)}. The draws match that model." if best else None


def _mistakes(problem: Problem) -> Iterator[tuple[str, Problem]]:
    prior, noise, rows = problem.prior, problem.noise, problem.rows
    alpha, beta, width = prior.alpha, noise.beta, len(problem.basis)
    if len(prior.root):
        yield (
            "the prior was dropped",
            replace(problem, prior=Prior("flat", prior.mean, np.zeros((0, width)))),
        )
    if noise.kind == "scatter":
        return
    yield "every row was counted twice", replace(problem, summary=problem.summary + problem.summary)
    if prior.kind == "alpha" and noise.kind == "constant":
        swapped = replace(
            problem, prior=replace(prior, alpha=beta), noise=replace(noise, beta=alpha)
        )
        yield "α and β were swapped", swapped
    for power, mistake in _SCALES.items():
        on_noise = f"the noise is on the wrong scale: {mistake}"
        if noise.kind == "constant" and not isinstance(beta, Unknown) and abs(math.log(beta)) < 150:
            yield on_noise, replace(problem, noise=replace(noise, beta=beta**power))
        if rows is not None and rows.err is not None and problem.has_all_rows:
            yield on_noise, problem.on(replace(rows, err=np.clip(rows.err**power, 1e-100, 1e100)))
        if prior.kind == "alpha" and not isinstance(alpha, Unknown) and abs(math.log(alpha)) < 150:
            scaled = replace(problem, prior=replace(prior, alpha=alpha**power))
            yield f"the prior is on the wrong scale: {mistake}", scaled
    if rows is not None and rows.err is not None and problem.has_all_rows:
        plain = problem.on(replace(rows, err=None))
        for each in (1.0, float(np.mean(rows.err)) ** -2, Unknown(Jeffreys(), "sd")):
            yield "the error bars were ignored", replace(plain, noise=Noise("constant", each))


def _hyperprior(verdict: Verdict) -> str | None:
    """A hyperparameter is off, though the weights are right for the values that were drawn."""
    checks = verdict.checks
    failed = checks[~checks["passed"]]
    if (
        "hyperparameters" not in set(failed["group"])
        or failed["quantity"].str.contains("radius given").any()
    ):
        return None
    return "a hyperprior differs, or the Jacobian of a log transform was dropped."


def _wrong_width(verdict: Verdict) -> str | None:
    """Every sd is off by one factor; or the means are right and some directions too wide."""
    checks, sd = verdict.checks, verdict.evidence.checks[1]
    if np.abs(verdict.evidence.checks[0].error).max() > 5:
        return None  # So far out, the scores' spread is not that of the draws.
    failed = checks[~checks["passed"]]
    widths = failed[failed["check"] == "sd"]
    too_wide = len(widths) > 0 and (widths["z"] > 0).all() and "mean" not in set(failed["check"])
    steps = "Langevin or Hamiltonian steps were taken without the Metropolis correction"
    ratio = float(np.exp(np.log1p(sd.error).mean()))
    alike = np.abs((1 + sd.error) / ratio - 1).max() < 0.02 + 3 / math.sqrt(sd.mixing.ess.min())
    if alike and ((sd.z > 3).all() or (sd.z < -3).all()):
        other = f", or {steps}" if too_wide else ""
        return f"every sd is about {factor(ratio)}: the noise is on the wrong scale{other}."
    if too_wide and "radius" in set(failed["group"]):
        return f"the means are right but the draws too wide, as when {steps}."
    return None

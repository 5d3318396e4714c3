"""The evidence by which models are compared."""

from collections.abc import Iterable

import numpy as np

from plumbfit.analytic import solve
from plumbfit.analytic.validate import zellner_siow
from plumbfit.analytic.validate.comparison import widened
from plumbfit.fitting import Fit
from plumbfit.spec import ErrorsInX

_NOTE = (
    "Where no prior was given, the evidence is under the Zellner–Siow prior, which is made for "
    "comparing models and learns its scale. It is not that fit's own log_evidence."
)


def why_no_evidence(fit: Fit) -> str | None:
    if because := fit.problem.sampled_because:
        return f"a model with {because} is sampled"
    if fit.problem.prior.reason and fit.problem.component(ErrorsInX):
        return "a model with x_sigma= needs a prior of your own for that"
    is_aliased = fit.problem.summary.least_squares.rank < len(fit.terms)
    if fit.problem.prior.reason and fit.problem.design.curve and is_aliased:
        return "a curve whose weights the rows do not determine needs a prior of your own for that"
    return fit.exact_posterior("The evidence").improper_prior


def evidence_prior(fit: Fit) -> str:
    """The prior that `log_evidences` uses, in words; nothing if there is no evidence."""
    if why_no_evidence(fit):
        return ""
    return "Zellner–Siow" if fit.problem.prior.reason else "as given"


def evidence_notes(fits: Iterable[Fit]) -> tuple[str, ...]:
    return (_NOTE,) if "Zellner–Siow" in map(evidence_prior, fits) else ()


def log_evidences(fit: Fit, widths: tuple[float, ...] = (1.0,)) -> list[float]:
    """With the prior's sds multiplied by each of `widths`; NaN if there is no evidence.

    A default prior, which has a `reason`, is so vague that its width would decide the comparison.
    Zellner–Siow's is used in its place.
    """
    if why_no_evidence(fit):
        return [np.nan] * len(widths)
    if fit.problem.prior.reason:
        return zellner_siow.log_evidences(fit.problem, widths)
    return [(fit if k == 1 else solve(widened(fit.problem, k))).log_evidence for k in widths]

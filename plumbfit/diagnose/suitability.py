"""Does the model suit the data? Tests of the residuals, each with a known null distribution."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import linalg, special

from plumbfit.analytic import Posterior
from plumbfit.analytic.nonlinear.reducer import CurveReducer
from plumbfit.arrays import Array
from plumbfit.diagnose.conflict import check_noise_prior, check_prior, check_unknowns_prior
from plumbfit.diagnose.correlation import advice_on_correlation
from plumbfit.diagnose.findings import LEVEL, Diagnosis, Finding, short_of_warning, unchecked
from plumbfit.diagnose.outliers import check_outliers
from plumbfit.diagnose.residuals import FITTED, Projection, Residuals
from plumbfit.digits import number
from plumbfit.spec import Correlated, LogSigma, Problem, Unknown

# The least departures that are worth a warning, however many rows make them significant.
LEAST_CORRELATION = 0.1
LEAST_PATTERN = 0.02
LEAST_SPREAD_RATIO = 1.4
LEAST_SCALE_ERROR = 1.05
# The fewest rows, beyond the number of parameters of the curve, on which residuals are tested.
LEAST_FREE = 5


def diagnose(problem: Problem, posterior: Posterior) -> Diagnosis:
    """Every check that the rows at hand allow."""
    residuals = None if problem.rows is None else Residuals(problem, posterior, problem.rows)
    linear, why_not = residuals.linear if residuals else problem, _why_not(residuals)

    def tested(name: str, topic: str, check: Callable[[Residuals], Finding]) -> Finding:
        return unchecked(name, topic, why_not) if why_not or not residuals else check(residuals)

    findings = (
        tested("autocorrelation", "Autocorrelation", check_autocorrelation),
        tested("pattern", "Shape of the curve", check_pattern),
        check_chi_square(linear, residuals),
        tested("outliers", "Outliers", check_outliers),
        tested("spread", "Changing noise", check_spread),
        check_prior(problem, posterior, residuals),
        check_unknowns_prior(problem),
        check_noise_prior(linear),
    )
    return Diagnosis(tuple(finding for finding in findings if finding))


def check_autocorrelation(residuals: Residuals) -> Finding:
    """The correlation of neighbouring residuals, against its moments under the model."""
    tests = {how: _lag_one(residuals.in_order(order)) for how, order in residuals.orders.items()}
    if not tests:
        return unchecked("autocorrelation", "Autocorrelation", "The rows are sorted by y.")
    how = min(tests, key=lambda how: (tests[how][0], -abs(tests[how][1])))
    p, r, expected = tests[how]
    p = min(p * len(tests), 1.0)
    detail = f"Neighbours {how} have a correlation of {r:z.2f}"
    if p >= LEVEL or abs(r - expected) < LEAST_CORRELATION:
        headlines = "No clear sign of autocorrelation", "The residuals may be autocorrelated"
        return short_of_warning("autocorrelation", p, *headlines, f"{detail}.")
    if residuals.problem.component(Correlated):
        detail += ", even after the model's own correlation is allowed for."
        advice = (
            "Add terms for what the curve misses, such as a cycle, or average neighbouring rows."
        )
    elif r > expected:
        factor = math.sqrt((1 + r) / max(1 - r, 1e-6))
        times = f", perhaps by a factor of {number(factor, 2)} or more" if factor > 1.1 else ""
        detail += f", which the model does not allow for, so its intervals are too narrow{times}."
        advice = advice_on_correlation(residuals, how)
    else:
        detail += ": they alternate, but the model takes rows as independent."
        advice = "Differencing does this: fit the values before they were differenced."
    return Finding(
        "autocorrelation", "warning", "The residuals are autocorrelated", detail, advice, p
    )


def _lag_one(projection: Projection) -> tuple[float, float, float]:
    """p, r = zᵀAz / zᵀz and its null mean, by Durbin and Watson's beta approximation."""
    q, z, free = projection.q, projection.z, projection.free
    padded = np.pad(q, ((1, 1), (0, 0)))
    aq = (padded[2:] + padded[:-2]) / 2
    qaq = q.T @ aq
    trace, trace_of_square = -np.trace(qaq), (len(z) - 1) / 2 - 2 * np.sum(aq**2) + np.sum(qaq**2)
    mean = float(trace / free)
    variance = 2 * (free * trace_of_square - trace**2) / (free**2 * (free + 2))
    products = z[1:] * z[:-1] / (z @ z)
    # Noise whose size changes makes r more variable, and is no evidence of correlation.
    variance *= max(1.0, len(z) * (products @ products))
    r, centre = float(products.sum()), (1 + mean) / 2
    size = max(4 * centre * (1 - centre) / max(variance, 1e-12) - 1, 1.0)
    a, b = size * centre, size * (1 - centre)
    tail = min(special.betainc(a, b, (1 + r) / 2), special.betainc(b, a, (1 - r) / 2))
    return 2 * float(tail), r, mean


def check_pattern(residuals: Residuals) -> Finding:
    """F tests of adding a quartic in the rank of each covariate."""
    positions, q, z = projection = residuals.projection
    tests = {}
    for name, x in residuals.covariates.items():
        smooth = partial(_smooth_functions, x, min(4, projection.free // 2))
        extra = _beyond(residuals.whitened(smooth, positions), q)
        if count := extra.shape[1]:
            share = min(float(np.sum((z @ extra) ** 2) / (z @ z)), 1.0)
            p = special.betainc((projection.free - count) / 2, count / 2, 1 - share)
            tests[name] = (float(p), -share)
    name = min(tests, key=lambda name: tests[name], default=FITTED)
    p, share = tests.get(name, (1.0, 0.0))
    p, share = min(p * max(len(tests), 1), 1.0), -share
    detail = (
        f"A smooth function of {name} explains {number(100 * share, 2)}% of the squared residuals."
    )
    if p >= LEVEL or share < LEAST_PATTERN:
        headlines = "No clear trend is left in the residuals", "The curve may miss a trend"
        return short_of_warning("pattern", p, *headlines, detail if tests else "")
    if residuals.problem.design.curve:
        advice = "Add a term to the curve or try another form, and check the ranges in unknown=."
    elif name == FITTED:
        advice = "Try interactions, curved terms or a transformed response."
    else:
        advice = (
            f"Give the curve more freedom, as with bs({_quoted(name)}, df=…) or a higher power."
        )
    return Finding("pattern", "warning", "The curve misses a trend", detail, advice, p)


def check_spread(residuals: Residuals) -> Finding:
    """Koenker's form of the Breusch-Pagan test, on ranks so that outliers do not sway it."""
    positions, _, z = projection = residuals.projection
    left = 1 - projection.leverage
    kept = left > 1e-6
    positions, size = positions[kept], np.abs(z[kept]) / np.sqrt(left[kept])
    ranked, ones = _ranks(size), np.full((len(size), 1), len(size) ** -0.5)
    tests = {}
    for name, x in residuals.covariates.items():
        extra = _beyond(legvander(_ranks(x[positions]), 3), ones)
        share = np.sum((ranked @ extra) ** 2) / (ranked @ ranked or 1.0)
        tests[name] = float(special.chdtrc(max(extra.shape[1], 1), share * projection.free))
    name = min(tests, key=lambda name: tests[name])
    p = min(tests[name] * len(tests), 1.0)
    quarters = np.array_split(size[np.argsort(residuals.covariates[name][positions])], 4)
    means = [part.mean() for part in quarters]
    ratio = max(means) / max(min(means), 1e-12 * max(means))
    detail = (
        f"Along {name}, the residuals are {number(ratio, 2)} times as large in one quarter of the "
        "rows as in another"
    )
    if p >= LEVEL or ratio < LEAST_SPREAD_RATIO:
        headlines = "No clear change in the size of the noise", "The size of the noise may change"
        return short_of_warning("spread", p, *headlines, f"{detail}.")
    detail += ", so the bands are too wide in places and too narrow in others."
    noise = residuals.problem.noise
    along = min(residuals.predictors, key=lambda name: tests[name], default=None)
    if residuals.problem.coupling:
        advice = "Check any error bars, give some that follow the noise, or transform the response."
    elif noise.has_error_bars:
        advice = 'Check how the error bars were found, or try errors="scatter".'
    elif residuals.problem.component(LogSigma):
        advice = "Give the log_sigma formula more freedom."
    elif along is None:
        advice = "Let the noise vary, with a formula and log_sigma=, or give error bars."
    else:
        column = _quoted(along)
        advice = f'Let it vary, as with log_sigma="{column}" or log_sigma="bs({column}, df=5)".'
    return Finding("spread", "warning", "The size of the noise changes", detail, advice, p)


def check_chi_square(problem: Problem, residuals: Residuals | None) -> Finding | None:
    """The least χ² against its degrees of freedom, where the size of the noise was given."""
    noise, summary = problem.noise, problem.summary
    if isinstance(noise.beta, Unknown) or not problem.noise_is_known:
        return None
    if problem.needs_rows and residuals:
        projection = residuals.projection
        chi2, free = float(projection.z @ projection.z), projection.free
    else:
        chi2, free = noise.beta * summary.least_squares.rss, summary.n - summary.least_squares.rank
    if free < 1:
        return unchecked("chi_square", "χ²", "There are no more rows than weights.")
    p = 2 * float(min(special.chdtr(free, chi2), special.chdtrc(free, chi2)))
    ratio, given = (
        math.sqrt(chi2 / free),
        "the error bars" if noise.has_error_bars else "the given σ",
    )
    detail = f"χ² is {number(chi2)} for {free:,} degrees of freedom"
    if p >= LEVEL or 1 / LEAST_SCALE_ERROR < ratio < LEAST_SCALE_ERROR:
        headlines = f"χ² is not clearly at odds with {given}", f"χ² may disagree with {given}"
        return short_of_warning("chi_square", p, *headlines, f"{detail}.")
    detail += (
        f": the rows scatter {number(ratio, 2)} times as much as stated, so the intervals are too "
        f"{'narrow' if ratio > 1 else 'wide'}."
    )
    if noise.kind != "absolute" or any(c.replaces_beta for c in problem.components):
        advice = "Leave the size of the noise unknown, so that it is estimated."
    elif ratio > 1:
        advice = 'Use errors="scatter" to add intrinsic scatter, or errors="relative" to rescale.'
    else:
        advice = 'Use errors="relative" to rescale them.'
    return Finding("chi_square", "warning", f"χ² disagrees with {given}", detail, advice, p)


def _why_not(residuals: Residuals | None) -> str:
    if residuals is None:
        return "This fit holds no rows: give them back with fit.with_rows(data)."
    problem, summary = residuals.problem, residuals.linear.summary
    if len(residuals.rows) - summary.least_squares.rank < LEAST_FREE:
        what = "parameters" if problem.design.curve else "weights"
        return f"Tests of the residuals take at least {LEAST_FREE} more rows than {what}."
    if summary.least_squares.rss <= 100 * summary.rounding or (
        problem.design.curve
        and summary.unweighted.least_squares.rss <= CurveReducer(problem).least_rss
    ):
        return "The curve can pass through every row."
    return ""


def _smooth_functions(x: Array, degree: int, at: np.ndarray | slice) -> Array:
    return np.asarray(legvander(_ranks(x[at]), degree), dtype=np.float64)


def _ranks(x: Array) -> Array:
    """Mid-ranks, spread evenly over (-1, 1)."""
    _, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    return np.asarray((2 * np.cumsum(counts) - counts)[which] / len(x) - 1)


def _beyond(columns: np.ndarray, q: Array) -> Array:
    """An orthonormal basis for what `columns` add to the orthonormal `q`."""
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    basis, lengths, _ = linalg.svd(columns - q @ (q.T @ columns), full_matrices=False)
    return np.asarray(basis[:, lengths > 1e-6])


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"

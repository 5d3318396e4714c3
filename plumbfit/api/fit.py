"""`fit`, and the `Fit` that it returns."""

from typing import Any

from plumbfit.analytic.posterior import require_precision
from plumbfit.api.checking import Checking
from plumbfit.api.decisions import Decisions
from plumbfit.api.estimates import Estimates
from plumbfit.api.sampled import Sampled
from plumbfit.api.sampling import Sampling
from plumbfit.api.showing import Showing
from plumbfit.api.storage import Storage
from plumbfit.api.validation import Validation
from plumbfit.arrays import check_count
from plumbfit.design.design import observe
from plumbfit.sampled.tails import Tails
from plumbfit.spec import Hyperprior, Normal, Options, Problem


class Fit(Showing, Decisions, Estimates, Validation, Storage, Checking, Sampled, Sampling):
    """A fitted model. It is immutable, and computes nothing itself: each method delegates."""


def fit(
    formula: Any,
    data: Any,
    *,
    prior: str | Normal = "auto",
    alpha: float | Hyperprior | None = None,
    sigma: Any = None,
    sigma_of: str | None = None,
    beta: float | Hyperprior | None = None,
    errors: str = "absolute",
    nu: float | Hyperprior | None = None,
    log_sigma: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> Fit:
    """Fit y_n ~ N(w·φ(x_n), σ_n²) with a Gaussian prior on w.

    Args:
        formula: A formula such as `"y ~ powers(x, 3)"`, or a design matrix Φ, used as it is.
        data: The table (a DataFrame, a dict of arrays, an xarray Dataset or a file), or y.
        prior: `"auto"`, `"weak"`, `"flat"`, `"shrink"`, `"ard"` or a `Normal`.
        alpha: The prior precision α of w ~ N(0, I/α), or its hyperprior. With `"shrink"` or
            `"ard"`, that of the standardised weights.
        sigma: The noise sd, or its hyperprior; or error bars, as a column's name, an expression
            of columns such as `"sqrt(N)"`, or an array.
        sigma_of: With a response such as `log(N)`, whose error bars they are: `"N"`, to have them
            propagated, or `"log(N)"`.
        beta: The noise precision β = 1/σ², or its hyperprior.
        errors: How to take error bars: `"absolute"` (σ_n² = err_n²), `"relative"` (err_n² / β)
            or `"scatter"` (err_n² + 1/β).
        nu: The degrees of freedom of Student-t noise, or their hyperprior.
        log_sigma: A formula for log σ_n, such as `"bs(x, df=5)"`.
        seed: For the NUTS draws behind a fit with `nu`, `log_sigma` or `prior="ard"`.
        **reading: How to read a file, where it is ambiguous.

    Raises:
        InputError: If the data or the options cannot be used, or the posterior is improper.
    """
    options = Options(prior, alpha, sigma, beta, errors, nu, log_sigma, sigma_of)
    keywords = reading | {"sigma_of": sigma_of}
    observed = observe(formula, data, options.error_bars, log_sigma, keywords, options.needs_rows)
    call = options.as_text() | {name: repr(value) for name, value in reading.items()}
    problem = Problem.of(observed, options)
    result = Fit(problem, observed.left_out, observed.notes, call, check_count("seed", seed, 0))
    # These refuse a posterior that is improper or lost to rounding, here and not at first use.
    if result.exact:
        _ = result.posterior
    else:
        Tails(problem)
        require_precision(problem)
    return result

"""`fit` and `load`, and the `Fit` that they return."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, Self

from plumbfit import answers, reports
from plumbfit.analytic import ExactPosterior, Posterior, solve
from plumbfit.analytic.integrate import Unsettled
from plumbfit.arrays import check_count
from plumbfit.design.covariance import blaming_cov, read_covariance
from plumbfit.design.inputs import observe
from plumbfit.design.rows import Points
from plumbfit.errors import InputError
from plumbfit.sampled.tails import require_sampleable
from plumbfit.spec import Component, Hyperprior, Normal, Options, Problem
from plumbfit.spec.words import title
from plumbfit.text import as_text, printable

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd
    import pymc as pm
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from rich.console import RenderableType

    from plumbfit.analytic.predict.decisions import Loss
    from plumbfit.analytic.validate.leave_one_out import LeftOut
    from plumbfit.answers.calibration import Inversion
    from plumbfit.answers.cross_validation import KFold, Loo
    from plumbfit.answers.decisions import Target
    from plumbfit.answers.estimates import Estimate
    from plumbfit.answers.scores import Score
    from plumbfit.diagnose.findings import Diagnosis
    from plumbfit.sampled.importance import Reweighted
    from plumbfit.verdict import Verdict
    from plumbfit.verdict.naming import Names


def fit(
    formula: Any,
    data: Any,
    *,
    unknown: Mapping[str, Any] | None = None,
    prior: str | Normal = "auto",
    alpha: float | Hyperprior | None = None,
    sigma: Any = None,
    sigma_of: str | None = None,
    beta: float | Hyperprior | None = None,
    errors: str = "absolute",
    nu: float | Hyperprior | None = None,
    log_sigma: str | None = None,
    correlated: Any = None,
    within: Any = None,
    length: float | Hyperprior | None = None,
    share: float | Hyperprior | None = None,
    cov: Any = None,
    x_sigma: Mapping[str, Any] | None = None,
    x_rho: Any = None,
    x_sd: float | Hyperprior | None = None,
    components: Sequence[Component] = (),
    seed: int = 0,
    **reading: Any,
) -> "Fit":
    """Fit y_n ~ N(w·φ(x_n), σ_n²) with a Gaussian prior on w.

    Args:
        formula: A formula such as `"y ~ powers(x, 3)"`, an equation such as
            `"y = a * exp(-t / tau) + c"`, or a design matrix Φ, used as it is.
        data: The table (a DataFrame, a dict of arrays, an xarray Dataset or a file), or y.
        unknown: For each parameter that does not enter linearly, its range `(low, high)`, its
            hyperprior, or a number at which to fix it. No starting values are needed.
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
        correlated: The times along which the noise is correlated, as a column or an array. Its
            covariance is σ² [share · exp(-|Δt| / length) + (1 - share) I], plus any error bars.
        within: The label of each row's series. Different series are independent.
        length, share: Their values or hyperpriors, in place of the defaults.
        cov: The covariance matrix of y, in place of error bars: an array, a frame or a file.
        x_sigma: The error bars of one predictor that enters linearly, such as `{"x": "sx"}`: a
            column, a number or an array. Its true values are taken to be Gaussian.
        x_rho: The correlation of each row's errors in x and y, given in the same ways.
        x_sd: The sd of the true x, or its hyperprior.
        components: Components of your own, as `docs/components.md` describes.
        seed: For the NUTS draws behind a fit that has no exact posterior.
        **reading: How to read a file, where it is ambiguous.

    Raises:
        InputError: If the data or the options cannot be used, or the posterior is improper.
    """
    options = Options(
        *(prior, alpha, sigma, beta, errors, nu, log_sigma, sigma_of, components),
        *(correlated, within, length, share),
        None if cov is None else read_covariance(cov, data),
        *(x_sigma, x_rho, x_sd, unknown),
    )
    bars, keywords = options.error_bars, reading | {"sigma_of": sigma_of}
    with blaming_cov(options.cov):
        wanted = options.needs_rows, options.extras, options.curve_parameters
        observed = observe(formula, data, bars, log_sigma, keywords, *wanted)
    call = options.as_text() | {name: repr(value) for name, value in reading.items()}
    problem = Problem.of(observed, options)
    result = Fit(problem, observed.left_out, observed.notes, call, check_count("seed", seed, 0))
    return result._checked()


def load(path: str | os.PathLike[str]) -> "Fit":
    """Read a fit that `Fit.save` wrote. No code in the file is run.

    Raises:
        InputError: If the file is damaged, is not a saved fit, or has a newer format.
    """
    from plumbfit import saving

    problem, left_out, call, seed, draws = saving.load(path)
    notes = tuple(f"{name} is in {clock}." for name, clock in problem.design.dates.items())
    result = Fit(problem, left_out, notes, call, seed)
    return result if draws is None else result.with_draws(draws)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. It is immutable, and computes nothing itself: each method delegates.

    Attributes:
        problem: The model and its data, as `plumbfit.analytic` and `plumbfit.models` take them.
        left_out: The number of rows that lacked a value.
        notes: What was read, and what was left out and why.
        call: The model's keywords as they were given, as text.
        seed: For the draws that stand in for a posterior with no closed form.
    """

    problem: Problem
    left_out: int = 0
    notes: tuple[str, ...] = ()
    call: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.problem.summary.n

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the weights."""
        return self.problem.basis.terms

    @property
    def exact(self) -> bool:
        """Whether the posterior is exact. If not, every number comes from NUTS draws."""
        return self.problem.sampled_because is None

    @property
    def method(self) -> str:
        """How the posterior is found: "exact" or "sampled"."""
        return "exact" if self.exact else "sampled"

    # The posterior

    @property
    def mean(self) -> "xr.DataArray":
        """w_N, the posterior mean of the weights, over `term`."""
        return answers.weights.mean(self)

    @property
    def cov(self) -> "xr.DataArray":
        """V_N, the posterior covariance of the weights, over `term` and `term_bis`."""
        return answers.weights.covariance(self)

    @property
    def log_evidence(self) -> float:
        """log p(y), every constant included. An improper prior raises `InputError`."""
        return self.exact_posterior("The evidence").log_evidence

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Mean, sd and equal-tailed interval of each weight, then of each unknown hyperparameter.

        A sampled posterior also has `mcse`, the Monte Carlo error of the mean.
        """
        return answers.summary.summary(self, prob)

    def modes(self) -> "pd.DataFrame":
        """For a fit with `unknown=`: each mode with a probability of 0.001 or more, in order.

        Returns:
            Its `probability`, and the mean and sd of each unknown within it, as `tau` and `tau_sd`.
            For a step, each gap between two rows counts as a mode, from `c_from` to `c_to`.
        """
        return answers.unknowns.modes(self)

    def draw(
        self,
        draws: int = 4000,
        seed: int | None = None,
        *,
        chains: int = 1,
        group: Literal["posterior", "prior"] = "posterior",
    ) -> "xr.DataTree":
        """Independent draws from the exact posterior, or from the prior; `draws` in each chain."""
        return answers.weights.draw(self, draws, chains, seed, group)

    # Predictions and decisions

    def predict(
        self, new: Any = None, sigma: Any = None, prob: float = 0.95, **reading: Any
    ) -> "xr.Dataset":
        """The curve and a new reading at each row of `new`; by default, at the fitted rows.

        Args:
            new: A table with the formula's columns, or a design matrix.
            sigma: The error bars of the new readings: a number, an array or a column. A fit with
                error bars looks for its own column in `new`; without any, the reading's `sd`,
                `noise_sd`, `lower` and `upper` are NaN. In other fits it replaces the noise.
            prob: The probability inside the equal-tailed bands.
            **reading: How to read a file, as for `plumbfit.fit`.

        Returns:
            `mean`; `curve_sd`, `curve_lower` and `curve_upper` for the curve itself; `noise_sd`;
            and `sd`, `lower` and `upper` for a reading, with sd² = curve_sd² + noise_sd².
            Under `correlated=`, `cov=` or `x_sigma=`, the rows also say something of a reading's
            noise. Then `mean` is the reading's, `curve_mean` is the curve's, and no sds add up.
        """
        return answers.predictions.predict(self, self.points(new, sigma, **reading), prob)

    def design_matrix(self, new: Any = None, **reading: Any) -> "xr.DataArray":
        """Φ at each row of `new`, over `obs` and `term`; by default, at the fitted rows.

        These are the columns as the formula names them, so `Φ @ fit.mean` is the curve. Knots,
        centres and levels are those of the fit. It can be given to `pm.set_data({"phi": Φ})`.
        """
        return answers.predictions.design_matrix(self.problem.design, self.points(new, **reading))

    def curves(
        self, new: Any = None, draws: int = 100, seed: int | None = None, **reading: Any
    ) -> "xr.DataArray":
        """Joint draws of the whole curve at the points, along the dimension `draw`."""
        return answers.predictions.curves(self, self.points(new, **reading), draws, seed)

    def quantile(
        self,
        p: Any,
        new: Any = None,
        sigma: Any = None,
        *,
        of: "Target" = "reading",
        **reading: Any,
    ) -> "xr.DataArray":
        """The value with probability `p` below it. Several `p` add the dimension `quantile`.

        Here, in `exceedance` and in `decide`, the points are given as for `predict`, and `of` says
        whether the answer is about a new "reading" at each or about the "curve" there.
        """
        return answers.decisions.quantile(self, p, self.points(new, sigma, **reading), of)

    def exceedance(
        self,
        threshold: Any,
        new: Any = None,
        sigma: Any = None,
        *,
        of: "Target" = "reading",
        **reading: Any,
    ) -> "xr.DataArray":
        """The probability of exceeding `threshold`: a number, or one for each point."""
        return answers.decisions.exceedance(self, threshold, self.points(new, sigma, **reading), of)

    def decide(
        self,
        new: Any = None,
        sigma: Any = None,
        *,
        loss: "str | tuple[float, float] | Loss" = "squared",
        of: "Target" = "reading",
        **reading: Any,
    ) -> "xr.Dataset":
        """The `prediction` d that minimises a loss at each point, and its `expected_loss`.

        Args:
            loss: "squared"; "absolute"; a pair `(under, over)`, the costs of each unit by which d
                falls short of the outcome or exceeds it; or a function `loss(y, d)` of an array
                of outcomes and one prediction.
        """
        return answers.decisions.decide(self, loss, self.points(new, sigma, **reading), of)

    def invert(
        self,
        readings: Any,
        between: tuple[Any, Any] | None = None,
        *,
        sigma: Any = None,
        sigma_of: str | None = None,
        at: Mapping[str, Any] | None = None,
        prob: float = 0.95,
    ) -> "Inversion":
        """Calibration: the posterior of x, given one or more new readings at the same unknown x.

        Args:
            readings: On the scale of the formula's left side.
            between: The range of x, over which its prior is flat; by default, as wide as the
                readings need, within where the basis holds.
            sigma: The readings' error bars, as for `predict`.
            sigma_of: The response, to confirm that they are its own, if the fit's were propagated.
            at: The values of the formula's other columns, if it has any.
            prob: The probability inside the intervals.

        Raises:
            InputError: If the readings differ too much to be replicates.
        """
        return answers.calibration.invert(self, readings, between, sigma, sigma_of, at or {}, prob)

    # Point estimates and validation

    @cached_property
    def ml(self) -> "Estimate":
        """w_ML by precision-weighted least squares, and 1/β_ML, the mean squared residual.

        The prior and any given noise level play no part. Where the rows do not determine w_ML,
        this warns, `unique` is False, and the weights are the solution of least length.
        """
        return answers.estimates.ml(self)

    @cached_property
    def map(self) -> "Estimate":
        """w_MAP, which is ridge regression with λ = α/β.

        An unknown α or β is taken at the mode of p(log α, log β | y).
        """
        return answers.estimates.mode(self)

    @cached_property
    def empirical_bayes(self) -> "Estimate":
        """The α and β that maximise the evidence, and w_N there.

        Given values and hyperpriors play no part. For a prior without an α, it is a factor on the
        prior's precision. Error bars at face value keep β = 1.
        """
        return answers.estimates.empirical_bayes(self)

    def loo(self) -> "Loo":
        """Leave-one-out cross-validation: exact, or by ArviZ's PSIS if the fit is sampled.

        Here and in `kfold`, a prior that is scaled from the data stays as it is.

        Returns:
            An ArviZ result, with `elpd`, `se`, `p` and `elpd_i`; also `pit`, `residual`, `method`
            and `notes`. A row that the others cannot predict has `elpd_i` -inf.
        """
        return answers.cross_validation.loo(self, self.loo_terms, self.loo_method)

    def kfold(self, folds: Any = 10, seed: int | None = 0, *, shuffle: bool = True) -> "KFold":
        """S-fold cross-validation, in one more pass over the rows. A sampled fit is run S times.

        Args:
            folds: Their number; or a label for each fitted row, to hold out groups together.
                A column of the table is matched to the rows by its index.
            seed: For the shuffle.
            shuffle: If False, each fold is a run of neighbouring rows. Under `correlated=`, each
                is always a block in time.

        Returns:
            As for `loo`, with each row's `fold`.
        """
        return answers.cross_validation.kfold(self, folds, seed, shuffle, self._posterior_of)

    def score(
        self, data: Any, y: Any = None, *, sigma: Any = None, prob: float = 0.95, **reading: Any
    ) -> "Score":
        """RMS error, log predictive density and coverage on held-out rows.

        Args:
            data: A table with the fit's columns, or a design matrix.
            y: The responses that go with a design matrix.
            sigma: The rows' error bars, if the fit has them and they are not in its column.
            prob: The probability of the band whose coverage is counted.
            **reading: How to read a file, as for `plumbfit.fit`.
        """
        held_out = answers.rows.held_out_rows(self.problem, data, y, sigma, **reading)
        return answers.scores.score(self, held_out, prob)

    # The PyMC twin

    def model(self, form: Literal["fast", "textbook"] = "textbook") -> "pm.Model":
        """A new PyMC model of this fit.

        Args:
            form: `"textbook"` is the one to read and extend: a row at a time, with `y` observed.
                `"fast"` has the same density, in coordinates that suit NUTS. It is made of
                potentials, so PyMC's prior and posterior predictive sampling need the textbook one.
        """
        from plumbfit.models import build

        return build(self.problem, form)

    def source(self) -> str:
        """A script that builds `fit.model()`, as `model`, in plain PyMC. It holds the rows."""
        from plumbfit.models import source

        return source(self.problem)

    def sample(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        *,
        tune: int = 400,
        form: Literal["fast", "textbook"] = "fast",
        target_accept: float | None = None,
        progress: bool = True,
        pointwise: bool | None = None,
        model: "pm.Model | None" = None,
        warn: bool = True,
    ) -> "xr.DataTree":
        """NUTS draws of the PyMC model, as an ArviZ DataTree.

        Args:
            draws: The number kept from each chain.
            chains: The number of chains. They share the cores.
            seed: The same seed gives the same draws. Without one, `attrs["seed"]` holds the one
                that was chosen.
            tune: The number of draws that each chain spends adapting.
            form: Which form of the model to sample. The textbook form, and `model`, get a dense
                mass matrix for `w`, so they mix better here than under `pm.sample`.
            target_accept: Raise it towards 1 for smaller steps, if draws diverge. By default 0.8
                for the fast form of a fit with an exact posterior, and otherwise 0.9; or more,
                where the parameters of coupled noise have a hard posterior.
            progress: Whether to show progress on stderr, where that is a terminal.
            pointwise: Whether to add `observed_data`, `log_likelihood` and `posterior_predictive`,
                which have draws × N numbers. By default they are added up to 4 million.
            model: A model to sample instead, such as an edited `fit.model()`. All of its
                variables are kept, and it has per-row groups only with `pointwise=True`.
            warn: Whether poor chains give a warning. The `attrs` tell of them either way.

        Returns:
            `posterior` with `w` and each unknown hyperparameter, and `sample_stats`. The `attrs`
            hold `divergences`, the largest `r_hat` and the smallest `ess_bulk`.

        Warns:
            plumbfit.models.SamplingWarning: If a draw diverged, or an R-hat is above 1.01.
        """
        from plumbfit.sampler.sampling import sample
        from plumbfit.verdict.origin import stamped

        tree = sample(
            self.problem,
            draws,
            chains,
            seed,
            tune=tune,
            form=form,
            target_accept=target_accept,
            progress=progress,
            pointwise=pointwise,
            model=model,
            warn=warn,
        )
        return stamped(self.problem, tree) if model is None else tree

    def verify(
        self,
        draws: Any = None,
        *,
        names: "Names | None" = None,
        level: float = 0.001,
        seed: int | None = None,
    ) -> "Verdict":
        """Whether draws come from this posterior: "pass", "fail" or "inconclusive".

        Args:
            draws: A DataTree, a dict of (chain, draw, …) arrays, an ArviZ NetCDF file or CmdStan
                CSV files, from any sampler. With none, `sample` makes them.
            names: Where to find `w`, a term or a hyperparameter among the variables, such as
                `{"Intercept": "alpha", "x": "beta"}` or `{"w": "coefficients"}`.
            level: The most that right draws fail, over all checks together.
            seed: For sampling, and for the noise that some checks simulate.

        Raises:
            InputError: If the weights cannot be found, or have NaNs or the wrong shape.
        """
        from plumbfit.verdict.judge import check_level, judge
        from plumbfit.verdict.naming import read_draws

        check_level(level)
        found = read_draws(self.problem, self.sample(seed=seed) if draws is None else draws, names)
        posterior = self.exact_posterior("The verdict") if self.exact else None
        return judge(self.problem, posterior, found, level, seed)

    # Fits with no closed form

    @cached_property
    def own_draws(self) -> "xr.DataTree":
        """The draws behind every number of a fit with `nu`, `log_sigma` or `prior="ard"`.

        If a first run diverges or mixes badly, a longer, more careful one replaces it. If that
        is still imperfect it comes with a warning, and if it is poor it is refused.
        """
        sample = partial(self.sample, seed=self.seed, pointwise=False, warn=False)
        return answers.sampled.own_draws(self, sample)

    def with_draws(self, draws: "xr.DataTree") -> Self:
        """The same fit, summarised from these draws of `sample`: a longer run, for example.

        Draws that `sample` did not make, or made from a `model=`, must not fail `verify`.

        Raises:
            InputError: If they are draws of other rows, another prior or another noise model.
        """
        result = replace(self)
        vars(result)["own_draws"] = answers.sampled.checked_draws(
            self, draws
        )  # Fills the cached property.
        return result

    def outliers(self, prob: float = 0.95) -> "pd.DataFrame":
        """The rows of a fit with `nu`, the least trusted first.

        Returns:
            Under the rows' own index: the mean `residual`; `z`, the same in units of the noise's
            scale; `weight`, the mean of λ_n, which is near 1 for an ordinary row and near 0 for
            one that the fit ignores; its `mcse`; and the median `sigma` of the row's own σ_n, with
            its interval `lower` to `upper`.
        """
        return answers.rankings.outliers(self, prob)

    def noise_draws(self) -> "xr.DataArray":
        """Draws of each row's own σ_n, over `chain`, `draw` and `obs`, for `nu` or `log_sigma`."""
        return answers.sampled.noise_draws(self)

    def relevance(self, prob: float = 0.95) -> "pd.DataFrame":
        """The terms of a fit with `prior="ard"`, the most relevant first.

        Returns:
            The mean `effect`, which is the change in the curve for one sd of the term, in units
            of the spread of y; its interval `lower` to `upper` and its `mcse`; `p_sign`, the
            probability of its likelier sign; and the median of the term's `alpha`.
        """
        return answers.rankings.relevance(self, prob)

    # Updating and saving

    def update(self, data: Any, y: Any = None, *, sigma: Any = None, **reading: Any) -> Self:
        """A new fit, of this one's rows and more, in the same basis.

        A prior that you gave stays as it is. One that is scaled from the data is scaled from all.

        Args:
            data: A table with the fit's columns, or a design matrix.
            y: The responses that go with a design matrix.
            sigma: The new rows' error bars, if the fit has them and they are not in its column.
            **reading: `sigma_of`, and how to read a file, as for `plumbfit.fit`.

        Raises:
            InputError: If the rows lie beyond the range of a basis of bumps, steps or splines.
        """
        more = answers.rows.more_rows(self.problem, data, y, sigma, reading)
        result = replace(
            self,
            problem=self.problem.updated(more),
            left_out=self.left_out + more.left_out,
            notes=(*self.notes, f"Updated with {more.summary.n:,} more rows.", *more.notes),
        )
        return result._checked() if self.problem.outer and result.exact else result

    def with_rows(self, data: Any, y: Any = None, *, sigma: Any = None, **reading: Any) -> Self:
        """The same fit with its rows given back, for residuals, `loo`, `kfold` and figures.

        A loaded or streamed fit may hold only a summary of them. The arguments are as for
        `update`, and the rows may come in any order.

        Raises:
            InputError: If these are not the rows that were fitted.
        """
        result = replace(
            self, problem=answers.rows.with_rows(self.problem, data, y, sigma, reading)
        )
        return result.with_draws(self.own_draws) if "own_draws" in vars(self) else result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one NetCDF file that `plumbfit.load` reads. An old file survives any failure.

        It holds the rows only where the noise needs more than their summary. A fit with no closed
        form is saved with its draws, so that it gives the same numbers when loaded.

        Raises:
            InputError: If the formula calls a function that a saved formula may not.
        """
        from plumbfit import saving

        saving.check_savable(self.problem.design)
        draws = None if self.exact else self.own_draws
        saving.save(saving.Contents(self.problem, self.left_out, self.call, self.seed, draws), path)

    def __getstate__(self) -> dict[str, Any]:
        """For pickle, which joblib and multiprocessing use: all but what is quick to recompute."""
        kept = {*(field.name for field in fields(self)), "own_draws"}
        return {name: value for name, value in vars(self).items() if name in kept}

    # Figures and text

    def plot(
        self,
        x: Any = None,
        draws: Any = None,
        *,
        over: Any = None,
        prob: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """The data with the curve and its bands.

        With several predictors it is a panel for each; for a design matrix, the data against the
        fit; and for a fit without rows, the weights. `plumbfit.reports` has every other figure.

        Args:
            x: The predictor to plot against, or a value for each fitted row.
            draws: Draws whose bands are to be laid over the exact ones.
            over: The two ends of the range of x to draw, which may go beyond the data.
            prob: The probability inside the bands.
            ax: Axes to draw on. Without them the figure is new, and pyplot does not hold it.
        """
        return reports.plot_fit(self, x, draws, over=over, prob=prob, ax=ax)

    def diagnose(self) -> "Diagnosis":
        """Whether the model suits the data: tests of the residuals, and of the priors against them.

        Returns:
            A finding for each check, and those that matter as `.warnings`. A suitable model gets
            a warning about once in a hundred fits.
        """
        return self._diagnosis

    def report(
        self,
        path: str | os.PathLike[str],
        draws: Any = None,
        *,
        verdict: "Verdict | None" = None,
        names: "Names | None" = None,
        seed: int | None = None,
        command: str | None = None,
    ) -> "Path":
        """Write one self-contained HTML file, and return its path.

        Args:
            draws: Anyone's draws, as for `verify`. Without them an exact fit's report has the
                exact parts only, and a sampled fit's uses its own.
            verdict: The verdict on those draws, if it is already made.
            names: Where to find the unknowns among the draws, as for `verify`.
            seed: For the verdict; it is recorded in the report.
            command: A command that remakes the report, to be shown in it.
        """
        from plumbfit.reports.report import write_report

        return write_report(self, path, draws, verdict, names, seed, command)

    def __repr__(self) -> str:
        return printable(f"<Fit {title(self.problem)}: {answers.sheet.size(self)}>")

    def __str__(self) -> str:
        return as_text(self.__rich__())

    def __rich__(self) -> "RenderableType":
        return answers.sheet.Sheet.of(self).__rich__()

    def _repr_html_(self) -> str:
        from plumbfit.reports.templating import render

        return render("sheet.html", sheet=answers.sheet.Sheet.of(self))

    # Without labels

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior without labels: a `plumbfit.analytic.Posterior`."""
        if self.exact:
            return solve(self.problem)
        return answers.sampled.posterior_of(self.problem, self.own_draws)

    def exact_posterior(self, purpose: str) -> ExactPosterior:
        """The exact posterior, or an error that says what it was needed for."""
        if not self.exact:
            raise InputError(
                f"{purpose} needs an exact posterior, and a model with "
                f"{self.problem.sampled_because} has none."
            )
        assert isinstance(self.posterior, ExactPosterior)
        return self.posterior

    def points(self, new: Any = None, sigma: Any = None, **reading: Any) -> Points:
        """The arguments of `predict`, read and evaluated in this fit's basis."""
        return answers.rows.new_points(self.problem, new, sigma, reading)

    @cached_property
    def loo_terms(self) -> "LeftOut | Reweighted":
        """The arrays behind `loo`, without labels. An exact fit needs no ArviZ for them."""
        return answers.scores.loo_terms(self)

    @property
    def loo_method(self) -> str:
        """How `loo` is computed: "exact" or "PSIS"."""
        return "exact" if self.exact else "PSIS"

    @property
    def loo_notes(self) -> tuple[str, ...]:
        """What makes `loo` doubtful or infinite, if anything."""
        return answers.scores.loo_notes(self, self.loo_terms)

    @cached_property
    def _diagnosis(self) -> "Diagnosis":
        from plumbfit.diagnose.suitability import diagnose

        return diagnose(self.problem, self.posterior)

    def _checked(self) -> Self:
        """Refuse a posterior that is improper or lost to rounding, now and not at first use."""
        if not self.exact:
            require_sampleable(self.problem)
            return self
        try:
            _ = self.posterior
        except Unsettled:
            if coupling := self.problem.coupling:
                raise InputError(
                    f"With {coupling.keyword}, this posterior is too sharp or too spread out to "
                    "integrate. Give one of its parameters a value or a firmer hyperprior."
                ) from None
            if not self.problem.outer:
                raise
            return replace(self, problem=replace(self.problem, unsettled=True))._checked()
        return self

    def _posterior_of(self, problem: Problem) -> Posterior:
        return replace(self, problem=problem)._checked().posterior

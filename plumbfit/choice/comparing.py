"""Choosing among models, or averaging them."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from plumbfit.analytic.estimates import maximum_likelihood, ridge, turning_points
from plumbfit.analytic.predict.pooling import pooled_bands
from plumbfit.analytic.validate.comparison import (
    probabilities,
    stacking_weights,
    standard_error,
)
from plumbfit.analytic.validate.held_out import rms
from plumbfit.analytic.validate.leave_one_out import leave_one_out
from plumbfit.answers.rows import held_out_rows
from plumbfit.arrays import Array, as_floats
from plumbfit.choice.candidates import fit_all, split_options
from plumbfit.choice.evidence import evidence_notes, evidence_prior, log_evidences, why_no_evidence
from plumbfit.design.rows import Rows
from plumbfit.design.tables.request import whole_table
from plumbfit.errors import InputError, listing
from plumbfit.fitting import Fit, fit

if TYPE_CHECKING:
    import xarray as xr

# Factors on the prior's sds, for `probability`, `if_wider` and `if_narrower`.
_WIDTHS = (1.0, 10.0, 0.1)


def compare(
    models: Any, data: Any = None, *, by: Literal["loo", "evidence"] = "loo", **options: Any
) -> pd.DataFrame:
    """Rank models of the same rows by leave-one-out and by evidence, the best first.

    Args:
        models: A list, or a dict by name. Each is a formula, a design matrix, a fit, or keywords
            for `plumbfit.fit` such as `{"formula": "y ~ x", "nu": 4}`.
        data: The table, or y, for those that are not fits.
        by: What to sort by.
        **options: Keywords for `plumbfit.fit` that all of those share.

    Returns:
        Leave-one-out's `elpd`, `se` and `p`; `elpd_diff` from its best model, with the standard
        error `dse`; the stacking `weight`; `log_evidence`, and the `probability` of each model
        from equal prior odds; the same `if_wider` or `if_narrower` priors, by ten times, were
        on the weights; the leave-one-out `method`; the `evidence_prior`, which is Zellner–Siow's
        for a model that was given none; and a `note` on anything that is missing.
    """
    if by not in ("loo", "evidence"):
        raise InputError(f"by= must be 'loo' or 'evidence', not {by!r}.")
    table = _table(fit_all(models, data, options))
    keys = ["elpd"] if by == "loo" else ["log_evidence", "elpd"]
    return table.sort_values(keys, ascending=False, kind="stable")


def sweep(
    template: str, values: Iterable[Any], data: Any, *, test: Any = None, **options: Any
) -> pd.DataFrame:
    """Compare one formula at several sizes: `sweep("y ~ powers(x, {})", range(10), data)`.

    Args:
        template: A formula with `{}` wherever the value goes.
        test: A table of held-out rows, to score as well.

    Returns:
        In the order of `values`: the number of `weights`; the RMS errors of the posterior mean
        (`train_rms`, `loo_rms`, `test_rms`) and of least squares (`ml_train_rms`, `ml_test_rms`);
        then the columns of `compare`. `attrs["best"]` is the value that leave-one-out chooses.
    """
    if not isinstance(template, str) or "{}" not in template:
        raise InputError("The formula needs {} where the value goes, as in 'y ~ powers(x, {})'.")
    if not isinstance(values, Iterable):
        raise InputError(f"Give the values as a list or a range, not {values!r}.")
    fits = fit_all({value: template.replace("{}", str(value)) for value in values}, data, options)
    reading = split_options(options)[1]
    if test is not None:
        reading |= {"lines": None, "skip": None}  # Line numbers are those of `data`.
        test = whole_table(test, reading, [str(f.problem.design.formula) for f in fits.values()])
    errors = []
    for one in fits.values():
        rows = _train_and_test(one, test, **reading)
        line: dict[str, float] = {"weights": len(one.terms)}
        with suppress(InputError):  # Under some noise, least squares is not maximum likelihood.
            line |= _errors("ml_{}_rms", maximum_likelihood(one.problem).mean_at, rows)
        line |= _errors("{}_rms", one.posterior.mean_at, rows)
        errors.append(line | {"loo_rms": rms(one.loo_terms.residual, rows["train"].err)})
    table = _table(fits).rename_axis("value")
    both = pd.DataFrame(errors, table.index).join(table)
    both.attrs = table.attrs | {"best": list(fits)[int(table["elpd"].argmax())]}
    return both


def validation_curve(
    formula: Any, data: Any, lambdas: Any = None, *, test: Any = None, **options: Any
) -> pd.DataFrame:
    """The errors of ridge regression, which minimises E(w) + (λ/2) |w|², as λ = α/β varies.

    Every weight is penalised as named. With `prior="shrink"`, the standardised weights are, and
    the intercept is not; another prior gives its own norm.

    Args:
        formula, data, **options: As for `plumbfit.fit`.
        lambdas: By default, 41 values that run from least squares to the prior mean.
        test: Held-out rows to score as well: a table, or a pair (Φ, y).

    Returns:
        By λ: the `effective` number of parameters, `train_rms`, `test_rms` and `loo_rms`.
        `attrs["best"]` is the λ with the least `loo_rms`.
    """
    for name in ("alpha", "beta"):
        if options.get(name) is not None:
            raise InputError(f"A validation curve varies λ = α/β itself, so it takes no {name}=.")
    if options.get("prior", "auto") == "auto":
        options["alpha"] = 1.0
    options["stream"] = False
    one = fit(formula, data, **options)
    if keywords := " or ".join(component.keyword for component in one.problem.components):
        raise InputError(f"A validation curve is of ridge regression, so it takes no {keywords}.")
    rows, lines = _train_and_test(one, test, **split_options(options)[1]), []
    penalties = _penalties(lambdas, turning_points(one.problem))
    for penalty in penalties:
        posterior = ridge(one.problem, float(penalty))
        left_out = leave_one_out(posterior)
        line = {"effective": left_out.leverage.sum()} | _errors("{}_rms", posterior.mean_at, rows)
        lines.append(line | {"loo_rms": rms(left_out.residual, rows["train"].err)})
    table = pd.DataFrame(lines, pd.Index(penalties, name="lambda"))
    best = penalties[table["loo_rms"].fillna(np.inf).argmin()]
    table.attrs = {"n": one.n, "notes": one.notes, "best": float(best)}
    return table


@dataclass(frozen=True, eq=False, repr=False)
class Average:
    """Several fits and their `weights`, which predict together as a mixture."""

    fits: Mapping[Any, Fit]
    weights: "pd.Series[float]"
    notes: tuple[str, ...] = ()

    def predict(
        self, new: Any = None, sigma: Any = None, prob: float = 0.95, **reading: Any
    ) -> "xr.Dataset":
        """As `Fit.predict`. The curve's band includes the models' disagreement."""
        weight = np.asarray(self.weights, dtype=np.float64)
        used = [one for one, share in zip(self.fits.values(), weight, strict=True) if share]
        if isinstance(new, str | os.PathLike):
            formulas = [one.problem.design.formula or "" for one in used]
            new = whole_table(new, reading, formulas, every_row=True)
        models = [(one.posterior, one.points(new, sigma, **reading)) for one in used]
        attrs = {"method": "exact" if all(one.exact for one in used) else "sampled", "prob": prob}
        bands, (_, at) = pooled_bands(weight[weight > 0], models, prob), models[0]
        return at.labelled(bands).assign_attrs(attrs)

    def __repr__(self) -> str:
        shares = self.weights.to_string(header=False)
        return "\n".join([f"An average of {len(self.fits)} models:", shares, *self.notes])


def average(models: Any, data: Any = None, *, weights: Any = "stacking", **options: Any) -> Average:
    """Predictions averaged over models, which are given as for `compare`.

    Args:
        weights: "stacking", the mixture that best predicts left-out rows; "evidence", the models'
            probabilities as in `compare`; or a number for each model, in order or by name.
    """
    fits, notes = fit_all(models, data, options), tuple[str, ...]()
    if isinstance(weights, Mapping | pd.Series):
        if set(weights.keys()) != set(fits):
            raise InputError(f"weights= must name each of the models: {listing(list(fits))}.")
        weights = [weights[name] for name in fits]
    if not isinstance(weights, str):
        shares = as_floats(weights, "weights=")
        if shares.shape != (len(fits),) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
            raise InputError(f"weights= needs {len(fits)} numbers, none negative and not all zero.")
    elif weights == "stacking":
        shares = stacking_weights(np.array([one.loo_terms.log_density for one in fits.values()]))
    elif weights == "evidence":
        for name, one in fits.items():
            if reason := why_no_evidence(one):
                raise InputError(f"{name!r} has no evidence: {reason}. Use weights='stacking'.")
        shares = probabilities(np.array([log_evidences(one)[0] for one in fits.values()]))
        notes = evidence_notes(fits.values())
    else:
        raise InputError(f"weights= must be 'stacking', 'evidence' or numbers, not {weights!r}.")
    return Average(fits, pd.Series(shares / shares.sum(), list(fits), name="weight"), notes)


def _table(fits: Mapping[Any, Fit]) -> pd.DataFrame:
    models = list(fits.values())
    pointwise = np.array([one.loo_terms.log_density for one in models])
    elpd = pointwise.sum(axis=1)
    as_given, wider, narrower = np.transpose([log_evidences(one, _WIDTHS) for one in models])
    with np.errstate(invalid="ignore"):
        differences = pointwise - pointwise[elpd.argmax()]
    columns = {
        "elpd": elpd,
        "se": [standard_error(line) for line in pointwise],
        "elpd_diff": differences.sum(axis=1),
        "dse": [standard_error(line) for line in differences],
        "p": [one.loo_terms.fitted_log_density.sum() for one in models] - elpd,
        "weight": stacking_weights(pointwise),
        "log_evidence": as_given,
        "probability": probabilities(as_given),
        "if_wider": probabilities(wider),
        "if_narrower": probabilities(narrower),
        "method": [one.loo_method for one in models],
        "evidence_prior": [evidence_prior(one) for one in models],
        "note": [_note(one) for one in models],
    }
    table = pd.DataFrame(columns, pd.Index(list(fits), name="model", tupleize_cols=False))
    notes = dict.fromkeys(note for one in models for note in one.notes)
    table.attrs = {"n": models[0].n, "notes": (*notes, *evidence_notes(models))}
    return table


def _note(one: Fit) -> str:
    prior, notes = one.problem.prior, list(one.loo_notes)
    if prior.reason and prior.kind != "weak":
        notes.append(f"The fit's own prior is {prior.kind!r}: {prior.reason}.")
    if reason := why_no_evidence(one):
        notes.append(f"No evidence: {reason}.")
    return " ".join(notes)


def _train_and_test(one: Fit, test: Any, **reading: Any) -> dict[str, Rows]:
    rows = {"train": one.problem.all_rows("A training error")}
    if test is not None:
        arguments = test if isinstance(test, tuple) else (test,)
        rows["test"] = held_out_rows(one.problem, *arguments, **reading)
    return rows


def _errors(
    label: str, curve: Callable[[Rows], Array], parts: Mapping[str, Rows]
) -> dict[str, float]:
    return {label.format(name): rms(r.y - curve(r), r.err) for name, r in parts.items()}


def _penalties(lambdas: Any, turning: Array) -> Array:
    """The user's; or a range around `turning`, the λ at which each direction is shrunk by half."""
    if not len(turning):
        raise InputError(
            "This model has no weight to penalise: its prior is flat, or it is a constant."
        )
    if lambdas is None:
        return np.geomspace(turning.min() / 100, turning.max() * 100, 41)
    values = np.atleast_1d(as_floats(lambdas, "lambdas"))
    if values.ndim > 1 or not values.size or not ((values > 1e-150) & (values < 1e150)).all():
        raise InputError("lambdas must be one or more positive numbers, within 1e-150 to 1e150.")
    return values

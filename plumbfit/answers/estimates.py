"""Point estimates: maximum likelihood, maximum a posteriori and empirical Bayes."""

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from plumbfit.analytic.estimates import (
    PointEstimate,
    maximum_evidence,
    maximum_likelihood,
    posterior_mode,
)
from plumbfit.analytic.predict.bands import tails
from plumbfit.analytic.validate.held_out import scored
from plumbfit.answers.fitted import Fitted
from plumbfit.answers.rows import held_out_rows
from plumbfit.answers.scores import Score, json_safe

if TYPE_CHECKING:
    import xarray as xr

_PRECISIONS = ("sigma", "beta", "alpha", "penalty", "effective")
_MISFITS = ("sum_of_squares", "regularised", "rms", "log_likelihood", "log_evidence")


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """One value of the weights, with the precisions that go with it.

    Attributes:
        alpha: The prior precision; 0 where no prior takes part.
        beta: The noise precision. With error bars, σ_n² = err_n² / β, or err_n² + 1/β for scatter.
        effective: γ, the effective number of weights. A curve's unknowns are not counted.
        sum_of_squares: E(w) = ½ Σ ((y_n - w·φ_n) / err_n)².
        regularised: E(w) + (λ/2) |w|², with the norm of the prior.
        rms: √(2 E / N); with error bars, weighted by their precisions and in units of y.
        log_likelihood: log p(y | w, β).
        log_evidence: log p(y | α, β), for empirical Bayes under a proper prior.
        parameters: A curve's unknowns, and any further parameters of the noise, such as `length`.
        unique: False if other weights do equally well.
    """

    name: str
    alpha: float
    beta: float
    effective: float
    sum_of_squares: float
    regularised: float
    rms: float
    log_likelihood: float
    log_evidence: float | None
    unique: bool
    notes: tuple[str, ...]
    _fit: Fitted
    _point: PointEstimate

    @property
    def w(self) -> "xr.DataArray":
        """The weights, over `term`."""
        import xarray as xr

        return xr.DataArray(list(self._weights().values()), {"term": list(self._fit.terms)}, "term")

    @property
    def sigma(self) -> float:
        """β^(-1/2)."""
        return float(self.beta**-0.5)

    @property
    def parameters(self) -> dict[str, float]:
        labels = {p.name: p.label for p in self._point.problem.parameters.values()}
        own = ((k, x) for k, x in self._point.values.items() if k not in ("alpha", "beta"))
        return {labels[name] or name: x for name, x in own}

    def __getitem__(self, name: str) -> float:
        """A weight or one of the `parameters`, by name."""
        return (self._weights() | self.parameters)[name]

    @property
    def penalty(self) -> float:
        """Ridge regression's λ = α/β."""
        return self.alpha / self.beta

    def predict(
        self, new: Any = None, sigma: Any = None, prob: float = 0.95, **reading: Any
    ) -> "xr.Dataset":
        """`mean`, `sd`, `lower` and `upper` of a new reading; arguments as for `Fit.predict`.

        This is the plug-in N(w·φ, 1/β). Empirical Bayes adds φᵀ V_N φ at its α and β.
        """
        at = self._fit.points(new, sigma, **reading)
        marginals = self._point.reading(at)
        lower, upper = marginals.quantile(tails(prob))
        values = {"mean": marginals.mean, "sd": marginals.sd, "lower": lower, "upper": upper}
        return at.labelled(values).assign_attrs(method="plug-in", prob=prob)

    def score(
        self, data: Any, y: Any = None, *, sigma: Any = None, prob: float = 0.95, **reading: Any
    ) -> Score:
        """As `Fit.score`, for the distribution that `predict` gives."""
        rows = held_out_rows(self._fit.problem, data, y, sigma, **reading)
        return Score.of(scored(self._point.reading, rows), rows, prob, "plug-in")

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON takes it."""
        rest = {name: getattr(self, name) for name in (*_PRECISIONS, *_MISFITS, "unique")}
        return {
            "w": self._weights(),
            **json_safe(self.parameters | rest),
            "parameters": json_safe(self.parameters),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        unused = () if self.alpha else ("alpha", "penalty", "regularised")
        names = [name for name in (*_PRECISIONS, *_MISFITS) if name not in unused]
        numbers = {name: value for name in names if (value := getattr(self, name)) is not None}
        curve, own = self._point.problem.design.curve, self.parameters
        unknowns = {name: own.pop(name) for name in (curve.unknowns if curve else ())}
        parts = (self._weights() | unknowns, numbers | own)
        width = max(len(name) for part in parts for name in part)
        tables = ["\n".join(f"  {k:<{width}} {v:>12.6g}" for k, v in p.items()) for p in parts]
        return "\n\n".join([self.name, *tables, *self.notes])

    def _weights(self) -> dict[str, float]:
        w = self._fit.problem.basis.named(self._point.v)
        return dict(zip(self._fit.terms, w.tolist(), strict=True))


def ml(fit: Fitted) -> Estimate:
    point, width = maximum_likelihood(fit.problem), len(fit.terms)
    if point.effective == width:
        return _estimate(fit, "Maximum likelihood", point)
    note = (
        f"w_ML is not unique: the rows determine {point.effective:g} of {width} directions. "
        "These are the weights of least length."
    )
    warnings.warn(note, stacklevel=4)
    return _estimate(fit, "Maximum likelihood", point, not_unique=note)


def mode(fit: Fitted) -> Estimate:
    point = posterior_mode(fit.exact_posterior("fit.map"))
    return _estimate(fit, "Maximum a posteriori", point)


def empirical_bayes(fit: Fitted) -> Estimate:
    return _estimate(fit, "Empirical Bayes", maximum_evidence(fit.problem))


def _estimate(fit: Fitted, name: str, point: PointEstimate, not_unique: str = "") -> Estimate:
    notes = [not_unique] if not_unique else []
    if point.alpha == math.inf:
        notes.append("α is infinite: the data are likeliest with the weights at the prior mean.")
    if point.beta == math.inf:
        notes.append("β is infinite: the data are likeliest with no unknown noise.")
    numbers = {key: getattr(point, key) for key in ("alpha", "beta", "effective", *_MISFITS)}
    return Estimate(
        name, **numbers, unique=not not_unique, notes=tuple(notes), _fit=fit, _point=point
    )

"""A model and its data: all that `analytic` and `models` are given."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from plumbfit.design.basis import Basis
from plumbfit.design.borrowed import RowsChanged
from plumbfit.design.design import Design, Observed
from plumbfit.design.merging import intercept_of, merge_rows
from plumbfit.design.rounding import require_resolved
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.spec.components import Component, LogSigma, Relevance, Scatter, StudentT
from plumbfit.spec.distributions import Hyperprior, Precision, Unknown
from plumbfit.spec.noise import Noise, chosen_noise, known_variance, log_sigma_prior, scaled_noise
from plumbfit.spec.options import Options
from plumbfit.spec.parameters import Parameter, Reported, reported
from plumbfit.spec.prior import Prior, given_prior
from plumbfit.spec.scaled import scale_of, scaled_prior


@dataclass(frozen=True, eq=False)
class Problem:
    """One posterior, fully specified: a prior that is scaled from the data has been.

    Attributes:
        summary: All of the rows, weighted by their error bars.
        rows: All of the rows; or a sample, if they were streamed; or None, after loading a
            family that needs only the summary.
    """

    design: Design
    prior: Prior
    noise: Noise
    summary: Summary
    rows: Rows | None
    options: Options = field(default_factory=Options)
    added: tuple[Component, ...] = ()

    @classmethod
    def of(cls, observed: Observed, options: Options) -> Self:
        """Resolve the user's options against the data."""
        design, rows, summary, *_ = observed
        alpha = options.alpha
        precision = Unknown(alpha) if isinstance(alpha, Hyperprior) else alpha and float(alpha)
        prior = given_prior(options.prior, precision, design.basis) or str(options.prior)
        scaled = _scaled(design, summary, rows, prior, precision, chosen_noise(options))
        return cls(design, *scaled, summary, rows, options.without_rows())

    def updated(self, more: Observed) -> Self:
        """With more rows. A prior that is scaled from the data is scaled from all of them."""
        summary, rows = self.summary + more.summary, None
        with suppress(RowsChanged):  # The user may be filling one array again and again.
            if self.rows is not None:
                rows = merge_rows(self.rows, self.summary.n, more.rows, more.summary.n)
        design = replace(self.design, units=more.design.units)
        if design.formula is None:
            basis = replace(design.basis, intercept=intercept_of(summary, more.rows.phi))
            design = replace(design, basis=basis)
        elif rows is None:
            new = replace(self, rows=more.rows).ranges
            ends = {name: (*old, *new[name]) for name, old in self.ranges.items() if name in new}
            design = replace(design, ranges={name: (min(x), max(x)) for name, x in ends.items()})
        prior: Prior | str = self.prior
        if self.prior.kind in ("weak", "shrink", "ard"):
            prior = "auto" if self.prior.reason else self.prior.kind
        scaled = _scaled(design, summary, rows or more.rows, prior, self.prior.alpha, self.noise)
        return type(self)(design, *scaled, summary, rows, self.options)

    @property
    def basis(self) -> Basis:
        return self.design.basis

    @property
    def components(self) -> tuple[Component, ...]:
        """In the order in which they act."""
        noise, prior, found = self.noise, self.prior, list[Component]()
        if noise.kind == "scatter":
            found.append(Scatter(noise.beta, noise.is_default))
        if noise.gamma is not None:
            found.append(LogSigma(noise.gamma))
        if noise.nu is not None:
            found.append(
                StudentT(Unknown(noise.nu) if isinstance(noise.nu, Hyperprior) else noise.nu)
            )
        if prior.kind == "ard" and isinstance(prior.alpha, Unknown):
            found.append(Relevance(prior.alpha, prior.shrunk))
        return (*found, *self.added)

    def component[C: Component](self, kind: type[C]) -> C | None:
        """The component of that kind, if the model has one."""
        return next((c for c in self.components if isinstance(c, kind)), None)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """α, β and each component's θ, known ones too."""
        found = {
            "alpha": Parameter("alpha", 1.0 if self.prior.kind == "ard" else self.prior.alpha),
            "beta": Parameter(
                "beta", 1.0 if self.noise.kind == "scatter" else self.noise.beta, sd="sigma"
            ),
        }
        for component in self.components:
            found |= component.parameters(self.design)
        return found

    @property
    def sampled_because(self) -> str | None:
        """The option that leaves this model without a closed form, if any."""
        if self.noise.nu is not None:
            return "nu="
        if self.noise.kind == "log_sigma":
            return "log_sigma="
        return "prior='ard'" if self.prior.kind == "ard" else None

    @property
    def needs_rows(self) -> bool:
        """Whether the likelihood depends on more than the summary."""
        return any(component.needs_rows for component in self.components)

    @property
    def hyperparameters(self) -> dict[str, Reported]:
        """The unknowns beside w, by their names in summaries and draws."""
        return reported(self.parameters)

    @property
    def has_all_rows(self) -> bool:
        return self.rows is not None and len(self.rows) == self.summary.n

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest value of each numeric predictor."""
        frame, design = None, self.design
        with suppress(RowsChanged):
            frame = None if self.rows is None else self.rows.frame
        if frame is None:
            return dict(design.ranges)
        numeric = (name for name in design.predictors if name not in design.categorical)
        return {name: (float(frame[name].min()), float(frame[name].max())) for name in numeric}

    def all_rows(self, purpose: str) -> Rows:
        """The rows, or an error that says what they were needed for."""
        if self.rows is None or not self.has_all_rows:
            raise InputError(
                f"{purpose} needs the rows, and this fit holds only their summary. "
                "Give them back with fit.with_rows(data)."
            )
        return self.rows

    def on(self, rows: Rows) -> Self:
        """The same model, prior included, on other rows."""
        return replace(self, rows=rows, summary=Summary.of(rows.phi, rows.y, rows.err))


def _scaled(
    design: Design,
    summary: Summary,
    rows: Rows,
    prior: Prior | str,
    alpha: Precision | None,
    noise: Noise,
) -> tuple[Prior, Noise]:
    """The prior, which may be given by its name, and the noise, both scaled from these data."""
    require_resolved(summary, design, rows)
    known = known_variance(noise, summary)
    j = design.basis.intercept
    scale = scale_of(summary, None if j is None else np.eye(1, summary.width, j)[0], known)
    if isinstance(prior, str):
        prior = scaled_prior(prior, alpha, design.basis, scale, noise)
    if rows.psi is not None and design.noise_basis:
        noise = replace(noise, gamma=log_sigma_prior(rows.psi, design.noise_basis, scale.spread))
    return prior, scaled_noise(noise, summary, scale.spread, rows.err)

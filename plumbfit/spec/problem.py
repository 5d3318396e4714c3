"""A model and its data: all that `analytic` and `models` are given."""

from dataclasses import dataclass, replace
from typing import Self

from plumbfit.data.basis import Basis
from plumbfit.data.design import Design, Observed
from plumbfit.data.rows import Rows
from plumbfit.data.summary import Summary
from plumbfit.errors import InputError
from plumbfit.spec.distributions import Hyperprior, Unknown
from plumbfit.spec.noise import Noise, choose_noise, known_variance
from plumbfit.spec.options import Options
from plumbfit.spec.prior import Prior, choose_prior, scale_of


@dataclass(frozen=True, eq=False)
class Problem:
    """One posterior, fully specified. A prior that was scaled from the data is fixed here.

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

    @classmethod
    def of(cls, observed: Observed, options: Options) -> Self:
        """Resolve the user's options against the data of the first fit."""
        design, summary = observed.design, observed.summary
        scale = scale_of(summary, design.basis, known_variance(options, summary))
        prior = choose_prior(options, design.basis, summary, scale)
        return cls(
            design, prior, choose_noise(options, observed, scale.spread), summary, observed.rows
        )

    @property
    def basis(self) -> Basis:
        return self.design.basis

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
        return self.noise.nu is not None or self.noise.kind in ("scatter", "log_sigma")

    @property
    def hyperparameters(self) -> tuple[str, ...]:
        """The unknowns beside w, by their names in draws. `sigma` is beta^(-1/2)."""
        beta = isinstance(self.noise.beta, Unknown)
        unknown = {
            "sigma": beta,
            "alpha": isinstance(self.prior.alpha, Unknown),
            "beta": beta,
            "nu": isinstance(self.noise.nu, Hyperprior),
            "gamma": self.noise.gamma is not None,
        }
        return tuple(name for name, is_unknown in unknown.items() if is_unknown)

    @property
    def has_all_rows(self) -> bool:
        return self.rows is not None and len(self.rows) == self.summary.n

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

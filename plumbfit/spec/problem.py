"""A model and its data: all that `analytic` and `models` are given."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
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
from plumbfit.spec.components import Component, Data, Scatter
from plumbfit.spec.coupled import Correlated, Covariance, ErrorsInX
from plumbfit.spec.distributions import Precision, Unknown, precision
from plumbfit.spec.noise import Noise, chosen
from plumbfit.spec.options import Options
from plumbfit.spec.parameters import Parameter, Reported, reported
from plumbfit.spec.prior import Prior, given_prior
from plumbfit.spec.scaled import NoiseSize, scale_of, scaled_prior

# The most unknowns of components that quadrature takes, beside α and β.
MOST_OUTER = 3


@dataclass(frozen=True, eq=False)
class Problem:
    """One posterior, fully specified, with every default prior already scaled from the data.

    Attributes:
        summary: All of the rows, weighted by their error bars.
        rows: All of the rows; or a sample, if they were streamed; or None, after loading a
            model that needs only the summary.
        components: What the model has beyond `prior` and `noise`, in the order in which they act.
        options: The user's own numbers, from which the textbook PyMC model is built.
        unsettled: Whether quadrature was tried and did not converge, so that NUTS stands in.
    """

    design: Design
    prior: Prior
    noise: Noise
    summary: Summary
    rows: Rows | None
    components: tuple[Component, ...] = ()
    options: Options = field(default_factory=Options)
    unsettled: bool = False

    @classmethod
    def of(cls, observed: Observed, options: Options) -> Self:
        """Resolve the user's options against the data."""
        design, rows, summary, *_ = observed
        alpha = None if options.alpha is None else precision(options.alpha)
        prior = given_prior(options.prior, alpha, design.basis) or str(options.prior)
        noise, components = chosen(options, design.basis)
        _require_combinable(components, design)
        prior, noise, components = _scaled(design, summary, rows, prior, alpha, noise, components)
        problem = cls(design, prior, noise, summary, rows, components, options.without_rows())
        _require_solvable(problem)
        return problem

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
        prior, noise, components = _scaled(
            design, summary, rows or more.rows, prior, self.prior.alpha, self.noise, self.components
        )
        return type(self)(design, prior, noise, summary, rows, components, self.options)

    @property
    def basis(self) -> Basis:
        return self.design.basis

    def component[C: Component](self, kind: type[C]) -> C | None:
        """The component of that kind, if the model has one."""
        return next((c for c in self.components if isinstance(c, kind)), None)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """α, β and each component's θ, known ones too."""
        found = {
            "alpha": Parameter("alpha", self.prior.alpha),
            "beta": Parameter("beta", self.noise.beta, sd="sigma"),
        }
        for component in self.components:
            found |= component.parameters(self.design)
        return found

    @cached_property
    def hyperparameters(self) -> dict[str, Reported]:
        """The unknowns beside w, by their names in summaries and draws."""
        return reported(self.parameters)

    @property
    def outer(self) -> list[str]:
        """The keys of the components' unknowns, θ."""
        return [key for key, p in list(self.parameters.items())[2:] if not p.is_known]

    @property
    def sampled_because(self) -> str | None:
        """The keywords that leave this model without an exact posterior, if any do."""
        for component in self.components:
            if not component.closed_form:
                return component.keyword
        if self.unsettled or len(self.outer) > MOST_OUTER:
            return " and ".join(component.keyword for component in self.components)
        return None

    @property
    def needs_rows(self) -> bool:
        """Whether the likelihood depends on more than the summary."""
        return any(component.needs_rows for component in self.components)

    @property
    def coupling(self) -> Component | None:
        """The component that makes the rows' noise dependent, if there is one."""
        return next((c for c in self.components if c.couples_rows), None)

    @property
    def noise_is_known(self) -> bool:
        """Whether its size is given, and not learnt from the rows."""
        return not noise_size(self.noise, self.components, self.summary).is_unknown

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


def noise_size(noise: Noise, components: tuple[Component, ...], summary: Summary) -> NoiseSize:
    """What default priors may assume of the noise, before they are scaled themselves."""
    beta, errors = noise.beta, summary.squared_errors / summary.n
    is_unknown = noise.is_default or isinstance(beta, Unknown)
    known = 0.0 if noise.is_default or isinstance(beta, Unknown) else errors / beta
    is_bounded = not noise.is_default and (not isinstance(beta, Unknown) or beta.proper)
    if not noise.has_error_bars and any(c.replaces_beta for c in components):
        known, is_bounded = 0.0, False
    for component in components:
        known += component.known_variance or 0.0
        is_unknown |= component.known_variance is None
    return NoiseSize(known, is_unknown, is_bounded)


def _scaled(
    design: Design,
    summary: Summary,
    rows: Rows,
    prior: Prior | str,
    alpha: Precision | None,
    noise: Noise,
    components: tuple[Component, ...],
) -> tuple[Prior, Noise, tuple[Component, ...]]:
    """The prior, which may be given by its name, and the rest, all scaled from these data."""
    require_resolved(summary, design, rows)
    size, j = noise_size(noise, components, summary), design.basis.intercept
    intercept = None if j is None else np.eye(1, summary.width, j)[0]
    scale = scale_of(summary, intercept, size.known_variance)
    if isinstance(prior, str):
        prior = scaled_prior(prior, alpha, design.basis, scale, size)
    data = Data(design, summary, rows, scale.spread)
    return prior, noise.scaled(summary, scale.spread), tuple(c.scaled(data) for c in components)


def _require_combinable(components: tuple[Component, ...], design: Design) -> None:
    coupling = next((c for c in components if c.couples_rows), None)
    for other in components if coupling else ():
        if coupling and other is not coupling and not isinstance(other, Scatter):
            raise InputError(f"{coupling.keyword} cannot be combined with {other.keyword}.")
    if isinstance(coupling, Covariance) and design.error_bars and design.error_bars.of:
        raise InputError(
            f"cov= must be the covariance of {design.response_name} itself: it is not propagated. "
            f"Say so with sigma_of={design.response_name!r}."
        )


def _require_solvable(problem: Problem) -> None:
    """No two components may claim one parameter."""
    owners = {"alpha": "the prior", "beta": "the noise"}
    for component in problem.components:
        for key in component.parameters(problem.design):
            if key in owners:
                raise InputError(f"{component.keyword} cannot be combined with {owners[key]}.")
            owners[key] = component.keyword
    prior, summary = problem.prior, problem.summary
    is_perfect = 0 < summary.least_squares.rss <= 100 * summary.rounding
    if problem.component(Correlated) and is_perfect and isinstance(problem.noise.beta, Unknown):
        raise InputError(
            "The curve can pass through every row, so there is no noise whose correlation could be "
            "learnt. Fit without correlated=, or give sigma=."
        )
    if problem.component(ErrorsInX) and (prior.flat_directions or isinstance(prior.alpha, Unknown)):
        raise InputError(
            "x_sigma= needs a proper prior with no unknown α: were the true x all alike, the data "
            "would not bound the slope. Use prior='weak' or a Normal."
        )

"""A model and its data: all that `analytic` and `models` are given."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.borrowed import RowsChanged
from plumbfit.design.design import Design, Observed
from plumbfit.design.merging import intercept_of, merge_rows
from plumbfit.design.rounding import require_resolved
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.search import Minima, search
from plumbfit.search.profile import Profile
from plumbfit.spec.components import Component, Data, Scatter
from plumbfit.spec.coupled import Correlated, Covariance, ErrorsInX
from plumbfit.spec.distributions import Hyperprior, Precision, Unknown, precision
from plumbfit.spec.following import following, furthest
from plumbfit.spec.noise import Noise, chosen
from plumbfit.spec.nonlinear import Nonlinear
from plumbfit.spec.options import Options
from plumbfit.spec.ordering import ordered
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
        given = given_prior(options.prior, alpha, design.basis)
        noise, components = chosen(options, design.basis)
        _require_combinable(components, design)
        if design.curve:
            unknown = (Unknown(x) for _, x in options.unknown if isinstance(x, Hyperprior))
            components = (Nonlinear(tuple(unknown)), *components)
        prior = given or str(options.prior)
        problem = cls._scaled(
            design, summary, rows, prior, alpha, noise, components, options.without_rows()
        )
        _require_solvable(problem)
        return problem

    @classmethod
    def _scaled(
        cls,
        design: Design,
        summary: Summary,
        rows: Rows,
        prior: Prior | str,
        alpha: Precision | None,
        noise: Noise,
        components: tuple[Component, ...],
        options: Options,
    ) -> Self:
        """With the prior, which may be given by its name, and the rest scaled from these data."""
        minima, curve = None, design.curve
        if curve and isinstance(first := components[0], Nonlinear):
            first = Nonlinear(first.priors)
            minima = _searched(design, rows, first, noise, components)
            first = ordered(first, minima, prior if isinstance(prior, Prior) else None)
            minima, components = first.in_order(minima), (first, *components[1:])
            design = replace(
                design, curve=replace(curve, reference=tuple(minima.theta[0].tolist()))
            )
            rows = design.with_phi(rows)
            summary = design.summary_of(rows)
        require_resolved(summary, design, rows)
        size, j = noise_size(noise, components, summary), design.basis.intercept
        intercept = None if j is None else np.eye(1, summary.width, j)[0]
        scale = scale_of(summary, intercept, size.known_variance)
        if curve:  # The best offset may leave only noise, which says nothing of the size of y.
            offset = design.curve.at_reference(rows.inputs)[1]  # type: ignore[union-attr, arg-type]
            scale = scale._replace(spread=math.hypot(scale.spread, float(offset.std())))
        if isinstance(prior, str):
            reach = max(scale.spread, furthest(minima, scale.constant)) if minima else scale.spread
            prior = scaled_prior(prior, alpha, design.basis, scale._replace(spread=reach), size)
        data = Data(design, summary, rows, scale.spread)
        components = tuple(component.scaled(data) for component in components)
        if minima and prior.kind == "weak" and isinstance(first := components[0], Nonlinear):
            components = (following(first, prior, minima, summary), *components[1:])
        problem = cls(
            design, prior, noise.scaled(summary, scale.spread), summary, rows, components, options
        )
        if minima:
            vars(problem)["minima"] = minima  # Fills the cached property.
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
        parts = prior, self.prior.alpha, self.noise, self.components, self.options
        problem = self._scaled(design, summary, rows or more.rows, *parts)
        return problem if rows else replace(problem, rows=None)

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
        if len(self.outer) > MOST_OUTER and self.curve_keys:
            return f"{len(self.outer)} unknowns that are not linear"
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

    @cached_property
    def minima(self) -> Minima:
        """For a curve: the values of its unknowns that fit these rows well."""
        curve, rows = self.component(Nonlinear), self.all_rows("This model")
        assert curve is not None
        return curve.in_order(_searched(self.design, rows, curve, self.noise, self.components))

    @property
    def curve_keys(self) -> list[str]:
        """Those of a curve's unknowns, in its own order. They come first in θ."""
        return [key for key, parameter in self.parameters.items() if parameter.label]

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

    def referred_to(self, theta: Array) -> Self:
        """The same model of a curve, with Φ, the summary and the weak prior taken at this θ."""
        curve, owner, prior = self.design.curve, self.component(Nonlinear), self.prior
        assert curve is not None
        assert owner is not None
        design = replace(self.design, curve=replace(curve, reference=tuple(theta.tolist())))
        rows = design.with_phi(self.all_rows("This model"))
        summary = design.summary_of(rows)
        if owner.width:
            stack = np.vstack(
                [summary.unweighted.r[:, :-1] / owner.width, owner.floor * prior.root]
            )
            prior = replace(prior, root=np.linalg.qr(stack, mode="r"))
            owner = replace(owner, width=0.0)
        return replace(
            self,
            design=design,
            prior=prior,
            summary=summary,
            rows=rows,
            components=(owner, *self.components[1:]),
        )

    def on(self, rows: Rows) -> Self:
        """The same model, prior included, on other rows."""
        components, curve = self.components, self.component(Nonlinear)
        if curve and curve.width and curve.anchors is None and self.rows is not None:
            components = (replace(curve, anchors=self.rows.inputs), *components[1:])
        return replace(self, rows=rows, summary=self.design.summary_of(rows), components=components)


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


def _searched(
    design: Design, rows: Rows, curve: Nonlinear, noise: Noise, components: tuple[Component, ...]
) -> Minima:
    assert design.curve is not None
    assert rows.inputs is not None
    beta, is_plain = noise.beta, len(components) == 1
    variance = 1 / beta if is_plain and not isinstance(beta, Unknown) else None
    return search(Profile(design.curve, curve.ranges, rows.inputs, rows.y, rows.err), variance)


def _require_combinable(components: tuple[Component, ...], design: Design) -> None:
    coupling = next((c for c in components if c.couples_rows), None)
    for other in components if coupling else ():
        if coupling and other is not coupling and not isinstance(other, Scatter):
            raise InputError(f"{coupling.keyword} cannot be combined with {other.keyword}.")
    if design.curve and coupling and not isinstance(coupling, Correlated | Covariance):
        raise InputError(f"{coupling.keyword} cannot be combined with an equation or unknown=.")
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
    if (curve := problem.design.curve) and curve.unknowns and problem.noise.is_default:
        count = len(curve.unknowns) + len(problem.basis)
        if summary.n <= count and prior.kind in ("weak", "flat"):
            raise InputError(
                f"With {count} parameters the curve could pass through all {summary.n} rows, which "
                "leaves nothing to learn the noise from. Give sigma=, or fit fewer parameters."
            )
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

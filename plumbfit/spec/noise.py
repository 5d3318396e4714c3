"""The noise of the plain model, and the components that a user's keywords add to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

from plumbfit.design.basis import Basis
from plumbfit.design.summary import Summary
from plumbfit.spec.components import (
    LOG_SIGMA_SD,
    Component,
    LogSigma,
    Relevance,
    Scatter,
    StudentT,
)
from plumbfit.spec.coupled import SHARE_PRIOR, Correlated, Covariance, ErrorsInX
from plumbfit.spec.distributions import Gamma, Hyperprior, LogNormal, Precision, Unknown, precision
from plumbfit.spec.options import Options

# Marginally a Cauchy of scale 0.05 on each standardised weight: most are near 0, a few are large.
ARD_HYPERPRIOR = Gamma(0.5, 0.5 * 0.05**2)


@dataclass(frozen=True, eq=False)
class Noise:
    """σ_n² = err_n² / β, before any component acts on it.

    Attributes:
        kind: "constant" without error bars, so that every err_n is 1; "absolute" with error bars
            at face value, so that β is 1; or "relative".
        is_default: Whether the prior on the size of the noise is scaled from the data.
    """

    kind: Literal["constant", "absolute", "relative"]
    beta: Precision = 1.0
    is_default: bool = False

    @property
    def has_error_bars(self) -> bool:
        return self.kind != "constant"

    def scaled(self, summary: Summary, spread: float) -> Self:
        """With any default prior on β centred on the `spread` of y."""
        if not (self.is_default and isinstance(self.beta, Unknown)):
            return self
        error = math.sqrt(summary.squared_errors / summary.n)
        return replace(self, beta=Unknown(LogNormal(math.log(spread / error), LOG_SIGMA_SD), "sd"))


def chosen(options: Options, basis: Basis) -> tuple[Noise, tuple[Component, ...]]:
    """What the keywords ask for. Default priors are yet to be scaled from the data."""
    given = _given_beta(options)
    beta, is_default = given or Unknown(LogNormal(0.0, LOG_SIGMA_SD), "sd"), given is None
    shrunk = tuple(term for j, term in enumerate(basis.terms) if j != basis.intercept)
    components: list[Component] = []
    if options.prior == "ard" and shrunk:
        alpha = options.alpha if isinstance(options.alpha, Hyperprior) else ARD_HYPERPRIOR
        components.append(Relevance(Unknown(alpha), shrunk))
    if options.nu is not None:
        components.append(StudentT(precision(options.nu)))
    if options.log_sigma is not None:
        noise = Noise("constant", is_default=True)
        components.append(LogSigma())
    elif options.error_bars is None and not options.has_scatter:
        noise = Noise("constant", beta, is_default)
    elif options.errors == "relative":
        noise = Noise("relative", beta, is_default)
    else:
        noise = Noise("constant" if options.error_bars is None else "absolute")
    if options.has_scatter:
        components.append(Scatter(beta, is_default))
    return noise, (*components, *_coupled(options), *options.components)


def _coupled(options: Options) -> Iterator[Component]:
    if options.correlated is not None:
        given = {"length": options.length, "share": options.share}
        length, share = (precision(SHARE_PRIOR if x is None else x) for x in given.values())
        yield Correlated(length, share, tuple(name for name, x in given.items() if x is None))
    if options.cov is not None:
        yield Covariance(options.cov)
    if options.x_sigma is not None:
        (term,) = options.x_sigma
        yield ErrorsInX(term, precision(options.x_sd or 1.0), options.x_sd is None)


def _given_beta(options: Options) -> Precision | None:
    if options.beta is not None:
        return precision(options.beta)
    if isinstance(options.sigma, Hyperprior):
        return Unknown(options.sigma, "sd")
    if options.sigma is None or options.error_bars is not None:
        return None
    return float(options.sigma) ** -2

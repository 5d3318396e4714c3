"""Components: whatever a model has beyond y_n ~ N(w·φ_n, err_n² / β) and w ~ N(w0, V0 / α).

Each is plain data that names its parameters θ and puts itself into words. What it does to the
model is written twice, in `analytic/components/` and in `models/`, so that each checks the other.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from plumbfit.design.design import Design
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.spec.distributions import HalfNormal, HalfStudentT, Hyperprior, Precision, Unknown
from plumbfit.spec.parameters import Parameter
from plumbfit.spec.prior import Prior

# The sd of log σ under a default prior: nearly flat, yet proper.
LOG_SIGMA_SD = 10.0
# The scale of the default prior on scatter, in spreads of y. Without a signal, the spread is itself
# an estimate of the scatter, and from a few rows it can be several times too small.
SCATTER_WIDTH = 5.0
# The prior rms of the variation in `log_sigma` over the rows, which allows for six decades. The
# independent ways in which it can vary share this, but each keeps at least 1.
LOG_SIGMA_VARIATION = 3.0

# Every kind of component, by the name under which it is saved.
COMPONENTS: dict[str, type["Component"]] = {}


class Data(NamedTuple):
    """What default priors are scaled from. `spread` is s, the spread of y about a constant."""

    design: Design
    summary: Summary
    rows: Rows
    spread: float


class NoiseWords(NamedTuple):
    """The noise in words, "`shape` `size`.", and in symbols, `noise` ~ `law` of `variance`."""

    size: str
    variance: str
    shape: str = "Independent and Gaussian,"
    law: str = "N(0, {})"
    equations: tuple[str, ...] = ()
    noise: str = "εₙ"


@dataclass(frozen=True, eq=False)
class Component:
    """The base of every component. A subclass is saved as its fields, under its class's name.

    Attributes:
        keyword: The option that asks for it, by which messages name it.
        closed_form: Whether the model stays exact: Gaussian given θ, whose elements are scalars.
        needs_rows: Whether it acts on each row, so that the rows' summary is not enough.
        replaces_beta: Whether it sets the size of the noise itself. β is then 1.
        couples_rows: Whether it makes the noise of the rows dependent. Such a component combines
            with scatter alone.
    """

    keyword: ClassVar[str]
    closed_form: ClassVar[bool] = True
    needs_rows: ClassVar[bool] = True
    replaces_beta: ClassVar[bool] = False
    couples_rows: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        COMPONENTS[cls.__name__] = cls

    def parameters(self, design: Design) -> dict[str, Parameter]:
        """Its part of θ, known parts too, under the keys by which both sides look them up."""
        raise NotImplementedError

    def describe(self, noise: NoiseWords, design: Design) -> NoiseWords:
        """The noise in words, with this component added."""
        return noise

    def scaled(self, data: Data) -> Self:
        """With any default prior scaled from the data."""
        return self

    def observing(self, rows: Rows, mask: np.ndarray) -> Rows:
        """For a component that `couples_rows`: the rows to fit, when only some have their y."""
        return rows[mask]

    @property
    def known_variance(self) -> float | None:
        """What it adds to each row's noise variance; None if that is to be learnt."""
        return 0.0


@dataclass(frozen=True, eq=False)
class Scatter(Component):
    """σ_n² = err_n² + σ²: an intrinsic scatter σ that the error bars leave out.

    Without error bars it is all of the noise.

    Attributes:
        precision: 1/σ², which is reported as `beta`.
        is_default: Whether its hyperprior is scaled from the data.
    """

    keyword = "errors='scatter'"
    replaces_beta = True

    precision: Precision
    is_default: bool = False

    def parameters(self, design: Design) -> dict[str, Parameter]:
        return {"scatter": Parameter("beta", self.precision, sd="sigma")}

    def describe(self, noise: NoiseWords, design: Design) -> NoiseWords:
        state = "unknown" if isinstance(self.precision, Unknown) else "known"
        noise = noise._replace(equations=(*noise.equations, precision_in_symbols(self.precision)))
        if noise.variance == "σ²":
            return noise._replace(size=f"of one {state} size σ")
        return noise._replace(
            size=f"{noise.size.removesuffix(', at face value')}, plus {state} intrinsic scatter σ",
            variance=f"{noise.variance} + σ²",
        )

    def scaled(self, data: Data) -> Self:
        if not self.is_default:
            return self
        # The likelihood levels off at zero scatter, where a prior flat in log σ would put most of
        # the posterior whatever the data say.
        prior: Hyperprior = HalfNormal(SCATTER_WIDTH * data.spread)
        n, rank = data.summary.n, data.summary.least_squares.rank
        if data.rows.err is not None and n <= rank + 2:
            # One that is flat in σ would outweigh so few residuals. This is flat up to the smallest
            # error bar that the weights cannot absorb, and flat in log σ beyond: a half-t with ν
            # near 0, which bends at √ν times its scale.
            prior = HalfStudentT(0.01, 10 * np.sort(data.rows.err)[min(rank, n - 1)])
        return replace(self, precision=Unknown(prior, "sd"))

    @property
    def known_variance(self) -> float | None:
        return None if isinstance(self.precision, Unknown) else 1 / self.precision


@dataclass(frozen=True, eq=False)
class StudentT(Component):
    """Each σ_n² is divided by its own λ_n ~ Gamma(ν/2, ν/2), which makes the noise Student-t."""

    keyword = "nu="
    closed_form = False

    nu: Precision

    def parameters(self, design: Design) -> dict[str, Parameter]:
        return {"nu": Parameter("nu", self.nu)}

    def describe(self, noise: NoiseWords, design: Design) -> NoiseWords:
        return noise._replace(
            shape="Independent and Student-t, which discounts outliers, with a scale",
            law="t(ν, 0, {})",
            equations=(*noise.equations, in_symbols("ν", self.nu)),
        )


@dataclass(frozen=True, eq=False)
class LogSigma(Component):
    """log σ_n = γ·ψ_n, for the columns ψ of a second formula.

    Attributes:
        prior: On the working weights of γ. None until it is scaled from the data.
    """

    keyword = "log_sigma="
    closed_form = False
    replaces_beta = True

    prior: Prior | None = None

    def parameters(self, design: Design) -> dict[str, Parameter]:
        basis = design.noise_basis
        assert self.prior is not None
        assert basis is not None
        gamma = Parameter(
            "gamma", self.prior, dim="noise_term", elements=basis.terms, basis=basis, working="g"
        )
        return {"gamma": gamma}

    def describe(self, noise: NoiseWords, design: Design) -> NoiseWords:
        size = f"whose log sd is linear in {design.noise_formula}"
        equations = (*noise.equations, "log σₙ = γ·ψₙ")
        return noise._replace(size=size, variance="σₙ²", equations=equations)

    def scaled(self, data: Data) -> Self:
        """A prior that is free of the choice of basis. The mean of log σ is as vague as ever."""
        psi, basis = data.rows.psi, data.design.noise_basis
        assert psi is not None
        assert basis is not None
        factor = Summary.of(psi, np.zeros(len(psi))).least_squares.factor
        if basis.intercept is None:
            raise InputError("log_sigma= needs its intercept, which carries the units of y.")
        if len(factor) < len(basis):
            raise InputError(
                f"The rows determine only {len(factor)} of the {len(basis)} weights of log_sigma=."
            )
        ways = len(basis) - 1
        each = max(LOG_SIGMA_VARIATION / max(ways, 1) ** 0.5, 1.0)
        root = factor / (math.sqrt(len(psi)) * np.r_[LOG_SIGMA_SD, np.full(ways, each)][:, None])
        mean = np.r_[math.log(data.spread), np.zeros(ways)]
        log_det = float(np.linalg.slogdet(root)[1])
        return replace(self, prior=Prior("normal", mean, root, log_det=log_det))


@dataclass(frozen=True, eq=False)
class Relevance(Component):
    """Automatic relevance determination: each row of the prior's root has its own α.

    Attributes:
        terms: The term that each row stands for.
    """

    keyword = "prior='ard'"
    closed_form = False
    needs_rows = False

    alpha: Unknown
    terms: tuple[str, ...]

    def parameters(self, design: Design) -> dict[str, Parameter]:
        return {"relevance": Parameter("alpha", self.alpha, dim="shrunk", elements=self.terms)}


def in_symbols(name: str, value: Precision) -> str:
    """The value or the hyperprior of a parameter."""
    return f"{name} ~ {value.hyperprior}" if isinstance(value, Unknown) else f"{name} = {value:.4g}"


def precision_in_symbols(beta: Precision) -> str:
    """The value or the hyperprior of a noise precision."""
    if not isinstance(beta, Unknown):
        return f"σ = {1 / math.sqrt(beta):.4g} (β = 1/σ² = {beta:.4g})"
    return f"{'σ' if beta.on == 'sd' else 'β = 1/σ²'} ~ {beta.hyperprior}"

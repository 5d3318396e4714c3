"""The keywords that choose a model, checked against each other before any data are read."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from plumbfit.design.curve.draft import Parameters
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec.components import Component
from plumbfit.spec.distributions import HalfFlat, Hyperprior, Jeffreys, Normal, TruncatedNormal
from plumbfit.spec.nonlinear import read_unknown

PRIORS = ("auto", "weak", "flat", "shrink", "ard")
ERRORS = ("absolute", "relative", "scatter")
_BY_ROW = "a value for each row"


@dataclass(frozen=True, eq=False)
class Options:
    """The model's keywords as the user gave them. `plumbfit.fit` says what each means."""

    prior: str | Normal = "auto"
    alpha: float | Hyperprior | None = None
    sigma: Any = None
    beta: float | Hyperprior | None = None
    errors: str = "absolute"
    nu: float | Hyperprior | None = None
    log_sigma: str | None = None
    sigma_of: str | None = None
    components: Sequence[Component] = ()
    correlated: Any = None
    within: Any = None
    length: float | Hyperprior | None = None
    share: float | Hyperprior | None = None
    cov: Any = None
    x_sigma: Mapping[str, Any] | None = None
    x_rho: Any = None
    x_sd: float | Hyperprior | None = None
    unknown: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "unknown", read_unknown(() if self.unknown is None else self.unknown)
        )
        if not isinstance(self.prior, Normal):
            _check_choice("prior", self.prior, PRIORS, " or a plumbfit.Normal")
        _check_choice("errors", self.errors, ERRORS)
        for name in (
            "alpha",
            "beta",
            "nu",
            "length",
            "share",
            "x_sd",
            *(["sigma"] if self.error_bars is None else []),
        ):
            _check_positive(name, getattr(self, name))
        if not isinstance(self.log_sigma, str | None):
            raise InputError(f"log_sigma= must be a formula such as 'x', not {self.log_sigma!r}.")
        if not _are_components(self.components):
            raise InputError(f"components= takes a list of components, not {self.components!r}.")
        object.__setattr__(self, "components", tuple(self.components))
        self._check_coupled()
        self._check_contradictions()

    @property
    def error_bars(self) -> Any:
        """The column of error bars or their expression, or their values, or None."""
        if self.cov is not None and self.sigma is None:
            return np.sqrt(np.diag(self.cov))
        if self.sigma_of is not None and _is_number(self.sigma):
            return repr(float(self.sigma))  # Propagated, one number differs from row to row.
        is_array = getattr(self.sigma, "ndim", 1) and hasattr(self.sigma, "__len__")
        return self.sigma if is_array else None

    @property
    def curve_parameters(self) -> Parameters:
        """The names in `unknown=`."""
        fixed = {name: x for name, x in self.unknown if not isinstance(x, Hyperprior)}
        return Parameters(tuple(name for name, _ in self.unknown if name not in fixed), fixed)

    @property
    def has_scatter(self) -> bool:
        """Whether σ is the parameter of a `Scatter`, and not a factor on all of the noise."""
        if self.error_bars is None:
            return self.x_sigma is not None
        return self.errors == "scatter" or self.correlated is not None

    @property
    def extras(self) -> dict[str, Any]:
        """What components need of each row, by its role in `plumbfit.design.extras`."""
        given = {
            "time": self.correlated,
            "series": self.within,
            "position": None if self.cov is None else np.arange(len(self.cov)),
            "x_err": next(iter(self.x_sigma.values())) if self.x_sigma else None,
            "x_rho": self.x_rho,
        }
        return {role: source for role, source in given.items() if source is not None}

    def without_rows(self) -> Self:
        """A copy to keep with a fit: safe from later changes, and with no values by row."""
        names = ("correlated", "within", "x_rho")
        hidden: dict[str, Any] = {n: _BY_ROW for n in names if np.ndim(getattr(self, n))}
        if self.error_bars is not None:
            hidden |= {"sigma": "error bars", "sigma_of": None, "cov": None}
        if self.x_sigma:
            hidden["x_sigma"] = dict.fromkeys(self.x_sigma, _BY_ROW)
        kept = replace(self, **hidden) if hidden else self
        return kept if isinstance(self.prior, str) and not self.components else deepcopy(kept)

    def as_text(self) -> dict[str, str]:
        """The keywords that differ from their defaults, as Python; long arrays by their shape."""
        return {
            field.name: _as_text(dict(value) if field.name == "unknown" else value)
            for field in fields(self)
            if (value := getattr(self, field.name)) is not None
            if not (isinstance(value, str | tuple) and value == field.default)
        }

    @property
    def needs_rows(self) -> bool:
        """Whether the likelihood depends on more than the rows' summary."""
        by_row = self.nu is not None or self.errors == "scatter" or self.log_sigma is not None
        return (
            by_row
            or bool(self.extras)
            or any(component.needs_rows for component in self.components)
        )

    @property
    def _beta_is_taken(self) -> bool:
        return self.error_bars is None or not (self.errors == "relative" or self.has_scatter)

    def _check_coupled(self) -> None:
        needs = {"correlated": ("within", "length", "share"), "x_sigma": ("x_rho", "x_sd")}
        for main, names in needs.items():
            for name in names:
                if getattr(self, name) is not None and getattr(self, main) is None:
                    raise InputError(f"{name}= goes with {main}=, which is not given.")
        if self.cov is not None and self.sigma is not None:
            raise InputError(
                "sigma= and cov= both set the noise. Add the squared error bars to the diagonal of "
                "cov=; or, for unknown scatter, use errors='scatter'."
            )
        x_sigma = self.x_sigma
        if x_sigma is not None and not (isinstance(x_sigma, Mapping) and len(x_sigma) == 1):
            raise InputError(
                "x_sigma= takes the error bars of one predictor, by its name: {'x': 'sx'}, say."
            )
        if self.errors == "relative" and (x_sigma or self.correlated is not None):
            keyword = "x_sigma=" if x_sigma else "correlated="
            raise InputError(
                f"errors='relative' cannot be combined with {keyword}. Use errors='scatter'."
            )
        share = self.share
        if share is not None:
            ends = share.support if isinstance(share, Hyperprior) else (share, share)
            if ends is None or ends[1] > 1:
                raise InputError(
                    "share= must be a number up to 1, or a hyperprior within 0 to 1 such as "
                    f"plumbfit.Beta(2, 1), not {share!r}."
                )
        for name in ("length", "x_sd"):
            if isinstance(value := getattr(self, name), HalfFlat | Jeffreys):
                raise InputError(
                    f"{name}={value} can make the posterior improper. Use a proper hyperprior, "
                    "such as Gamma or LogNormal."
                )

    def _check_contradictions(self) -> None:
        bars = self.error_bars is not None
        if self.alpha is not None and self.prior not in ("auto", "shrink", "ard"):
            named = "Normal(…)" if isinstance(self.prior, Normal) else repr(self.prior)
            raise InputError(f"alpha= and prior={named} both set the prior: give one of them.")
        if self.prior == "ard" and isinstance(self.alpha, Real):
            raise InputError("prior='ard' learns each α, so alpha= must be a hyperprior.")
        if self.sigma_of is not None and not bars:
            raise InputError("sigma_of= says whose error bars sigma= gives, so it needs those.")
        if self.errors != "absolute" and not bars:
            raise InputError(
                f"errors={self.errors!r} needs error bars: give sigma= a column or an array."
            )
        if (bars or self.sigma is not None) and self.beta is not None and self._beta_is_taken:
            hint = ", or add errors='relative' or errors='scatter'" if bars else ""
            given = "sigma=" if self.cov is None else "cov="
            raise InputError(f"{given} and beta= both set the noise: give one of them{hint}.")
        for name in ("sigma", "beta"):
            if self.log_sigma is not None and getattr(self, name) is not None:
                raise InputError(f"log_sigma= and {name}= both set the noise: give one of them.")
        for name in ("alpha", "nu"):
            if isinstance(value := getattr(self, name), HalfFlat | Jeffreys):
                raise InputError(
                    f"{name}={value} makes the posterior improper: the likelihood levels off as "
                    f"{name} grows. Use a proper hyperprior, such as Gamma or LogNormal."
                )


def _as_text(value: Any) -> str:
    if isinstance(value, Normal):
        given = (f"{name}={_as_text(x)}" for name, x in vars(value).items() if x is not None)
        return f"Normal({', '.join(given)})"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {_as_text(x)}' for key, x in value.items())}}}"
    if isinstance(value, str | Hyperprior) or _are_components(value):
        return repr(value)
    array = np.asarray(value)
    return repr(array.tolist()) if array.size <= 5 else f"<array of shape {array.shape}>"


def _are_components(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(c, Component) for c in value)


def _check_choice(name: str, value: object, choices: tuple[str, ...], other: str = "") -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            f"{name}= must be one of {listing(choices)}{other}, not {value!r}."
            + suggestion(str(value), choices)
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or getattr(value, "ndim", None) == 0


def _check_positive(name: str, value: Any) -> None:
    if isinstance(value, TruncatedNormal):
        raise InputError(f"{name}= takes a hyperprior such as LogNormal, and not {value}.")
    if isinstance(value, Hyperprior) and (ends := value.support):
        if name not in ("length", "share", "x_sd"):
            raise InputError(f"{name}= takes a hyperprior with no upper end, such as Gamma(2, 1).")
        if ends[0] < 0:
            raise InputError(f"{name}= is positive, so it cannot have the hyperprior {value}.")
    if value is None or isinstance(value, Hyperprior):
        return
    if not _is_number(value) or isinstance(value, bool) or not 0 < float(value) < math.inf:
        raise InputError(
            f"{name}= must be a positive number or a hyperprior such as plumbfit.Gamma(2, 1), "
            f"not {value!r}."
        )
    if not 1e-150 < float(value) < 1e150:
        raise InputError(f"{name}={value!r} is out of range: it must lie within 1e-150 to 1e150.")

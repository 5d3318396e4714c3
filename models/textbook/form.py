"""Choose the model of the collection that fits a problem, and call it with the user's numbers.

What that model does not declare itself is declared around it, and passed in as PyMC variables.
"""

from dataclasses import astuple, replace
from functools import cached_property, partial
from operator import getitem, mul, pow
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit import spec
from plumbfit.design.reduction import sample_size
from plumbfit.design.rows import Rows
from plumbfit.errors import InputError
from plumbfit.models.ard import ard
from plumbfit.models.correlated import correlated
from plumbfit.models.covariance import covariance
from plumbfit.models.effects import Tensor, data_of, effects
from plumbfit.models.error_bars import relative_errors, scatter
from plumbfit.models.errors_in_x import errors_in_x, population_terms
from plumbfit.models.fast.graphs import dimensions, shared
from plumbfit.models.hyperpriors import hyperpriors
from plumbfit.models.linear import known_precisions, linear
from plumbfit.models.log_sigma import log_sigma
from plumbfit.models.student import student
from plumbfit.models.textbook import priors
from plumbfit.models.textbook.script import Script
from plumbfit.spec import Problem
from plumbfit.spec.coupled import series_numbers
from plumbfit.spec.scaled import WEAK_WIDTH

# Beyond this many rows, one gradient of a dense covariance takes seconds and gigabytes.
MOST_DENSE_ROWS = 3000


def textbook(problem: Problem, reusable: bool = False) -> Script:
    """The model as a book would write it: a row at a time, with y observed.

    Args:
        reusable: Whether the numbers of the priors are inputs of the graph and not constants, so
            that it is compiled once for all data sets.
    """
    parts = _Parts(problem, reusable)
    function, arguments = _choose(problem, parts)
    parts.let(None, function, phi=parts.rows.phi, y=parts.rows.y, **arguments)
    # A precision is reported beside its sd, whichever of the two has the hyperprior.
    model = parts.script.model
    for name, (key, power, _) in problem.hyperparameters.items():
        if name not in model.named_vars:
            other = priors.stated(problem, key)[0]
            variable = parts.variables.get(key)
            if variable is None:
                variable = parts.let(other, getitem, model, other)
            value = parts.let(name, pow, variable, -2 if power == 1 else power)
            dims = {"dims": dim} if (dim := problem.parameters[key].dim) else {}
            parts.let(None, pm.Deterministic, name, value, **dims)
    return parts.script


def _choose(problem: Problem, parts: "_Parts") -> tuple[Any, dict[str, Any]]:
    """A function of the collection, and its arguments beside Φ and y."""
    kinds, rows = [type(component) for component in problem.components], parts.rows
    if coupled := _choose_coupled(problem, parts):
        return coupled
    if not kinds and rows.err is None and problem.prior.kind == "alpha":
        on_alpha = parts.numbers_of("alpha", "alpha", spec.Gamma, "a", "b")
        on_beta = parts.numbers_of("beta", "beta", spec.Gamma, "c", "d")
        if on_alpha and on_beta:
            return hyperpriors, on_alpha | on_beta
        return known_precisions, {"alpha": parts.value("alpha"), "beta": parts.value("beta")}
    on_sigma = parts.numbers_of("beta", "sigma", spec.LogNormal, "m", "s")
    if not kinds and rows.err is not None and on_sigma:
        return relative_errors, {"err": rows.err, **parts.prior(), **on_sigma}
    if kinds == [spec.Scatter] and (
        given := parts.numbers_of("scatter", "sigma", spec.HalfNormal, "scale")
    ):
        return scatter, {"err": rows.err, **parts.prior(), **given}
    if kinds == [spec.LogSigma] and (gamma := parts.gaussian("gamma")).V0 is not None:
        given = parts.numbers(gamma0=gamma.w0, G0=gamma.V0)
        return log_sigma, {"psi": rows.psi, **given, **parts.prior()}
    if kinds == [spec.Relevance] and (
        given := parts.numbers_of("relevance", "alpha", spec.Gamma, "a", "b")
    ):
        w = priors.prior_on_weights(problem)
        given |= parts.numbers(w0=w.w0, sd=w.sd) | {"shrunk": w.shrunk}
        return ard, {"sigma": parts.sigma(), **given, "normal": parts.normal(w)}
    arguments = {**parts.prior(), "sigma": parts.sigma()}
    if spec.StudentT in kinds:
        return student, arguments | {"nu": parts.value("nu")}
    for effect in parts.effects:
        if effect.likelihood:
            theta, data = parts.theta, parts.data
            return any_likelihood, arguments | {"noise": partial(effect.likelihood, theta, data)}
    return linear, arguments


def _choose_coupled(problem: Problem, parts: "_Parts") -> tuple[Any, dict[str, Any]] | None:
    """The same, if the noise of the rows is dependent."""
    rows, has_scatter = parts.rows, "scatter" in problem.parameters
    given: dict[str, Any] = {} if rows.err is None else {"err": rows.err}
    match problem.coupling:
        case spec.Correlated():
            if len(rows) > MOST_DENSE_ROWS:
                raise InputError(
                    "The textbook form of correlated= has a dense covariance matrix, so it takes "
                    f"at most {MOST_DENSE_ROWS:,} rows, and this fit has {len(rows):,}. Use "
                    "form='fast', whose cost is linear in the rows."
                )
            if "series" in rows.extras:
                given["series"] = series_numbers(rows)[0]
            given["sigma"] = parts.value("scatter" if has_scatter else "beta", as_sd=True)
            given |= {key: parts.value(key) for key in ("length", "share")}
            return correlated, {"time": rows.extras["time"], **given, **parts.prior()}
        case spec.Covariance() as component:
            given = {"C": component.of_rows(rows)}
            if has_scatter:
                given["scatter"] = parts.value("scatter", as_sd=True)
            elif problem.options.errors == "relative":
                given["factor"] = parts.value("beta", as_sd=True)
            return covariance, given | parts.prior()
        case spec.ErrorsInX() as component:
            j = problem.basis.terms.index(component.term)
            z = population_terms(_all_rows(problem).phi, j)
            given |= {"j": j, "x_err": rows.extras["x_err"], "z": z, "x_sd": parts.value("x_sd")}
            given |= parts.numbers(centre=component.centre, width=WEAK_WIDTH * component.spread)
            if "x_rho" in rows.extras:
                given["rho"] = rows.extras["x_rho"]
            if has_scatter:
                given["sigma"] = parts.value("scatter", as_sd=True)
            return errors_in_x, given | parts.prior()
    if any(effect.joint for effect in parts.effects):
        raise InputError("This component has a joint likelihood, which only form='fast' can use.")
    return None


def any_likelihood(
    phi: Tensor,
    y: Tensor,
    sigma: Tensor,
    noise: Any,
    w0: Tensor = None,
    V0: Tensor = None,
    *,
    w: Tensor = None,
) -> pm.Model:
    """w ~ N(w0, V0)        y ~ noise(Φ w, σ)"""
    with pm.Model() as model:
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y = pm.Data("y_data", y, dims="obs")
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        model.register_rv(noise(mu, sigma), "y", observed=y, dims="obs")
    return model


class _Parts:
    """The arguments of a model. Each variable is declared when it is first asked for."""

    def __init__(self, problem: Problem, reusable: bool) -> None:
        rows, noise_basis = _all_rows(problem), problem.design.noise_basis
        psi = (
            None
            if noise_basis is None or rows.psi is None
            else problem.design.design_matrix(rows, noise=True)
        )
        self.rows = replace(rows, phi=problem.design.design_matrix(rows), psi=psi)
        self.problem, self.effects, self.reusable = problem, effects(problem), reusable
        self.script = Script(dimensions(problem) | {"obs": range(len(rows))})
        self.let = self.script.let
        self.variables: dict[str, Tensor] = {}

    def numbers(self, **values: Any) -> dict[str, Tensor]:
        return {name: shared(x, name) if self.reusable else x for name, x in values.items()}

    def numbers_of(self, key: str, on: str, family: Any, *names: str) -> dict[str, Tensor]:
        """The numbers of a hyperprior under these names, if it is of this family and on `on`."""
        name, prior = priors.stated(self.problem, key)
        if name != on or type(prior) is not family:
            return {}
        return self.numbers(**dict(zip(names, astuple(prior), strict=True)))

    def value(self, key: str, as_sd: bool = False) -> Tensor:
        """One of the problem's parameters; or, of a precision, the sd."""
        parameter, (name, prior) = self.problem.parameters[key], priors.stated(self.problem, key)
        if parameter.is_known and parameter.sd not in (None, name):
            name, prior = str(parameter.sd), prior**-0.5  # So that set_data can change `sigma`.
        if key not in self.variables:
            self.variables[key] = self._declare(key, name, prior)
        if as_sd == (name == parameter.sd):
            return self.variables[key]
        wanted = parameter.sd if as_sd else parameter.name
        return self.let(wanted, pow, self.variables[key], -0.5 if as_sd else -2)

    def _declare(self, key: str, name: str, prior: Any) -> Tensor:
        dims = {"dims": dim} if (dim := self.problem.parameters[key].dim) else {}
        if isinstance(prior, spec.Prior):
            return self._weights(name, self.gaussian(key), str(dim))
        if key == "alpha" and not isinstance(prior, spec.Hyperprior):
            # Were it data, PyMC would warn that w may be out of date whenever it predicts.
            return self.numbers(alpha=float(prior))["alpha"]
        if not isinstance(prior, spec.Hyperprior):
            return self.let(name, pm.Data, name, float(prior))
        distribution, *keywords = priors.IN_PYMC[type(prior)]
        numbers = self.numbers(**dict(zip(keywords, astuple(prior), strict=True)))
        variable = self.let(name, distribution, name, **numbers, **dims)
        if isinstance(prior, spec.Jeffreys):
            self.let(None, priors.jeffreys, name, variable)
        return variable

    @cached_property
    def theta(self) -> dict[str, Tensor]:
        keys = [key for key in self.problem.parameters if key not in ("alpha", "beta")]
        return {key: self.value(key) for key in keys}

    @cached_property
    def data(self) -> dict[str, Tensor]:
        found = {}
        for name, x in data_of(self.problem, self.rows).items():
            dims = tuple(f"{name}_dim_{i}" if i else "obs" for i in range(np.ndim(x))) or None
            found[name] = self.let(name, pm.Data, name, np.asarray(x), dims=dims)
        return found

    def sigma(self) -> Tensor:
        """σ_n: the error bars, as the components change them, over √β."""
        problem, err = self.problem, self.rows.err
        sd = None if err is None else self.let("err", pm.Data, "err", err, dims="obs")
        if changes := [effect.variance for effect in self.effects if effect.variance]:
            variance = 1.0 if sd is None else self.let("variance", pow, sd, 2)
            for change in changes:
                variance = self.let("variance", change, self.theta, self.data, variance)
            sd = self.let("sd", pow, variance, 0.5)
        if sd is None:
            return self.value("beta", as_sd=True)
        has_beta = problem.options.errors == "relative" or problem.parameters["beta"].prior != 1
        if any(c.replaces_beta for c in problem.components) or not (has_beta or err is None):
            return sd
        return self.let("sd", mul, sd, self.value("beta", as_sd=True))

    def prior(self) -> dict[str, Tensor]:
        """w0 and V0 where those say it all, and otherwise the variable w."""
        w = priors.prior_on_weights(self.problem)
        changes = [effect.prior_precision for effect in self.effects if effect.prior_precision]
        has_alpha = self.problem.prior.kind in ("alpha", "shrink") and len(w.shrunk) > 0
        if not (changes or has_alpha):
            is_plain = w.V0 is not None
            return self.numbers(w0=w.w0, V0=w.V0) if is_plain else {"w": self._weights("w", w)}
        precision = self.numbers(ones=np.ones(len(w.shrunk)))["ones"]
        for change in changes:
            precision = self.let("precision", change, self.theta, self.data, precision)
        if has_alpha:
            precision = self.let("precision", mul, self.value("alpha"), precision)
        given = self.numbers(sd=w.sd)
        sd = self.let("w_sd", shrink, **given, shrunk=w.shrunk, precision=precision)
        return {"w": self._weights("w", w, sd=sd)}

    def gaussian(self, key: str) -> priors.Gaussian:
        parameter = self.problem.parameters[key]
        assert isinstance(parameter.prior, spec.Prior)
        assert parameter.basis is not None
        return priors.default_prior(parameter.prior, parameter.basis)

    def normal(self, w: priors.Gaussian) -> Any:
        """What declares the weights, given a name, w0 and the sds."""
        if w.matrix is None:
            return pm.Normal
        if len(w.matrix) < len(w.w0):
            return partial(priors.partly_flat, **self.numbers(matrix=w.matrix))
        numbers = self.numbers(matrix=w.matrix, log_det=np.linalg.slogdet(w.matrix)[1])
        return partial(priors.normal_combinations, **numbers)

    def _weights(self, name: str, w: priors.Gaussian, dim: str = "term", sd: Tensor = None) -> Any:
        if not len(w.sd):
            return self.let(name, pm.Flat, name, dims=dim)
        if sd is None and w.V0 is not None:
            return self.let(name, pm.MvNormal, name, **self.numbers(mu=w.w0, cov=w.V0), dims=dim)
        w0, own_sd = self.numbers(w0=w.w0, sd=w.sd).values()
        return self.let(name, self.normal(w), name, w0, own_sd if sd is None else sd, dims=dim)


def shrink(sd: Tensor, shrunk: Tensor, precision: Tensor) -> Tensor:
    """The sds, with those at the positions `shrunk` divided by √precision."""
    return sd * pt.ones_like(sd)[shrunk].set(precision) ** -0.5


def _all_rows(problem: Problem) -> Rows:
    """The rows, without trusting the summary's count of them, which this form is there to check.

    A streamed fit keeps a sample of at least half of `sample_size`. So fewer must be all there are.
    """
    rows = problem.rows
    if rows is not None and len(rows) < sample_size(len(problem.basis)) // 2:
        return rows
    return problem.all_rows("The textbook form")

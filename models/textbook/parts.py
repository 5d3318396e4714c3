"""The arguments of a textbook model, as the user's numbers or as variables declared around it."""

from dataclasses import astuple, replace
from functools import cached_property, partial
from operator import mul, pow
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit import spec
from plumbfit.design.reduction import sample_size
from plumbfit.design.rows import Rows
from plumbfit.errors import InputError
from plumbfit.models.effects import Tensor, data_of, effects
from plumbfit.models.fast.graphs import dimensions, shared
from plumbfit.models.textbook import priors
from plumbfit.models.textbook.script import Script
from plumbfit.spec import Problem
from plumbfit.spec.coupled import series_numbers

# Beyond this many rows, one gradient of a dense covariance takes seconds and gigabytes.
MOST_DENSE_ROWS = 3000


class Parts:
    """The arguments of a model. Each variable is declared when it is first asked for."""

    def __init__(self, problem: Problem, reusable: bool) -> None:
        rows, noise_basis = all_rows(problem), problem.design.noise_basis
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
            return self.weights(name, self.gaussian(key), str(dim))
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

    def coupled_noise(self) -> dict[str, Any]:
        """The arguments that `correlated=` or `cov=` adds, if the model has either."""
        problem, rows, has_scatter = self.problem, self.rows, "scatter" in self.problem.parameters
        given: dict[str, Any] = {}
        match problem.coupling:
            case spec.Correlated():
                if len(rows) > MOST_DENSE_ROWS:
                    raise InputError(
                        "The textbook form of correlated= has a dense covariance matrix, so it "
                        f"takes at most {MOST_DENSE_ROWS:,} rows, and this fit has {len(rows):,}. "
                        "Use form='fast', whose cost is linear in the rows."
                    )
                given["time"] = rows.extras["time"]
                if rows.err is not None:
                    given["err"] = rows.err
                if "series" in rows.extras:
                    given["series"] = series_numbers(rows)[0]
                given["sigma"] = self.value("scatter" if has_scatter else "beta", as_sd=True)
                given |= {key: self.value(key) for key in ("length", "share")}
            case spec.Covariance() as component:
                given["C"] = component.of_rows(rows)
                if has_scatter:
                    given["scatter"] = self.value("scatter", as_sd=True)
                elif problem.options.errors == "relative":
                    given["factor"] = self.value("beta", as_sd=True)
        return given

    @cached_property
    def on_weights(self) -> priors.Gaussian:
        return priors.prior_on_weights(self.problem)

    def prior(self) -> dict[str, Tensor]:
        """w0 and V0 where those say it all, and otherwise the variable w."""
        w = self.on_weights
        changes = [effect.prior_precision for effect in self.effects if effect.prior_precision]
        has_alpha = self.problem.prior.kind in ("alpha", "shrink") and len(w.shrunk) > 0
        if not (changes or has_alpha):
            is_plain = w.V0 is not None
            return self.numbers(w0=w.w0, V0=w.V0) if is_plain else {"w": self.weights("w", w)}
        precision = self.numbers(ones=np.ones(len(w.shrunk)))["ones"]
        for change in changes:
            precision = self.let("precision", change, self.theta, self.data, precision)
        if has_alpha:
            precision = self.let("precision", mul, self.value("alpha"), precision)
        given = self.numbers(sd=w.sd)
        sd = self.let("w_sd", shrink, **given, shrunk=w.shrunk, precision=precision)
        return {"w": self.weights("w", w, sd=sd)}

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

    def weights(self, name: str, w: priors.Gaussian, dim: str = "term", sd: Tensor = None) -> Any:
        if not len(w.sd):
            return self.let(name, pm.Flat, name, dims=dim)
        if sd is None and w.V0 is not None:
            return self.let(name, pm.MvNormal, name, **self.numbers(mu=w.w0, cov=w.V0), dims=dim)
        w0, own_sd = self.numbers(w0=w.w0, sd=w.sd).values()
        return self.let(name, self.normal(w), name, w0, own_sd if sd is None else sd, dims=dim)


def shrink(sd: Tensor, shrunk: Tensor, precision: Tensor) -> Tensor:
    """The sds, with those at the positions `shrunk` divided by √precision."""
    return sd * pt.ones_like(sd)[shrunk].set(precision) ** -0.5


def all_rows(problem: Problem) -> Rows:
    """The rows, without trusting the summary's count of them, which this form is there to check.

    A streamed fit keeps a sample of at least half of `sample_size`. So fewer must be all there are.
    """
    rows = problem.rows
    if rows is not None and len(rows) < sample_size(len(problem.basis) or 1) // 2:
        return rows
    return problem.all_rows("The textbook form")

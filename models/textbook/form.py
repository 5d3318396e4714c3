"""Choose the model of the collection that fits a problem, and call it with the user's numbers.

What that model does not declare itself is declared around it, and passed in as PyMC variables.
"""

from functools import partial
from operator import getitem, pow
from typing import Any

import pymc as pm

from plumbfit import spec
from plumbfit.errors import InputError
from plumbfit.models.ard import ard
from plumbfit.models.correlated import correlated
from plumbfit.models.covariance import covariance
from plumbfit.models.effects import Tensor
from plumbfit.models.error_bars import relative_errors, scatter
from plumbfit.models.errors_in_x import errors_in_x, population_terms
from plumbfit.models.hyperpriors import hyperpriors
from plumbfit.models.linear import known_precisions, linear
from plumbfit.models.log_sigma import log_sigma
from plumbfit.models.student import student
from plumbfit.models.textbook import priors
from plumbfit.models.textbook.curve import CurveParts
from plumbfit.models.textbook.parts import Parts, all_rows
from plumbfit.models.textbook.script import Script
from plumbfit.spec import Problem
from plumbfit.spec.scaled import WEAK_WIDTH


def textbook(problem: Problem, reusable: bool = False) -> Script:
    """The model as a book would write it: a row at a time, with y observed.

    Args:
        reusable: Whether the numbers of the priors are inputs of the graph and not constants, so
            that it is compiled once for all data sets.
    """
    parts = (CurveParts if problem.design.curve else Parts)(problem, reusable)
    if isinstance(parts, CurveParts):
        parts.declare()
    else:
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


def _choose(problem: Problem, parts: Parts) -> tuple[Any, dict[str, Any]]:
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
        w = parts.on_weights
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


def _choose_coupled(problem: Problem, parts: Parts) -> tuple[Any, dict[str, Any]] | None:
    """The same, if the noise of the rows is dependent."""
    rows, has_scatter = parts.rows, "scatter" in problem.parameters
    given: dict[str, Any] = {} if rows.err is None else {"err": rows.err}
    match problem.coupling:
        case spec.Correlated():
            return correlated, parts.coupled_noise() | parts.prior()
        case spec.Covariance():
            return covariance, parts.coupled_noise() | parts.prior()
        case spec.ErrorsInX() as component:
            j = problem.basis.terms.index(component.term)
            z = population_terms(all_rows(problem).phi, j)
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

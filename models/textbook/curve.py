"""The textbook form of a curve: its unknowns, weights and noise, declared around `nonlinear`."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit import spec
from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.models.effects import Tensor
from plumbfit.models.nonlinear import nonlinear
from plumbfit.models.textbook import priors
from plumbfit.models.textbook.equation import Equation
from plumbfit.models.textbook.parts import Parts
from plumbfit.models.textbook.priors import normal_combinations


class CurveParts(Parts):
    """The arguments of `nonlinear`."""

    def declare(self) -> None:
        """The whole model."""
        for a, b in self.component.ascending:
            self.let(None, ascending, self.unknowns[a], self.unknowns[b])
        if log_ordered := self.component.log_ordered:
            factor = self.let("log_factor", pt.as_tensor, -log_ordered, dtype="float64")
            self.let(None, pm.Potential, "ordered", factor)
        equation, w = self.equation, None
        if len(self.problem.basis):
            given = self.prior()
            w = given["w"] if "w" in given else self.weights("w", self.on_weights)
        given = {"x": equation.x, "y": self.rows.y, "w": w, "theta": self.unknowns}
        self.let(None, nonlinear, equation, **given, **self._noise())

    @cached_property
    def component(self) -> spec.Nonlinear:
        first = self.problem.components[0]
        assert isinstance(first, spec.Nonlinear)
        return first

    @cached_property
    def equation(self) -> Equation:
        return Equation(self.problem, self.problem.all_rows("The textbook form"), self.reusable)

    @cached_property
    def unknowns(self) -> list[Tensor]:
        return [self.value(key) for key in self.problem.curve_keys]

    @cached_property
    def on_weights(self) -> priors.Gaussian:
        w = priors.prior_on_weights(self.problem)
        return w._replace(V0=None) if self.component.width else w

    def normal(self, w: priors.Gaussian) -> Any:
        if not self.component.width:
            return super().normal(w)
        if self.component.anchors is not None:
            raise InputError("A prior that follows θ at other rows than these needs form='fast'.")
        given: dict[str, Any] = {"equation": self.equation, "theta": self.unknowns}
        given |= {"x": self.equation.x, "root": w.matrix}
        return partial(weak_prior, **given, width=self.component.width, floor=self.component.floor)

    def _noise(self) -> dict[str, Any]:
        """The distribution of y, and its arguments beside the curve."""
        if given := self.coupled_noise():
            data = {name: given[name] for name in ("time", "series", "err", "C") if name in given}
            for name, values in data.items():
                dims = {} if name == "C" else {"dims": "obs"}
                given[name] = self.let(name, pm.Data, name, values, **dims)
            function = scaled_covariance if "C" in given else exponential_covariance
            return {"likelihood": pm.MvNormal, "cov": self.let("cov", function, **given)}
        noise = {"sigma": self.sigma()}
        if self.problem.component(spec.StudentT):
            return {"likelihood": pm.StudentT, "nu": self.value("nu"), **noise}
        for effect in self.effects:
            if effect.likelihood:
                own = partial(effect.likelihood, self.theta, self.data)
                return {"likelihood": partial(observe, own), **noise}
        return noise


def weak_prior(
    name: str,
    w0: Tensor,
    sd: Tensor,
    *,
    equation: Any,
    theta: list[Tensor],
    x: dict[str, Array],
    root: Array,
    width: float,
    floor: float,
    dims: str,
) -> Tensor:
    """w ~ N(w0, V0(θ)), where V0(θ)⁻¹ = Φ(θ)ᵀ Φ(θ) / width² + floor² rootᵀ root.

    The curve is linear in w, so its change from w = 0 to each column of root⁻¹ is Φ(θ) root⁻¹,
    which is well conditioned. `x` is not the model's data, so `pm.set_data` leaves the prior alone.
    """
    steps = np.c_[np.linalg.inv(root), np.zeros(len(root))]
    curves = equation(pt.as_tensor(steps[..., None]), *theta, *map(pt.as_tensor, x.values()))
    relative = (curves[:-1] - curves[-1]) / width
    lower = pt.linalg.cholesky(relative @ relative.T + floor**2 * np.eye(len(root)))
    log_det = pt.log(pt.diag(lower)).sum() + np.linalg.slogdet(root)[1]
    return normal_combinations(name, w0, sd, matrix=lower.T @ root, log_det=log_det, dims=dims)


def ascending(first: Tensor, second: Tensor) -> None:
    """Cut the prior down to where one variable is below another."""
    pm.Potential(f"{first.name}_below_{second.name}", pt.switch(first < second, 0.0, -np.inf))


def exponential_covariance(
    time: Tensor,
    sigma: Tensor,
    length: Tensor,
    share: Tensor,
    err: Tensor = 0.0,
    series: Tensor = None,
) -> Tensor:
    """diag(err²) + σ² [share exp(-|Δt| / length) + (1 - share) I], within each series."""
    kernel = pt.exp(-abs(time[:, None] - time) / length)
    if series is not None:
        kernel *= pt.eq(series[:, None], series)
    return sigma**2 * share * kernel + pt.eye(time.size) * (sigma**2 * (1 - share) + err**2)


def scaled_covariance(C: Tensor, factor: Tensor = 1.0, scatter: Tensor = 0.0) -> Tensor:
    """factor² C + scatter² I."""
    return factor**2 * C + scatter**2 * pt.eye(C.shape[0])


def observe(noise: Any, name: str, mu: Tensor, sigma: Tensor, shape: Tensor, **rest: Any) -> None:
    """Declare y ~ noise(mu, sigma), which has its shape from those."""
    pm.modelcontext(None).register_rv(noise(mu, sigma), name, **rest)

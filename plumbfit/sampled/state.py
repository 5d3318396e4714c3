"""Draws as plain arrays, on the scales on which their density is written."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.rows import Points, Rows
from plumbfit.errors import InputError, listing
from plumbfit.spec import Hyperprior, Precision, Problem


@dataclass(frozen=True, eq=False)
class State:
    """S draws of every parameter, one chain after another. Known ones are repeated.

    Attributes:
        v: The working weights, of shape (S, D).
        a: log α, of shape (S, K) under ard and (S, 1) otherwise.
        b: log β, of shape (S, 1).
        u: log ν, of shape (S, 1); (S, 0) under Gaussian noise.
        g: The working weights of `log_sigma`, of shape (S, G); (S, 0) without it.
    """

    v: Array
    a: Array
    b: Array
    u: Array
    g: Array

    @classmethod
    def of(cls, problem: Problem, draws: Mapping[str, Array]) -> Self:
        """From arrays of shape (chain, draw, …), named as in `plumbfit.draws`.

        Working weights `v` and `g` are used where given, as named weights can lose their digits.
        """
        if missing := [name for name in problem.hyperparameters if name not in draws]:
            raise InputError(
                f"A model with {problem.sampled_because} needs draws of {listing(missing)} as well "
                "as of the weights. If they are there under other names, give verify names=."
            )
        count = math.prod(draws["w"].shape[:2])
        flat = {name: np.reshape(x, (count, -1)) for name, x in draws.items()}
        nu, noise_basis = problem.noise.nu, problem.design.noise_basis

        def log(name: str, given: Precision | Hyperprior) -> Array:
            return np.log(np.full((count, 1), given) if isinstance(given, float) else flat[name])

        def working(name: str, named: str, basis: Basis) -> Array:
            return flat[name] if name in flat else basis.working(flat[named])

        return cls(
            working("v", "w", problem.basis),
            log("alpha", problem.prior.alpha),
            log("beta", problem.noise.beta),
            np.empty((count, 0)) if nu is None else log("nu", nu),
            working("g", "gamma", noise_basis) if noise_basis else np.empty((count, 0)),
        )

    def __len__(self) -> int:
        return len(self.v)

    def __getitem__(self, draws: slice | np.ndarray) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[draws] for f in fields(self)})

    def hyperparameter(self, problem: Problem, name: str) -> Array:
        """The draws of one of `problem.hyperparameters`, of shape (S, M)."""
        if name == "gamma":
            assert problem.design.noise_basis
            return problem.design.noise_basis.named(self.g)
        return np.exp({"sigma": -self.b / 2, "alpha": self.a, "beta": self.b, "nu": self.u}[name])

    def log_scale(self, problem: Problem, points: Points) -> Array:
        """log s_n, of shape (S, N), where s_n is the noise's sd or its Student-t scale.

        It is NaN where the model needs error bars and the points have none.
        """
        if points.psi is not None and points.err is None:
            return self.g @ points.psi.T
        known, factor = problem.noise.terms(points)
        return np.asarray(np.log(known + factor * np.exp(-self.b)) / 2)

    def standardised(self, problem: Problem, rows: Rows) -> tuple[Array, Array]:
        """log s_n, and the residuals z_n = (y_n - v·φ_n) / s_n, each of shape (S, N)."""
        log_s = self.log_scale(problem, rows)
        return log_s, (rows.y - self.v @ rows.phi.T) * np.exp(-log_s)

    def draw_noise(self, problem: Problem, rows: Rows, rng: np.random.Generator) -> Array:
        """σ_n = s_n / √λ_n for each draw, of shape (S, N).

        The sampler integrates λ_n out. Given a draw it is Gamma((ν + 1)/2, (ν + z_n²)/2).
        """
        log_s, z = self.standardised(problem, rows)
        nu = np.exp(self.u)
        shares = rng.gamma((nu + 1) / 2, 2 / (nu + z**2)) if nu.size else 1.0
        return np.asarray(np.exp(log_s) / np.sqrt(shares))

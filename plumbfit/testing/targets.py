"""A posterior as a sampler's author wants it: a log density and its gradient on all of Rⁿ."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plumbfit.arrays import Array, as_floats
from plumbfit.errors import InputError
from plumbfit.fitting import Fit, fit
from plumbfit.spec import Gamma

if TYPE_CHECKING:
    import pymc as pm

    from plumbfit.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Target:
    """y ~ N(Φ w, I/β) with w ~ N(0, I/α), where α and β are each known or have a Gamma prior.

    A position x is w, then log α and log β where they are unknown. The density is written out
    from the rows here, and shares nothing with the exact answer in `fit`.
    """

    name: str
    description: str
    phi: Array
    y: Array
    alpha: float | Gamma
    beta: float | Gamma

    @cached_property
    def fit(self) -> Fit:
        """The exact posterior."""
        return fit(self.phi, self.y, alpha=self.alpha, beta=self.beta)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the coordinates of a position."""
        return (*self.fit.terms, *(f"log_{name}" for name in self._unknown))

    @property
    def dim(self) -> int:
        return int(self.phi.shape[1]) + len(self._unknown)

    def model(self) -> "pm.Model":
        """The PyMC model as written, with none of the geometry taken out."""
        return self.fit.model()

    def log_density(self, x: ArrayLike) -> float:
        """log p(y, w, log α, log β), up to a constant."""
        return self.log_density_and_gradient(x)[0]

    def gradient(self, x: ArrayLike) -> Array:
        return self.log_density_and_gradient(x)[1]

    def log_density_and_gradient(self, x: ArrayLike) -> tuple[float, Array]:
        position, width = as_floats(x, "The position"), self.phi.shape[1]
        if position.shape != (self.dim,):
            raise InputError(f"A position has shape ({self.dim},), not {position.shape}.")
        w, logs = position[:width], iter(position[width:])
        residual = self.y - self.phi @ w
        total, precisions, slopes = 0.0, [], []
        for prior, errors in ((self.alpha, w), (self.beta, residual)):
            if isinstance(prior, Gamma):
                # The Jacobian of the log makes the Gamma's shape - 1 into shape.
                log = next(logs)
                precision, power = np.exp(log), prior.shape + len(errors) / 2
                total += power * log - prior.rate * precision
                slopes.append(power - precision * (prior.rate + errors @ errors / 2))
            else:
                precision = prior
            total -= precision * (errors @ errors) / 2
            precisions.append(precision)
        alpha, beta = precisions
        return float(total), np.concatenate([beta * (residual @ self.phi) - alpha * w, slopes])

    def draw(self, draws: int = 1000, seed: int | None = None, *, chains: int = 4) -> Array:
        """Independent exact positions, of shape (chain, draw, dim): to start from, or compare."""
        exact = self.fit.draw(draws, seed, chains=chains).children["posterior"].to_dataset()
        logs = [np.log(exact[name].values) for name in self._unknown]
        return np.dstack([exact["w"].values, *logs])

    def verify(self, draws: Any, **options: Any) -> "Verdict":
        """The verdict on positions of shape (chain, draw, dim), or on draws from `model`."""
        if not hasattr(draws, "__array__") or hasattr(draws, "data_vars"):
            options.setdefault("names", {name: name for name in self._unknown})
            return self.fit.verify(draws, **options)
        positions, width = as_floats(draws, "The positions"), self.phi.shape[1]
        if positions.ndim != 3 or positions.shape[2] != self.dim:
            raise InputError(
                f"Positions must have shape (chain, draw, {self.dim}), not {positions.shape}."
            )
        logs = np.moveaxis(np.clip(positions[..., width:], -700, 700), 2, 0)
        values = dict(zip(self._unknown, np.exp(logs), strict=True))
        return self.verify({"w": positions[..., :width], **values}, **options)

    @property
    def _unknown(self) -> tuple[str, ...]:
        return tuple(n for n in ("alpha", "beta") if isinstance(getattr(self, n), Gamma))

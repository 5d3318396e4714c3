"""The likelihood of x and y when x is measured with error."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorLike as Tensor

from plumbfit.arrays import Array, blocks
from plumbfit.models.effects import JointLikelihood, Tensors, register
from plumbfit.models.errors_in_x import population_terms
from plumbfit.models.fast.combined import gaussian_logpdf
from plumbfit.models.fast.graphs import shared
from plumbfit.spec import ErrorsInX, Problem
from plumbfit.spec.scaled import WEAK_WIDTH


class MeasuredRows(JointLikelihood):
    """γ is latent, and is measured from its least-squares value."""

    latent_name = "x_mean"

    def __init__(self, component: ErrorsInX, problem: Problem) -> None:
        super().__init__(component, problem)
        rows, self.weight = self.rows, problem.basis.terms.index(component.term)
        x = problem.basis.named_columns(rows.phi)[:, self.weight] - component.centre
        self.z, self.width = population_terms(rows.phi, self.weight), WEAK_WIDTH * component.spread
        self.latent_centre = x @ self.z / len(x)
        err, rho = np.zeros(len(x)) if rows.err is None else rows.err, rows.extras.get("x_rho", 0.0)
        self.data = {
            "deviation": x - self.z @ self.latent_centre,
            "x_err": rows.extras["x_err"],
            "paired": rho * err,
            "unpaired": (1 - rho**2) * err**2,
            "has_y": rows.extras.get("has_y", np.ones(len(x))),
        }

    def log_density(self, theta: Tensors, residual: Tensor) -> Tensor:
        data = {name: shared(x, name) for name, x in self.data.items()}
        x_variance, gain, variance = _moments(theta, data)
        deviation = data["deviation"] - theta["latent"] @ shared(self.z.T, "z")
        of_y = data["has_y"] * gaussian_logpdf((residual + gain * deviation) ** 2, variance, pt)
        gamma = shared(self.latent_centre, "latent_centre") + theta["latent"]
        prior = gaussian_logpdf(gamma**2, shared(self.width**2, "squared_width"), pt)
        return pt.sum(gaussian_logpdf(deviation**2, x_variance, pt) + of_y) + pt.sum(prior)

    def squares(self, theta: Mapping[str, Array], columns: Array) -> tuple[Array, Array]:
        # Both the deviation of x and the residual of y, as linear functions of (latent, u, 1).
        size, has_y = self.latent_size, self.data["has_y"]
        of_y = np.pad(columns, ((0, 0), (size, 0)))
        of_x = np.c_[-self.z, np.zeros_like(columns[:, 1:]), self.data["deviation"]]
        prior = np.c_[np.eye(size), np.zeros((size, columns.shape[1] - 1)), self.latent_centre]
        count, width = len(theta["beta"]), of_y.shape[1]
        squares, log_det = np.zeros((count, width**2)), np.zeros(count)
        for rows in blocks(len(columns), width**2, 1 << 18):
            x, y = of_x[rows, :, None], of_y[rows, :, None]
            products = x * x.mT, x * y.mT + y * x.mT, y * y.mT
            data = {name: values[rows] for name, values in self.data.items()}
            for part in blocks(count, len(x), 1 << 15):
                x_variance, gain, variance = _moments(
                    {k: t[part, None] for k, t in theta.items()}, data
                )
                precision = has_y[rows] / variance
                factors = 1 / x_variance + gain**2 * precision, gain * precision, precision
                for factor, product in zip(factors, products, strict=True):
                    squares[part] += factor @ product.reshape(len(x), -1)
                log_det[part] += np.log(x_variance).sum(axis=1) + np.log(variance) @ has_y[rows]
        return squares.reshape(count, width, width) + prior.T @ prior / self.width**2, log_det

    def pointwise(
        self, theta: Mapping[str, Array], residual: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Of y given the measured x, which stays in when its y is left out."""
        scalars = {key: x[:, None] for key, x in theta.items() if key != "latent"}
        _, gain, variance = _moments(scalars, self.data)
        shift = gain * (self.data["deviation"] - theta["latent"] @ self.z.T)
        new = shift + np.sqrt(variance) * rng.standard_normal(residual.shape)
        return gaussian_logpdf((residual + shift) ** 2, variance, np), new


def _moments(theta: Tensors, data: Tensors) -> tuple[Tensor, Tensor, Tensor]:
    """The variance of x; and of y - Φw given x, its slope in x's deviation and its variance."""
    x_variance = theta["x_sd"] ** 2 + data["x_err"] ** 2
    link = data["paired"] - theta["weight"] * data["x_err"]
    scatter = 1 / theta["scatter"] if "scatter" in theta else 0.0
    ratio = link / x_variance
    return (
        x_variance,
        ratio * data["x_err"],
        scatter + data["unpaired"] + ratio * link * theta["x_sd"] ** 2,
    )


register(ErrorsInX, joint=MeasuredRows)

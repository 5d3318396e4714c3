"""Draws of the weights as offsets from the exact mean, and what their rounding leaves of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plumbfit.analytic import ExactPosterior
from plumbfit.analytic.draws import coordinates
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import EPS, Array
from plumbfit.verdict.scores import Scores, normal_scores, spike_blur, typical_width

# The roundings that a sampler and the exact side may each add to a weight.
ARITHMETIC = 8 * EPS


class Projected(NamedTuple):
    """M linear functions of the weights. `centred` are their draws less the exact mean.

    Attributes:
        blurred: Which are too narrow for the draws' digits, and were compared more coarsely.
    """

    exact: Mixture
    centred: Array
    scores: Scores
    blurred: np.ndarray


@dataclass(frozen=True, eq=False)
class Sample:
    """Draws `w` of shape (chain, draw, term), beside the posterior that they should come from.

    Attributes:
        working: The same draws as working weights, if the sampler kept them.
    """

    posterior: ExactPosterior
    w: Array
    rng: np.random.Generator
    working: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.w.shape[0], self.w.shape[1]

    @cached_property
    def offsets(self) -> Array:
        """w less its exact mean, of shape (term, chain × draw). Large offsets cancel here."""
        basis = self.posterior.problem.basis
        offsets = np.ascontiguousarray(self.w.reshape(-1, len(basis)).T)
        return np.clip(offsets - basis.named(self.posterior.mean)[:, None], -1e150, 1e150)

    @cached_property
    def centred(self) -> Array:
        """The same for the working weights v."""
        if self.working is not None:
            return np.asarray(self.working.reshape(-1, self.w.shape[2]) - self.posterior.mean).T
        return self.posterior.problem.basis.working(self.offsets.T).T

    @cached_property
    def mode(self) -> Gaussians:
        """The Gaussian of the node with most weight."""
        return self.posterior.integrand.nodes(self.posterior.mode[:, None]).gaussians

    @cached_property
    def to_u(self) -> Array:
        """From working weights to the coordinates of its spectrum."""
        return np.asarray(np.linalg.inv(self.mode.spectra.basis[0]))

    def theta(self, hyper: Mapping[str, Array]) -> Theta:
        """The coordinates of each parameter that is known, or has draws in `hyper`."""
        return coordinates(self.posterior.problem, hyper, self.centred.shape[1])

    def along(self, phi: Array) -> Array:
        """(v - mean)·φ for each row of `phi`, of shape (M, chain, draw)."""
        named = phi is self.posterior.problem.basis.to_named
        return (self.offsets if named else phi @ self.centred).reshape(len(phi), *self.shape)

    def project(self, phi: Array) -> Projected:
        return self.compare(self.posterior.curve(phi), self.along(phi), self.rounding(phi))

    def compare(self, exact: Mixture, centred: Array, rounding: tuple[Array, Array]) -> Projected:
        """Where rounding or a spike could pass for an error, add the same noise to both sides."""
        (least, blur), width = rounding, typical_width(exact)
        blurred = width < least
        blur = np.maximum(blurred * np.maximum(blur, least), spike_blur(exact, width))
        seen, noisy = exact, centred
        if blur.any():
            seen = replace(exact, variances=exact.variances + blur[:, None] ** 2)
            noisy = centred + blur[:, None, None] * self.rng.standard_normal(centred.shape)
        return Projected(exact, centred, normal_scores(seen, noisy), blurred)

    def rounding(self, phi: Array) -> tuple[Array, Array]:
        """The least sd of v·φ that the draws resolve, and an sd that swamps their rounding.

        Arithmetic may be biased, so it must stay under the Monte Carlo error. Storage in fewer
        digits is only a little more noise, so long as the draws span many of its steps.
        """
        basis, count = self.posterior.problem.basis, self.centred.shape[1]
        arithmetic, storage = self._errors
        if self.working is None:
            phi, arithmetic = basis.named_columns(phi), np.abs(basis.to_named) @ arithmetic
        arithmetic, storage = np.abs(phi) @ arithmetic, np.sqrt(phi**2 @ storage**2)
        least = 2 * count**0.5 * arithmetic + 3 * count**0.25 * storage
        return least, 2 * count**0.5 * (arithmetic + storage)

    @cached_property
    def _errors(self) -> tuple[Array, Array]:
        """In each working weight from arithmetic, and in each named one from the digits stored."""
        posterior, spectrum = self.posterior, self.mode.spectra
        some = slice(None, None, max(1, self.centred.shape[1] // 128))
        w = self.w.reshape(-1, self.w.shape[2])[some]
        # A weight is a sum over the spectrum's directions, whose terms may cancel.
        moved = self.centred[:, some] + (posterior.mean - spectrum.origin)[:, None]
        u = np.quantile(np.abs(self.to_u @ moved), 0.95, axis=1)
        size = np.abs(spectrum.origin) + np.abs(posterior.mean) + np.abs(spectrum.basis[0]) @ u
        stored = stored_precision(w) if self.working is None else 0.0
        return ARITHMETIC * size, stored * np.quantile(np.abs(w), 0.75, axis=0)


def stored_precision(values: Array) -> float:
    """The relative rounding of numbers that were kept as float32, or as text of 2 to 12 digits."""
    if not values.size:
        return 0.0
    some = values.ravel()[:: max(1, values.size // 64)].tolist()
    for digits in range(2, 13):
        if all(float(f"{x:.{digits}g}") == x for x in some):
            return 5 * 10.0**-digits
    with np.errstate(over="ignore"):
        return 2.0**-24 if (values.astype(np.float32) == values).all() else 0.0


def unrounded(values: Array, precision: float) -> Array | None:
    """Draws that were kept in few digits, each put at random within its rounding step.

    Within a step they follow a normal with the draws' own mean and, by Sheppard's correction, sd.
    None if the steps are too wide to show the shape of the draws.
    """
    # The step below a power of ten is a tenth of the step above it.
    sizes = (np.abs(values + side * 1e-9 * np.abs(values)) + 1e-300 for side in (-1, 1))
    below, above = (precision * 10 ** np.floor(np.log10(size)) for size in sizes)
    low, high = values - below, values + above
    middle, step = (low + high) / 2, np.sqrt(np.mean((high - low) ** 2, axis=(0, 1)))
    mean, sd = middle.mean(axis=(0, 1)), middle.std(axis=(0, 1))
    if (step <= 0.01 * sd).all():
        return values
    if (np.quantile(high - low, 0.9, axis=(0, 1)) > sd).any():
        return None
    from scipy.stats import truncnorm

    # A fixed seed could be the sampler's too, and tie this noise to the draws.
    rng = np.random.default_rng(np.frombuffer(mean.tobytes(), np.uint32))
    sd = np.sqrt(sd**2 - step**2 / 12)
    return np.asarray(
        truncnorm.rvs((low - mean) / sd, (high - mean) / sd, mean, sd, random_state=rng)
    )

"""Fits, and draws from them that are right or wrong in a known way."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

import plumbfit as pf
from plumbfit.arrays import Array

KNOWN = {"alpha": 1.0, "beta": 1.0}
HYPERPRIORS = {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(2, 1)}
# The lag-one correlation of each kind of right draws, and the chance that a draw repeats.
KINDS = {
    "independent": (0.0, 0.0),
    "autocorrelated": (0.8, 0.0),
    "antithetic": (-0.6, 0.0),
    "mostly rejected": (0.0, 0.8),
}


def regression(width: int, options: dict, rows: int | None = None, shared: float = 0.0) -> pf.Fit:
    """Random columns, which are correlated through a common part of size `shared`."""
    rng = np.random.default_rng(width)
    rows = rows or 50 + 5 * width
    phi = rng.standard_normal((rows, width)) + shared * rng.standard_normal((rows, 1))
    return pf.fit(phi, phi @ rng.standard_normal(width) + rng.standard_normal(rows), **options)


def awkward() -> dict[str, pf.Fit]:
    """Posteriors whose shape or arithmetic could raise a false alarm."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 30)
    line = {"x": x, "y": 1 + 2 * x + 0.1 * rng.standard_normal(30), "err": 0.05 + 0.1 * x}
    fits = {name: pf.testing.target(name).fit for name in pf.testing.TARGETS}
    return fits | {
        "quartic in years": pf.fit("y ~ powers(x, 4)", line | {"x": 2000 + 10 * x}),
        "three rows": pf.fit("y ~ x", {name: column[::10] for name, column in line.items()}),
        "scatter": pf.fit("y ~ x", line, sigma="err", errors="scatter"),
        "collinear": pf.fit("y ~ x + z", line | {"z": 2 * x}),
        "shrunk noise": pf.fit("y ~ rbf(x, 4)", line | {"y": rng.random(30)}, prior="shrink"),
        "8 rows, 12 weights": regression(12, {}, rows=8),
        "perfect fit": pf.fit("y ~ x", line | {"y": 1 + 2 * x}),
    }


class Autoregressive:
    """A generator whose runs of `count` numbers follow an AR(1) process, with the usual margins."""

    def __init__(self, count: int, correlation: float, seed: int) -> None:
        self.count, self.correlation, self.rng = count, correlation, np.random.default_rng(seed)

    def standard_normal(self, shape: int | tuple[int, ...]) -> Array:
        noise = self.rng.standard_normal(shape)
        if len(noise) != self.count:
            return noise
        noise[1:] *= np.sqrt(1 - self.correlation**2)
        return lfilter([1.0], [1.0, -self.correlation], noise, axis=0)

    def random(self, shape: int | tuple[int, ...]) -> Array:
        return ndtr(self.standard_normal(shape))


def right_draws(
    fit: pf.Fit,
    seed: int,
    correlation: float = 0.0,
    repeats: float = 0.0,
    chains: int = 4,
    draws: int = 1000,
) -> dict[str, Array]:
    """Exact draws, each correlated with the last, or by chance a repeat of it."""
    count = chains * draws
    generator = Autoregressive(count, correlation, seed)
    values = fit.posterior.draw(count, generator)
    values["w"] = fit.problem.basis.named(values.pop("v"))
    kept = np.maximum.accumulate(np.arange(count) * (generator.rng.random(count) >= repeats))
    return {name: x[kept].reshape(chains, draws, *x.shape[1:]) for name, x in values.items()}


def verify_all(fit: pf.Fit, draws: dict[str, Array], **options: float) -> "pf.Verdict":
    """With every variable meaning what it does in plumbfit."""
    return fit.verify(draws, names={name: name for name in draws}, **options)


def distorted(
    fit: pf.Fit, w: Array, which: int | slice, shift: float = 0, scale: float = 1
) -> Array:
    """Some of the weights moved by `shift` sds, and stretched about their exact means."""
    mean, sd = fit.mean.values[which], np.sqrt(np.diag(fit.cov))[which]
    wrong = w.copy()
    wrong[..., which] = mean + scale * (w[..., which] - mean) + shift * sd
    return wrong

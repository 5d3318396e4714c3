"""Data that suit their model, from a plain NumPy generator."""

import numpy as np

import plumbfit as pf


def line(rng, n=40, **options):
    x = np.sort(rng.uniform(0, 10, n))
    return pf.fit("y ~ x", {"x": x, "y": 1 + 2 * x + rng.normal(size=n)}, **options)


def error_bars(rng, n=20, factor=1.0, scatter=0.0, **options):
    x, err = rng.uniform(0, 10, n), rng.uniform(0.2, 2, n)
    y = 1 + 2 * x + np.hypot(factor * err, scatter) * rng.normal(size=n)
    return pf.fit("y ~ x", {"x": x, "y": y, "err": err}, sigma="err", **options)


def spline(rng, n=40):
    x = np.linspace(0, 1, n)
    return pf.fit("y ~ bs(x, df=15)", {"x": x, "y": 5 * x**3 + 0.1 * rng.normal(size=n)})


def several(rng, n=120):
    data = {name: rng.normal(size=n) for name in "abc"} | {"g": rng.choice(list("pqr"), n)}
    y = data["a"] - 2 * data["b"] + (data["g"] == "q") + rng.normal(size=n)
    return pf.fit("y ~ a + b + c + g", data | {"y": y})


def from_the_prior(rng, n=30, d=8):
    phi, beta = rng.normal(size=(n, d)), rng.gamma(3, 1 / 2)
    y = phi @ rng.normal(size=d) / 2 + rng.normal(size=n) / np.sqrt(beta)
    return pf.fit(phi, y, alpha=4.0, beta=pf.Gamma(3, 2))


SUITABLE = {
    "line": line,
    "eight rows": lambda rng: line(rng, 8),
    "long line": lambda rng: line(rng, 1000),
    "error bars": error_bars,
    "relative": lambda rng: error_bars(rng, 30, factor=3, errors="relative"),
    "spline": spline,
    "several": several,
    "from the prior": from_the_prior,
}

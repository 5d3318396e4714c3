"""Are the posteriors of a decay, a peak and a period calibrated?

    python -m benchmarks.curve_calibration [trials]

Two studies. With the truth drawn from the model's own prior, the exact CDF at the truth must be
uniform (Talts and others 2018). With the default priors and a truth that is not from them, 95%
intervals should cover it about 95% of the time.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import plumbfit as pf
from plumbfit.arrays import Array


class Shape(NamedTuple):
    equation: str
    columns: Callable[..., list[Array]]
    ranges: dict[str, tuple[float, float]]


SHAPES = {
    "decay": Shape(
        "y = a * exp(-t / tau) + c", lambda t, tau: [np.exp(-t / tau), t**0], {"tau": (0.3, 10)}
    ),
    "peak": Shape(
        "y = a * exp(-0.5 * ((t - mu) / s) ** 2) + c",
        lambda t, mu, s: [np.exp(-0.5 * ((t - mu) / s) ** 2), t**0],
        {"mu": (2, 8), "s": (0.3, 2)},
    ),
    "period": Shape(
        "y = a * sin(2 * pi * t / P) + b * cos(2 * pi * t / P)",
        lambda t, period: [np.sin(2 * np.pi * t / period), np.cos(2 * np.pi * t / period)],
        {"P": (0.5, 5)},
    ),
}
ROWS = 40


def below_the_truth(shape: Shape, from_prior: bool, rng: np.random.Generator) -> dict[str, float]:
    """The posterior probability that each parameter is under its true value."""
    theta = {name: rng.uniform(*ends) for name, ends in shape.ranges.items()}
    if from_prior:
        w, sigma = rng.normal(size=2), rng.lognormal(-1, 0.5)
        given = {
            "prior": pf.Normal(0, sd=1),
            "sigma": pf.LogNormal(-1, 0.5),
            "unknown": shape.ranges,
        }
    else:  # Any units, a signal of 5 to 100 times the noise, and ranges far wider than the truth's.
        sigma = 10 ** rng.uniform(-6, 6)
        w = sigma * 10 ** rng.uniform(0.7, 2, 2) * rng.choice([-1, 1], 2)
        given = {
            "unknown": {name: (low / 3, high * 1.5) for name, (low, high) in shape.ranges.items()}
        }
    t = np.sort(rng.uniform(0, 10, ROWS))
    y = w @ shape.columns(t, *theta.values()) + rng.normal(0, sigma, ROWS)
    fit = pf.fit(shape.equation, {"t": t, "y": y}, **given)
    posterior = fit.exact_posterior("This study")
    found = dict(zip(fit.terms, posterior.curve(fit.problem.basis.to_named).cdf(w), strict=True))
    others = theta | {"sigma": sigma}
    return found | {
        k: posterior.hyperparameters[k].marginals.cdf(x).item() for k, x in others.items()
    }


def study(name: str, from_prior: bool, trials: int) -> pd.DataFrame:
    """For each parameter: the share covered, and the p-value of a uniform CDF."""
    rng = np.random.default_rng([list(SHAPES).index(name), from_prior])
    below = pd.DataFrame([below_the_truth(SHAPES[name], from_prior, rng) for _ in range(trials)])
    uniform = {key: stats.kstest(x, "uniform").pvalue for key, x in below.items()}
    return pd.DataFrame({"covered": (abs(below - 0.5) < 0.475).mean(), "p": uniform})


def main(trials: str = "1000") -> None:
    print("| curve | own prior: covered | least p of uniform ranks | defaults: covered |")
    print("|---|--:|--:|--:|")
    for name in SHAPES:
        own, default = (study(name, from_prior, int(trials)) for from_prior in (True, False))
        shares = (f"{x['covered'].min():.1%} to {x['covered'].max():.1%}" for x in (own, default))
        print(f"| {name} | {next(shares)} | {own['p'].min():.2f} | {next(shares)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

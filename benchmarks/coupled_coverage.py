"""Do the 95% intervals of a slope cover the truth under `correlated=` and `x_sigma=`?

    python -m benchmarks.coupled_coverage [correlated | x_sigma] [trials]

Nothing here is drawn from plumbfit's priors.
"""

import sys
from itertools import product

import numpy as np
from scipy.signal import lfilter

import plumbfit as pf

# Rows, the lag-one correlation of the autoregression, and its share of the noise's variance.
SERIES = [
    *product([30, 100, 300, 1000], [0.0, 0.5], [1.0]),
    *product([30], [0.7], [1.0, 0.5]),
    *product([100, 1000], [0.9], [1.0, 0.5, 0.2]),
    *product([30], [0.8, 0.9], [1.0]),
    (100, 0.97, 1.0),
]
# Rows, and the errors of x over the spread of its true values.
PAIRS = list(product([30, 100, 1000], [0.5, 1.0]))
POPULATIONS = (
    lambda rng, n: rng.standard_normal(n),
    lambda rng, n: rng.uniform(-(3**0.5), 3**0.5, n),
    lambda rng, n: (rng.gamma(3, size=n) - 3) / 3**0.5,
)


def slope_of(fit: pf.Fit, truth: float) -> tuple[bool, float]:
    """Whether its interval holds the truth, and its sd."""
    slope = fit.posterior.curve(fit.problem.basis.to_named[[1]])
    return abs(slope.cdf(truth).item() - 0.5) < 0.475, slope.sd.item()


def series(n: int, rho: float, share: float, rng: np.random.Generator) -> list[tuple[bool, float]]:
    steps = np.sqrt(1 - rho**2) * rng.standard_normal(n + 500)
    noise = share**0.5 * lfilter([1], [1, -rho], steps)[-n:]
    noise += (1 - share) ** 0.5 * rng.standard_normal(n)
    t, unit = np.arange(n) * 10 ** rng.uniform(-3, 3), 10 ** rng.uniform(-6, 6)
    slope = unit * 10 ** rng.uniform(-1, 2) / t.std()
    data = {"t": t, "y": slope * t + unit * noise}
    return [slope_of(pf.fit("y ~ t", data, **extra), slope) for extra in ({"correlated": "t"}, {})]


def pair(n: int, ratio: float, rng: np.random.Generator) -> list[tuple[bool, float]]:
    true = POPULATIONS[rng.integers(len(POPULATIONS))](rng, n)
    sx, sy = ratio * rng.uniform(0.7, 1.3, n), 10 ** rng.uniform(-1, 0) * rng.uniform(0.7, 1.3, n)
    slope, scatter = rng.choice([-1, 1]) * 10 ** rng.uniform(-0.5, 0.5), 10 ** rng.uniform(-1, 0)
    y = 3 + slope * true + rng.normal(0, np.hypot(sy, scatter))
    data = {"x": 5 + true + rng.normal(0, sx), "y": y, "sx": sx, "sy": sy}
    extras = ({"x_sigma": {"x": "sx"}}, {})
    fits = (pf.fit("y ~ x", data, sigma="sy", errors="scatter", **extra) for extra in extras)
    return [slope_of(fit, slope) for fit in fits]


def main(which: str = "", trials: str = "400") -> None:
    studies = {
        "correlated": (series, SERIES, ["rows", "lag-one", "share", "lengths in the record"]),
        "x_sigma": (pair, PAIRS, ["rows", "errors / spread"]),
    }
    for name, (trial, cases, header) in studies.items():
        if which not in ("", name):
            continue
        header = [*header, f"covered with `{name}=`", "without", "ratio of sds"]
        print(f"\n| {' | '.join(header)} |\n{'|--:' * len(header)}|")
        for k, case in enumerate(cases):
            rng = np.random.default_rng(k)
            covered, sd = np.array([trial(*case, rng) for _ in range(int(trials))]).transpose(
                2, 1, 0
            )
            cells = [f"{x:,g}" for x in case]
            if name == "correlated":
                cells.append(f"{-case[0] * np.log(case[1]):.0f}" if case[1] else "")
            cells += [
                *(f"{x:.1%}" for x in covered.mean(axis=1)),
                f"{np.median(sd[0] / sd[1]):.2f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Simulation-based calibration of every family: `python -m benchmarks.sbc [exact|sampled]`.

Draw the parameters from the prior and data from them, then fit. If the posterior is right, the
rank of each true value in it is uniform, so a 95% interval holds the truth 95 times in 100.
"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

import plumbfit as pf
from benchmarks import sbc_generator as gen
from plumbfit.design.inputs import points

EXACT_SETS, SAMPLED_SETS = 1000, 200
_NORMAL = pf.Normal([1.0, 0.0, -1.0], sd=[2.0, 1.0, 0.1])


@dataclass(frozen=True)
class Family:
    """One model, as the generator draws it and as plumbfit is asked for it."""

    prior: gen.Part
    noise: gen.Part
    options: dict[str, Any]

    def pilot(self) -> pf.Fit:
        table = {"x": gen.X[: gen.N], "y": gen.PILOT, "err": gen.ERR[: gen.N]}
        return pf.fit("y ~ powers(x, 2)", table, **self.options)


EXACT = {
    "defaults": Family(gen.weak, gen.default_sigma, {}),
    "known α and σ": Family(gen.known_alpha, gen.known_sigma, {"alpha": 4, "sigma": 0.5}),
    "Gamma α and β": Family(
        gen.gamma_alpha, gen.gamma_beta, {"alpha": pf.Gamma(2, 3), "beta": pf.Gamma(3, 0.5)}
    ),
    "flat, Jeffreys σ": Family(
        gen.fixed_weights, gen.fixed_sigma, {"prior": "flat", "sigma": pf.Jeffreys()}
    ),
    "shrink, half-Cauchy σ": Family(
        gen.shrink, gen.half_cauchy_sigma, {"prior": "shrink", "sigma": pf.HalfCauchy(0.5)}
    ),
    "Normal, error bars": Family(gen.normal, gen.error_bars, {"prior": _NORMAL, "sigma": "err"}),
    "relative": Family(
        gen.known_alpha,
        gen.relative,
        {"alpha": 4, "sigma": "err", "errors": "relative", "beta": pf.Gamma(2, 2)},
    ),
    "scatter": Family(
        gen.normal, gen.scatter, {"prior": _NORMAL, "sigma": "err", "errors": "scatter"}
    ),
}
SAMPLED = {
    "ν = 4": Family(gen.weak, gen.student(gen.default_sigma, 4), {"nu": 4}),
    "unknown ν, scatter": Family(
        gen.normal,
        gen.student(gen.scatter),
        {"prior": _NORMAL, "sigma": "err", "errors": "scatter", "nu": pf.Gamma(4, 0.5)},
    ),
    "log_sigma": Family(gen.weak, gen.log_sigma, {"log_sigma": "x"}),
    "ard": Family(gen.ard, gen.gamma_beta, {"prior": "ard", "beta": pf.Gamma(3, 0.5)}),
    "ard, ν = 4, log_sigma": Family(
        gen.ard, gen.student(gen.log_sigma, 4), {"prior": "ard", "nu": 4, "log_sigma": "x"}
    ),
}


@dataclass(frozen=True)
class Calibration:
    """The ranks, between 0 and 1, with a row for each data set and a column for each quantity.

    Attributes:
        verdicts: For a sampled family, how often `verify` gave each status, how many fits came with
            a warning, and how many were refused for poor draws, and so have no ranks.
    """

    ranks: np.ndarray
    verdicts: Counter[str]

    @property
    def covered(self) -> np.ndarray:
        return np.sum(np.abs(self.ranks - 0.5) < 0.475, axis=0)

    @property
    def p_coverage(self) -> float:
        """That of the worst quantity's binomial test, times the number of quantities."""
        return _worst([stats.binomtest(k, len(self.ranks), 0.95).pvalue for k in self.covered])

    @property
    def p_uniform(self) -> float:
        """The same for the Kolmogorov-Smirnov test of uniform ranks."""
        return _worst(stats.kstest(self.ranks, "uniform", axis=0).pvalue)


def calibrate(family: Family, sets: int, seed: int) -> Calibration:
    """Fit `sets` data sets under the pilot's prior."""
    pilot, rng = family.pilot(), np.random.default_rng(seed)
    ranks, verdicts = [], Counter[str]()
    for run in range(sets):
        truth = gen.simulate(family.prior, family.noise, rng)
        rows = replace(pilot.problem.rows, y=truth["y"][: gen.N])
        fit = pf.Fit(pilot.problem.on(rows), seed=seed * sets + run)
        if not fit.exact:
            with warnings.catch_warnings(record=True) as caught:
                try:
                    draws = fit.own_draws
                except pf.InputError:
                    verdicts["refused"] += 1
                    continue
            verdicts.update([fit.verify(draws, seed=run).status, *["warned"] * bool(caught)])
        ranks.append(_ranks(fit, truth, np.random.default_rng([seed, run])))
    return Calibration(np.array(ranks), verdicts)


def _ranks(fit: pf.Fit, truth: gen.Values, rng: np.random.Generator) -> np.ndarray:
    problem, posterior = fit.problem, fit.posterior
    new = points(problem.design, {"x": gen.X[gen.N :], "err": gen.ERR[gen.N :]})
    ranks = [
        posterior.curve(problem.basis.to_named).cdf(truth["w"]),
        posterior.reading(new).cdf(truth["y"][gen.N :]),
        *(h.marginals.cdf(truth[k]) for k, h in posterior.hyperparameters.items() if k in truth),
    ]
    # The prior itself would pass all of those. It would not pass a quantity that involves y.
    w = np.vstack([truth["w"], problem.basis.named(posterior.draw(500, rng)["v"])])
    misfit = np.sum((truth["y"][: gen.N] - w @ gen.PHI[: gen.N].T) ** 2, axis=1)
    ranks.append([(np.sum(misfit[1:] < misfit[0]) + rng.random()) / len(misfit)])
    if "nu" in problem.parameters:
        ranks.append([np.mean(fit.noise_draws().to_numpy()[..., 0] < truth["sd"][0])])
    return np.concatenate(ranks)


def _worst(p_values: Any) -> float:
    return min(1.0, min(p_values) * len(p_values))


def main(groups: list[str]) -> None:
    print("| family | data sets | quantities | 95% coverage | p, coverage | p, ranks | verdicts |")
    print("|---|--:|--:|---|--:|--:|---|")
    for seed, (name, family) in enumerate((EXACT | SAMPLED).items(), start=1):
        if ("exact" if name in EXACT else "sampled") not in groups:
            continue
        result = calibrate(family, EXACT_SETS if name in EXACT else SAMPLED_SETS, seed)
        sets, quantities = result.ranks.shape
        verdicts = ", ".join(f"{count} {status}" for status, count in result.verdicts.most_common())
        print(
            f"| {name} | {sets:,} | {quantities} | {result.covered.min() / sets:.1%} to "
            f"{result.covered.max() / sets:.1%} | {result.p_coverage:.2f} | "
            f"{result.p_uniform:.2f} | {verdicts} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ["exact", "sampled"])

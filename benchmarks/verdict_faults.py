"""Faults planted in real models and samplers, as plumbfit and `az.diagnose` see them.

Run as `python -m benchmarks.verdict_faults`. Every NUTS run is 4 × 1,000 draws by nutpie.
"""

from collections.abc import Iterator

import arviz as az
import numpy as np
import pymc as pm
import xarray as xr

import plumbfit as pf
from plumbfit.testing import Target

RNG = np.random.default_rng(0)
X = np.linspace(0, 1, 12)
PHI = np.vander(X, 3, increasing=True)
ERR = 0.1 + 0.3 * X
Y = PHI @ [0.5, 1.0, -1.0] + ERR * RNG.standard_normal(len(X))
ALPHA, BETA = 2.0, 11.1


def nuts(model: pm.Model) -> xr.DataTree:
    return pm.sample(
        model=model, chains=4, cores=1, random_seed=1, quiet=True, nuts_sampler="nutpie"
    )


def line(prior_sd: float | None, sigma: np.ndarray | float, copies: int = 1) -> pm.Model:
    with pm.Model() as model:
        w = pm.Flat("w", shape=3) if prior_sd is None else pm.Normal("w", 0, prior_sd, shape=3)
        pm.Normal("y", PHI @ w, sigma, observed=np.tile(Y, (copies, 1)))
    return model


def without_jacobian() -> pm.Model:
    """β is sampled as its log, with the density of β itself."""
    with pm.Model() as model:
        w = pm.Normal("w", 0, ALPHA**-0.5, shape=3)
        beta = pm.math.exp(pm.Flat("log_beta"))
        pm.Potential("hyperprior", pm.logp(pm.Gamma.dist(2, 0.2), beta))
        pm.Normal("y", PHI @ w, pm.Deterministic("sigma", beta**-0.5), observed=Y)
    return model


def advi(model: pm.Model) -> xr.DataTree:
    """Four independent fits, as four chains."""
    chains = []
    for seed in range(4):
        fitted = pm.fit(30_000, model=model, random_seed=seed, progressbar=False)
        chains.append(fitted.sample(1000, random_seed=seed)["posterior"]["w"].values[0])
    return az.from_dict({"posterior": {"w": np.array(chains)}})


def langevin(target: Target, thin: int = 40) -> xr.DataTree:
    """Unadjusted steps, at half of the size beyond which they would diverge."""
    step = np.linalg.eigvalsh(target.fit.cov.values)[0]
    chains = np.empty((4, 1000, target.dim))
    for chain, x in zip(chains, target.draw(1, seed=0)[:, 0], strict=True):
        for k, noise in enumerate(RNG.standard_normal((len(chain) * thin, target.dim))):
            x = x + step * target.gradient(x) + np.sqrt(2 * step) * noise
            chain[k // thin] = x
    return az.from_dict({"posterior": {"w": chains}})


def faults() -> Iterator[tuple[str, pf.Fit, xr.DataTree]]:
    prior_sd, noise_sd = ALPHA**-0.5, BETA**-0.5
    target = Target("line", "", PHI, Y, ALPHA, BETA)
    known, bars = target.fit, pf.fit(PHI, Y, alpha=ALPHA, sigma=ERR)
    yield "none", known, nuts(line(prior_sd, noise_sd))
    yield "variance given as sd", known, nuts(line(prior_sd, noise_sd**2))
    yield "α and β swapped", known, nuts(line(noise_sd, prior_sd))
    yield "prior dropped", known, nuts(line(None, noise_sd))
    yield "error bars ignored", bars, nuts(line(prior_sd, ERR.mean()))
    unknown = pf.fit(PHI, Y, alpha=ALPHA, beta=pf.Gamma(2, 0.2))
    yield "Jacobian dropped", unknown, nuts(without_jacobian())
    yield "rows duplicated", known, nuts(line(prior_sd, noise_sd, copies=2))
    yield "mean-field ADVI", known, advi(line(prior_sd, noise_sd))
    yield "Langevin, no Metropolis step", known, langevin(target)


if __name__ == "__main__":
    print(
        "| fault | `az.diagnose` | plumbfit | first finding | likely cause |\n" + "|---" * 5 + "|"
    )
    for name, fit, draws in faults():
        verdict = fit.verify(draws)
        seen = "problems" if az.diagnose(draws, show_diagnostics=False) else "no problems"
        cells = (name, seen, verdict.status, "".join(verdict.findings[:1]), verdict.cause or "")
        print(f"| {' | '.join(cells)} |", flush=True)

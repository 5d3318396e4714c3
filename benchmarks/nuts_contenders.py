"""One contender on one case, in a process of its own: `python -m benchmarks.nuts_contenders`.

A contender does its imports, then returns the function that is timed: from arrays to 4 × 1,000
draws, with building, compiling and tuning. The process prints a line when the clock starts and
stops, then its result as JSON.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import model_matrix

from benchmarks.nuts_cases import CASES, Job
from plumbfit.arrays import Array

DRAWS, TUNE, CHAINS = 1000, 400, 4
BRIEF = 2  # The draws of a run that is only there to compile.
NOISE_FORMULA = "bs(x, df=5)"

# Arrays of shape (chain, draw, …), and the number of divergences.
type Result = tuple[list[Array], int]
type Sampler = Callable[[Job, int, int], Result]


def plumbfit() -> Sampler:
    import plumbfit as pf
    import plumbfit.design.formula.side
    import plumbfit.fitting
    import plumbfit.sampler.private
    import plumbfit.sampler.sampling
    import plumbfit.verdict
    from plumbfit.sampler.diagnostics import import_arviz

    import_arviz()

    def fit(job: Job) -> pf.Fit:
        if job.family == "log_sigma":
            data = pd.DataFrame(job.phi[:, 1:]).add_prefix("p")
            formula = f"y ~ {' + '.join(data)}"
            return pf.fit(formula, data.assign(x=job.x, y=job.y), log_sigma=NOISE_FORMULA)
        options: dict[str, Any] = {
            "gaussian": {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(2, 1)},
            "student": {"nu": 4},
            "ard": {"prior": "ard"},
        }
        keywords = options.get(job.family, {"errors": job.family})
        return pf.fit(job.phi, job.y, sigma=job.err, **keywords)

    return lambda job, seed, draws: _from_tree(
        fit(job).sample(draws, CHAINS, seed, pointwise=False)
    )


def nutpie(adaptation: str) -> Sampler:
    """A second data set reuses the compiled model."""
    import nutpie
    import pymc  # noqa: F401

    compiled = None

    def sample(job: Job, seed: int, draws: int) -> Result:
        nonlocal compiled
        if compiled is None:
            compiled = nutpie.compile_pymc_model(_by_hand(job))
        else:
            compiled = compiled.with_data(phi=job.phi, y_data=job.y)
        options = {"adaptation": adaptation, "progress_bar": False, "save_warmup": False}
        return _from_tree(
            nutpie.sample(
                compiled, draws=draws, tune=min(draws, TUNE), chains=CHAINS, seed=seed, **options
            )
        )

    return sample


def _by_hand(job: Job) -> Any:
    """The model as a practised user writes it. Its priors are plumbfit's, or as vague as those."""
    import pymc as pm

    width, spread = job.phi.shape[1], job.y.std()
    with pm.Model() as model:
        y = pm.Data("y_data", job.y)
        if job.family == "gaussian":
            w = pm.Normal("w", 0, tau=pm.Gamma("alpha", 2, 1), shape=width)
            pm.Normal("y", pm.Data("phi", job.phi) @ w, tau=pm.Gamma("beta", 2, 1), observed=y)
            return model
        columns = job.phi[:, 1:]
        standard = (columns - columns.mean(axis=0)) / columns.std(axis=0)
        if job.family == "ard":
            alpha = pm.Gamma("alpha", 0.5, 0.5 * 0.05**2, shape=width - 1)
            w = pm.Normal("w", 0, spread * alpha**-0.5)
        else:
            w = pm.Normal("w", 0, 10 * spread, shape=width - 1)
        curve = pm.Normal("level", job.y.mean(), 10 * spread) + standard @ w
        if job.family == "log_sigma":
            psi = model_matrix(f"0 + {NOISE_FORMULA}", pd.DataFrame({"x": job.x})).to_numpy()
            psi = (psi - psi.mean(axis=0)) / psi.std(axis=0)
            varying = pm.math.exp(psi @ pm.Normal("gamma", 0, 1, shape=psi.shape[1]))
            sd = pm.LogNormal("sigma", np.log(spread), 10) * varying
        elif job.err is None:
            sd = pm.LogNormal("sigma", np.log(spread), 10)
        elif job.family == "scatter":
            sd = pm.math.sqrt(job.err**2 + pm.HalfNormal("sigma", spread) ** 2)
        else:
            sd = job.err * (pm.LogNormal("sigma", 0, 10) if job.family == "relative" else 1)
        likelihood = partial(pm.StudentT, nu=4) if job.family == "student" else pm.Normal
        likelihood("y", mu=curve, sigma=sd, observed=y)
    return model


def bambi() -> Sampler:
    """With nutpie's low-rank adaptation. Bambi has no hyperprior on α, so it keeps its priors."""
    import bambi
    import nutpie  # noqa: F401

    def sample(job: Job, seed: int, draws: int) -> Result:
        data = pd.DataFrame(job.phi).add_prefix("p")
        terms = [name for name in data if data[name].std() > 0]
        formula = f"y ~ {int(len(terms) < data.shape[1])} + {' + '.join(terms)}"
        tree = bambi.Model(formula, data.assign(y=job.y)).fit(
            draws=draws,
            tune=min(draws, TUNE),
            chains=CHAINS,
            random_seed=seed,
            inference_method="nutpie",
            nuts={"adaptation": "low_rank"},
            progressbar=False,
        )
        return _from_tree(tree)

    return sample


def numpyro() -> Sampler:
    """In double precision, with a dense mass matrix where there are enough draws to learn one."""
    import numpyro
    import numpyro.distributions as dist

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    from jax.random import PRNGKey
    from numpyro.infer import MCMC, NUTS

    def model(phi: Array, y: Array) -> None:
        alpha, beta = (numpyro.sample(name, dist.Gamma(2.0, 1.0)) for name in ("alpha", "beta"))
        w = numpyro.sample("w", dist.Normal(0.0, alpha**-0.5).expand(phi.shape[1:]))
        numpyro.sample("y", dist.Normal(phi @ w, beta**-0.5), obs=y)

    def sample(job: Job, seed: int, draws: int) -> Result:
        kernel = NUTS(model, dense_mass=job.phi.shape[1] <= 100)
        run = MCMC(
            kernel,
            num_warmup=min(draws, TUNE),
            num_samples=draws,
            num_chains=CHAINS,
            progress_bar=False,
        )
        run.run(PRNGKey(seed), job.phi, job.y)
        values = [np.asarray(x) for x in run.get_samples(group_by_chain=True).values()]
        return values, int(run.get_extra_fields()["diverging"].sum())

    return sample


def _from_tree(tree: Any) -> Result:
    values = [x.to_numpy() for x in tree["posterior"].data_vars.values()]
    return values, int(tree["sample_stats"]["diverging"].sum())


CONTENDERS: dict[str, Callable[[], Sampler]] = {
    "plumbfit": plumbfit,
    "PyMC + nutpie, low-rank": partial(nutpie, "low_rank"),
    "PyMC + nutpie": partial(nutpie, "diag"),
    "Bambi": bambi,
    "NumPyro": numpyro,
}


def main(contender: str, name: str, seed: int | None) -> None:
    """Without a seed, only fill the compile cache."""
    case, sample = CASES[name], CONTENDERS[contender]()
    if case.second or seed is None:
        sample(case.job(0), 0, BRIEF)
    if seed is None:
        return
    job = case.job(seed)
    print("started", flush=True)
    start = time.perf_counter()
    values, divergences = sample(job, seed, DRAWS)
    seconds = time.perf_counter() - start
    print("stopped", flush=True)

    import arviz as az

    flat = np.concatenate([x.reshape(CHAINS, DRAWS, -1) for x in values], axis=2)
    ess, r_hat = float(np.min(az.ess(flat))), float(np.max(az.rhat(flat)))
    print(json.dumps({"seconds": seconds, "ess": ess, "r_hat": r_hat, "divergences": divergences}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else None)

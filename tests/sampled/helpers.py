"""Small data sets, and right draws of them that owe nothing to NUTS."""

import numpy as np
import xarray as xr
from scipy import stats

import plumbfit as pf
from plumbfit.draws import as_dataset
from plumbfit.verdict.origin import stamped

NU, SCALE, PRIOR_SD = 3.0, 0.4, 5.0


def table(n=16, seed=0):
    rng = np.random.default_rng(seed)
    x, z = np.linspace(-1, 2, n), rng.standard_normal(n)
    y = 1 + 2 * x + 0.4 * rng.standard_t(3, n)
    return {"x": x, "z": z, "y": y, "err": rng.uniform(0.2, 0.5, n)}


def tree(fit, values):
    """The values, passed off as the fit's own draws."""
    draws = xr.DataTree.from_dict({"posterior": as_dataset(fit.problem, values)})
    return stamped(fit.problem, draws)


def made_up(fit, seed=0, shape=(2, 50)):
    """Draws of the right shapes, from no distribution in particular."""
    rng, problem = np.random.default_rng(seed), fit.problem
    each = (len(problem.prior.root),) if problem.prior.kind == "ard" else ()
    values = {
        "w": rng.normal(1, 0.5, (*shape, len(fit.terms))),
        "beta": rng.gamma(5, 1, shape),
        "alpha": rng.gamma(2, 1, (*shape, *each)),
        "nu": rng.gamma(2, 2, shape),
        "gamma": rng.normal(0, 0.3, (*shape, len(problem.design.noise_basis or ()))),
    }
    values["sigma"] = values["beta"] ** -0.5
    return {name: values[name] for name in ("w", *problem.hyperparameters)}


class StudentLine:
    """A line with Student-t noise and one outlier, and its posterior on a 2-D grid."""

    def __init__(self, nu=NU):
        self.data = table(10)
        self.data["y"][7] += 4
        prior = pf.Normal(0, sd=PRIOR_SD)
        self.fit = pf.fit("y ~ x", self.data, sigma=SCALE, nu=nu, prior=prior)
        axes = np.meshgrid(np.linspace(-1, 3, 401), np.linspace(0, 4, 401))
        self.w = np.column_stack([axis.ravel() for axis in axes])
        self.z = (self.data["y"] - self.w[:, :1] - self.w[:, 1:] * self.data["x"]) / SCALE
        log_p = stats.t.logpdf(self.z, nu).sum(1) + stats.norm.logpdf(self.w, 0, PRIOR_SD).sum(1)
        self.mass = np.exp(log_p - log_p.max())
        self.mass /= self.mass.sum()

    def draws(self, seed, shape=(4, 1000)):
        rng = np.random.default_rng(seed)
        cells = self.w[rng.choice(len(self.w), shape, p=self.mass)]
        return {"w": cells + rng.uniform(-0.005, 0.005, cells.shape)}

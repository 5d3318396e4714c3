"""Errors in x, against the joint Gaussian of x and y on a dense grid, and published lines."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp

import plumbfit as pf
from tests.analytic.dense import assert_moments

PRIOR, N = pf.Normal(0, sd=5), 10


def table(seed, n=N, size=0.5):
    rng = np.random.default_rng(seed)
    z, sx, sy = rng.standard_normal(n), size * rng.uniform(0.5, 1.5, n), rng.uniform(0.2, 0.5, n)
    true, rho, (a, b, c) = (
        3 + 0.7 * z + rng.standard_normal(n),
        rng.uniform(-0.7, 0.7, n),
        rng.standard_normal((3, n)),
    )
    y = 1 + 1.5 * true + sy * (rho * a + np.sqrt(1 - rho**2) * b) + 0.3 * c
    return pd.DataFrame({"x": true + sx * a, "y": y, "z": z, "sx": sx, "sy": sy, "rho": rho})


class Joint:
    """Given the slope b, τ and σ, the vector (x, y) is Gaussian. The other weights are too."""

    def __init__(self, d, others, axes, log_prior):
        n, self.axes = len(d), axes
        b, log_tau, log_sigma = (x.reshape(-1, 1, 1) for x in np.meshgrid(*axes, indexing="ij"))
        spread, centre = np.sqrt(d.x.var(ddof=0) + np.mean(d.sx**2)), d.x.mean()
        population = n * (10 * spread) ** 2 * others @ np.linalg.pinv(others)
        true, both = population + np.exp(2 * log_tau) * np.eye(n), np.diag(d.rho * d.sx * d.sy)
        of_x = true + np.diag(d.sx**2)
        of_y = (
            b**2 * true
            + np.diag(d.sy**2)
            + np.exp(2 * log_sigma) * np.eye(n)
            + 25 * others @ others.T
        )
        total = np.block([[of_x, b * true + both], [b * true + both, of_y]])
        residual = np.hstack([(d.x - centre).values + 0 * b[:, 0], d.y.values - centre * b[:, 0]])
        precision = np.linalg.inv(total)
        solved = np.matvec(precision, residual)
        volume = np.prod([axis[1] - axis[0] for axis in axes if len(axis) > 1])
        log_p = (
            log_prior(log_tau, log_sigma).ravel()
            + stats.norm.logpdf(b, 0, 5).ravel()
            + np.log(volume)
        )
        log_p -= (np.linalg.slogdet(2 * np.pi * total)[1] + np.vecdot(solved, residual)) / 2
        self.log_joint, self.weight = logsumexp(log_p), np.exp(log_p - logsumexp(log_p))
        self.theta = np.hstack([b[:, 0], np.exp(log_tau[:, 0]), np.exp(log_sigma[:, 0])])
        cross = np.hstack([0 * others.T, 25 * others.T])
        self.means, self.variances = solved @ cross.T, 25 - np.sum(cross @ precision * cross, -1)
        diagonal = np.linalg.diagonal(precision)[:, n:]
        each = stats.norm.logpdf(solved[:, n:] / diagonal, 0, diagonal**-0.5)
        self.leave_one_out = -logsumexp(-each, axis=0, b=self.weight[:, None])
        self.log_x = lambda u: stats.multivariate_normal.logpdf(
            d.x - centre, cov=population + np.diag(np.exp(2 * u) + d.sx**2)
        )

    def moments(self, means, variances=0.0):
        mean = self.weight @ means
        return mean, np.sqrt(self.weight @ ((means - mean) ** 2 + variances))


def on_tau(u):
    return stats.norm.logpdf(u, 0, 0.4)


@pytest.mark.parametrize(("formula", "scatter"), [("y ~ x", True), ("y ~ z + x", False)])
def test_it_matches_the_joint_gaussian(formula, scatter):
    d = table(0)
    noise = {"errors": "scatter", "beta": pf.LogNormal(2, 1.0)} if scatter else {}
    in_x = {"x_sigma": {"x": "sx"}, "x_rho": "rho", "x_sd": pf.LogNormal(0, 0.4)}
    fit = pf.fit(formula, d, sigma="sy", prior=PRIOR, **noise, **in_x)
    others = np.column_stack([np.ones(N), d.z][: len(fit.terms) - 1])
    sigmas = np.arange(-3.6, 1.6, 0.35) if scatter else np.array([-50.0])
    axes = [np.arange(-7, 8, 0.08 if scatter else 0.03), np.arange(-2.2, 2, 0.2), sigmas]
    grid = Joint(d, others, axes, lambda u, s: on_tau(u) + scatter * stats.norm.logpdf(s, -1, 0.5))

    table_ = fit.summary()
    assert_moments(table_.loc[list(fit.terms[:-1])], grid.moments(grid.means, grid.variances), 1e-3)
    names = ["x", "x_sd", "sigma"][: 2 + scatter]
    assert_moments(table_.loc[names], grid.moments(grid.theta[:, : len(names)]), 1e-3)
    log_x = logsumexp([grid.log_x(u) + on_tau(u) for u in axes[1]], b=0.2)
    assert fit.log_evidence == pytest.approx(grid.log_joint - log_x, abs=1e-3)
    assert_allclose(fit.loo_terms.log_density, grid.leave_one_out, atol=3e-3)

    ends = table_[["lower", "upper"]].T
    mass, fine = grid.weight.reshape(len(axes[0]), -1).sum(1), np.linspace(-7, axes[0][-1], 20_001)
    below = cumulative_trapezoid(np.exp(CubicSpline(axes[0], np.log(mass))(fine)), initial=0)
    slope = np.interp([0.025, 0.975], below / below[-1], fine)
    assert_allclose(ends["x"], slope, atol=2e-3 * table_.loc["x", "sd"])
    z = (ends["Intercept"].values - grid.means[:, :1]) / np.sqrt(grid.variances[:, :1])
    assert_allclose(grid.weight @ stats.norm.cdf(z), [0.025, 0.975], atol=1e-4)


def test_tiny_errors_in_x_change_nothing():
    d = table(1, 30)
    options = {"sigma": "sy", "errors": "scatter", "prior": PRIOR}
    ours, plain = pf.fit("y ~ x", d, x_sigma={"x": 1e-9}, **options), pf.fit("y ~ x", d, **options)
    table_ = plain.summary()[:3]
    assert np.abs((ours.summary()[:3] - table_).div(table_["sd"], axis=0)).max().max() < 2e-3
    assert ours.log_evidence == pytest.approx(plain.log_evidence, abs=1e-3)


def test_it_undoes_the_attenuation_even_beside_a_related_term():
    table_ = pf.fit(
        "y ~ x + z", table(2, 1500), sigma="sy", errors="scatter", x_sigma={"x": "sx"}, x_rho="rho"
    ).summary()
    assert (np.abs(table_["mean"][:3] - [1, 1.5, 0]) < 3.5 * table_["sd"][:3]).all()
    assert table_.loc["x", "sd"] < 0.04


@pytest.mark.parametrize("bars", [True, False])
def test_defaults_are_free_of_units(bars):
    d, options = table(3, 25), {"x_sigma": {"x": "sx"}, "sigma": "sy" if bars else None}
    other = d.assign(x=1e-4 * (d.x + 1e7), sx=1e-4 * d.sx, y=1e6 * d.y, sy=1e6 * d.sy)
    plain, moved = (pf.fit("y ~ x", each, **options).summary().loc["x"] for each in (d, other))
    assert_allclose(moved / 1e10, plain, atol=2e-3 * plain["sd"])


def test_a_reading_at_a_measured_x_is_drawn_towards_the_middle():
    d = table(4, 400, size=1.0)
    fit = pf.fit("y ~ x", d, sigma="sy", errors="scatter", x_sigma={"x": "sx"}, x_rho="rho")
    true = fit.predict({"x": [7.0]}, sigma=0.3)
    assert_allclose(true["mean"], true["curve_mean"])
    assert_allclose(true["sd"] ** 2, true["curve_sd"] ** 2 + true["noise_sd"] ** 2, rtol=1e-4)
    measured = fit.predict({"x": [7.0], "sx": [1.0]}, sigma=0.3)
    assert measured["mean"].item() == pytest.approx(1 + 1.5 * (3 + 4 * 1.49 / 2.49), abs=0.5)
    assert fit.score(table(5, 1000, size=1.0)).coverage == pytest.approx(0.95, abs=0.025)


def test_published_lines(shared_data):
    folder = shared_data / "errors_in_x"
    theirs = json.loads((folder / "reference.json").read_text())
    york, in_x = theirs["pearson_york"]["published"], {"sigma": "sy", "x_sigma": {"x": "sx"}}
    table_ = pf.fit("y ~ x", folder / "pearson_york.csv", **in_x).summary()[:2]
    expected = np.array(
        [[york["intercept"], york["slope"]], [york["se_intercept"], york["se_slope"]]]
    )
    assert_moments(table_, expected, 0.2)

    hogg = pd.read_csv(folder / "hogg2010.csv")
    slope = pf.fit("y ~ x", hogg[4:], x_rho="rho", **in_x).summary().loc["x"]
    assert (
        abs(slope["mean"] - theirs["hogg"]["published"]["ex12_xy_errors_5_20"]["slope"])
        < 0.5 * slope["sd"]
    )
    # The maximum likelihood of the very same model.
    best = theirs["hogg"]["computed_here_own_code"]["without_point_3_intrinsic_ML"][
        "gaussian_true_x"
    ]
    table_ = pf.fit("y ~ x", hogg[hogg.id != 3], x_rho="rho", errors="scatter", **in_x).summary()[
        :2
    ]
    assert (np.abs(table_["mean"] - best[:2]) < 0.1 * table_["sd"]).all()

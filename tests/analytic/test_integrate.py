"""Unknown α and β against a brute-force grid, and against the closed forms that exist."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import find_peaks

import plumbfit as pf
from tests.analytic.reference import BruteForce, on_precision, on_sd
from tests.spec.helpers import noise_prior

HYPERPRIORS = [
    pf.Gamma(2, 1),
    pf.Gamma(1e-3, 1e-3),
    pf.Exponential(0.5),
    pf.LogNormal(-1, 2),
    pf.HalfNormal(3),
    pf.HalfCauchy(2),
    pf.HalfStudentT(4, 2),
]


def simulated(n=15, d=3, seed=0):
    rng = np.random.default_rng(seed)
    phi = rng.normal(size=(n, d)) * np.linspace(1, 3, d)
    return phi, phi @ rng.normal(size=d) + 0.7 * rng.normal(size=n)


def grid(low, high, step=0.08):
    return np.arange(low, high, step)


def assert_agrees(fit, brute, new=None, noise=None, sigma=None):
    sd = np.sqrt(np.diag(brute.cov))
    assert fit.log_evidence == pytest.approx(brute.log_evidence, abs=1e-7)
    assert np.abs((fit.mean.values - brute.mean) / sd).max() < 1e-7
    assert np.abs((fit.cov.values - brute.cov) / np.outer(sd, sd)).max() < 1e-7
    table = fit.summary(0.9)
    assert table["sd"].values[: len(sd)] == pytest.approx(sd, rel=1e-7)
    for direction, row in zip(np.eye(len(sd)), table.itertuples(), strict=False):
        ends = [brute.cdf(direction, end) for end in (row.lower, row.upper)]
        assert ends == pytest.approx([0.05, 0.95], abs=1e-7)
    for row in table[len(sd) :].itertuples():
        mean, spread, cdf = brute.hyperparameter(row.Index)
        assert [cdf(row.lower), cdf(row.upper)] == pytest.approx([0.05, 0.95], abs=2e-6)
        if np.isfinite(row.sd):
            assert (row.mean, row.sd) == pytest.approx((mean, spread), rel=1e-6)
    if new is not None:
        band = fit.predict(new[None], sigma=sigma).isel(obs=0)
        variance = noise(np.exp(brute.b))
        assert brute.cdf(new, float(band.upper), variance) == pytest.approx(0.975, abs=1e-7)
        assert brute.cdf(new, float(band.curve_lower)) == pytest.approx(0.025, abs=1e-7)
        total = new @ brute.cov @ new + np.sum(brute.weight * variance)
        assert float(band.sd) == pytest.approx(np.sqrt(total), rel=1e-7)


@pytest.mark.parametrize("hyperprior", HYPERPRIORS, ids=str)
@pytest.mark.parametrize(("keyword", "density"), [("beta", on_precision), ("sigma", on_sd)])
def test_each_hyperprior_on_the_noise(hyperprior, keyword, density):
    phi, y = simulated()
    brute = BruteForce(
        phi, y, np.zeros(1), grid(-9, 6, 0.02), lambda a, b: density(hyperprior)(b),
        lambda alpha: np.eye(3) / 4, np.reciprocal,
    )  # fmt: skip
    fit = pf.fit(phi, y, alpha=0.25, **{keyword: hyperprior})
    assert_agrees(fit, brute, np.array([1.0, -2, 3]), np.reciprocal)


@pytest.mark.parametrize(("n", "d"), [(15, 3), (3, 6), (400, 2)])
def test_both_unknown(n, d):
    phi, y = simulated(n, d)
    alpha, beta = pf.Gamma(2, 1), pf.Gamma(3, 2)
    b = grid(-13, 4) if n < 100 else grid(-0.3, 1.6, 0.01)
    brute = BruteForce(
        phi, y, grid(-13, 4), b, lambda a, b: on_precision(alpha)(a) + on_precision(beta)(b),
        lambda alpha: alpha * np.eye(d), np.reciprocal,
    )  # fmt: skip
    assert_agrees(pf.fit(phi, y, alpha=alpha, beta=beta), brute, np.ones(d), np.reciprocal)


def test_two_modes():
    """Either the weight is large and the noise small, or it is all noise."""
    rng = np.random.default_rng(1)
    phi = np.ones((8, 1))
    y = 30 + rng.normal(size=8)
    alpha, beta = pf.LogNormal(1.5, 1), pf.LogNormal(-3, 3)
    brute = BruteForce(
        phi, y, grid(-13, 11, 0.05), grid(-14, 4, 0.05),
        lambda a, b: on_precision(alpha)(a) + on_precision(beta)(b),
        lambda alpha: alpha * np.eye(1), np.reciprocal,
    )  # fmt: skip
    marginal = brute.weight.sum(0)
    assert len(find_peaks(marginal, height=0.01 * marginal.max())[0]) == 2
    assert_agrees(pf.fit(phi, y, alpha=alpha, beta=beta), brute, np.ones(1), np.reciprocal)


def test_two_sharp_modes_of_the_noise():
    """A prior that fights 300 rows: each explanation is a narrow peak, and both have mass."""
    rng = np.random.default_rng(2)
    phi, y = np.ones((300, 1)), 10 + rng.normal(size=300)
    beta = pf.LogNormal(0, 10)

    def brute(alpha):
        return BruteForce(
            phi, y, np.zeros(1), grid(-7, 2, 0.005), lambda a, b: on_precision(beta)(b),
            lambda _: alpha * np.eye(1), np.reciprocal,
        )  # fmt: skip

    from scipy.optimize import brentq

    alpha = brentq(lambda alpha: brute(alpha).weight[0, :900].sum() - 0.5, 5, 50)
    assert_agrees(pf.fit(phi, y, alpha=alpha, beta=beta), brute(alpha))


@pytest.mark.parametrize("errors", ["relative", "scatter"])
@pytest.mark.parametrize("alpha", [0.1, pf.Gamma(3, 2)], ids=str)
def test_error_bars_with_unknown_noise(errors, alpha):
    phi, y = simulated(12, 2)
    err = np.random.default_rng(3).uniform(0.1, 1, 12)
    beta, known = pf.Gamma(2, 1), isinstance(alpha, float)

    def variance(err):
        return (
            (lambda beta: err**2 / beta) if errors == "relative" else lambda beta: err**2 + 1 / beta
        )

    brute = BruteForce(
        phi, y, np.log([alpha]) if known else grid(-11, 4), grid(-9, 4.5),
        lambda a, b: on_precision(beta)(b) + (0 if known else on_precision(alpha)(a)),
        lambda alpha: alpha * np.eye(2), variance(err),
    )  # fmt: skip
    fit = pf.fit(phi, y, alpha=alpha, sigma=err, errors=errors, beta=beta)
    assert_agrees(fit, brute, np.array([1.0, 2]), variance(0.4), sigma=0.4)


def test_scatter_that_is_really_zero():
    rng = np.random.default_rng(4)
    phi, err = np.column_stack([np.ones(60), rng.normal(size=60)]), rng.uniform(0.2, 1, 60)
    y = phi @ [1, 2] + 0.8 * err * rng.normal(size=60)
    fit = pf.fit(phi, y, alpha=0.01, sigma=err, errors="scatter")
    prior = on_sd(noise_prior(fit).hyperprior)
    brute = BruteForce(
        phi, y, np.log([0.01]), grid(-4, 60, 0.04), lambda a, b: prior(b),
        lambda alpha: alpha * np.eye(2), lambda beta: err**2 + 1 / beta,
    )  # fmt: skip
    assert_agrees(fit, brute)
    assert fit.summary().loc["sigma", "upper"] < 0.3
    assert fit.summary().loc["beta", "mean"] == np.inf


@pytest.mark.parametrize("rows", [slice(None), slice(0, 4)], ids=["first fit", "other rows"])
def test_shrink_prior_is_the_stated_one(rows):
    x, y = simulated(12, 2)
    x = x + np.array([5, -20])
    phi, s = np.column_stack([np.ones(12), x]), y.std()
    alpha, sigma = pf.Gamma(3, 2), pf.HalfNormal(30)
    level = phi.mean(0) / (10 * s)
    brute = BruteForce(
        phi[rows], y[rows], grid(-12, 4), grid(-13, 16),
        lambda a, b: on_precision(alpha)(a) + on_sd(sigma)(b),
        lambda alpha: alpha * np.diag(phi.var(0)) / s**2 + np.outer(level, level),
        np.reciprocal, w0=np.array([y.mean(), 0, 0]),
    )  # fmt: skip
    first = pf.fit(phi, y, prior="shrink", alpha=alpha, sigma=sigma).problem
    assert_agrees(pf.Fit(first.on(first.rows[rows])), brute, np.array([1.0, 0, 0]), np.reciprocal)


@pytest.mark.parametrize("dof", [1, 2, 3, 4, 5, 30, 100_000])
def test_flat_and_jeffreys_give_student_t_with_its_moments(dof):
    phi, y = simulated(dof + 2, 2)
    w, (rss,), *_ = np.linalg.lstsq(phi, y)
    scale = np.sqrt(rss / dof * np.diag(np.linalg.inv(phi.T @ phi)))
    table = pf.fit(phi, y, prior="flat", sigma=pf.Jeffreys()).summary(0.99)
    assert ((table["upper"].values[:2] - w) / scale) == pytest.approx(
        stats.t.ppf(0.995, dof), rel=1e-7
    )
    assert table["sd"].values[:2] == pytest.approx(
        scale * stats.t.std(dof) if dof > 2 else np.inf, rel=1e-8
    )
    beta = stats.gamma(dof / 2, scale=2 / rss)
    assert table.loc["beta", ["mean", "sd"]].values == pytest.approx(
        [beta.mean(), beta.std()], rel=1e-8
    )
    assert table.loc["beta", ["lower", "upper"]].values == pytest.approx(
        beta.interval(0.99), rel=1e-5
    )
    assert np.isfinite(table.loc["sigma", ["mean", "sd"]]).tolist() == [dof > 1, dof > 2]


def test_a_moment_that_barely_exists_is_not_cut_off_by_the_grid():
    phi, y = simulated(4, 2)
    _, (rss,), *_ = np.linalg.lstsq(phi, y)
    fit = pf.fit(phi, y, prior="flat", beta=pf.Gamma(1e-4, 1e-4))
    noise = (1e-4 + rss / 2) / 1e-4
    assert fit.cov.values == pytest.approx(noise * np.linalg.inv(phi.T @ phi), rel=1e-7)


def test_only_directions_without_data_inherit_a_heavy_prior():
    phi = np.column_stack([np.arange(1.0, 9), np.zeros(8)])
    fit = pf.fit(phi, phi[:, 0], alpha=pf.Gamma(0.4, 1), sigma=1.0)
    assert np.isfinite(fit.summary()["sd"].values[:2]).tolist() == [True, False]
    assert np.isfinite(fit.predict(phi).sd).all()


@pytest.mark.parametrize(
    ("options", "n"),
    [
        ({"prior": "flat", "sigma": pf.Jeffreys()}, 2),
        ({"prior": "flat", "sigma": pf.HalfFlat()}, 3),
        ({"alpha": 1.0, "sigma": pf.Jeffreys()}, 2),
        ({"prior": "flat", "sigma": 1.0}, 1),
        ({"alpha": pf.Jeffreys()}, 6),
        ({"sigma": "err", "errors": "scatter", "beta": pf.Jeffreys()}, 6),
    ],
)
def test_improper_posteriors_are_refused(line, options, n):
    with pytest.raises(pf.InputError, match="improper"):
        pf.fit("y ~ x", pd.DataFrame(line).tail(n), **options)


def test_bands_on_a_plateau():
    """Two points and two weights leave σ free over sixty orders of magnitude."""
    phi, y = simulated(2, 2)
    fit = pf.fit(phi, y, alpha=0.1)
    prior, b = on_sd(noise_prior(fit).hyperprior), grid(-40, 160, 0.1)
    signal, along = np.linalg.eigh(phi @ phi.T / 0.1)
    variances = signal + np.exp(-b)[:, None]
    weight = np.exp(prior(b) + stats.norm.logpdf(y @ along, 0, np.sqrt(variances)).sum(1))
    kept = np.exp(-b)[:, None] / variances  # The share of y that the fit leaves as residual.
    offset = -(kept * (y @ along)) @ along[0]
    sd = np.sqrt((kept * signal) @ along[0] ** 2)
    for prob in (0.7, 0.8, 0.9, 0.99):
        edge = fit.predict(phi[:1], prob=prob).curve_upper.item() - y[0]
        below = np.average(stats.norm.cdf(edge, offset, sd), weights=weight)
        assert below == pytest.approx((1 + prob) / 2, abs=1e-7)

"""w_N, V_N and the evidence against 60-digit arithmetic."""

import mpmath as mp
import numpy as np
import pytest

import plumbfit as pf
from tests.analytic.reference import sixty_digits


def assert_exact(fit, reference):
    mean, cov, log_evidence = reference
    sd = np.sqrt(np.diag(cov))
    assert np.abs((fit.mean.values - mean) / sd).max() < 1e-8
    assert np.abs((fit.cov.values - cov) / np.outer(sd, sd)).max() < 1e-8
    assert fit.summary()["sd"].values == pytest.approx(sd, rel=1e-8)
    assert fit.log_evidence == pytest.approx(log_evidence, abs=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n", "d"), [(25, 5), (5, 5), (4, 9)])
@pytest.mark.parametrize("decades", [0, 10])
@pytest.mark.parametrize("prior", ["alpha", "correlated"])
def test_random_problems(seed, n, d, decades, prior):
    rng = np.random.default_rng(seed)
    scales = rng.permutation(np.logspace(-decades / 2, decades / 2, d))
    phi = (rng.normal(size=(n, d)) + rng.normal(size=(n, 1))) * scales
    err = rng.uniform(0.1, 2, n)
    y = phi @ (rng.normal(size=d) / scales) + err * rng.normal(size=n)
    if prior == "alpha":
        w0, v0, options = np.zeros(d), np.eye(d) * 4, {"alpha": 0.25}
    else:
        root = rng.normal(size=(d, 2 * d))
        w0, v0 = rng.normal(size=d) / scales, root @ root.T
        options = {"prior": pf.Normal(w0, cov=v0)}
    assert_exact(pf.fit(phi, y, sigma=err, **options), sixty_digits(phi, y, err, w0, v0))


def test_collinear_columns():
    rng = np.random.default_rng(0)
    x = rng.integers(-9, 9, size=(12, 2)).astype(float)
    phi = np.column_stack([x, x[:, 0], x[:, 0] - 2 * x[:, 1], np.zeros(12)])
    y = x @ [1, 2] + rng.normal(size=12)
    reference = sixty_digits(phi, y, np.full(12, 0.5), np.zeros(5), np.eye(5) * 1024)
    assert_exact(pf.fit(phi, y, alpha=1 / 1024, sigma=0.5), reference)


@pytest.mark.parametrize(("start", "degree"), [(0, 9), (2000, 2), (2000, 4), (-3, 6)])
@pytest.mark.parametrize("sd", [1.0, 1e6])
@pytest.mark.parametrize("intercept", [1, 0])
def test_powers_keep_the_prior_on_the_weights_as_named(start, degree, sd, intercept):
    rng = np.random.default_rng(degree)
    x = start + np.arange(16) / 2
    y = np.sin(x) + 0.1 * rng.normal(size=16)
    with mp.workdps(60):
        phi = [[mp.mpf(v) ** k for k in range(1 - intercept, degree + 1)] for v in x]
    d = degree + intercept
    reference = sixty_digits(phi, y, np.full(16, 0.125), np.zeros(d), np.eye(d) * sd**2)
    formula = f"y ~ {intercept} + powers(x, {degree})"
    assert_exact(pf.fit(formula, {"x": x, "y": y}, sigma=0.125, prior=pf.Normal(sd=sd)), reference)


def test_weak_prior_is_the_stated_one(line):
    x, y, err = (np.array(line[name]) for name in ("x", "y", "err"))
    phi, constant = np.column_stack([np.ones(6), x]), y.mean()
    v0 = 6 * 100 * (y.var() + np.mean(err**2)) * np.linalg.inv(phi.T @ phi)
    reference = sixty_digits(phi, y, err, [constant, 0], (v0 + v0.T) / 2)
    assert_exact(pf.fit("y ~ x", line, sigma="err"), reference)


def test_a_flat_term_is_the_limit_of_a_wide_one(line):
    flat, wide = (
        pf.fit("y ~ x", line, sigma=0.3, prior=pf.Normal({"x": 1}, sd={"Intercept": sd, "x": 0.1}))
        for sd in (np.inf, 1e9)
    )
    assert flat.summary().values == pytest.approx(wide.summary().values, rel=1e-10)
    with pytest.raises(pf.InputError, match="improper prior"):
        _ = flat.log_evidence


@pytest.mark.parametrize(("start", "n"), [(2000, 3), (1e6, 1), (1e6, 30)])
def test_weights_that_would_cancel_are_refused(start, n):
    rows = {"x": start + np.linspace(0, 50, n), "y": np.sin(np.arange(n))}
    with pytest.raises(pf.InputError, match="Centre and scale x"):
        pf.fit("y ~ powers(x, 8)", rows, alpha=1e4, sigma=0.1)


@pytest.mark.parametrize("options", [{"nu": 4}, {"log_sigma": "x"}])
def test_a_sampled_fit_whose_weights_would_cancel_is_refused_too(options):
    rows = {"x": 1e6 + np.linspace(0, 50, 30), "y": np.sin(np.arange(30))}
    with pytest.raises(pf.InputError, match="more than double precision"):
        pf.fit("y ~ powers(x, 8)", rows, alpha=1.0, **options)

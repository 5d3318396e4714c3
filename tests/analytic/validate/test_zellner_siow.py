"""The evidence that `compare`, `sweep` and `average` use where no prior was given."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp

import plumbfit as pf

X = np.linspace(0, 1, 10)


def sinusoid(rng):
    return pd.DataFrame({"x": X, "y": np.sin(2 * np.pi * X) + rng.normal(0, 0.3, 10)})


def bayes_factor(r_squared, n, k):
    """Against the constant, under Jeffreys' priors: Liang et al. (2008), equation 6."""

    def integrand(u):
        g = np.exp(u)
        log_ratio = (n - 1 - k) * np.log1p(g) - (n - 1) * np.log1p(g * (1 - r_squared))
        return g * stats.invgamma.pdf(g, 0.5, scale=n / 2) * np.exp(log_ratio / 2)

    return integrate.quad(integrand, -10, 40, limit=200)[0]


def test_bayes_factors_are_the_published_ones():
    """Our noise prior and the constant's are proper, and so only nearly those."""
    data = sinusoid(np.random.default_rng(0))
    table = pf.sweep("y ~ powers(x, {})", range(8), data)
    for k in range(1, 8):
        rss = np.polyfit(X, data.y, k, full=True)[1].item()
        expected = np.log(bayes_factor(1 - rss / (10 * data.y.var(ddof=0)), 10, k))
        assert table.log_evidence[k] - table.log_evidence[0] == pytest.approx(expected, abs=0.06)
    assert "Zellner–Siow" in table.attrs["notes"][-1]
    assert set(table.evidence_prior) == {"Zellner–Siow"}


def test_the_cubic_usually_wins():
    rng = np.random.default_rng(0)
    tables = (pf.sweep("y ~ powers(x, {})", range(10), sinusoid(rng)) for _ in range(20))
    winners = [table.probability.idxmax() for table in tables]
    assert winners.count(3) >= stats.binom.ppf(0.001, 20, 156 / 200)


def dense(phi, y, variances, log_prior, constant_sd, width):
    """The Gaussian density of y on an even grid of log g, for each line of `variances`."""
    n, u, logs = len(y), np.arange(-8, 45, 0.25), []
    columns, centred = (phi - phi.mean(axis=0), y - y.mean()) if constant_sd else (phi, y)
    for variance in variances:
        hat = np.median(variance) * columns @ np.linalg.pinv(columns)
        lower = np.linalg.cholesky(np.diag(variance) + constant_sd**2)
        values, vectors = np.linalg.eigh(np.linalg.solve(lower, np.linalg.solve(lower, hat).T))
        values[: n - phi.shape[1]] = 0
        scales, z = 1 + np.exp(u)[:, None] * values, np.linalg.solve(lower, centred) @ vectors
        at_g = stats.norm.logpdf(z, 0, np.sqrt(scales)).sum(1) - np.log(np.diag(lower)).sum()
        prior = stats.invgamma.logpdf(np.exp(u), 0.5, scale=n * width**2 / 2) + u + np.log(0.25)
        logs.append(logsumexp(at_g + prior))
    return logsumexp(np.array(logs) + log_prior)


@pytest.mark.parametrize("errors", ["absolute", "relative", "scatter"])
def test_every_constant_agrees_with_the_dense_formula(errors):
    rng = np.random.default_rng(1)
    data = sinusoid(rng).assign(err=[0.1, 0.5, 0.2, 0.3, 0.3, 0.15, 0.4, 0.3, 0.45, 0.25])
    y, err, log_sigma = data.y.values, data.err.values, np.arange(-25, 6, 0.1)
    sigma, known = np.exp(log_sigma), np.mean(err**2) * (errors != "relative")
    models = {
        "y ~ x": X[:, None],
        "y ~ powers(x, 3)": np.vander(X, 4)[:, :3],
        "y ~ 0 + I(x - 0.4)": X[:, None] - 0.4,
    }
    table = pf.compare(list(models), data, sigma="err", errors=errors)
    wide = {}
    for formula, phi in models.items():
        centred = "0 +" not in formula
        s = np.sqrt(y.var() + known)
        centre = np.log(s / np.sqrt(np.mean(err**2)))
        variances, log_prior = {
            "absolute": ([err**2], -np.log(0.1)),
            "relative": (
                np.outer(sigma[200:], err) ** 2,
                stats.norm.logpdf(log_sigma[200:], centre, 10),
            ),
            "scatter": (
                np.add.outer(sigma**2, err**2),
                stats.halfnorm.logpdf(sigma, 0, 5 * s) + log_sigma,
            ),
        }[errors]
        given = phi, y, variances, log_prior + np.log(0.1), np.hypot(s, y.mean()) * centred
        assert table.log_evidence[formula] == pytest.approx(dense(*given, 1), abs=1e-6)
        wide[formula] = dense(*given, 10)
    expected = np.exp(pd.Series(wide) - logsumexp(list(wide.values())))
    assert table.if_wider[expected.index].values == pytest.approx(expected.values, abs=1e-6)


def test_it_depends_only_on_the_curves_that_a_model_can_make():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(np.arange(4), 5), "y": 1e3 + rng.normal(size=20)})
    same = ["y ~ C(g)", "y ~ 0 + C(g)", "y ~ powers(g, 3)", "y ~ C(g) + I(g > 1)"]
    assert np.ptp(pf.compare(same, data).log_evidence) < 1e-6
    scaled = pf.compare(same[:1], data.eval("y = 1e9 * y")).log_evidence.item()
    assert scaled + 20 * np.log(1e9) == pytest.approx(
        pf.compare(same[:1], data).log_evidence.item()
    )


def test_a_prior_that_was_given_is_kept_and_an_average_agrees():
    data = sinusoid(np.random.default_rng(0))
    fits = {"default": pf.fit("y ~ powers(x, 3)", data), "own": pf.fit("y ~ x", data, prior="weak")}
    table, pooled = pf.compare(fits), pf.average(fits, weights="evidence")
    assert table.log_evidence["own"] == fits["own"].log_evidence
    assert table.evidence_prior.to_dict() == {"default": "Zellner–Siow", "own": "as given"}
    assert pooled.weights.to_dict() == pytest.approx(table.probability.to_dict())
    assert "Zellner–Siow" in repr(pooled)


def test_precise_rows_do_not_decide():
    x, z = np.arange(20.0), np.random.default_rng(0).normal(size=20)
    found = []
    for ratio in (1e2, 1e4, 1e6):
        err = np.where(np.isin(x, [3, 15]), 1 / ratio, 1.0)
        data = {"x": x, "y": 2 + 0.5 * x + 0.04 * (x - 10) ** 2 + err * z, "err": err}
        table = pf.compare(["y ~ x", "y ~ powers(x, 2)"], data, sigma="err")
        found.append(table.log_evidence["y ~ powers(x, 2)"] - table.log_evidence["y ~ x"])
    assert np.ptp(found) < 0.1 < 3 < min(found)


@pytest.mark.parametrize("start", [0, 100, 10_000])
def test_a_line_through_the_origin_wins_when_it_is_true(start):
    x = start + np.arange(20.0)
    data = {"x": x, "y": 2 * x + np.random.default_rng(0).normal(size=20)}
    assert pf.compare(["y ~ x", "y ~ 0 + x"], data).probability["y ~ 0 + x"] > 0.8

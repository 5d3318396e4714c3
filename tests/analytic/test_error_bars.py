"""Relative errors and intrinsic scatter on real data, against classical answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import plumbfit as pf


@pytest.fixture(scope="module")
def hogg(shared_data):
    table = pd.read_csv(shared_data / "hogg" / "table1.csv")
    return "y ~ x", table.rename(columns={"sigma_y": "err"})


@pytest.fixture(scope="module")
def supernovae(shared_data):
    table = pd.read_csv(shared_data / "real" / "union21.csv")
    return "y ~ powers(x, 2)", pd.DataFrame(
        {"x": table["z"], "y": table["mu"] - 5 * np.log10(table["z"]), "err": table["mu_err"]}
    )


def weighted(table, degree, variance):
    """The weights, χ² and log det of the information, by weighted least squares."""
    phi = np.vander(table["x"], degree + 1, increasing=True) / np.sqrt(variance.to_numpy())[:, None]
    w, (chi2,), *_ = np.linalg.lstsq(phi, table["y"] / np.sqrt(variance))
    return w, chi2, np.linalg.slogdet(phi.T @ phi)[1]


@pytest.mark.parametrize("name", ["hogg", "supernovae"])
def test_relative_errors_are_scaled_by_the_reduced_chi_square(name, request):
    formula, table = request.getfixturevalue(name)
    fit = pf.fit(formula, table, sigma="err", errors="relative", prior="flat", beta=pf.Jeffreys())
    w, chi2, _ = weighted(table, len(fit.terms) - 1, table["err"] ** 2)
    assert fit.mean.to_numpy() == pytest.approx(w, rel=1e-9)
    assert fit.summary().loc["beta", "mean"] == pytest.approx((len(table) - len(w)) / chi2, 1e-7)


def test_the_scatter_of_hoggs_points_is_near_its_restricted_likelihood_estimate(hogg):
    formula, table = hogg

    def deviance(scatter):
        variance = table["err"] ** 2 + scatter**2
        return sum(weighted(table, 1, variance)[1:]) + np.log(variance).sum()

    best = optimize.minimize_scalar(deviance, bounds=(1, 500)).x
    sigma = pf.fit(formula, table, sigma="err", errors="scatter").summary().loc["sigma"]
    assert abs(sigma["mean"] - best) < 0.5 * sigma["sd"]


def test_supernovae_need_no_more_scatter_than_their_error_bars_hold(supernovae):
    scatter, plain = (pf.fit(*supernovae, sigma="err", errors=e) for e in ("scatter", "absolute"))
    assert scatter.summary().loc["sigma", "upper"] < 0.5 * supernovae[1]["err"].median()
    assert scatter.log_evidence < plain.log_evidence
    assert (np.abs(scatter.mean - plain.mean) < 0.2 * np.sqrt(np.diag(plain.cov))).all()

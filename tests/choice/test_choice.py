import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.linear_model import Ridge, RidgeCV

import plumbfit as pf

FORMULAS = ["y ~ x", "y ~ powers(x, 3)", "y ~ powers(x, 5)"]


def sinusoid(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, n)
    return pd.DataFrame({"x": x, "y": np.sin(2 * np.pi * x) + 0.3 * rng.standard_normal(n)})


@pytest.fixture
def data():
    return sinusoid(30, 0)


def test_the_table_agrees_with_arviz(data):
    import arviz as az

    ours = pf.compare(FORMULAS, data)
    theirs = az.compare({f: pf.fit(f, data).loo() for f in FORMULAS}, round_to="none")
    assert list(ours.index) == list(theirs.index)
    theirs["dse"] *= np.sqrt(
        30 / 29
    )  # ArviZ divides this variance by N, and that of `se` by N - 1.
    columns = ["elpd", "se", "elpd_diff", "dse", "p"]
    assert_allclose(ours[columns], theirs[columns], atol=1e-10)
    assert_allclose(ours.weight, theirs.weight, atol=0.01)


def test_probabilities_and_how_the_prior_moves_them(data):
    table = pf.compare(FORMULAS, data, alpha=0.01, beta=11.1, by="evidence")
    assert table.log_evidence.is_monotonic_decreasing
    for column, alpha in {"probability": 1e-2, "if_wider": 1e-4, "if_narrower": 1.0}.items():
        designs = (np.vander(data.x, degree + 1) for degree in (1, 3, 5))
        covariances = (phi @ phi.T / alpha + np.eye(30) / 11.1 for phi in designs)
        evidence = [stats.multivariate_normal.logpdf(data.y, cov=cov) for cov in covariances]
        assert_allclose(table[column][FORMULAS], special.softmax(evidence), rtol=1e-6)


def test_formulas_fits_keywords_and_matrices_mix(data):
    models = {
        "formula": "y ~ powers(x, 3)",
        "fit": pf.fit(np.vander(data.x, 4, True), data.y),
        "flat": {"formula": "y ~ powers(x, 3)", "prior": "flat"},
    }
    table = pf.compare(models, data)
    assert table.elpd["fit"] == pytest.approx(table.elpd["formula"])
    assert_allclose(table.probability[list(models)], [0.5, 0.5, np.nan])
    assert "flat" in table.note["flat"]
    matrices = pf.compare([np.vander(data.x, 2), np.vander(data.x, 4)], data.y)
    assert list(matrices.index) == ["model 1", "model 0"]
    fits = [pf.fit("y ~ x", data), pf.fit("y ~ x", data, prior="shrink"), pf.fit("y ~ x", data)]
    assert set(pf.compare(fits).index) == {"y ~ x", "y ~ x, prior='shrink'", "y ~ x (2)"}


def test_a_model_that_cannot_predict_a_row_comes_last(data):
    data["group"] = ["a"] * 29 + ["b"]
    table = pf.compare(["y ~ x + group", "y ~ 1"], data, prior="flat")
    assert table.elpd.iloc[-1] == -np.inf
    assert table.weight.sum() == pytest.approx(1)
    assert "improper" in table.note["y ~ x + group"]


def test_a_row_that_one_model_lacks_is_left_out_of_all(data):
    data["z"], err = data.x.where(data.index != 4) ** 2, np.linspace(0.2, 0.4, 30)
    table = pf.compare(["y ~ x", "y ~ x + z"], data, sigma=err)
    alone = pf.fit("y ~ x", data.drop(4), sigma=np.delete(err, 4))
    assert table.elpd["y ~ x"] == pytest.approx(alone.loo().elpd)
    assert table.attrs["n"] == 29
    assert any("Left out 1 row" in note for note in table.attrs["notes"])


def test_a_file_is_read_once(data, tmp_path, monkeypatch):
    from plumbfit.choice import candidates

    path = tmp_path / "data.csv"
    data.to_csv(path, index=False, sep=";")

    def fit_without_the_file(*args, **kwargs):
        path.unlink(missing_ok=True)
        return pf.fit(*args, **kwargs)

    expected = pf.compare(FORMULAS, data)
    monkeypatch.setattr(candidates, "fit", fit_without_the_file)
    assert_allclose(pf.compare(FORMULAS, path, sep=";").elpd, expected.elpd)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: pf.compare([pf.fit("y ~ x", d), pf.fit("y ~ x", d[1:])]), "30 and 29 rows"),
        (lambda d: pf.compare([pf.fit("y ~ x", d), pf.fit("y ~ x", d[::-1])]), "same response"),
        (lambda d: pf.compare(["y ~ x", "exp(y) ~ x"], d), r"exp\(y\)"),
        (lambda d: pf.compare(["y ~ x", "y ~ w"], d), "'y ~ w'.*no column"),
        (lambda d: pf.compare(FORMULAS), "needs data"),
        (lambda d: pf.compare([pf.fit("y ~ x", d)], d), "already"),
        (lambda d: pf.compare("y ~ x", d), "list"),
        (lambda d: pf.compare([], d), "no models"),
        (lambda d: pf.compare(FORMULAS, d, by="aic"), "by="),
        (lambda d: pf.compare(FORMULAS, d, priors="flat"), "priors="),
        (lambda d: pf.sweep("y ~ x", range(3), d), "{}"),
        (lambda d: pf.validation_curve("y ~ x", d, [0, 1]), "positive"),
        (lambda d: pf.validation_curve("y ~ x", d, nu=4), "nu="),
        (lambda d: pf.validation_curve("y ~ x", d, beta=1), "no beta="),
        (lambda d: pf.validation_curve("y ~ x", d, prior="ard"), "no prior='ard'"),
        (lambda d: pf.validation_curve("y ~ x", d, prior="flat"), "prior is flat"),
        (lambda d: pf.validation_curve("y ~ x", d, sigma=d.x + 1, errors="scatter"), "scatter"),
        (lambda d: pf.average(FORMULAS, d, weights="evidence", prior="flat"), "no evidence"),
        (lambda d: pf.average(FORMULAS, d, weights=[1, 2]), "3 numbers"),
        (lambda d: pf.split(d, 0.5, 0.5), "less than 1"),
        (lambda d: pf.split(d[:2]), "none to train"),
        (lambda d: pf.split((d.x, d.y[1:])), "one length"),
    ],
)
def test_refusals(data, call, message):
    with pytest.raises(pf.InputError, match=message):
        call(data)


def test_a_sweep_of_the_prml_sinusoid(shared_data):
    test = sinusoid(100, 1).rename(columns={"y": "t"})
    table = pf.sweep(
        "t ~ powers(x, {})", range(10), shared_data / "prml/curvefitting.csv", test=test
    )
    assert table.weights.tolist() == list(range(1, 11))
    assert table.ml_train_rms.is_monotonic_decreasing
    assert table.ml_train_rms[9] < 1e-12
    assert table.ml_test_rms[9] > 1.3 * table.ml_test_rms[3]
    assert table.loo_rms.loc[3:8].is_monotonic_increasing
    assert table.attrs["best"] == 3


def test_the_validation_curve_matches_ridge(data):
    lambdas, test = np.geomspace(1e-7, 10, 9), sinusoid(20, 2)
    table = pf.validation_curve("y ~ powers(x, 6)", data, lambdas, test=test)
    phi, new = np.vander(data.x, 7), np.vander(test.x, 7)
    theirs = RidgeCV(lambdas, fit_intercept=False, store_cv_results=True).fit(phi, data.y)
    assert_allclose(table.loo_rms, np.sqrt(theirs.cv_results_.mean(axis=0)), rtol=1e-6)
    assert table.attrs["best"] == theirs.alpha_
    ridge = Ridge(lambdas[4], fit_intercept=False).fit(phi, data.y)
    assert table.test_rms.iloc[4] == pytest.approx(
        np.sqrt(np.mean((ridge.predict(new) - test.y) ** 2))
    )


def test_the_default_curve_runs_from_least_squares_to_a_constant(data):
    table = pf.validation_curve("y ~ powers(x, 3)", data, prior="shrink")
    assert_allclose(table.effective.iloc[[0, -1]], [4, 1], atol=0.03)
    assert table.train_rms.iloc[-1] == pytest.approx(data.y.std(ddof=0), rel=0.01)


@pytest.mark.parametrize("weights", ["stacking", "evidence", [1, 2, 0]])
def test_an_average_predicts_as_a_mixture(data, weights):
    pooled, new = pf.average(FORMULAS, data, weights=weights), {"x": [0.1, 0.5, 1.2]}
    found, share = pooled.predict(new, prob=0.9), pooled.weights.to_numpy()
    each = [fit.predict(new) for fit in pooled.fits.values()]
    assert_allclose(found["mean"], share @ [p["mean"] for p in each])
    assert_allclose(
        found.sd**2, share @ [p.sd**2 + p["mean"] ** 2 for p in each] - found["mean"] ** 2
    )
    assert_allclose(found.sd**2, found.curve_sd**2 + found.noise_sd**2)
    for name, of, above in (("upper", "reading", 0.05), ("curve_lower", "curve", 0.95)):
        tails = [fit.exceedance(found[name], new, of=of) for fit in pooled.fits.values()]
        assert_allclose(share @ tails, above, atol=1e-8)


def test_an_average_with_error_bars_gives_the_curve_without_new_ones(line):
    found = pf.average(["y ~ x", "y ~ powers(x, 2)"], line, sigma="err", weights=[1, 1]).predict(
        {"x": [7.0]}
    )
    assert np.isnan(found.lower).all()
    assert found.curve_lower < found["mean"] < found.curve_upper


def test_a_split_holds_each_row_once(data):
    parts = pf.split(data, 0.2, 0.1, seed=3)
    assert [len(part) for part in parts] == [21, 6, 3]
    pd.testing.assert_frame_equal(pd.concat(parts).sort_index(), data)
    assert parts.test.equals(pf.split(data, 0.2, 0.1, seed=3).test)
    assert not parts.test.equals(pf.split(data, 0.2, 0.1, seed=4).test)
    assert list(pf.split(data, 0, 0.1, shuffle=False).test.index) == [27, 28, 29]
    train, _, test = pf.split((np.vander(data.x, 4, True), data.y), 0.2, 0.1, seed=3)
    by_table = pf.fit("y ~ powers(x, 3)", parts.train).score(parts.test)
    assert pf.fit(*train).score(*test).elpd == pytest.approx(by_table.elpd)


def test_the_parts_of_a_file_hold_numbers(data, tmp_path):
    data.assign(remark="fine").to_csv(tmp_path / "data.csv", index=False, sep=";", decimal=",")
    train = pf.split(tmp_path / "data.csv").train
    assert_allclose(train[["x", "y"]], pf.split(data).train)
    assert set(train.remark) == {"fine"}


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_weights_by_name_go_to_the_models_of_those_names(kind, line):
    models = {"slope": "y ~ x", "level": "y ~ 1"}
    pooled = pf.average(models, line, weights=kind({"level": 1.0, "slope": 3.0}))
    assert pooled.weights.to_dict() == {"slope": 0.75, "level": 0.25}
    with pytest.raises(pf.InputError, match="name each of the models"):
        pf.average(models, line, weights=kind({"level": 1.0, "curve": 3.0}))

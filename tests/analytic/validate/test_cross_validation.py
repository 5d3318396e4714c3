from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plumbfit as pf
from plumbfit.analytic import solve
from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.validate import held_out as held_out_module
from plumbfit.analytic.validate.leave_one_out import leave_one_out
from tests.analytic.validate.brute_force import cross_validate, refit

KNOWN = {
    "alpha and beta": {"alpha": 0.01, "beta": 9.0},
    "flat": {"prior": "flat", "sigma": 0.3},
    "error bars": {"sigma": "err"},
    "shrink": {"prior": "shrink", "alpha": 2.0, "sigma": "err"},
    "scatter": {"sigma": "err", "errors": "scatter", "beta": 4.0},
    "partly flat": {"prior": pf.Normal(1, sd=[np.inf, 2, 0.1]), "sigma": 0.3},
}
UNKNOWN = {
    "default": {},
    "jeffreys": {"prior": "flat", "sigma": pf.Jeffreys()},
    "alpha": {"alpha": pf.Gamma(2, 1), "sigma": "err"},
    "both": {"alpha": pf.Gamma(2, 1), "beta": pf.Gamma(2, 0.1)},
    "shrink": {"prior": "shrink"},
    "relative": {"sigma": "err", "errors": "relative"},
    "scatter": {"sigma": "err", "errors": "scatter"},
    "shrink and scatter": {"prior": "shrink", "sigma": "err", "errors": "scatter"},
}
FAMILIES = [pytest.param(o, 1e-8, id=f"known {name}") for name, o in KNOWN.items()]
FAMILIES += [pytest.param(o, 1e-5, id=f"unknown {name}") for name, o in UNKNOWN.items()]


def awkward(n=14, outlier=40.0):
    """A line with a gross outlier in row 3 and a point of high leverage in the last row."""
    rng = np.random.default_rng(1)
    x, err = np.r_[rng.uniform(0, 4, n - 1), 12.0], rng.uniform(0.2, 0.4, n)
    y = 1 + 2 * x + err * rng.standard_normal(n)
    y[3] += outlier
    return pd.DataFrame({"x": x, "z": rng.standard_normal(n), "y": y, "err": err})


def lines(result):
    return np.array([result.elpd_i, result.pit, result.residual])


@pytest.mark.parametrize(("options", "tolerance"), FAMILIES)
def test_loo_and_kfold_match_refits(options, tolerance):
    fit = pf.fit("y ~ x + z", awkward(), **options)
    loo, kfold, some = fit.loo(), fit.kfold(3, seed=1), [0, 3, 7, 13]
    grid = {"b": (-16, 40, 0.15)} if options.get("errors") == "scatter" else {"b": (-16, 12, 0.15)}
    expected = cross_validate(fit, np.arange(fit.n), some, **grid)
    assert_allclose(lines(loo)[:, some], expected[:, some], atol=tolerance, rtol=0)
    expected = cross_validate(fit, kfold.fold.values, **grid)
    assert_allclose(lines(kfold), expected, atol=tolerance, rtol=0)
    fitted = refit(fit, slice(None), slice(None), **grid)[0].sum()
    assert loo.elpd + loo.p == pytest.approx(fitted, abs=10 * tolerance)
    assert kfold.elpd + kfold.p == pytest.approx(fitted, abs=10 * tolerance)


def test_a_far_point():
    data = {"x": [0, 1, 2, 3, 4, 20], "y": [1.1, 2.9, 5.2, 6.8, 9.1, 36]}
    loo = pf.fit("y ~ x", data, sigma=0.3, prior=pf.Normal(0, sd=10)).loo()
    assert loo.elpd == pytest.approx(-9.958, abs=5e-4)
    assert loo.method == "exact"
    assert "exact" in str(loo)


@pytest.mark.parametrize("name", ["default", "both", "shrink", "scatter"])
def test_many_rows_with_an_outlier_that_moves_the_noise_off_the_grid(name):
    fit = pf.fit("y ~ x + z", awkward(700, outlier=300.0), **UNKNOWN[name])
    some, grid = [0, 3, 699], {"a": (-12, 16, 0.4), "b": (-8, 40 if name == "scatter" else 4, 0.04)}
    expected = cross_validate(fit, np.arange(fit.n), some, **grid)
    assert_allclose(lines(fit.loo())[:, some], expected[:, some], atol=1e-5, rtol=0)
    fitted = refit(fit, slice(None), some, **grid)[0]
    assert_allclose(fit.loo_terms.fitted_log_density[some], fitted, atol=1e-5, rtol=0)


@pytest.mark.parametrize("options", [{}, {"prior": "shrink"}])
def test_few_nodes_serve_most_of_many_rows(options):
    rng = np.random.default_rng(2)
    phi = np.column_stack([np.ones(6000), rng.standard_normal((6000, 3))])
    fit = pf.fit(phi, phi @ [1, 0.1, 0, 2] + rng.standard_t(5, 6000), **options)
    loo, rows = fit.loo(), fit.problem.rows
    for i in np.argsort(loo.elpd_i.values)[[0, 5, 50, 500, 5000]]:
        others = solve(fit.problem.on(rows[np.arange(6000) != i]))
        assert loo.elpd_i[i] == pytest.approx(fit.log_evidence - others.log_evidence, abs=1e-6)


@pytest.mark.parametrize("shape", [(8, 20), (8, 8), (8, 7), (8, 6)])
@pytest.mark.parametrize("options", [{}, {"alpha": 1.0, "beta": 1e10}, {"alpha": pf.Gamma(2, 1)}])
def test_few_rows_for_the_weights_match_the_ratio_of_evidences(shape, options):
    rng = np.random.default_rng(3)
    phi = np.column_stack([np.ones(shape[0]), rng.standard_normal(shape)[:, 1:]])
    fit = pf.fit(phi, phi @ rng.standard_normal(shape[1]), **options)
    y = fit.problem.rows.y + 1e-5 * rng.standard_normal(8)
    fit = pf.fit(phi, y, **options)
    others = [fit.problem.on(fit.problem.rows[np.arange(8) != i]) for i in range(8)]
    expected = [fit.log_evidence - solve(problem).log_evidence for problem in others]
    assert_allclose(fit.loo().elpd_i, expected, atol=1e-5)


def test_the_level_row_after_an_update_is_not_orthogonal_to_the_rest():
    data = awkward(outlier=0.0)
    fit = pf.fit("y ~ x + z", data[:5], prior="shrink", alpha=1.0, sigma=3.0).update(data[5:])
    assert_allclose(lines(fit.loo()), cross_validate(fit, np.arange(fit.n)), atol=1e-10)


def test_a_row_that_only_the_prior_can_predict():
    data = awkward(outlier=0.0).assign(group=["a"] * 7 + ["b"] * 6 + ["c"])
    fit = pf.fit("y ~ x + group", data, prior=pf.Normal(0, sd=1e4), sigma=0.3)
    assert_allclose(lines(fit.loo()), cross_validate(fit, np.arange(fit.n)), atol=1e-8)


def test_a_row_that_leaves_the_posterior_improper_is_named():
    data = awkward(outlier=0.0).assign(group=["a"] * 7 + ["b"] * 6 + ["c"])
    fit = pf.fit("y ~ x + group", data.set_axis(range(100, 114)), prior="flat")
    loo = fit.loo()
    assert np.isfinite(loo.elpd_i).values.tolist() == [True] * 13 + [False]
    assert loo.elpd == fit.kfold(2).elpd == -np.inf
    assert loo.warning
    assert "113" in str(loo)
    assert "improper" in str(loo)


def test_too_few_rows_to_bound_the_noise():
    fit = pf.fit("y ~ x", {"x": [0, 1, 2], "y": [0, 1, 3]}, prior="flat", sigma=pf.Jeffreys())
    assert np.isneginf(fit.loo().elpd_i).all()


def test_a_perfect_fit_and_collinear_columns(line):
    perfect = pf.fit("y ~ x", {"x": np.arange(9.0), "y": 1 + 2 * np.arange(9.0)}, prior="flat")
    assert perfect.loo().elpd > 200
    assert np.abs(perfect.kfold(3).residual).max() < 1e-12
    collinear = pf.fit("y ~ x + I(2 * x)", line, alpha=0.1)
    expected = cross_validate(collinear, np.arange(6), b=(-16, 20, 0.1))
    assert_allclose(lines(collinear.loo()), expected, atol=1e-5)


def test_leverage_and_pit_are_those_of_studentised_residuals():
    import statsmodels.api as sm

    data = awkward(outlier=1.0)
    loo = pf.fit("y ~ x + z", data, prior="flat", sigma=pf.Jeffreys()).loo()
    influence = sm.OLS(data.y, sm.add_constant(data[["x", "z"]])).fit().get_influence()
    assert_allclose(loo.leverage, influence.hat_matrix_diag, atol=1e-9)
    assert_allclose(loo.residual, influence.resid_press, atol=1e-9)
    assert_allclose(loo.pit, stats.t.cdf(influence.resid_studentized_external, 10), atol=1e-6)


def test_some_rows_alone_even_of_a_sample():
    fit = pf.fit("y ~ x + z", awkward(60))
    which, whole = np.array([50, 3, 8]), np.array(fit.loo_terms)
    assert_allclose(leave_one_out(fit.posterior, which), whole[:, which])
    sample = solve(replace(fit.problem, rows=fit.problem.rows[which]))
    pit = leave_one_out(sample, np.arange(3)).pit
    assert_allclose(pit, [whole[1, 50], np.nan, whole[1, 8]])


def test_kinds_of_folds():
    fit = pf.fit("y ~ x", awkward(), sigma=0.3)
    assert fit.kfold(3, shuffle=False).fold.values.tolist() == [0] * 5 + [1] * 5 + [2] * 4
    assert fit.kfold(4, seed=1).elpd == fit.kfold(4, seed=1).elpd != fit.kfold(4, seed=2).elpd
    assert fit.kfold(14).elpd == pytest.approx(fit.loo().elpd)
    groups = np.array(list("abcabcabcabcab"))
    assert_allclose(lines(fit.kfold(groups)), cross_validate(fit, groups), atol=1e-8)


def test_a_column_of_labels_follows_its_index_past_rows_left_out():
    data = awkward().assign(site=list("aabbccddaabbcc"))
    data.loc[2, "x"] = np.nan
    fold = pf.fit("y ~ x", data).kfold(data.site[::-1]).fold
    assert "".join("abcd"[k] for k in fold.values) == "aabccddaabbcc"


@pytest.mark.parametrize("folds", [1, 15, 2.5, "x", [0, 1], ["a"] * 14, [None] + [0, 1] * 6 + [0]])
def test_bad_folds(folds):
    with pytest.raises(pf.InputError, match="folds="):
        pf.fit("y ~ x", awkward()).kfold(folds)


def test_a_fit_without_rows_says_how_to_give_them_back(line):
    fit = pf.fit("y ~ x", line)
    bare = replace(fit, problem=replace(fit.problem, rows=None))
    for method in (bare.loo, bare.kfold):
        with pytest.raises(pf.InputError, match="with_rows"):
            method()
    assert bare.score(line) == fit.score(line)


def test_score_is_that_of_students_t_however_far_out(monkeypatch):
    rng = np.random.default_rng(4)
    train, test = (
        rng.standard_normal(200),
        np.r_[rng.standard_normal(300), np.geomspace(3, 300, 300)],
    )
    fit = pf.fit(np.ones((200, 1)), train, prior="flat", sigma=pf.Jeffreys())
    refits = []
    integrate = Integrand.integrate
    monkeypatch.setattr(Integrand, "integrate", lambda *a: refits.append(a) or integrate(*a))
    score = fit.score(np.ones((600, 1)), test, prob=0.9)
    t = stats.t(199, train.mean(), train.std(ddof=1) * np.sqrt(1 + 1 / 200))
    assert score.elpd == pytest.approx(t.logpdf(test).sum(), abs=1e-4)
    assert score.rms == pytest.approx(np.sqrt(np.mean((test - train.mean()) ** 2)))
    assert score.coverage == np.mean(np.abs(t.cdf(test) - 0.5) < 0.45)
    assert 0 < len(refits) < 30


def test_arviz_compares_exact_results_with_its_own_psis():
    import arviz as az

    data = awkward(40, outlier=0.0)[:-1]
    fit = pf.fit("y ~ x", data)
    draws = fit.draw(500, seed=1, chains=4)["posterior"]
    w, sigma = draws["w"].values, draws["sigma"].values[..., None]
    pointwise = stats.norm.logpdf(data.y, w[..., :1] + w[..., 1:] * data.x.values, sigma)
    theirs = az.from_dict({"posterior": {"w": w}, "log_likelihood": {"y": pointwise}})
    results = {"exact": fit.loo(), "psis": az.loo(theirs, pointwise=True)}
    table = az.compare(results | {"flat": pf.fit("y ~ 1", data).loo()}, round_to="none")
    assert table.index[-1] == "flat"
    assert table.elpd["exact"] == pytest.approx(table.elpd["psis"], abs=0.3)
    folded = az.compare({"line": fit.kfold(5), "flat": pf.fit("y ~ 1", data).kfold(5)})
    assert list(folded.index) == ["line", "flat"]


@pytest.mark.parametrize(("n", "degree"), [(10, 9), (14, 13), (16, 15), (18, 15), (12, 20)])
def test_a_prior_that_tames_raw_powers_keeps_the_digits(n, degree):
    x = np.linspace(0, 1, n)
    phi, y = np.vander(x, degree + 1, True), np.sin(7 * x) + 0.3 * np.cos(90 * x)
    precision = np.linalg.inv(phi @ phi.T / 5e-3 + np.eye(n) / 11.1)
    diagonal = np.diag(precision)
    expected = stats.norm.logpdf(precision @ y / diagonal, scale=diagonal**-0.5)
    for model in ((phi, y), (f"y ~ powers(x, {degree})", {"x": x, "y": y})):
        loo = pf.fit(*model, alpha=5e-3, beta=11.1).loo()
        assert_allclose(loo.elpd_i, expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("options", [*KNOWN.values(), *UNKNOWN.values()][:-2])
def test_one_row_more_than_weights_matches_refits(options):
    fit = pf.fit("y ~ x + z", awkward(4, outlier=0.0), **options)
    refits = held_out_module.cross_validate(fit.problem, list(np.arange(4)[:, None]))
    assert_allclose(lines(fit.loo()), refits, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"prior": "shrink"}, {"alpha": 1.0, "beta": 1.0}])
def test_many_weights_and_one_row_more_match_refits(options):
    rng = np.random.default_rng(4)
    phi = np.column_stack([np.ones(40), rng.standard_normal((40, 38))])
    fit = pf.fit(phi, phi[:, 1] + rng.standard_normal(40), **options)
    some = np.arange(0, 40, 8)
    refits = np.array(held_out_module.cross_validate(fit.problem, list(some[:, None])))
    assert_allclose(lines(fit.loo())[:, some], refits[:, some], atol=1e-6)

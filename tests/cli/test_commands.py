"""What each command answers."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import plumbfit as pf
from tests.saving import cases
from tests.saving.version_1.make import FOLDER

LINE = ("line.csv", "y ~ x")
FLAT = (*LINE, "--sigma", "err", "--prior", "flat")


def test_fit_prints_the_posterior(run):
    ran = run("fit", *FLAT)
    assert (ran.status, ran.err) == (0, "")
    assert "1.959" in ran.out
    assert "0.103" in ran.out


def test_fit_as_json(run):
    found = run("fit", *FLAT, "--json").json
    assert (found["n"], found["terms"], found["log_evidence"]) == (6, ["Intercept", "x"], None)
    assert found["mean"] == pytest.approx([1.04407, 1.95887], abs=1e-5)
    assert found["sd"] == pytest.approx([0.16530, 0.10261], abs=1e-5)
    proper = run("fit", *LINE, "--sigma", "err", "--prior", "Normal(0, sd=10)", "--json").json
    assert proper["log_evidence"] == pytest.approx(-9.449977, abs=1e-6)


def test_a_moment_that_does_not_exist_is_null(run):
    Path("three.csv").write_text("x,y\n0,1\n1,3\n2,4\n")
    found = run("fit", "three.csv", "y ~ x", "--prior=flat", "--sigma=Jeffreys()", "--json").json
    assert found["sd"] == [None, None]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"alpha": "5e-3", "beta": "11.1"}, {"alpha": 5e-3, "beta": 11.1}),
        ({"alpha": "Gamma(2, rate=1)", "sigma": "0.3"}, {"alpha": pf.Gamma(2, 1), "sigma": 0.3}),
        ({"sigma": "LogNormal(-1, 2)"}, {"sigma": pf.LogNormal(-1, 2)}),
        ({"sigma": "`err`", "errors": "scatter"}, {"sigma": "err", "errors": "scatter"}),
        (
            {"prior": "Normal({'x': -2}, sd={Intercept: inf, x: 0.1})"},
            {"prior": pf.Normal({"x": -2}, sd={"Intercept": np.inf, "x": 0.1})},
        ),
        (
            {"prior": "Normal([1, 2], cov=[[2, -1], [-1, 1]])"},
            {"prior": pf.Normal([1, 2], cov=[[2, -1], [-1, 1]])},
        ),
    ],
)
def test_options_mean_what_the_keywords_do(run, line, typed, meant):
    found = run("fit", *LINE, *(f"--{k}={v}" for k, v in typed.items()), "--json").json
    expected = pf.fit("y ~ x", line, **meant).summary()
    assert found["mean"] == pytest.approx(expected["mean"].tolist()[:2], rel=1e-12)
    assert list(found["hyperparameters"]) == list(expected.index[2:])


def test_reading_options_reach_the_reader(run):
    Path("d.txt").write_text("day;y\n01/02/2020;1,5\n01/03/2020;2,5\n01/05/2020;4,5\n")
    command = ("fit", "d.txt", "y ~ day", "--prior", "flat", "--sigma", "1", "--json")
    assert "--dayfirst" in run(*command).err
    assert run(*command, "--no-dayfirst").json["mean"] == pytest.approx([1.5, 1])


def test_estimates_and_validation(run, line):
    more = ("--estimates", "--loo", "--kfold", 3, "--contiguous", "--test", "line.csv")
    found, fit = run("fit", *LINE, *more, "--json").json, pf.fit("y ~ x", line)
    assert found["ml"]["beta"] == pytest.approx(fit.ml.beta)
    assert found["loo"]["elpd"] == pytest.approx(fit.loo().elpd)
    assert found["kfold"]["elpd"] == pytest.approx(fit.kfold(3, shuffle=False).elpd)
    assert found["test"]["rms"] == pytest.approx(fit.score(line).rms)
    assert f"elpd {fit.loo().elpd:.2f}" in run("fit", *LINE, *more).out


def test_a_student_t_fit_ranks_its_outliers(run):
    data = cases.table()
    data.loc[17, "y"] += 30
    data.to_csv("d.csv", index=False)
    found = run("fit", "d.csv", "y ~ x", "--nu", "4", "--json").json
    assert (found["method"], found["log_evidence"]) == ("sampled", None)
    assert found["outliers"][0]["residual"] == pytest.approx(30, abs=2)


@pytest.mark.parametrize(
    ("count", "shift", "status", "word"),
    [(1000, 0, 0, "pass"), (1000, 0.1, 1, "fail"), (20, 0, 3, "inconclusive")],
)
def test_verify_exits_with_the_verdict(run, line, count, shift, status, word):
    w = pf.fit("y ~ x", line, sigma="err", prior="flat").draw(count, 1, chains=4)["posterior"]["w"]
    theirs = xr.Dataset({"a": w.isel(term=0, drop=True), "b": w.isel(term=1, drop=True) + shift})
    xr.DataTree.from_dict({"posterior": theirs}).to_netcdf("theirs.nc")
    command = ("verify", *FLAT, "--draws", "theirs.nc", "--names", "Intercept=a", "--names", "x=b")
    ran = run(*command, "--json")
    assert (ran.status, ran.json["verdict"]["status"], ran.json["n"]) == (status, word, 6)
    assert word.upper() in run(*command).out


def test_verify_samples_and_its_saved_draws_verify_too(run):
    ran = run("verify", *FLAT, "--draws", 500, "--seed", 1, "--save-draws", "d.nc", "--json")
    assert (ran.status, ran.json["verdict"]["draws"]) == (0, 500)
    assert run("verify", *FLAT, "--draws", "d.nc").status == 0
    assert run("verify", *LINE, "--sigma", 2, "--draws", "d.nc").status == 1


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        (
            ("--correlated", "x", "--share", "Beta(2, 2)", "--length", 1.5),
            {"correlated": "x", "share": pf.Beta(2, 2), "length": 1.5},
        ),
        (("--cov", "cov.csv", "--errors", "scatter"), {"cov": "cov.csv", "errors": "scatter"}),
        (
            ("--sigma", "err", "--x-sigma", "x=0.1", "--x-rho", -0.3),
            {"sigma": "err", "x_sigma": {"x": 0.1}, "x_rho": -0.3},
        ),
    ],
    ids=["correlated", "cov", "x_sigma"],
)
def test_coupled_noise(run, options, keywords):
    np.savetxt("cov.csv", 0.1 + 0.2 * np.eye(6), delimiter=",")
    found = run("fit", *LINE, *options, "--save", "fit.nc", "--json").json
    fit = pf.fit("y ~ x", "line.csv", **keywords)
    assert found["mean"] == pytest.approx(fit.mean.values)
    table = pd.read_csv(io.StringIO(run("predict", "fit.nc", "line.csv").out))
    for name in ("mean", "curve_mean"):
        assert table[name].values == pytest.approx(fit.predict("line.csv")[name].values)


def test_demo(run):
    ran = run("demo")
    assert ran.status == 0
    for words in ("exact mean", "sampled mean", "PASS", "correlated along years", "Keeling"):
        assert words in ran.out
    assert "warning" not in ran.out
    assert "plumbfit demo" in Path("plumbfit-demo.html").read_text(encoding="utf-8")


def test_figure_and_report(run, tmp_path):
    ran = run("fit", tmp_path / "line.csv", "y ~ x", "--plot=f.png", f"--report={tmp_path}/r.html")
    assert ran.status == 0
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    report = Path("r.html").read_text(encoding="utf-8")
    assert "plumbfit fit line.csv" in report
    assert tmp_path.name not in report


def test_compare(run, line):
    models = ("line.csv", "y ~ 1", "y ~ x", "--variant", "alpha=Gamma(2, 1), sigma=err")
    found = run("compare", *models, "--by", "evidence", "--json").json
    expected = pf.fit("y ~ x", line, alpha=pf.Gamma(2, 1), sigma="err")
    assert found["best"] == found["models"][0]["model"] == "y ~ x, alpha=Gamma(2, 1), sigma=err"
    assert found["log_evidence"] == pytest.approx(expected.log_evidence)
    assert found["models"][0]["elpd"] == pytest.approx(expected.loo().elpd)
    assert (found["n"], len(found["models"])) == (6, 4)
    assert "Best by leave-one-out: y ~ x" in run("compare", *models).out


def test_sweeps(run):
    sweep = ("compare", "line.csv", "y ~ powers(x, {})", "--sweep", "0:3", "--test", "line.csv")
    found = run(*sweep, "--json").json
    assert ([m["value"] for m in found["models"]], found["best"]) == ([0, 1, 2, 3], 1)
    assert found["mean"] == pytest.approx(run("fit", *LINE, "--json").json["mean"])
    assert "chooses 1." in run(*sweep).out
    assert run("compare", *LINE, "--lambdas", "1e-3,1e3", "--json").json["best"] == 1e-3
    assert "loo_rms" in run("compare", *LINE, "--lambdas", "auto").out


def test_predict_takes_bare_values_and_keeps_a_column(run):
    run("fit", *LINE, "--save", "fit.nc")
    Path("bare.txt").write_text("2.5\n7\n8\n")
    Path("new.csv").write_text("ID,x\n007,2.5\n-1+1,7\n-1.5,8\n")
    bare = run("predict", "fit.nc", "bare.txt").out.splitlines()
    kept = run("predict", "fit.nc", "new.csv", "--keep", "ID").out.splitlines()
    assert kept == [f"{a},{b}" for a, b in zip(["ID", "007", "'-1+1", "-1.5"], bare, strict=True)]


def test_update_says_when_nothing_is_saved(run):
    run("fit", *LINE, "--save", "fit.nc")
    assert "fit.nc is unchanged" in run("update", "fit.nc", "line.csv").out


def test_predict_and_decide(run, line):
    run("fit", *LINE, "--sigma", 0.3, "--save", "fit.nc")
    Path("new.csv").write_text("x,note\n2.5,a\n,b\n7,c\n")
    command = ("predict", "fit.nc", "new.csv", "--quantile", 0.9, "--exceeds", 6, "--loss", "9:1")
    piped = run(*command).out
    assert run(*command, "--out", "out.csv").out == "Wrote out.csv\n"
    assert Path("out.csv").read_text() == piped
    table = pd.read_csv(io.StringIO(piped))
    assert table["mean"].isna().tolist() == [False, True, False]
    assert run(*command, "--json").json["predictions"]["x"] == [2.5, None, 7]

    expected = pf.fit("y ~ x", line, sigma=0.3).predict({"x": [2.5, 7]})
    reading, table = stats.norm(expected["mean"], expected["sd"]), table.dropna()
    np.testing.assert_allclose(table["upper"], reading.ppf(0.975))
    np.testing.assert_allclose(table["quantile_0.9"], reading.ppf(0.9))
    np.testing.assert_allclose(table["prediction"], reading.ppf(0.9))
    np.testing.assert_allclose(table["exceeds_6"], reading.sf(6))


def test_predict_shows_dates_as_dates(run):
    cases.new_rows().to_csv("new.csv", index=False)
    table = pd.read_csv(io.StringIO(run("predict", FOLDER / "dates.nc", "new.csv").out))
    assert table["day"].tolist() == ["2020-06-15", "2020-09-05"]


def test_predict_from_a_fit_of_arrays(run):
    Path("new.csv").write_text("w2,w1,w0,e\n8,4.5,1,0.3\n")
    found = run("predict", FOLDER / "arrays.nc", "new.csv", "--sigma", "e", "--json").json
    expected = pf.load(FOLDER / "arrays.nc").predict([[1, 4.5, 8]], 0.3)
    assert found["predictions"]["upper"] == pytest.approx(expected["upper"].values)


def test_invert(run, line):
    run("fit", *LINE, "--save", "fit.nc")
    found = run("invert", "fit.nc", -3.1, -2.9, "--between", -10, 10, "--json").json["inverse"]
    expected = pf.fit("y ~ x", line).invert([-3.1, -2.9], (-10, 10))
    assert (found["status"], found["mode"]) == ("unique", pytest.approx(expected.mode))
    assert "One solution" in run("invert", "fit.nc", 3).out


def test_update(run):
    run("fit", *FLAT, "--save", "once.nc")
    found = run("update", "once.nc", "line.csv", "--save", "twice.nc", "--json").json
    assert found["sd"][1] == pytest.approx(0.10261 / 2**0.5, abs=1e-5)
    assert pf.load("twice.nc").n == found["n"] == 12

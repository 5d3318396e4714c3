import io
import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console
from scipy import stats

import plumbfit as pf
from benchmarks.verdict_draws import (
    HYPERPRIORS,
    KINDS,
    KNOWN,
    awkward,
    distorted,
    regression,
    right_draws,
    verify_all,
)

AWKWARD = awkward()
YEARS = {
    "t": np.arange(2000.0, 2012),
    "y": [3.0, 3.3, 3.5, 4.1, 4.4, 5.1, 5.5, 6.3, 6.9, 7.9, 8.6, 9.6],
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", [name for name in AWKWARD if name != "perfect fit"])
def test_right_draws_pass(name, kind):
    fit = AWKWARD[name]
    verdict = verify_all(fit, right_draws(fit, 0, *KINDS[kind]))
    assert verdict.status == "pass", verdict


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": "err"},
        {"sigma": "err", "errors": "relative"},
        {"sigma": "err", "errors": "scatter", "alpha": pf.Gamma(2, 1)},
        {"sigma": 0.3, "prior": "shrink", "alpha": 2.0},
        {"prior": "shrink"},
        {"prior": "flat", "sigma": pf.Jeffreys()},
    ],
)
def test_one_chain_of_exact_draws_passes_and_so_does_w_alone(line, options):
    fit = pf.fit("y ~ x", line, **options)
    draws = fit.draw(seed=1)
    assert fit.verify(draws).status == "pass"
    assert fit.verify({"w": draws["posterior"]["w"].values}).status == "pass"


def test_draws_made_with_plain_numpy_pass():
    """Nothing here comes from the exact side, so its covariance is checked too."""
    fit = regression(6, KNOWN, shared=2.0)
    phi, y = fit.problem.rows.phi, fit.problem.rows.y
    cov = np.linalg.inv(np.eye(6) + phi.T @ phi)
    w = np.random.default_rng(0).multivariate_normal(cov @ phi.T @ y, cov, (4, 5000))
    assert fit.verify(w).status == "pass"


def test_false_alarms_stay_under_the_level():
    fit = regression(3, HYPERPRIORS, shared=1.0)
    verdicts = [verify_all(fit, right_draws(fit, s, 0.5, draws=250), level=0.1) for s in range(100)]
    assert sum(v.status == "fail" for v in verdicts) <= stats.binom(100, 0.1).ppf(0.99)


@pytest.mark.parametrize("options", [KNOWN, HYPERPRIORS], ids=["known", "hyperpriors"])
@pytest.mark.parametrize(
    ("which", "shift", "scale", "words"),
    [
        (2, 0.15, 1, "w2: mean 0.1"),
        (2, 0, 1.1, "w2: sd"),
        (2, 0, 0.9, "too small"),
        (slice(None), 0, 1.05, "too large"),
        (slice(None), 0, 0.95, "too small"),
    ],
)
def test_small_errors_fail(options, which, shift, scale, words):
    fit = regression(4, options, rows=300)
    for seed in range(3):
        verdict = fit.verify(distorted(fit, right_draws(fit, seed)["w"], which, shift, scale))
        assert verdict.status == "fail"
        assert words in verdict.findings[0]


def test_the_resolution_is_caught_and_a_third_of_it_is_not():
    fit = regression(2, KNOWN)
    shift, scale = fit.verify(right_draws(fit, 99)).resolution
    runs = [right_draws(fit, seed)["w"] for seed in range(20)]

    def caught(shift, scale):
        return sum(
            fit.verify(distorted(fit, w, 0, shift, 1 + scale)).status == "fail" for w in runs
        )

    assert min(caught(shift, 0), caught(0, scale), caught(0, -scale)) >= 17
    assert max(caught(shift / 3, 0), caught(0, scale / 3)) <= 3


def test_one_wrong_correlation_among_many_is_named():
    fit = regression(40, KNOWN, rows=4000)
    mean, sd = fit.mean.values, np.sqrt(np.diag(fit.cov))
    z = (right_draws(fit, 0)["w"] - mean) / sd
    z[..., 7] = 0.2 * z[..., 3] + np.sqrt(1 - 0.2**2) * z[..., 7]
    assert fit.verify(mean + sd * z).findings[0].startswith("w3 and w7: correlation +0.")


def test_a_gaussian_with_the_right_moments_fails_against_heavy_tails(line):
    fit = pf.fit("y ~ x", line)
    w = np.random.default_rng(0).multivariate_normal(fit.mean, fit.cov, (4, 1000))
    assert "spread" in fit.verify(w).findings[0]


def test_weights_that_ignore_their_own_sigma_fail(line):
    fit = pf.fit("y ~ x", line)
    verdict = verify_all(fit, right_draws(fit, 0) | {"w": right_draws(fit, 1)["w"]})
    assert verdict.findings[0].startswith("joint radius given sigma")


def test_a_missing_mode_fails():
    fit = AWKWARD["two-modes"]
    draws = right_draws(fit, 0, chains=1, draws=12_000)
    signal = draws["alpha"][0] < 10
    assert 0.2 < signal.mean() < 0.8
    assert fit.verify(draws["w"][:, signal]).status == "fail"


@pytest.mark.parametrize(("chains", "draws"), [(1, 1), (4, 3), (4, 50), (1, 399)])
def test_few_draws_are_inconclusive(line, chains, draws):
    fit = pf.fit("y ~ x", line)
    verdict = fit.verify(fit.draw(draws, seed=0, chains=chains))
    assert (verdict.status, verdict.resolution) == ("inconclusive", None)
    assert "Too few draws" in str(verdict)
    json.dumps(verdict.to_dict(), allow_nan=False)


@pytest.mark.parametrize("dependence", [(0.995, 0), (0, 0.995), (0, 1)], ids=str)
def test_unmixed_draws_are_inconclusive_unless_plainly_wrong(dependence):
    fit = regression(3, HYPERPRIORS)
    w = right_draws(fit, 0, *dependence)["w"]
    assert fit.verify(w).status == "inconclusive"
    assert fit.verify(distorted(fit, w, 1, shift=10)).status == "fail"


@pytest.mark.parametrize("size", [1e6, 1e100, 1e300])
@pytest.mark.filterwarnings("error")
def test_absurd_draws_fail_quietly(line, size):
    fit = pf.fit("y ~ x", line)
    draws = {name: size * x for name, x in right_draws(fit, 0).items()}
    verdict = verify_all(fit, draws)
    assert verdict.status == "fail"
    assert "FAIL" in verdict._repr_html_()
    json.dumps(verdict.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "options", [{}, {"prior": "flat", "sigma": pf.Jeffreys()}, {"sigma": 1e-17}]
)
def test_a_perfect_fit_fails_only_gross_errors(options):
    x = np.arange(10.0)
    fit = pf.fit("y ~ x", {"x": x, "y": 1 + 2 * x}, **options)
    draws = right_draws(fit, 0)
    verdict = verify_all(fit, draws)
    assert verdict.status == "inconclusive"
    assert "narrower than the digits" in verdict.doubts[0]
    assert fit.verify(draws["w"] + 1e-3).status == "fail"


def test_large_offsets_keep_the_resolution():
    fit = pf.fit("y ~ powers(t, 2)", YEARS, sigma=0.1, prior=pf.Normal(0, sd=1e6))
    w = right_draws(fit, 0)["w"]
    assert fit.verify(w).status == "pass"
    # A millionth of the intercept's sd is a third of the curve's.
    assert fit.verify(distorted(fit, w, 0, shift=1e-6)).status == "fail"


@pytest.mark.parametrize("digits", ["float32", "%.6g", "%.9g"])
def test_draws_stored_in_few_digits_do_not_fail(digits):
    fit = pf.fit("y ~ powers(t, 2)", YEARS, sigma=0.1, prior=pf.Normal(0, sd=1e6))
    w = right_draws(fit, 0)["w"]
    stored = w.astype(digits) if digits == "float32" else np.char.mod(digits, w).astype(float)
    assert fit.verify(stored).status == "pass"


def test_a_summary_that_is_not_of_the_rows_fails(line):
    fit = pf.fit("y ~ x", line, sigma="err")
    rows = fit.problem.rows
    other = replace(fit, problem=replace(fit.problem, rows=replace(rows, y=rows.y + 1e-6)))
    verdict = other.verify(fit.draw(seed=0))
    assert verdict.findings[0].startswith("the fit's summary: log likelihood")
    assert "does not match its rows" in verdict.cause


@pytest.mark.parametrize(("kept", "note"), [(None, "no rows"), (slice(3), "only some rows")])
def test_a_fit_without_its_rows_gives_a_verdict(line, kept, note):
    fit = pf.fit("y ~ x", line)
    fit = replace(fit, problem=replace(fit.problem, rows=kept and fit.problem.rows[kept]))
    verdict = fit.verify(fit.draw(seed=0))
    assert verdict.status == "pass"
    assert note in str(verdict)
    assert fit.verify(1.1 * right_draws(fit, 0)["w"]).status == "fail"


def test_a_verdict_shows_itself_everywhere_and_names_stay_text(line):
    import pandas as pd

    name = "[red]<b>x"
    fit = pf.fit(pd.DataFrame({"one": 1.0, name: line["x"]}), line["y"])
    draws = right_draws(fit, 0)
    verdict = verify_all(fit, draws | {"w": distorted(fit, draws["w"], 1, scale=0.38)})
    assert not verdict
    assert f"{name}: sd 6" in str(verdict)
    Console(file=(screen := io.StringIO()), width=100).print(verdict)
    assert f"{name}: sd 6" in screen.getvalue()
    assert "&lt;b&gt;x" in verdict._repr_html_()
    assert name not in verdict._repr_html_()
    assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["status"] == "fail"
    assert str(pickle.loads(pickle.dumps(verdict))) == str(verdict)
    assert {"weights", "hyperparameters", "curve", "readings"} <= set(verdict.checks["group"])
    exact = verdict.table[["exact_mean", "exact_sd", "exact_lower", "exact_upper"]]
    np.testing.assert_allclose(exact, fit.summary())
    assert verdict.table.loc["sigma", "sampled_mean"] == pytest.approx(draws["sigma"].mean())


@pytest.mark.parametrize("level", [0, 1, -0.1, "0.1", float("nan")])
def test_a_bad_level_is_refused_before_sampling(line, level):
    with pytest.raises(pf.InputError, match="level="):
        pf.fit("y ~ x", line).verify(level=level)


def test_a_verdict_imports_no_sampler():
    code = (
        "import sys, plumbfit as pf; fit = pf.fit([[1.0], [2.0]], [1.0, 2.0], sigma=1);"
        "assert fit.verify(fit.draw(seed=0));"
        "assert not {'arviz', 'pymc', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("prior", ["weak", "shrink"])
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_verdict_holds_in_extreme_units(line, unit, prior):
    fit = pf.fit("y ~ x", line | {"y": unit * np.array(line["y"])}, prior=prior)
    draws = fit.draw(1000, seed=0, chains=4)["posterior"].to_dataset()
    assert fit.verify(draws).status == "pass"
    assert fit.verify(draws.assign(beta=1.5 * draws["beta"])).status == "fail"


def test_draws_that_are_only_far_off_are_called_neither_narrow_nor_few(line):
    fit = pf.fit("y ~ x", line)
    draws = fit.draw(1000, seed=0, chains=4)["posterior"].to_dataset()
    verdict = fit.verify(draws.assign(w=draws["w"] + 50 * fit.summary()["sd"].to_numpy()[:2]))
    assert {"Intercept: mean 50 sd too high", "x: mean 50 sd too high"} <= set(verdict.findings)
    assert (verdict.doubts, verdict.cause) == ((), None)


def test_chains_that_never_move_have_no_finite_rhat(line):
    fit = pf.fit("y ~ x", line, sigma="err", errors="relative")
    verdict = fit.verify(fit.draw(1, seed=0, chains=4).isel(draw=[0] * 200))
    assert "R-hat is inf," in str(verdict)

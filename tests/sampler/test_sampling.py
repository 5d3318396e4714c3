"""`fit.sample`. Cases share graphs where they can, as each new one takes seconds to compile."""

import os
import pty
import select
import signal
import subprocess
import sys
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import plumbfit as pf
from plumbfit.models import SamplingWarning
from plumbfit.sampler import private, sampling
from plumbfit.sampler.diagnostics import diagnose
from tests.models.cases import FORMULA, fit_of, table, wide

pytestmark = pytest.mark.filterwarnings("error::plumbfit.models.SamplingWarning")

SCRIPT = """
import sys, plumbfit as pf
fit = pf.fit("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5.2, 6.8, 9.1]})
fit.sample(seed=1)
print(*{"arviz", "matplotlib"} & set(sys.modules), "ready", flush=True)
"""


@pytest.fixture
def route(request, monkeypatch):
    """With a version of nutpie that the private route was not tested with, or as installed."""
    if request.param == "public":
        monkeypatch.setitem(sampling.TESTED, "nutpie", "0.0")
    assert sampling._route().__name__ == f"plumbfit.sampler.{request.param}"


@pytest.fixture(scope="module")
def draws():
    return fit_of().sample(seed=1)


@pytest.mark.parametrize(
    ("prior", "noise", "form"),
    [
        ("weak", "unknown", "fast"),
        ("flat", "relative", "fast"),
        ("partly flat", "absolute", "fast"),
        ("shrink", "unknown", "fast"),
        ("weak", "scatter", "fast"),
        ("weak", "student", "fast"),
        ("weak", "log_sigma", "fast"),
        ("weak", "unknown", "textbook"),
    ],
)
def test_draws_pass_verification(prior, noise, form):
    fit = fit_of(prior, noise)
    assert fit.verify(fit.sample(seed=1, form=form), seed=1).status == "pass"


@pytest.mark.parametrize("route", ["public"], indirect=True)
@pytest.mark.parametrize(("prior", "form"), [("shrink", "fast"), ("weak", "textbook")])
def test_the_public_route_gives_the_same_kind_of_draws(draws, route, prior, form, capfd):
    fit = fit_of(prior)
    public = fit.sample(seed=1, form=form)
    assert fit.verify(public, seed=1).status == "pass"
    assert public.attrs.keys() == draws.attrs.keys()
    assert public["sample_stats"].to_dataset().dtypes == draws["sample_stats"].to_dataset().dtypes
    assert capfd.readouterr() == ("", "")


def test_ard_crosses_between_two_columns_that_can_each_carry_the_signal():
    fit = fit_of("ard")
    assert fit.verify(fit.sample(5000, seed=1), seed=1).status == "pass"


@pytest.mark.parametrize("form", ["fast", "textbook"])
def test_large_offsets(form):
    y = [3.0, 3.3, 3.5, 4.1, 4.4, 5.1, 5.5, 6.3, 6.9, 7.9, 8.6, 9.6]
    data = {"t": np.arange(2000, 2012), "y": y}
    fit = pf.fit("y ~ powers(t, 2)", data, sigma=0.1, prior=pf.Normal(0, sd=1e6))
    curvature = fit.sample(seed=1, form=form).posterior["w"][..., 2].to_numpy()
    assert abs(curvature.mean() - 0.033363) < 4 * az.mcse(curvature)
    assert abs(curvature.std() - 0.002737) < 4 * az.mcse(curvature, method="sd")


def test_the_plateau_of_more_weights_than_rows_is_crossed_without_divergences():
    fit = pf.fit(*wide(20, 30))
    draws = fit.sample(seed=1)
    assert draws.attrs["ess_bulk"] > 2000
    assert draws.posterior["sigma"].min() < 1e-12
    assert fit.verify(draws, seed=1).status == "pass"


def test_scatter_that_is_really_zero():
    data = table(40).assign(y=lambda d: 1 + d["x"] + 0.5 * d["err"] * d["z"])
    fit = pf.fit("y ~ powers(x, 2)", data, sigma="err", errors="scatter")
    assert fit.verify(seed=1).status == "pass"


@pytest.mark.parametrize(("options", "outlier"), [({}, 0.0), ({"nu": 4}, 1.0)], ids=str)
def test_a_perfect_fit_has_noise_at_the_level_of_rounding(options, outlier):
    data = table().assign(y=lambda d: 1 + 2 * d["x"] + outlier * (d.index == 103))
    posterior = pf.fit(FORMULA, data, **options).sample(seed=1).posterior
    assert posterior["sigma"].max() < 1e-12
    assert np.abs(posterior["w"] - [1, 2, 0, 0]).max() < 1e-11


def test_the_summary_alone_is_enough(draws):
    fit = fit_of()
    bare = replace(fit, problem=replace(fit.problem, rows=None))
    assert set(bare.sample(seed=1).children) == {"posterior", "working", "sample_stats"}
    xr.testing.assert_equal(bare.sample(seed=1).posterior["w"], draws.posterior["w"])
    for options in ({"form": "textbook"}, {"pointwise": True}):
        with pytest.raises(pf.InputError, match="needs the rows"):
            bare.sample(**options)


def test_a_seed_is_recorded_and_repeats_the_draws(draws):
    first = fit_of().sample()
    xr.testing.assert_identical(first, fit_of().sample(seed=first.attrs["seed"]))
    assert not np.allclose(first.posterior["w"], draws.posterior["w"])


def test_other_data_and_hyperpriors_need_no_compilation(draws, monkeypatch):
    monkeypatch.setattr(private, "_log_density", None)
    other = pf.fit("y ~ powers(x, 4)", table(500), sigma=pf.HalfCauchy(1))
    assert other.sample(seed=1).posterior["w"].shape == (4, 1000, 5)


def test_an_edited_model_is_sampled_as_edited():
    fit = fit_of("correlated", "known")
    with fit.model("textbook") as model:
        pm.Deterministic("twice", 2 * model["w"], dims="term")
        pm.set_data({"sigma": 4.0})
    draws = fit.sample(seed=1, model=model)
    np.testing.assert_allclose(draws.posterior["twice"], 2 * draws.posterior["w"])
    assert fit.verify(draws, seed=1).status == "fail"
    noisier = pf.fit(FORMULA, table(), prior=pf.Normal(1, cov=np.eye(4) + 0.5), sigma=4.0)
    assert noisier.verify(draws, seed=1).status == "pass"


def test_an_edited_model_keeps_its_curve_only_while_that_is_small(monkeypatch):
    fit = fit_of("correlated", "known")
    assert fit.sample(seed=1, model=fit.model()).posterior["mu"].shape == (4, 1000, 30)
    monkeypatch.setattr(sampling, "POINTWISE_CELLS", 1000)
    assert "mu" not in fit.sample(seed=1, model=fit.model()).posterior


def test_arviz_reads_the_draws(draws, tmp_path):
    assert {"w[Intercept]", "sigma"} <= set(az.summary(draws).index)
    monte_carlo_error = 0.16  # The sd of the importance-sampling estimate over seeds.
    assert az.loo(draws).elpd == pytest.approx(fit_of().loo().elpd, abs=4 * monte_carlo_error)
    assert az.plot_ppc_dist(draws, backend="none") is not None
    draws.to_netcdf(tmp_path / "draws.nc")
    xr.testing.assert_identical(xr.load_datatree(tmp_path / "draws.nc"), draws)


def test_pointwise_groups_follow_the_noise_model():
    draws, data = fit_of(noise="student").sample(seed=1), table()
    phi = np.c_[np.ones(30), data["x"], data["x"] ** 2, data["z"]]
    curve = draws.posterior["w"].to_numpy() @ phi.T
    noise = stats.t(4, curve, draws.posterior["sigma"].to_numpy()[..., None])
    np.testing.assert_allclose(draws.log_likelihood["y"], noise.logpdf(data["y"]), atol=1e-8)
    assert stats.kstest(noise.cdf(draws.posterior_predictive["y"]).ravel(), "uniform").pvalue > 1e-3
    pd.testing.assert_index_equal(draws.observed_data["obs"].to_index().rename(None), data.index)


def test_pointwise_groups_of_many_rows_come_only_on_request():
    fit = fit_of(n=1001)
    assert "log_likelihood" not in fit.sample(seed=1).children
    assert fit.sample(seed=1, pointwise=True).log_likelihood["y"].shape == (4, 1000, 1001)


def test_diagnostics_are_those_of_arviz(draws):
    stuck = draws.copy(deep=True)
    stuck.posterior["w"].values[0] = np.sort(stuck.posterior["w"].values[0], axis=0)
    for tree in (draws, stuck):
        table, ours = az.summary(tree, round_to="none"), diagnose(tree)
        assert ours.r_hat == pytest.approx(table["r_hat"].max(), abs=1e-6)
        assert ours.ess_bulk == pytest.approx(table["ess_bulk"].min(), rel=0.02)


def test_a_single_chain_that_drifts_has_a_large_r_hat(draws):
    one = draws.isel(chain=[0]).copy(deep=True)
    assert diagnose(one).r_hat < 1.02
    one.posterior["w"].values[0] = np.sort(one.posterior["w"].values[0], axis=0)
    assert diagnose(one).r_hat > 1.5


def test_bad_chains_are_reported_at_the_callers_line():
    with pytest.warns(SamplingWarning, match="diverged.*R-hat") as caught:
        draws = fit_of().sample(100, seed=1, target_accept=0.01)
    assert caught[0].filename == __file__
    assert draws.attrs["divergences"] == draws.sample_stats["diverging"].sum() > 0


@pytest.mark.parametrize(
    "options",
    [
        {"draws": 0},
        {"chains": 1.5},
        {"tune": -1},
        {"seed": -1},
        {"seed": 2**64},
        {"target_accept": 1},
        {"form": "quick"},
        {"model": "textbook"},
    ],
    ids=str,
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(pf.InputError, match=f"{next(iter(options))}="):
        fit_of().sample(**options)


def test_an_improper_posterior_is_refused():
    with pytest.raises(pf.InputError, match="improper"):
        pf.fit("y ~ x + I(2 * x)", table(), prior="flat", nu=4).sample()


def test_ctrl_c_stops_the_chains_and_nothing_else_is_printed_or_imported():
    script = SCRIPT + "fit.sample(10, tune=10**9)"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n", process.communicate(timeout=0.1)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1.5)
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert out == ""
    assert err.startswith("Traceback")
    assert err.endswith("KeyboardInterrupt\n")


def test_progress_is_shown_on_a_terminal():
    screen, terminal = pty.openpty()
    command, shown = [sys.executable, "-c", SCRIPT], b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        while select.select([screen], [], [], 0.1)[0] or process.poll() is None:
            if select.select([screen], [], [], 0)[0]:
                shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert process.returncode == 0
    assert b"Divergences" in shown


@pytest.mark.parametrize("route", ["private", "public"], indirect=True)
def test_a_model_with_no_finite_density_is_refused(route):
    fit = fit_of("correlated", "known")
    with fit.model("textbook") as model:
        pm.set_data({"sigma": -1.0})
    with pytest.raises(pf.InputError, match="finite"):
        fit.sample(model=model)

"""Equations and `--unknown` on the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf
from plumbfit.cli import values

DECAY = "y = a*exp(-t/tau) + c"


@pytest.fixture
def decay(run):
    """The table of decay.csv, whose header is not its first line."""
    t = np.linspace(0, 10, 40)
    y = 3 * np.exp(-t / 2) + 1 + 0.1 * np.random.default_rng(0).normal(size=40)
    data = pd.DataFrame({"t": t, "y": y})
    Path("decay.csv").write_text(f"Counter 2, run 5\n\n{data.to_csv(index=False)}")
    return data


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c=-5:-1e-3", ("c", (-5, -0.001))),
        ("k = -2", ("k", -2)),
        ("`a b`=LogUniform(1, 100)", ("a b", pf.LogUniform(1, 100))),
    ],
)
def test_an_unknown_is_a_range_a_number_or_a_hyperprior(text, expected):
    assert values.unknown(text) == expected


def test_a_curve_is_fitted_saved_and_used(run, decay):
    fit = pf.fit(DECAY, decay, unknown={"tau": (0.1, 1.9), "c": 1})
    unknown = "--unknown", "tau=0.1:1.9", "--unknown", "c=1"
    found = run("fit", "decay.csv", DECAY, *unknown, "--save", "fit.nc", "--json").json
    assert found["unknowns"] == {"tau": pytest.approx(fit.summary().loc["tau"].to_dict())}
    assert found["modes"] == [pytest.approx({"mode": 1, **fit.modes().loc[1]})]
    assert found["constants"] == {"c": 1}
    assert "tau runs into the end of its range" in found["cautions"][0]
    predicted = run("predict", "fit.nc", "decay.csv", "--json").json["predictions"]
    np.testing.assert_allclose(predicted["upper"], fit.predict()["upper"])
    assert str(fit.invert(2.0)) in run("invert", "fit.nc", 2).out
    updated = run("update", "fit.nc", "decay.csv", "--json").json
    assert updated["mean"] == pytest.approx(fit.update(decay).mean.to_numpy())


def test_each_candidate_takes_the_unknowns_that_it_mentions(run, decay):
    alone = {
        DECAY: {"tau": (0.1, 10)},
        "y ~ t + fourier(t, period=period)": {"period": (15, 40)},
        "y ~ fourier(t, period=20)": None,
    }
    unknown = "--unknown", "tau=0.1:10", "--unknown", "period=15:40"
    found = run("compare", "decay.csv", *alone, *unknown, "--json").json["models"]
    expected = {text: pf.fit(text, decay, unknown=u).loo().elpd for text, u in alone.items()}
    assert {row["model"]: row["elpd"] for row in found} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("command", "given", "reason"),
    [
        ("fit", [], "give its range in --unknown tau=low:high."),
        ("fit", ["tau"], "NAME=VALUE"),
        ("fit", ["tau=1,2"], "a range such as tau=0.1:10"),
        ("fit", ["tau=3:1"], "two finite numbers"),
        ("fit", ["tau=1:2", "tau=2:3"], "twice"),
        ("compare", ["tau=1:2", "P=2:3"], "'P', which is in none of the models"),
    ],
)
def test_a_bad_unknown_is_explained(run, decay, command, given, reason):
    ran = run(command, "decay.csv", DECAY, *(f"--unknown={text}" for text in given))
    assert ran.status == 2
    assert reason in ran.err

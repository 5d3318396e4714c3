"""Real NUTS draws, through the verdict."""

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.testing import assert_matches, target
from tests.verdict.test_verdict import YEARS


def test_converged_but_wrong(line):
    fit = pf.fit("y ~ x", line, sigma="err")
    draws = pf.fit("y ~ x", line, sigma=np.square(line["err"])).sample(seed=1)
    verdict = fit.verify(draws)
    assert verdict.status == "fail"
    assert verdict.rhat < 1.01
    slope = verdict.table.loc["x", ["sampled_mean", "sampled_sd"]]
    assert list(slope) == pytest.approx([1.899, 0.039], abs=0.003)
    assert "a variance was given as an sd" in verdict.cause


def test_large_offsets():
    fit = pf.fit("y ~ powers(t, 2)", YEARS, sigma=0.1, prior=pf.Normal(0, sd=1e6))
    verdict = fit.verify(seed=1)
    assert verdict.status == "pass", verdict
    curvature = verdict.table.iloc[2]
    assert list(curvature[["exact_mean", "exact_sd"]]) == pytest.approx(
        [0.033363, 0.002737], abs=1e-6
    )
    assert abs(curvature["sampled_mean"] - 0.033363) < 4 * 0.002737 / np.sqrt(verdict.ess)


def test_draws_by_pymc_from_a_targets_model():
    import pymc as pm

    problem = target("heavy-tailed")
    draws = pm.sample(
        model=problem.model(),
        chains=4,
        cores=1,
        random_seed=1,
        quiet=True,
        nuts_sampler="nutpie",
        target_accept=0.95,
    )
    assert "sigma" in assert_matches(problem, draws).table.index
    assert_matches(problem.fit, draws)


def test_working_weights_are_used_only_while_they_give_w():
    fit = pf.fit("y ~ powers(t, 6)", YEARS, sigma=0.1, prior="flat")
    draws = fit.sample(seed=1)
    sharp, coarse = fit.verify(draws), fit.verify(draws["posterior"].to_dataset())
    assert (sharp.status, coarse.status) == ("pass", "pass")
    assert "narrower than the digits" in str(coarse)
    assert "narrower than the digits" not in str(sharp)
    draws["posterior"]["w"] = 1.5 * draws["posterior"]["w"]
    assert fit.verify(draws).status == "fail"


def test_the_likelihood_check_has_room_for_an_ill_conditioned_design():
    """The same polynomial as raw columns, whose summary keeps few digits."""
    fit = pf.fit(np.vander(YEARS["t"], 4), YEARS["y"], prior="flat")
    assert fit.verify(seed=1).status == "pass"

"""The checks through conditionals, on draws whose distribution is known without any sampler."""

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.verdict import judge, read_draws
from tests.sampled.helpers import StudentLine, made_up, table, tree

DATA = table()
# These have exact draws, and conditionals like any other model.
SOLVED = [
    {},
    {"alpha": pf.Gamma(2, 1), "beta": pf.Exponential(0.3)},
    {"prior": "shrink", "sigma": "err", "errors": "relative"},
    {"sigma": "err", "errors": "scatter", "alpha": pf.HalfCauchy(1)},
]


@pytest.fixture(scope="module")
def student():
    return StudentLine()


def conditional_verdict(fit, draws):
    return judge(fit.problem, None, read_draws(fit.problem, draws))


@pytest.mark.parametrize("options", SOLVED, ids=str)
def test_every_z_is_standard_normal_for_right_draws(options):
    fit = pf.fit("y ~ x", DATA, **options)
    chains = fit.draw(250, seed=0, chains=4 * 40)["posterior"].to_dataset()
    runs = (chains.isel(chain=slice(k, k + 4)) for k in range(0, 160, 4))
    verdicts = [conditional_verdict(fit, run) for run in runs]
    z = np.array([verdict.checks.query("group != 'summary'")["z"] for verdict in verdicts])
    # At level 0.001, two false alarms in 40 have a probability under 0.001.
    assert sum(verdict.status != "pass" for verdict in verdicts) <= 1
    assert np.abs(z.mean(axis=0)).max() < 4 / 40**0.5
    assert 0.5 < z.std(axis=0).min() <= z.std(axis=0).max() < 1 + 4 / 80**0.5


def test_a_wrong_scale_of_the_noise_is_named_and_measured():
    fit = pf.fit("y ~ x", table(200))
    draws = fit.draw(1000, seed=0, chains=4)["posterior"].to_dataset().drop_vars("beta")
    log = np.log(draws["sigma"])
    for wrong, check, size in [
        (log + 0.3 * log.std(), "mean", 0.3),
        (log.mean() + 0.8 * (log - log.mean()), "sd", -0.2),
    ]:
        verdict = conditional_verdict(fit, draws.assign(sigma=np.exp(wrong)))
        assert verdict.status == "fail"
        assert verdict.findings[0].startswith(f"sigma given the weights: {check}")
        row = verdict.checks.query("group == 'hyperparameters' and check == @check")
        assert row["error"].item() == pytest.approx(size, abs=0.06)


def test_student_draws_from_the_grid_pass_and_say_what_was_covered(student):
    verdict = student.fit.verify(student.draws(0))
    assert verdict.status == "pass"
    assert verdict.resolution.shift < 0.15
    assert "Covered: the weights" in str(verdict)
    assert "Not covered" in str(verdict)


def test_drawing_the_row_scales_does_not_hide_wrong_weights(student):
    w = student.draws(1)["w"]
    mean, sd = w.mean(axis=(0, 1)), w.std(axis=(0, 1))
    apart = np.stack([w[..., 0], w[::-1, :, 1]], axis=-1)
    for wrong in (w + [0, 0.2] * sd, mean + 0.8 * (w - mean), apart, StudentLine(8).draws(1)["w"]):
        assert student.fit.verify({"w": wrong}).status == "fail"


def test_few_or_stuck_draws_are_inconclusive(student):
    assert student.fit.verify(student.draws(2, (2, 50))).status == "inconclusive"
    fit = pf.fit("y ~ x", DATA)
    stuck = fit.draw(1, seed=0, chains=4)["posterior"].to_dataset().isel(draw=[0] * 500)
    assert conditional_verdict(fit, stuck.assign_coords(draw=range(500))).status == "inconclusive"


def test_draws_too_coarse_for_their_conditionals_are_inconclusive():
    fit = pf.fit("y ~ x", DATA | {"y": DATA["y"] + 1e7})
    draws = fit.draw(1000, seed=0, chains=4)["posterior"].to_dataset()
    assert conditional_verdict(fit, draws).status == "pass"
    verdict = conditional_verdict(fit, draws.astype(np.float32))
    assert verdict.status == "inconclusive"
    assert "digits" in verdict.doubts[0]


def test_draws_with_no_noise_to_speak_of_are_set_aside():
    """With more weights than rows, σ follows its prior down to below the rounding of w."""
    rng = np.random.default_rng(0)
    fit = pf.fit(rng.standard_normal((6, 9)), rng.standard_normal(6))
    draws = fit.draw(2500, seed=0, chains=4)["posterior"].to_dataset()
    verdict = conditional_verdict(fit, draws)
    assert verdict.status == "pass"
    assert "narrower than the digits" in verdict.notes[-1]
    wrong = draws.assign(sigma=1.3 * draws["sigma"]).drop_vars("beta")
    assert conditional_verdict(fit, wrong).status == "fail"


def test_absurd_draws_fail():
    fit = pf.fit("y ~ x + z", DATA, prior="ard", nu=pf.Gamma(2, 0.1), log_sigma="x")
    draws = made_up(fit, shape=(4, 200))
    assert fit.verify(tree(fit, draws)).status == "fail"
    assert fit.verify(tree(fit, draws | {"w": draws["w"] * 1e20})).status == "fail"
    assert fit.verify(tree(fit, draws | {"gamma": draws["gamma"] * 1e4})).status == "fail"


def test_the_hyperparameters_are_needed():
    fit = pf.fit("y ~ x", DATA, nu=pf.Gamma(2, 0.1), sigma=1)
    with pytest.raises(pf.InputError, match="needs draws of 'nu'"):
        fit.verify({"w": made_up(fit)["w"]})


def test_a_sigma_that_contradicts_beta_fails():
    fit = pf.fit("y ~ x", DATA)
    draws = fit.draw(1000, seed=0, chains=4)["posterior"].to_dataset()
    assert conditional_verdict(fit, draws.astype("float32")).status == "pass"
    verdict = conditional_verdict(fit, draws.assign(sigma=1.5 * draws["sigma"]))
    assert verdict.findings == ("sigma: product with √beta 1.5, not 1",)

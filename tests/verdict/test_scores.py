import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import plumbfit as pf
from benchmarks.verdict_draws import awkward, right_draws
from plumbfit.verdict.checks import normal_checks
from plumbfit.verdict.sample import Sample, stored_precision
from plumbfit.verdict.scores import normal_scores

LEVELS = np.linspace(-3.5, 3.5, 29)


def test_scores_of_a_student_t_are_those_of_its_cdf(line):
    fit = pf.fit("y ~ x", line, prior="flat", sigma=pf.Jeffreys())
    x, y = np.array(line["x"]), np.array(line["y"])
    slope = stats.linregress(x, y)
    centred = slope.stderr * stats.t(4).ppf(ndtr(LEVELS))
    scores = normal_scores(fit.posterior.curve(np.array([[0.0, 1.0]])), centred[None, None])
    np.testing.assert_allclose(scores.z.ravel(), LEVELS, atol=0.003)


@pytest.mark.parametrize("name", ["8 rows, 12 weights", "collinear", "two-modes", "funnel"])
def test_scores_of_spikes_and_modes_are_standard_normal(name):
    fit = awkward()[name]
    sample = Sample(fit.posterior, right_draws(fit, 1, draws=25_000)["w"], np.random.default_rng(0))
    for z in sample.project(fit.problem.rows.phi[:8]).scores.z:
        assert stats.kstest(z.ravel(), "norm").pvalue > 1e-4


@pytest.mark.parametrize("correlation", [0.0, 0.9, -0.6])
def test_each_kind_of_z_has_no_heavier_tails_than_a_normal(correlation):
    from tests.sampled.test_chains import autoregressive

    count = 3000
    series = autoregressive(correlation, count, draws=400)
    for batch in normal_checks("test", [""] * count, series):
        assert np.sum(np.abs(batch.z) > 2.576) <= stats.binom(count, 0.01).ppf(0.999), batch.kind


def test_the_digits_that_draws_were_stored_in_are_found():
    x = np.random.default_rng(0).standard_normal((16, 3))
    assert stored_precision(x) == 0
    assert stored_precision(x.astype(np.float32).astype(float)) == 2.0**-24
    assert stored_precision(np.char.mod("%.6g", x).astype(float)) == pytest.approx(5e-6)

import numpy as np
import pytest
from arviz_stats.base import array_stats

from benchmarks.verdict_draws import Autoregressive
from plumbfit.sampled.chains import mixing, second_look


def autoregressive(correlation, count=20, chains=4, draws=1000):
    series = Autoregressive(draws, correlation, 0).standard_normal((draws, count, chains))
    return np.moveaxis(series, 0, 2)


@pytest.mark.parametrize("correlation", [0.3, 0.8, 0.97])
def test_ess_and_rhat_are_arvizs(correlation):
    series = autoregressive(correlation)
    mixed = mixing(series)
    # ArviZ adds one more half-term at the end of Geyer's sequence.
    np.testing.assert_allclose(mixed.ess, array_stats.ess(series, method="mean"), rtol=0.03)
    np.testing.assert_allclose(mixed.rhat, array_stats.rhat(series, method="split"), rtol=1e-9)


@pytest.mark.parametrize(("chains", "draws"), [(1, 4001), (4, 20_000), (32, 1000)])
def test_ess_is_that_of_the_process(chains, draws):
    ess = mixing(autoregressive(0.8, chains=chains, draws=draws)).ess
    assert ess.mean() == pytest.approx(chains * draws / 9, rel=0.1)


def test_antithetic_draws_count_as_no_more_than_independent_ones():
    assert (mixing(autoregressive(-0.6)).ess == 4000).all()


def test_copies_of_one_chain_count_as_one():
    one = autoregressive(0.5, chains=1)
    np.testing.assert_allclose(mixing(np.tile(one, (1, 4, 1))).ess, mixing(one).ess, rtol=0.1)


def test_a_second_look_finds_a_faint_slow_drift():
    series = autoregressive(0.0, 100) + 0.17 * autoregressive(0.99, 100)[::-1]
    true = 4000 * 1.03 / (1 + 0.17**2 * 199)
    first = mixing(series)
    second = second_look(series, first, np.ones(100, dtype=bool))
    assert abs(np.log(second.ess / true).mean()) < abs(np.log(first.ess / true).mean())

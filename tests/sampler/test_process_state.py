"""Sampling neither depends on the settings of the whole process nor changes them."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytensor
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

import plumbfit as pf
from tests.models.cases import fit_of, table


def settings():
    names = ("mode", "floatX", "cxx", "numba__cache", "optdb__max_use_ratio", "traceback__limit")
    flags = [getattr(pytensor.config, name) for name in names]
    return flags, list(warnings.filters), [pool["num_threads"] for pool in threadpool_info()]


def test_threads_give_the_same_draws_and_leave_every_setting_as_it_was():
    def draws(k):
        fit = fit_of(noise="student" if k % 2 else "unknown", seed=k)
        return fit.sample(200, seed=k, warn=False) if fit.exact else fit.own_draws

    one_by_one = [draws(k) for k in range(8)]
    interval = sys.getswitchinterval()
    with threadpool_limits(2, "blas"):
        before = settings()
        sys.setswitchinterval(1e-5)
        try:
            with ThreadPoolExecutor(4) as pool:
                together = list(pool.map(draws, range(8)))
        finally:
            sys.setswitchinterval(interval)
        assert settings() == before
    for pair in zip(one_by_one, together, strict=True):
        xr.testing.assert_identical(*pair)


def test_an_edited_model_keeps_its_digits_under_single_precision():
    """float32 would round this y to the nearest 64."""
    data = table().assign(y=lambda d: d["y"] + 1e9)
    fit = pf.fit("y ~ x", data, sigma=0.5, prior="flat")
    with pytensor.config.change_flags(floatX="float32"):
        with fit.model("textbook") as model:
            assert pm.Normal("extra", 3, 2).dtype == "float32"
        draws = fit.sample(seed=1, model=model, pointwise=True)
        assert pytensor.config.floatX == "float32"
    assert fit.verify(draws).status == "pass"
    extra = draws.posterior["extra"].to_numpy()
    assert extra.mean() == pytest.approx(3, abs=4.5 * 2 / np.sqrt(draws.attrs["ess_bulk"]))
    w = draws.posterior["w"].to_numpy()[..., None]
    z = (data["y"].to_numpy() - w[..., 0, :] - w[..., 1, :] * data["x"].to_numpy()) / 0.5
    expected = -0.5 * (z**2 + np.log(2 * np.pi * 0.25))
    np.testing.assert_allclose(draws.log_likelihood["y"], expected, atol=1e-4)


def test_a_model_that_is_open_is_left_alone():
    fit = fit_of()
    with pm.Model(check_bounds=False) as users:
        inside = fit.sample(seed=1)
    assert not users.named_vars
    xr.testing.assert_identical(inside, fit.sample(seed=1))

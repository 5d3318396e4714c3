"""The verdict on draws of a curve, against its exact posterior and through its conditionals."""

import numpy as np
import pytest

import plumbfit as pf
from tests.models.curves import DECAY, SHAPES, TAU, arrays, as_sampled, fit_of, table, two_modes

SMOOTH = [(shape, None) for shape in SHAPES if shape not in ("own function", "step")]
NOISES = [("decay", name) for name in ("known", "absolute", "scatter", "cov", "correlated")]
each_route = pytest.mark.parametrize(
    "route", [lambda fit: fit, as_sampled], ids=["exact", "sampled"]
)


def right(fit, draws=1000):
    return arrays(fit.draw(draws, seed=1, chains=4))


def by_name(fit, draws):
    """As someone else's sampler would give them: a scalar for each parameter."""
    unknowns = {fit.problem.parameters[key].label: draws[key] for key in fit.problem.curve_keys}
    return dict(zip(fit.terms, np.moveaxis(draws["w"], 2, 0), strict=True)) | unknowns


@pytest.mark.parametrize(("shape", "keywords"), [*SMOOTH, ("step", None), *NOISES])
def test_exact_draws_pass(shape, keywords):
    fit = fit_of(shape, keywords)
    verdict = fit.verify(fit.draw(1000, seed=1, chains=4))
    assert verdict.status == "pass", verdict
    assert {"curve", "readings"} <= set(verdict.checks["group"])
    assert list(verdict.table.index) == list(fit.summary().index)


@pytest.mark.parametrize(("shape", "keywords"), [*SMOOTH, *NOISES])
def test_exact_draws_pass_the_conditionals(shape, keywords):
    fit = fit_of(shape, keywords)
    verdict = as_sampled(fit).verify(fit.draw(200, seed=1, chains=4))
    assert verdict.status == "pass", verdict


def shifted(draws):
    return draws | {"tau": draws["tau"] + 0.2 * draws["tau"].std()}


def shuffled(draws):
    return draws | {"tau": draws["tau"][::-1]}


def narrow(draws):
    """Too narrow along the ridge, though the weights stay right given tau."""
    keep = np.abs(draws["tau"] - draws["tau"].mean()).ravel() < 1.3 * draws["tau"].std()
    return {name: x.reshape(keep.size, *x.shape[2:])[keep][None] for name, x in draws.items()}


@each_route
@pytest.mark.parametrize("fault", [shifted, shuffled, narrow])
def test_planted_faults_fail(route, fault):
    fit = fit_of("decay")
    assert route(fit).verify(fault(right(fit))).status == "fail"


def test_a_variance_given_as_an_sd_is_named():
    wrong = pf.fit(DECAY, table("decay"), unknown=TAU, sigma=0.05**0.5, alpha=0.1)
    assert "an sd was given as a variance" in fit_of("decay", "known").verify(right(wrong)).cause


@each_route
def test_chains_in_one_of_two_modes_fail(route):
    assert route(two_modes()).verify(right(two_modes())).status == "pass"
    verdict = route(two_modes()).verify(right(two_modes(0.0)))
    assert verdict.status == "fail"
    assert "miss a mode of the posterior: no draw comes near k = -0.7" in verdict.cause


@each_route
def test_chains_in_the_wrong_mode_fail(route):
    text, *_ = SHAPES["period"]
    stuck = pf.fit(text, table("period"), unknown={"P": (1.15, 1.45)})
    verdict = route(fit_of("period")).verify(right(stuck, 200))
    assert verdict.status == "fail"
    assert "in another mode" in verdict.cause


def test_scalars_under_the_users_names_even_negative_ones_in_few_digits():
    fit = fit_of("peak")
    ours = right(fit)
    theirs = by_name(fit, ours) | {"noise": ours["sigma"]}
    theirs = {name: np.vectorize(lambda x: float(f"{x:.4g}"))(x) for name, x in theirs.items()}
    assert (theirs["mu"] < 0).all()
    verdict = fit.verify(theirs)
    assert verdict.status == "pass"
    assert "Not checked, as no draws were found: sigma, beta." in verdict.notes
    verdict = fit.verify(theirs, names={"sigma_": "sigma", "sigma": "noise"})
    assert verdict.status == "pass"
    assert "readings" in set(verdict.checks["group"])
    theirs["centre"] = theirs.pop("mu")
    assert fit.verify(theirs, names={"mu": "centre"}).status == "pass"
    with pytest.raises(pf.InputError, match="no variable for 'mu'"):
        fit.verify(theirs)


def test_a_curve_with_no_weights_needs_no_draws_of_them():
    draws = right(fit_of("no weights"))
    assert draws.pop("w").shape == (4, 1000, 0)
    assert fit_of("no weights").verify(draws).status == "pass"


def test_unordered_twins_are_sorted():
    fit = fit_of("two decays")
    draws = by_name(fit, ours := right(fit)) | {"sigma": ours["sigma"]}
    for first, second in ("ab", "us"):
        draws[first][::2], draws[second][::2] = draws[second][::2].copy(), draws[first][::2].copy()
    verdict = fit.verify(draws)
    assert verdict.status == "pass"
    assert any("were sorted" in note for note in verdict.notes)

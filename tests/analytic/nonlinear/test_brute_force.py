"""Posteriors of one, two and three unknowns against dense grids, in posterior sds."""

import numpy as np
import pytest
from numpy import exp

import plumbfit as pf
from tests.analytic.nonlinear.brute_force import brute_force, log_normal_sigma, simpson
from tests.analytic.nonlinear.cases import DECAY, TAU, decay, nist

# The ranges; where in them the grid must lie; its nodes on each axis; and the columns.
SETS = {
    "Misra1a": ({"b2": (2e-5, 2e-3)}, [(1e-4, 1.2e-3)], 12001, lambda x, b: [1 - exp(-b * x), 0]),
    "Misra1a, cut off": (
        {"b2": (5.45e-4, 2e-3)},
        [(5.45e-4, 1.2e-3)],
        12001,
        lambda x, b: [1 - exp(-b * x), 0],
    ),
    "BoxBOD": ({"b2": (0.03, 3)}, [(0.03, 3)], 2001, lambda x, b: [1 - exp(-b * x), 0]),
    "Eckerle4": (
        {"b2": (4.05, 100), "b3": (50, 5000)},
        [(4.05, 4.7), (451, 452.1)],
        81,
        lambda x, a, b: [exp(-0.5 * ((x - b) / a) ** 2) / a, 0],
    ),
    "MGH17": (
        {"b4": (0.001, 0.1), "b5": (0.001, 0.1)},
        [(0.0095, 0.0175), (0.01551, 0.031)],
        401,
        lambda x, a, b: [1 + 0 * x, exp(-a * x), exp(-b * x), 0],
    ),
    "MGH09": (
        dict.fromkeys(["b2", "b3", "b4"], (0.01, 1)),
        [(0.01, 1)] * 3,
        81,
        lambda x, a, b, c: [(x * x + x * a) / (x * x + x * b + c), 0],
    ),
}


def assert_matches(fit, reference, new, tolerance):
    table, band = fit.summary(), fit.predict(new)
    for m, row in enumerate(
        band[["mean", "curve_sd", "curve_lower", "curve_upper"]].to_dataframe().values
    ):
        table.loc[f"curve {m}"] = row[-4:]
    expected = reference.summary
    errors = (table.loc[expected.index] - expected).div(expected["sd"], axis=0)
    assert errors.abs().max(axis=None) < tolerance, errors
    assert fit.log_evidence == pytest.approx(reference.log_evidence, abs=tolerance)


def prior_of(fit, sd):
    """N(0, sd²); or else the default, from the three constants that the fit states."""
    prior, own, count = fit.problem.prior, fit.problem.components[0], len(fit.terms)
    if sd:
        return lambda gram: (np.zeros(count), np.eye(count) / sd**2 + 0 * gram)
    return lambda gram: (prior.mean, gram / own.width**2 + own.floor**2 * prior.root.T @ prior.root)


@pytest.mark.parametrize(
    ("name", "is_default"), [(n, d) for n in SETS for d in (False, True) if n != "MGH17" or not d]
)
def test_nist(shared_data, name, is_default):
    (unknown, box, count, columns), (equation, rows, facts) = (
        SETS[name],
        nist(shared_data, name.split(",")[0]),
    )
    x, s, is_known = rows["x"].to_numpy(), facts["residual_sd"], name.startswith("MGH")
    sd = None if is_default else 10 * max(facts["certified"])
    prior, sigma = (
        pf.Normal(0, sd=sd) if sd else "auto",
        s if is_known else pf.LogNormal(np.log(s), 1),
    )
    fit = pf.fit(equation, rows, unknown=unknown, prior=prior, sigma=sigma)
    new, is_ordered = np.quantile(x, [0.3, 0.7]), name == "MGH17"
    reach = (s / 12, s * 200, 161) if len(unknown) == 1 else (s / 4, s * 12, 41)
    reference = brute_force(
        lambda *theta: columns(x, *theta),
        rows["y"].to_numpy(),
        {
            key: simpson(*ends, count, log=name == "MGH09")
            for key, ends in zip(unknown, box, strict=True)
        },
        lambda *_: np.log(1 + is_ordered) - np.log(np.ptp([*unknown.values()], axis=1)).sum(),
        prior_of(fit, sd),
        s if is_known else log_normal_sigma(np.log(s), 1, *reach),
        weights=fit.terms,
        at=lambda *theta: columns(new, *theta),
        keep=np.less if is_ordered else None,
    )
    assert_matches(fit, reference, new, 1e-6 if len(unknown) == 1 else 1e-3)


def test_mgh17_under_the_default_prior(shared_data):
    """Where its rates all but meet lies most of two variances, so the grid is in their gap."""
    (unknown, *_, columns), (equation, rows, facts) = SETS["MGH17"], nist(shared_data, "MGH17")
    fit = pf.fit(equation, rows, unknown=unknown, sigma=facts["residual_sd"])
    x, new = rows["x"].to_numpy(), np.array([50.0, 400.0])
    reference = brute_force(
        lambda rate, gap: columns(x, rate, rate + gap),
        rows["y"].to_numpy(),
        {"b4": simpson(0.0095, 0.0185, 401), "gap": simpson(1e-8, 0.02, 1201, log=True)},
        lambda *_: np.log(2 / 0.099**2),
        prior_of(fit, None),
        facts["residual_sd"],
        weights=fit.terms,
        at=lambda rate, gap: columns(new, rate, rate + gap),
    )
    assert_matches(fit, reference._replace(summary=reference.summary.drop("gap")), new, 1e-3)


@pytest.mark.parametrize("noise", ["error bars", "covariance"])
def test_an_offset_with_unequal_noise_and_a_log_normal_prior(noise):
    rows, new = decay(), np.array([0.5, 12.0])
    t, err = rows["t"].to_numpy(), rows["err"].to_numpy()
    cov = np.outer(err, err) * (0.6 * (noise == "covariance")) ** np.abs(
        np.subtract.outer(range(40), range(40))
    )
    given = {"cov": cov} if noise == "covariance" else {"sigma": "err"}
    fit = pf.fit(
        "y = a * exp(-t / tau) + tau / 2", rows, unknown={"tau": pf.LogNormal(1, 0.5)}, **given
    )
    reference = brute_force(
        lambda tau: [exp(-t / tau), tau / 2],
        rows["y"].to_numpy(),
        {"tau": simpson(1, 3, 2001)},
        lambda tau: -2 * (np.log(tau) - 1) ** 2 - np.log(tau * 0.5 * np.sqrt(2 * np.pi)),
        prior_of(fit, None),
        1.0,
        weights=["a"],
        cov=cov,
    )
    errors = (fit.summary() - reference.summary).div(reference.summary["sd"], axis=0)
    assert errors.abs().max(axis=None) < 1e-6
    assert fit.log_evidence == pytest.approx(reference.log_evidence, abs=1e-6)
    assert np.isfinite(fit.curves(new, 5, seed=0)).all()


def test_a_curve_with_no_weights():
    rows, new = decay(), np.array([1.0, 4.0])
    t = rows["t"].to_numpy()
    fit = pf.fit("y = 3 * exp(-t / tau) + 1", rows, unknown=TAU, sigma=0.15)
    tau, volume = simpson(1, 3, 20_001)
    mass = volume * exp(
        -0.5
        * np.sum((rows["y"].to_numpy() - 1 - 3 * exp(-t / tau[:, None])) ** 2, axis=1)
        / 0.15**2
    )
    ends = np.interp([0.025, 0.975], (np.cumsum(mass) - mass / 2) / mass.sum(), tau)
    band = fit.predict(new)
    found = np.array([band["curve_lower"], band["curve_upper"]])
    assert (
        np.abs((found - 1 - 3 * exp(-new / ends[:, None])) / band["curve_sd"].values).max() < 1e-3
    )
    assert fit.summary().loc["tau", "mean"] == pytest.approx(mass @ tau / mass.sum(), rel=1e-8)


def test_an_unknown_alpha_is_the_average_of_known_ones():
    rows, log_alpha = decay(), np.linspace(-9, 3, 41)
    fit = pf.fit(DECAY, rows, unknown=TAU, alpha=pf.Gamma(2, 1))
    each = [pf.fit(DECAY, rows, unknown=TAU, alpha=alpha) for alpha in exp(log_alpha)]
    mass = exp([f.log_evidence for f in each] + 2 * log_alpha - exp(log_alpha)) * 0.3
    assert fit.log_evidence == pytest.approx(np.log(mass.sum()), abs=1e-6)
    tau = mass @ [f.summary().loc["tau", "mean"] for f in each] / mass.sum()
    assert fit.summary().loc["tau", "mean"] == pytest.approx(tau, abs=1e-7)

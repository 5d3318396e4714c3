"""Identities that hold for any model, on random and awkward problems."""

import numpy as np
import pytest

import plumbfit as pf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def random_fit(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([2, 3, 5, 12, 60, 2000]), rng.choice([1, 2, 4, 9, 25])
    phi = (rng.normal(size=(n, d)) + rng.choice([0, 100])) * 10 ** rng.uniform(-3, 3, d)
    if rng.random() < 0.5:
        phi[:, 0] = 1
    if d > 2 and rng.random() < 0.2:
        phi[:, 2] = 3 * phi[:, 1]
    units, noise = 10 ** rng.uniform(-4, 4), 10 ** rng.uniform(-4, 1)
    y = units * (phi @ (rng.normal(size=d) / phi.max(0)) + noise * rng.normal(size=n))
    hyperpriors = [
        pf.Gamma(2, 1), pf.Gamma(1e-3, 1e-3), pf.LogNormal(0, 3), pf.HalfCauchy(1),
        pf.HalfNormal(5), pf.Exponential(1), pf.HalfStudentT(3, 10),
    ]  # fmt: skip
    alpha, beta = rng.choice(hyperpriors, 2)
    err = units * noise * rng.uniform(0.3, 2, n)
    priors = [{}, {"prior": "shrink"}, {"alpha": alpha}, {"alpha": 0.01}]
    noises = [{}, {"beta": beta}, {"sigma": beta}, {"sigma": err}]
    noises += [{"sigma": err, "errors": kind} for kind in ("relative", "scatter")]
    return pf.fit(phi, y, **rng.choice(priors), **rng.choice(noises))


@pytest.mark.parametrize("seed", range(40))
def test_the_evidence_is_the_product_of_predictions(seed):
    """p(y) = p(y_1 … y_{N-1}) p(y_N | those), which ties two grids to a predictive density."""
    fit = random_fit(seed)
    rows = fit.problem.rows
    before = pf.Fit(fit.problem.on(rows[:-1]))
    last = before.score(rows.phi[-1:], rows.y[-1:], sigma=rows[-1:].err).elpd
    assert before.log_evidence + last == pytest.approx(fit.log_evidence, abs=1e-5, rel=1e-9)
    table = fit.summary()
    assert (table.lower <= table.upper).all()
    assert (table.sd > 0).all()

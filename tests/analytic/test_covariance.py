"""A known covariance matrix, against dense matrices; and the ways in which it can be given."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plumbfit as pf
from tests.analytic.dense import Dense, assert_moments

PRIOR = pf.Normal(0, sd=5)


def case(seed=0, n=12):
    rng = np.random.default_rng(seed)
    root, x = rng.standard_normal((n, n + 3)) * rng.lognormal(-2, 1, (n, 1)), rng.uniform(0, 3, n)
    y = 1 + x + root @ rng.standard_normal(n + 3) + 0.2 * rng.standard_normal(n)
    return pd.DataFrame({"x": x, "y": y}, [f"s{k}" for k in range(n)]), root @ root.T


@pytest.mark.parametrize("errors", ["absolute", "relative", "scatter"])
@pytest.mark.parametrize("seed", range(3))
def test_it_matches_dense_matrices(errors, seed):
    d, cov = case(seed)
    beta = None if errors == "absolute" else pf.LogNormal(1, 1.5)
    fit = pf.fit("y ~ x", d, cov=cov, errors=errors, beta=beta, prior=PRIOR)

    def model(u=None):
        if u is None:
            return cov, 0.0
        noise = cov * np.exp(-u) if errors == "relative" else cov + np.exp(-u) * np.eye(len(d))
        return noise, stats.norm.logpdf(u, 1, 1.5)

    axes = [np.arange(-12, 14, 0.1)] if beta else []
    grid = Dense(np.vander(d.x, 2, True), d.y.to_numpy(), 5, axes, model)
    assert fit.log_evidence == pytest.approx(grid.log_evidence, abs=1e-6)
    assert_moments(fit.summary()[:2], grid.moments(*grid.w), 1e-6)
    assert_allclose(fit.loo_terms.log_density, grid.leave_one_out, atol=1e-5)


def test_a_diagonal_matrix_is_error_bars():
    d, cov = case()
    ours, bars = (
        pf.fit("y ~ x", d, errors="scatter", **noise)
        for noise in ({"cov": np.diag(np.diag(cov))}, {"sigma": np.sqrt(np.diag(cov))})
    )
    assert_allclose(ours.summary()[:3], bars.summary()[:3], rtol=1e-5)
    for name, values in bars.predict().items():
        assert_allclose(ours.predict()[name], values, rtol=1e-6)


def test_held_out_rows_are_predicted_through_their_covariance():
    d, cov = case()
    result, k = pf.fit("y ~ x", d, cov=cov, prior=PRIOR).kfold(3, shuffle=False), 8
    grid = Dense(np.vander(d.x, 2, True), d.y.to_numpy()[:k], 5, [], lambda: (cov, 0.0))
    mean, variance = grid.readings
    assert_allclose(result.elpd_i[k:], stats.norm.logpdf(d.y[k:], mean, variance**0.5)[0])


def test_rows_that_are_left_out_leave_the_matrix():
    d, cov = case()
    kept = np.arange(len(d)) != 4
    gappy, expected = d.assign(y=d.y.where(kept)), pf.fit("y ~ x", d[kept], cov=cov[kept][:, kept])
    assert_allclose(pf.fit("y ~ x", gappy, cov=cov).summary(), expected.summary())
    arrays = pf.fit(np.vander(d.x, 2, True), gappy.y.to_numpy(), cov=cov)
    assert_allclose(arrays.summary(), expected.summary())
    table = pf.compare(["y ~ x", "y ~ z"], d.assign(z=d.x.where(kept)), cov=cov)
    assert table.loc["y ~ x", "elpd"] == pytest.approx(expected.loo().elpd)


def test_a_frame_is_matched_by_its_labels():
    d, cov = case()
    frame = pd.DataFrame(cov, d.index, d.index).iloc[::-1].sample(frac=1, axis=1, random_state=0)
    assert_allclose(pf.fit("y ~ x", d, cov=frame).summary(), pf.fit("y ~ x", d, cov=cov).summary())
    part = pf.fit("y ~ x", d[:7], cov=cov[:7, :7]).summary()
    assert_allclose(pf.fit("y ~ x", d[:7], cov=frame).summary(), part)


WRITERS = {
    "bare.csv": lambda path, frame: frame.to_csv(path, index=False, header=False),
    "labelled.csv": lambda path, frame: frame.to_csv(path, sep=";", decimal=","),
    "named.csv": lambda path, frame: frame.to_csv(path, index=False),
    "numbered.csv": lambda path, frame: pd.DataFrame(frame.values).to_csv(path),
    "header.csv": lambda path, frame: pd.DataFrame(frame.values).to_csv(path, index=False),
    "spaces.txt": lambda path, frame: np.savetxt(path, frame, header="covariance"),
    "cosmomc.txt": lambda path, frame: np.savetxt(path, np.r_[len(frame), frame.values.ravel()]),
    "binary.npy": lambda path, frame: np.save(path, frame),
    "book.xlsx": lambda path, frame: frame.to_excel(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_the_same(name, tmp_path):
    d, cov = case()
    WRITERS[name](tmp_path / name, pd.DataFrame(cov, d.index, d.index))
    found = pf.fit("y ~ x", d, cov=tmp_path / name)
    assert found.log_evidence == pytest.approx(pf.fit("y ~ x", d, cov=cov).log_evidence)


def test_the_least_chi_square_of_pantheon(shared_data):
    """Scolnic et al. (2018), at the best Ω_m of a flat universe."""
    folder = shared_data / "correlated"
    d, z = pd.read_csv(folder / "pantheon.csv"), np.linspace(0, 2, 200_001)
    rate = (0.296255 * (1 + z) ** 3 + 1 - 0.296255) ** -0.5
    distance = np.interp(d.z, z, (np.cumsum(rate) - (rate + rate[0]) / 2) * z[1])
    d["y"] = d.mb - 5 * np.log10((1 + d.z) * distance)
    ml = pf.fit("y ~ 1", d, cov=folder / "pantheon_cov_total.csv").ml
    assert (ml.w.item(), len(d) / ml.beta) == pytest.approx((23.8074, 39.2979), abs=2e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c[1:, 1:], r"shape \(11, 11\), but there are 12 rows"),
        (lambda c: c[1:], "square matrix"),
        (np.diag, "Give error bars as sigma="),
        (np.triu, "not symmetric"),
        (lambda c: np.ones_like(c), "not positive definite: the rows before row 1"),
        (lambda c: -c, "not positive definite"),
        (lambda c: np.where(np.eye(12, k=3), np.nan, c), r"finite, but is nan at \(0, 3\)"),
        (pd.DataFrame, "lacks the labels"),
        (lambda c: np.broadcast_to(1.0, (10_001, 10_001)), "the most is 10,000"),
    ],
)
def test_a_bad_matrix_is_refused(change, message):
    d, cov = case()
    with pytest.raises(pf.InputError, match=message):
        pf.fit("y ~ x", d, cov=change(cov))

"""The one-pass summary against NumPy's QR, on each of its routes."""

import tracemalloc

import numpy as np
import pytest

import plumbfit as pf
from plumbfit.design.summary import Summary


def design(kind, rng, n=30_000, d=6):
    phi = rng.normal(size=(n, d))
    if kind == "offset":
        phi = np.column_stack([np.ones(n), phi[:, 1:] + 1e4])
    elif kind == "powers":
        phi = np.vander(rng.uniform(0, 1, n), 12)
    elif kind == "rare level":
        phi[:, 0] = np.arange(n) == 12_345
    elif kind == "far row":
        phi[777] *= 1e7
    return phi


@pytest.mark.parametrize("kind", ["plain", "offset", "powers", "rare level", "far row"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_route_is_as_accurate_as_qr(kind, weighted):
    rng = np.random.default_rng(0)
    phi = design(kind, rng)
    err = rng.uniform(0.1, 3, len(phi)) if weighted else np.ones(len(phi))
    y = phi @ rng.normal(size=phi.shape[1]) + 1e-2 * err * rng.normal(size=len(phi))
    ours = Summary.of(phi, y, err if weighted else None).r
    plain = np.linalg.qr(np.column_stack([phi, y]) / err[:, None], mode="r")
    # Two factors of one matrix differ by an orthogonal matrix, to within eps × condition.
    ratio = np.linalg.solve(plain.T, ours.T)
    condition = np.linalg.cond(plain / np.linalg.norm(plain, axis=0))
    assert np.abs(ratio @ ratio.T - np.eye(len(ratio))).max() < 1e-14 * condition + 1e-12


@pytest.mark.parametrize("seed", range(10))
def test_merging_any_split_gives_the_whole(seed):
    rng = np.random.default_rng(seed)
    phi, y, err = rng.normal(size=(30, 8)), rng.normal(size=30), rng.uniform(0.5, 2, 30)
    parts = np.split(rng.permutation(30), np.sort(rng.choice(np.arange(1, 30), 4, replace=False)))
    first, *rest = (Summary.of(phi[rows], y[rows], err[rows]) for rows in parts)
    merged, weighted = sum(rest, first), np.column_stack([phi, y]) / err[:, None]
    assert merged.r.T @ merged.r == pytest.approx(weighted.T @ weighted, abs=1e-11)
    assert (merged.n, merged.log_errors) == pytest.approx((30, np.log(err).sum()))


@pytest.mark.parametrize("n", [20, 200_000])
def test_indicators_beside_an_intercept_lose_one_rank(n):
    phi = np.column_stack([np.ones(n), np.eye(4)[np.arange(n) % 4]])
    assert Summary.of(phi, np.arange(n) % 7.0).least_squares.rank == 4


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_array_is_not_copied(order):
    rng = np.random.default_rng(0)
    phi = np.asarray(rng.normal(size=(200_000, 30)), order=order)
    y = rng.normal(size=len(phi))
    pf.fit(phi[:100], y[:100])
    tracemalloc.start()
    pf.fit(phi, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < phi.nbytes / 4

"""Compiled code is kept between processes, and is never stale or damaged when it is used."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import FunctionGraph
from scipy import sparse

import plumbfit as pf
from plumbfit.sampler.digest import graph_digest
from tests.models.cases import NOISES, PRIORS, fit_of

LINE = {"x": np.arange(6.0), "y": np.array([1.1, 2.9, 5.2, 6.8, 9.1, 10.9])}

# It prints whether the density was compiled, the verdict, and a digest of the draws.
SCRIPT = """
import sys, plumbfit as pf
from plumbfit.sampler import private
define, compiled = private._log_density, []
private._log_density = lambda *given: compiled.append(1) or define(*given)
data = {"x": [0, 1, 2, 3], "y": [1e9 + 1.1, 1e9 + 2.9, 1e9 + 5.2, 1e9 + 6.8]}
fit = pf.fit("y ~ x", data, sigma=0.2, prior="flat")
draws = fit.sample(seed=1, warn=False)
print(bool(compiled), fit.verify(draws).status, float(draws.posterior["w"][..., 1].sum()))
"""


def run(cache, flags="", script=SCRIPT, **environment):
    environment["PYTENSOR_FLAGS"] = f"base_compiledir={cache},{flags}"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        cwd=cache.parent,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    compiled, *result = done.stdout.split()
    return compiled == "True", result


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first") / "cache"
    compiled, result = run(folder)
    assert (compiled, result[0]) == (True, "pass")
    return folder, result


@pytest.fixture
def cache(first, tmp_path):
    return Path(shutil.copytree(first[0], tmp_path / "cache"))


@pytest.mark.parametrize("flags", ["", "floatX=float32"])
def test_a_later_process_compiles_nothing_and_gives_the_same_draws(first, cache, flags):
    assert run(cache, flags) == (False, first[1])


@pytest.mark.parametrize(
    "damage",
    [lambda whole: whole[: len(whole) // 2], lambda whole: whole[:2000] + bytes(64) + whole[2064:]],
    ids=["truncated", "overwritten"],
)
def test_a_damaged_cache_rebuilds_itself(first, cache, damage):
    for path in files(cache):
        path.write_bytes(damage(path.read_bytes()))
    assert run(cache) == (True, first[1])
    assert run(cache) == (False, first[1])


def test_the_cache_can_be_turned_off(first, tmp_path):
    assert run(tmp_path / "cache", "numba__cache=False,floatX=float32") == (True, first[1])
    assert files(tmp_path) == []


def test_a_cache_that_cannot_be_written_only_costs_time(first, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))"
    found = run(tmp_path / "cache", script=limit + SCRIPT, PYTHONDONTWRITEBYTECODE="1")
    assert found == (True, first[1])
    assert len(files(tmp_path)) == len(files(first[0])) - 1


def test_nothing_is_written_to_the_install_and_a_change_to_it_is_compiled(first, cache, tmp_path):
    package = Path(pf.__file__).parent
    copy = shutil.copytree(package, tmp_path / "plumbfit", ignore=lambda *_: ["__pycache__"])
    environment = {"HOME": str(tmp_path / "home"), "PYTHONDONTWRITEBYTECODE": "1"}
    before = files(copy)
    # NUTS is to see each position as it is, and record twice that.
    source = copy / "sampler" / "private.py"
    source.write_text(source.read_text().replace("= position[i]", "= 2 * position[i]"))
    assert run(cache, **environment)[1][0] == "fail"
    assert files(copy) == before
    assert not (tmp_path / "home").exists()


def test_each_sparse_constant_gives_its_own_posterior():
    fit = pf.fit("y ~ x", LINE, sigma=1.0, prior="flat")
    for strength in (0.1, 20.0):
        with fit.model("textbook") as model:
            penalty = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(strength * np.eye(2)))
            w = model["w"]
            pm.Potential(
                "ridge", -0.5 * w @ pytensor.sparse.structured_dot(penalty, w[:, None])[:, 0]
            )
        ridge = pf.fit("y ~ x", LINE, sigma=1.0, alpha=strength)
        assert ridge.verify(fit.sample(seed=1, model=model)).status == "pass"


def long(k):
    """Arrays that differ only where printing abridges them, and by less than it rounds."""
    return 1 + 1e-13 * k * (np.arange(5000) == 2500)


def inner(k):
    z = pt.vector()
    return OpFromGraph([z], [z * (k + 2)])


GRAPHS = {
    "number": lambda x, k: x ** (2.0 + k),
    "array": lambda x, k: x * long(k),
    "shape": lambda x, k: x * pt.TensorConstant(pt.dmatrix, np.ones((2 + k, 3 - k))),
    "sparse values": lambda x, k: pytensor.sparse.dot(sparse.csr_matrix(long(k)), x),
    "sparse places": lambda x, k: pytensor.sparse.dot(sparse.eye(3, k=k, format="csc"), x),
    "slice": lambda x, k: x[k:],
    "axis": lambda x, k: pt.outer(x, x + 1).sum(axis=k),
    "cast": lambda x, k: x.astype(["float32", "int32"][k]).astype("float64"),
    "order": lambda x, k: (x - x**2) if k else (x**2 - x),
    "inner graph": lambda x, k: inner(k)(x),
    "library function": lambda x, k: pt.special.logsumexp(x * (k + 2)),
}


def digest(function, *arguments):
    x = pt.vector("x")
    return graph_digest(FunctionGraph([x], [function(x, *arguments)]))


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_have_the_same_digest_only_if_they_are_the_same(name):
    one, again, other = (digest(GRAPHS[name], k) for k in (0, 0, 1))
    assert one == again != other


def test_a_graph_that_calls_a_users_python_has_no_digest():
    wrapped = pytensor.wrap_py([pt.dvector], [pt.dvector])(lambda x: 2 * x)
    z = pt.vector()
    with_own_gradient = OpFromGraph([z], [2 * z], pullback=lambda inputs, outputs, given: given)
    assert digest(wrapped) is None
    assert digest(with_own_gradient) is None


@pytest.mark.parametrize("form", ["fast", "textbook"])
def test_every_family_can_be_kept(form):
    for fit in (*map(fit_of, PRIORS), *(fit_of(noise=noise) for noise in NOISES)):
        log_p = fit.model(form).logp()
        assert graph_digest(FunctionGraph(outputs=[log_p])) is not None

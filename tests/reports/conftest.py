import numpy as np
import pandas as pd
import pytest

import plumbfit as pf

RESPONSE = "cost $ in <b>$</b>"
PREDICTOR = r"_t \alpha $x$"
LEVELS = ("_first", r"$\frac$", "<script>alert(1)</script>", "Ж&é")


@pytest.fixture(scope="session")
def wave():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 30)
    return {"x": x, "y": np.sin(6 * x) + 0.2 * rng.normal(size=30)}


@pytest.fixture(scope="session")
def fit(wave):
    return pf.fit("y ~ powers(x, 3)", wave, alpha=pf.Gamma(2, 100))


@pytest.fixture(scope="session")
def draws(fit):
    """Exact draws, with the statistics that a sampler would add, and three divergences."""
    tree = fit.draw(500, seed=1, chains=4)
    energy = tree["posterior"]["beta"]
    diverging = (energy.chain == 0) & (energy.draw < 3)
    tree["sample_stats"] = energy.to_dataset(name="energy").assign(diverging=diverging)
    return tree


@pytest.fixture(scope="session")
def awkward():
    """A fit whose names look like markup and like maths."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({PREDICTOR: rng.uniform(size=60), "g": LEVELS * 15})
    data[RESPONSE] = data[PREDICTOR] + rng.normal(size=60)
    return pf.fit(f"`{RESPONSE}` ~ `{PREDICTOR}` + g", data)


@pytest.fixture(scope="session")
def awkward_report(awkward, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "awkward.html"
    return awkward.report(path, awkward.draw(300, seed=1, chains=2))

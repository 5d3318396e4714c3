"""Data for curves: NIST's sets, and a simulated decay."""

import json

import numpy as np
import pandas as pd

DECAY, TAU = "y = a * exp(-t / tau) + c", {"tau": (0.1, 100)}


def nist(shared_data, name):
    """The equation, the rows, and what NIST certifies."""
    folder = shared_data / "nist_nonlinear"
    facts = json.loads((folder / "reference.json").read_text())["sets"][name]
    return f"y = {facts['model']}", pd.read_csv(folder / f"{name}.csv"), facts


def decay(n=40, seed=0):
    rng = np.random.default_rng(seed)
    t, err = np.linspace(0, 10, n), rng.uniform(0.05, 0.2, n)
    return pd.DataFrame({"t": t, "y": 3 * np.exp(-t / 2) + 1 + rng.normal(0, err), "err": err})

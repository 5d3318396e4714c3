"""Other people's data, with other people's answers."""

import json

import numpy as np
import pandas as pd
import pytest

import plumbfit as pf

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{k}" for k in range(1, 6)]


def digits(ours, certified):
    certified = np.array(certified, dtype=float)
    return -np.log10(np.abs(ours / certified - 1).max() + 1e-17)


@pytest.mark.parametrize("name", NIST)
def test_nist(shared_data, name):
    known = json.loads((shared_data / "nist/certified.json").read_text())[name]
    terms = " + ".join(known.get("columns", [f"powers(x, {known.get('degree')})"]))
    formula = f"y ~ {int(known['intercept'])} + {terms}"
    path = shared_data / f"nist/{name}.csv"
    wanted = {"Longley": 10, "Filip": 12}.get(name, 7)
    for noise in (1.0, pf.Jeffreys(), None):
        fit = pf.fit(formula, path, prior="flat", sigma=noise)
        assert digits(fit.mean.values, known["estimates"]) >= wanted
    if sigma := float(known["residual_sd"]):
        sd = pf.fit(formula, path, prior="flat", sigma=sigma).summary()["sd"].values
        assert digits(sd, known["sd"]) >= wanted


@pytest.mark.parametrize("exercise", [1, 2, 3])
def test_hogg(shared_data, exercise):
    known = json.loads((shared_data / "hogg/answers.json").read_text())[f"exercise_{exercise}"]
    rows = pd.read_csv(shared_data / "hogg/table1.csv")
    rows = rows[rows.id >= int(known["points"].split("-")[0])]
    table = pf.fit(
        f"y ~ powers(x, {known['degree']})", rows, sigma="sigma_y", prior="flat"
    ).summary()
    for name, row in zip("bmq", table.itertuples(), strict=False):
        places = len(known[name].partition(".")[2])
        assert (f"{row.mean:.{places}f}", f"{row.sd:.{places}f}") == (
            known[name],
            known[f"{name}_sd"],
        )


@pytest.mark.parametrize("degree", [0, 1, 3, 9])
def test_prml_table_1_1(shared_data, degree):
    known = json.loads((shared_data / "prml/table_1_1.json").read_text())["table_1_1"]
    rows = pd.read_csv(shared_data / "prml/curvefitting.csv").assign(x=np.arange(10) / 9)
    fit = pf.fit(f"t ~ powers(x, {degree})", rows, prior="flat", sigma=0.3)
    # The table has two decimals; at degree 9 the data's six decimals limit the agreement.
    tolerance = 0.14 if degree == 9 else 0.005
    assert fit.mean.values == pytest.approx(np.array(known[f"M={degree}"], float), abs=tolerance)


POSTERIORDB = {
    "earnings-earn_height": {"prior": "flat", "sigma": pf.HalfFlat()},
    "kidiq-kidscore_momiq": {"prior": "flat", "sigma": pf.HalfCauchy(2.5)},
    "kilpisjarvi_mod-kilpisjarvi": {
        "prior": pf.Normal([9.31290322580645, 0], sd=[100, 1 / 30]),
        "sigma": pf.HalfFlat(),
    },
    "sblrc-blr": {"prior": pf.Normal(0, sd=10), "sigma": pf.HalfNormal(10)},
    "diamonds-diamonds": {
        "prior": pf.Normal(0, sd=[np.inf] + [1] * 24),
        "sigma": pf.HalfStudentT(3, 10),
    },
}


@pytest.mark.parametrize("name", POSTERIORDB)
def test_posteriordb(shared_data, name):
    known = json.loads((shared_data / f"posteriordb/{name}/reference.json").read_text())
    rows, columns = pd.read_csv(shared_data / f"posteriordb/{name}/data.csv"), known["predictors"]
    if name.startswith("diamonds"):
        rows[columns] -= rows[columns].mean()
    formula = f"{known['response']} ~ {int(known['intercept'])} + {' + '.join(columns)}"
    table = pf.fit(formula, rows, **POSTERIORDB[name]).summary()
    for parameter in known["parameters"].values():
        term = {"intercept": "Intercept", "noise sd": "sigma"}.get(
            parameter["term"], parameter["term"]
        )
        assert abs(table.loc[term, "mean"] - parameter["mean"]) < 4 * parameter["mcse"]

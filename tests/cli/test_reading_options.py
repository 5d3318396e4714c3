"""The reader's refusals and outputs, on the command line."""

import gzip
import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.io.test_layouts import IDS, REFUSED, SPACED, B

CASES = {name: (content, option) for name, (content, _, option) in REFUSED.items()} | {
    "a fill value": (f"x,y\n{B}7,-999\n", "missing"),
    "a negative real value": (
        f"# -3 if missing\nx,y\n{B}".replace("x,y", "x,y\n-1,\n-3,"),
        "real",
    ),
    "a total that is data": (IDS.replace("c,", "Total fat,"), "real"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_option_in_a_refusal_works_as_printed(run, name):
    content, option = CASES[name]
    Path("data.csv").write_text(content, encoding="utf-8")
    refused = run("fit", "data.csv", "y ~ x")
    assert refused.status == 2
    advice = shlex.split(re.search(rf"--{option} '[^']*'", refused.err)[0])
    assert run("fit", "data.csv", "y ~ x", "--json", *advice).json["n"] == 6


def test_names_and_letter_case_are_options(run):
    rows = [f"{row} {g}" for row, g in zip(SPACED.splitlines(), "aAbabB", strict=True)]
    Path("data.txt").write_text("\n".join(["# x y", *rows]))
    command = ("fit", "data.txt", "y ~ x + g", "--json")
    assert "--columns 'c1,c2,c3'" in run(*command).err
    command += ("--columns", "x,y,g")
    assert "--ignore-case if they are the same, or --no-ignore-case" in run(*command).err
    assert run(*command, "--ignore-case").json["terms"] == ["Intercept", "x", "g[T.B]"]


@pytest.fixture
def predict(run):
    run("fit", "line.csv", "y ~ x", "--sigma", "err", "--save", "fit.nc")
    Path("new.csv").write_text("id,x\n1,1\n#2,2\n3,\nTotal,3\n")
    return lambda *more: run("predict", "fit.nc", "new.csv", "--keep", "id", *more)


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o.parquet", "o.csv.gz", "o"])
def test_predictions_are_written_in_the_format_that_is_named(predict, name):
    assert predict("--out", name, "--sigma", "0.1", "--sigma-of", "y").status == 0
    if name == "o.parquet":
        table = pd.read_parquet(name)
    else:
        with (gzip.open if name.endswith("gz") else open)(name, "rt") as file:
            table = pd.read_csv(file, sep="\t" if name == "o.tsv" else ",")
    assert table["id"].tolist() == ["1", "#2", "3", "Total"]
    assert table["mean"].isna().tolist() == [False, False, True, False]


@pytest.mark.parametrize("name", ["o.xlsx", "o.NC", "o.json", "o.parquet.gz"])
def test_other_formats_are_refused(predict, name):
    ran = predict("--out", name)
    assert (ran.status, os.path.exists(name)) == (2, False)
    assert ".csv, .tsv or .parquet" in ran.err

"""How the program treats bad input, users' text and files, and how it ends."""

import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

import plumbfit as pf

LINE = ("line.csv", "y ~ x")
PROGRAM = (sys.executable, "-m", "plumbfit")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("fit", "absent.csv", "y ~ x"), "absent.csv"),
        (("fit", "line.csv", "y ~ z"), "'z'"),
        (("fit", "line.csv", "y ~ ("), "formula"),
        (("fit", "line.csv"), "FORMULA"),
        (("fit", *LINE, "--sigma", "0.3", "--beta", "2"), "--sigma and --beta"),
        (("fit", *LINE, "--errors", "scatter"), "--errors 'scatter' needs error bars"),
        (("fit", *LINE, "--sigma", "nan"), "--sigma"),
        (("fit", *LINE, "--alpha", "Gama(2, 1)"), "Did you mean 'Gamma'"),
        (("fit", *LINE, "--alpha", "Gamma(2)"), "Gamma(shape, rate)"),
        (("fit", *LINE, "--alpha", "Gamma(-2, 1)"), "positive shape"),
        (("fit", *LINE, "--alpha", "Gamma(2, 1"), "Cannot read"),
        (("fit", *LINE, "--alpha", "Gamma(open('ran', 'w'), 1)"), "not a plain number"),
        (("fit", *LINE, "--prior", "Normal(0, 10)"), "sd=…"),
        (("fit", *LINE, "--prior", "Normal(0, sd=wide)"), "sd"),
        (("fit", *LINE, "--prior", "flatt"), "Did you mean 'flat'"),
        (("fit", *LINE, "--contiguous"), "--kfold"),
        (("fit", *LINE, "--plot", "fit.docx"), "'.png'"),
        (("fit", "line.csv", "y ~ np.i0(x)", "--save", "fit.nc"), "cannot be saved"),
        (("verify", *LINE, "--draws", "line.csv", "--chains", "2"), "--chains"),
        (("verify", *LINE, "--draws", "absent.nc"), "absent.nc"),
        (("verify", *LINE, "--names", "w=b"), "--draws"),
        (("verify", *LINE, "--level", "2"), "--level"),
        (("compare", *LINE, "--variant", "priorr=flat"), "Did you mean 'prior'"),
        (("compare", *LINE, "--sweep", "0:99999999999"), "0:9"),
        (("compare", *LINE, "--sweep", "0:2", "--lambdas", "1"), "do not go together"),
        (("predict", "line.csv", "line.csv"), "not a saved plumbfit fit"),
        (("invert", "fit.nc", "3", "--betwen", "0", "1"), "--betwen"),
        (("verify", *LINE, "--draws", "line.csv"), "--names w=…"),
        (("compare", *LINE, "--variant", "nu=0, beta=1"), "'y ~ x, nu=0, beta=1': --nu must"),
        (("fit", *LINE, "--kfold", "7"), "--kfold 7"),
        (("fitt",), "fitt"),
    ],
)
def test_bad_input_is_named(run, arguments, named):
    ran = run(*arguments, "--json")
    assert (ran.status, ran.out) == (2, "")
    assert named in ran.err
    assert "Traceback" not in ran.err
    assert os.listdir() == ["line.csv"]


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [
        (("--save", "./line.csv"), "an input"),
        (("--report", "link.csv"), "an input"),
        (("--save", "a.nc", "--save-draws", "./a.nc"), "two options"),
        (("--report", "absent/r.html"), "folder does not exist"),
        (("--report", "."), "directory"),
        (("--save", "-"), "not an ordinary file"),
    ],
)
def test_outputs_are_checked_before_any_work(run, monkeypatch, outputs, reason):
    os.symlink("line.csv", "link.csv")
    monkeypatch.setattr(pf, "fit", lambda *_, **__: pytest.fail("work began"))
    ran = run("verify", *LINE, *outputs)
    assert ran.status == 2
    assert reason in ran.err


@pytest.mark.parametrize("fault", [ZeroDivisionError, BaseException, SystemExit])
def test_a_crash_is_not_a_verdict(run, monkeypatch, fault):
    monkeypatch.setattr(pf, "fit", Mock(side_effect=fault(1)))
    ran = run("verify", *LINE, "--json")
    assert (ran.status, ran.out) == (70, "")
    assert fault.__name__ in ran.err


def test_what_a_library_prints_stays_out_of_the_json(run, monkeypatch):
    fit = pf.fit
    monkeypatch.setattr(pf, "fit", lambda *a, **k: print("chatter") or fit(*a, **k))
    ran = run("fit", *LINE, "--json")
    assert (ran.json["n"], ran.err) == (6, "chatter\n")


LEVELS = ["=1+1", "+A1", "@SUM(A1)", "-A1", " =2", "[red]:smile:[/b]", "\x1b[2Jx\x9b"]


@pytest.fixture
def odd_levels(run):
    frame = pd.DataFrame({"=g": LEVELS * 3, "mean": range(-21, 0), "y": [1.0, 3, 2, 7] * 5 + [0]})
    frame.to_csv("odd.csv", index=False)
    return run("fit", "odd.csv", "y ~ `=g` + mean", "--save", "fit.nc")


def test_users_text_is_neither_markup_nor_escapes(run, odd_levels, monkeypatch):
    error = run("fit", "odd.csv", "y ~ `\x1b[2J`").err
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "200")
    table = run("predict", "fit.nc", "odd.csv").out
    for text in (odd_levels.out, table):
        assert "[red]:smile:[/b]" in text
    for text in (odd_levels.out, table, error):
        assert "\x1b[2J" not in text
        assert "\x9b" not in text


def test_csv_text_cannot_become_a_formula(run, odd_levels):
    run("predict", "fit.nc", "odd.csv", "--out", "out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header[:3] == ["'=g", "mean (input)", "mean"]
    assert [row[0][0] for row in rows[:6]] == ["'"] * 5 + ["["]
    assert float(rows[0][1]) == -21


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["fit", "--help"], {"numpy", "rich", "pandas"}),
        (["fit", *LINE], {"pymc", "pytensor", "arviz", "arviz_stats", "matplotlib", "xarray"}),
    ],
)
def test_only_what_is_needed_is_imported(run, arguments, unwanted):
    code = f"import sys, plumbfit.cli as c; assert not c.main({arguments}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]
    assert "click" in loaded.split()
    assert not unwanted & set(loaded.split())


def test_standard_input(run):
    with open("line.csv") as rows:
        printed = subprocess.check_output([*PROGRAM, "fit", "-", "y ~ x", "--json"], stdin=rows)
    assert json.loads(printed)["mean"] == run("fit", *LINE, "--json").json["mean"]


def test_a_closed_pipe_is_quiet_and_loses_no_file(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PROGRAM, "fit", *LINE, "--save", "fit.nc"]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")
    assert pf.load("fit.nc").n == 6


def test_ctrl_c(run):
    """A write of more than a pipe holds returns only once the program is reading."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*PROGRAM, "fit", "-", "y ~ x", "--save", "fit.nc"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as process:
        process.stdin.write(b"x,y\n" + b"1,2\n" * 500_000)
        process.send_signal(signal.SIGINT)
        assert process.communicate() == (b"", b"Interrupted.\n")
    assert process.returncode == 130
    assert not Path("fit.nc").exists()

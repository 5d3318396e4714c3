"""One known table, written as people and instruments write theirs.

`python -m tests.io.messy 20000 [first seed]` runs that many cases, and prints the share read.
"""

import csv
import io
import random
import sys
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import plumbfit as pf
from plumbfit.design.inputs import observe

TITLES = [
    *("Results", "Run 3", "Spring constant, run 3", "Date: 2020-01-05", "Exported by Logger 2.1"),
    *("y against x", "Plot of y and x", "y vs x", "Operator;Smith", "n = 12", '"Quoted, title'),
    *("Temperature 21.5 C", "x: load", "Messung 4 (µ-Meter)", "Page 1 of 1"),
]
COMMENTS = [
    "checked twice",
    "lamp replaced",
    "see log, page 3",
    'a 5" pipe',
    "drift of 0.2 here",
    "",
]
FOOTERS = ["Source: Smith, 2020", "End of data", "Trend 1.98", "Note: y is provisional", "-----"]
IDS = ["s{}", "{}", "#{}", "#10{}", "A-{}", "%{}", "Sample {}", "0{}"]
ODD_IDS = ["#5", "#ff0000", "% fat", "NA", "Na", "SD", "Max", "N", "//x", "Total", "Mean", "n/a"]


class Case(NamedTuple):
    """`quirks` are those that make a file ambiguous, so that it may be refused."""

    content: bytes
    x: list[float]
    y: list[float]
    quirks: list[str]


def case(seed):
    rng = random.Random(seed)
    quirks = []

    def quirk(name, chance=0.05):
        if found := rng.random() < chance:
            quirks.append(name)
        return found

    sep = rng.choice([",", ",", ";", "\t", "|", " ", "aligned"])
    is_spaced = sep in (" ", "aligned")
    point = "," if sep == ";" and rng.random() < 0.7 else "."
    n = rng.choice([3, 4, 6, 6, 10, 30, 60])
    x = rng.choice([list(range(1, n + 1)), [round(rng.uniform(-5, 20), 1) for _ in range(n)]])
    y = [round(1 + 2 * value + rng.gauss(0, 1), 2) for value in x]

    def number(value):
        return f"{value:.6g}".replace(".", point)

    table = {"x": [*map(number, x)], "y": [*map(number, y)]}
    if rng.random() < 0.4:
        table["err"] = [number(rng.choice([0.1, 0.25, 0.5])) for _ in x]
    if rng.random() < 0.25:
        table["site"] = [rng.choice(["north", "south", "Bad Tölz", "a, b"]) for _ in x]
    names = rng.sample(list(table), len(table)) if rng.random() < 0.4 else list(table)
    if rng.random() < 0.5:
        form = rng.choice(IDS)
        table["id"], names = [form.format(k + 1) for k in range(n)], ["id", *names]
        if quirk("an odd id", 0.25):
            table["id"][rng.randrange(n)] = rng.choice(ODD_IDS)
    fill, lost = rng.choice(["-999", "-99.9", "9999", "1e20", "-9999.0"]), None
    is_declared = n > 3 and rng.random() < 0.1
    if is_declared or (n > 3 and quirk("a fill value")):
        table["y"][lost := rng.randrange(n)] = fill.replace(".", point)
    elif n > 3 and rng.random() < 0.15:
        table["y"][lost := rng.randrange(n)] = rng.choice(
            ["NA", "nan", "-", *[""] * (not is_spaced)]
        )
    quoting = csv.QUOTE_ALL if not is_spaced and rng.random() < 0.1 else csv.QUOTE_MINIMAL

    def line(cells):
        if is_spaced:
            cells = [f'"{cell}"' if " " in cell and "(" not in cell else cell for cell in cells]
            return " ".join(cell.rjust(12 * (sep == "aligned")) for cell in cells)
        csv.writer(text := io.StringIO(), delimiter=sep, quoting=quoting).writerow(cells)
        return text.getvalue().rstrip("\r\n")

    def summary(label, of):
        cells = {"x": number(of(x)), "y": number(of(y)), "err": number(1.5), "site": "-"}
        return line([label, *(cells[name] for name in names[1:])])

    rows = [line([table[name][k] for name in names]) for k in range(n)]
    mark = rng.choice(["#", "#", "%"])
    if quirk("a row behind a comment mark"):
        rows.insert(rng.randrange(1, n), f"{mark} " + line([table[name][0] for name in names]))
    for extra in (f"{mark} {rng.choice(COMMENTS)}", ""):
        if rng.random() < 0.15:
            rows.insert(rng.randrange(len(rows)), extra)
    if quirk("a stray line"):
        at = rng.randrange(1, len(rows))
        rows[at:at] = [
            *[""] * rng.randrange(3),
            line(["error", "timeout", "at", "A", "B"][: len(names)]),
        ]
    if any("" in pair and any(r.startswith(f"{mark} ") for r in pair) for pair in pairwise(rows)):
        quirks.append("a comment beside a blank line, as over another block")
    if quirk("summaries", 0.1):
        total, mean = summary("Total", sum), summary("Mean", lambda v: sum(v) / n)
        spread = summary("SD", lambda v: (sum((u - sum(v) / n) ** 2 for u in v) / (n - 1)) ** 0.5)
        part = summary(rng.choice(["Subtotal", "Average"]), lambda v: sum(v[:2]))
        rows = rng.choice(
            [
                *([*rows, total], [total, *rows], [*rows, "", mean, spread], [*rows, mean, spread]),
                [*rows[:2], part, *rows[2:], part],
            ]
        )
    shown = [rng.choice(["{}", "{}", "{} (cm)", "{} [µV]"]).format(name) for name in names]
    shown = [name.upper() for name in names] if rng.random() < 0.1 else shown
    if quirk("a short header"):
        shown = [name for name in shown if name[0] in "xyXY"]
    elif quirk("a long header"):
        shown.insert(rng.randrange(len(shown) + 1), "extra")
    is_marked = rng.random() < 0.2 and quoting == csv.QUOTE_MINIMAL
    head = [f"{mark} " * is_marked + line(shown)]
    if rng.random() < 0.15:
        form = rng.choice(["({})", "[{}]", *["{}"] * (not is_marked)])
        unit = {"x": "cm", "y": "V", "err": "V"}
        cells = [form.format(unit[name]) if name in unit else "-" for name in names]
        head.append(f"{mark} " * is_marked + line(cells))
    above = rng.sample(TITLES, rng.choice([0, 0, 1, 2]))
    above = [f"{mark} " * (is_marked or rng.random() < 0.4) + title for title in above]
    above += [f"{mark} missing value: {fill}"] * is_declared + [""] * (rng.random() < 0.3)
    below = [*[""] * rng.randrange(2), rng.choice(FOOTERS)] if rng.random() < 0.2 else []
    other = [line([number(k), number(10.5 * k)]) for k in range(1, 4)]
    if quirk("another table"):
        other = [f"{mark} " * is_marked + line(["t", "temp"]), *other]
        above, below = rng.choice([(above, ["", "", *other]), ([*other, "", "", *above], below)])
    elif quirk("the same columns twice"):
        title = f"{mark} " * is_marked + rng.choice(["Run {}", "lamp {}, warm", "T = 30{} K"])
        above, below = [title.format("A")], ["", title.format("B"), *head * rng.randrange(2), *rows]
    text = rng.choice(["\n", "\n", "\r\n", "\r", "\r\r\n"]).join([*above, *head, *rows, *below, ""])
    content = text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    kept = [k for k in range(n) if k != lost]
    return Case(content, [x[k] for k in kept], [y[k] for k in kept], quirks)


def outcome(case):
    """'read', 'refused' or 'wrong'. Any other error is raised."""
    try:
        rows = observe("y ~ 0 + x", io.BytesIO(case.content)).rows
    except pf.InputError:
        return "refused"
    return "read" if [rows.phi[:, 0].tolist(), rows.y.tolist()] == [case.x, case.y] else "wrong"


def outcomes(count, first=0):
    """The counts for ordinary files and for ambiguous ones, and the seeds that gave wrong rows."""
    ordinary, ambiguous, wrong = Counter(), Counter(), []
    for seed in range(first, first + count):
        found = outcome(written := case(seed))
        (ambiguous if written.quirks else ordinary)[found] += 1
        wrong += [seed] * (found == "wrong")
    return ordinary, ambiguous, wrong


if __name__ == "__main__":
    *counts, wrong = outcomes(*map(int, sys.argv[1:]))
    for name, found in zip(("ordinary", "ambiguous"), counts, strict=True):
        print(f"{name}: {dict(found)}, {found['read'] / found.total():.2%} read")
    print(f"wrong: {wrong}")

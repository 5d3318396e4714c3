"""How these files were made: `python -m tests.saving.version_4.make`.

They hold what version 4 added, and stand for the files that users have, so one that exists is never
written again. The expected numbers are those of each fit before it was saved.
"""

import json
from pathlib import Path

import plumbfit as pf
from tests.saving import cases
from tests.saving.version_3.make import numbers

FOLDER = Path(__file__).parent
FITS = {
    "equation": (
        "y = a + b * x + c * sin(f * z + d) * (g != 'a')",
        {"unknown": {"f": pf.LogUniform(0.5, 2), "d": 0.0}, "sigma": "err"},
    ),
    "formula": (
        "y ~ powers(x, 2) + g + fourier(z, P, 1)",
        {"unknown": {"P": pf.Normal(6, sd=0.3)}},
    ),
    "no_weights": ("y = 1 + x / tau + sin(z)", {"unknown": {"tau": (0.5, 10)}}),
    "step": ("y = a + b * (x > c)", {"unknown": {"c": (0, 10)}}),
    "ordered": (
        "y = 1 + a * x + sin(z / p) / 2 + sin(z / q) / 2",
        {"unknown": {"p": (0.7, 1.5), "q": (0.7, 1.5)}, "sigma": 0.4},
    ),
}


if __name__ == "__main__":
    for name, (formula, options) in FITS.items():
        if not (path := FOLDER / f"{name}.nc").exists():
            (fit := pf.fit(formula, cases.table(), **options)).save(path)
            path.with_suffix(".json").write_text(json.dumps(numbers(fit), indent=1) + "\n")

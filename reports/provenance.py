"""What is needed to repeat a fit: the call, the seeds, the versions and a hash of the data."""

import hashlib
import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from plumbfit import __version__, spec
from plumbfit.answers.fitted import Fitted
from plumbfit.arrays import blocks
from plumbfit.spec import Problem

_PACKAGES = ("numpy", "scipy", "pandas", "formulaic", "pymc", "nutpie", "arviz")


def record(
    problem: Problem | None, code: list[str], command: str | None, seed: int | None = None
) -> dict[str, object]:
    """The values of the last section of a page."""
    packages = (f"{name} {version(name)}" for name in _PACKAGES)
    versions = ", ".join(
        [f"plumbfit {__version__}", f"Python {platform.python_version()}", *packages]
    )
    hashed = problem and data_hash(problem)
    return {"command": command, "code": code, "seed": seed, "versions": versions, "hash": hashed}


def call(fit: Fitted) -> str:
    """The fit as Python."""
    formula = fit.problem.design.formula
    arguments = ["Phi", "y"] if formula is None else [repr(formula), "data"]
    arguments += [f"{name}={_qualified(text)}" for name, text in fit.call.items()]
    seed = [] if fit.exact else [f"seed={fit.seed}"]
    return f"pf.fit({', '.join([*arguments, *seed])})"


def _qualified(text: str) -> str:
    """With `pf.` before each call of one of plumbfit's classes, outside quotes."""
    return re.sub(
        r"""(['"])(?:\\.|(?!\1).)*\1|(\w+)(?=\()""",
        lambda found: "pf." * (found[2] in spec.__all__) + found[0],
        text,
    )


def comparison_call(fits: Mapping[Any, Fitted]) -> list[str]:
    """A comparison of these fits, as lines of Python."""
    entries = [f"    {label!r}: {call(fit)}," for label, fit in fits.items()]
    return ["table = pf.compare({", *entries, "})"]


def sampling_call(attrs: Mapping[Any, Any], chains: int, count: int) -> str:
    """How the draws were made, if they say that `Fit.sample` made them."""
    if attrs.get("form") == "edited":
        return f"draws = fit.sample({count}, chains={chains}, seed={attrs['seed']}, model=edited)"
    if not {"seed", "form"} <= attrs.keys():
        return f"draws = ...  # {chains} × {count:,}, made elsewhere or with no seed on record"
    given = [f"{count}, chains={chains}, seed={attrs['seed']}, form={str(attrs['form'])!r}"]
    given += [f"{key}={attrs[key]}" for key in ("tune", "target_accept") if key in attrs]
    return f"draws = fit.sample({', '.join(given)})"


def data_hash(problem: Problem) -> tuple[str, str]:
    """What was hashed, and its SHA-256."""
    digest, rows = hashlib.sha256(), problem.rows
    if rows is None or not problem.has_all_rows:
        digest.update(problem.summary.r.tobytes())
        return "the rows' triangular factor, as the fit does not hold them all", digest.hexdigest()
    columns: list[Any] = [rows.phi, rows.y]
    if rows.frame is not None:
        columns = [pd.util.hash_pandas_object(rows.frame, index=False).to_numpy()]
    for column in [*columns, *([] if rows.err is None else [rows.err])]:
        for part in blocks(len(column), column[0].size):
            digest.update(np.ascontiguousarray(column[part]).data)
    return "the values that the model used", digest.hexdigest()

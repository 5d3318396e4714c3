"""What components need of each row beside Φ, y and the error bars, such as its time.

Each has a role, and is given as the name of a column, as one number, or as a value for each row.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plumbfit.arrays import Array, WrongLength, as_floats
from plumbfit.design.design import Design, Observed
from plumbfit.design.rows import Points
from plumbfit.errors import InputError

# The keyword that gives each role. A series is a label, and the rest are numbers.
KEYWORDS = {
    "time": "correlated=",
    "series": "within=",
    "position": "cov=",
    "x_err": "x_sigma=",
    "x_rho": "x_rho=",
}


def extra_columns(given: Mapping[str, Any]) -> list[str]:
    return [source for source in given.values() if isinstance(source, str)]


def with_extras(observed: Observed, given: Mapping[str, Any]) -> Observed:
    """With the values at the rows that were kept, and a design that says where they came from."""
    if not given:
        return observed
    extras = {}
    for role, source in given.items():
        extras[role] = _values(role, source, observed)
        _require_valid(role, extras[role], observed.rows, allows_gaps=False)
    sources = {role: _remembered(source) for role, source in given.items()}
    design, rows = replace(observed.design, extras=sources), replace(observed.rows, extras=extras)
    return observed._replace(design=design, rows=rows)


def with_known_extras(design: Design, points: Points) -> Points:
    """New points, with those of the fit's extra columns that their table has."""
    frame, extras = points.frame, {}
    assert frame is not None
    for role, source in design.extras.items():
        if isinstance(source, str) and source in frame:
            extras[role] = _typed(role, frame[source])
            _require_valid(role, extras[role], points, allows_gaps=True)
    if "x_err" in extras and isinstance(rho := design.extras.get("x_rho"), float):
        extras["x_rho"] = np.full(len(points), rho)
    return replace(points, extras=extras)


def _values(role: str, source: Any, observed: Observed) -> np.ndarray:
    rows, keyword = observed.rows, KEYWORDS[role]
    if isinstance(source, str):
        if rows.frame is None:
            raise InputError(f"{keyword}{source!r} names a column, but the data are arrays.")
        return _typed(role, rows.frame[source])
    values, count = _typed(role, source), len(rows) + observed.left_out
    if values.ndim == 0 and role in ("x_err", "x_rho"):
        return np.full(len(rows), values)
    if values.shape != (count,):
        raise WrongLength(keyword, values.shape, count)
    return values.copy() if observed.kept is None else values[observed.kept]


def _typed(role: str, values: Any) -> np.ndarray:
    if role == "series":
        return np.asarray(values, dtype=object)
    if role == "time" and getattr(getattr(values, "dtype", None), "kind", "") in ("M", "m"):
        import pandas as pd

        times = pd.Series(values)
        return np.asarray((times - times.min()) / pd.Timedelta(days=1))
    return as_floats(values, KEYWORDS[role])


def _require_valid(role: str, values: np.ndarray, at: Points, allows_gaps: bool) -> None:
    if role == "series":
        import pandas as pd

        gaps, valid, rule = pd.isna(values), np.ones(len(values), dtype=bool), ""
    else:
        gaps, (valid, rule) = np.isnan(values), _validity(role, values)
    if (bad := ~(gaps & allows_gaps) & (gaps | ~valid)).any():
        row = int(bad.argmax())
        problem = "has no value" if gaps[row] else f"must be {rule}, but is {values[row]:g}"
        raise InputError(f"{KEYWORDS[role]} {problem} in row {at.labels[row]}.")


def _validity(role: str, values: Array) -> tuple[np.ndarray, str]:
    if role == "x_err":
        return (values >= 0) & (values < 1e150), "finite and at least 0"
    if role == "x_rho":
        return np.abs(values) < 1, "between -1 and 1"
    return np.abs(values) < 1e150, "finite"


def _remembered(source: Any) -> str | float | None:
    """What later rows can use too: a column's name or one number."""
    return source if isinstance(source, str) else None if np.ndim(source) else float(source)

"""The `rows` part of a file, for the families whose likelihood needs more than the summary."""

from typing import Any

import numpy as np
import pandas as pd

from plumbfit.design.design import Design
from plumbfit.design.rows import Rows
from plumbfit.saving.netcdf import Json, Variables
from plumbfit.saving.values import decode, encode


def write_rows(rows: Rows, variables: Variables) -> Json:
    if rows.inputs is None:
        variables.put("rows_phi", rows.phi, "row", "term")
    else:
        variables.put("rows_inputs", rows.inputs, "row", "input")
    variables.put("rows_y", rows.y, "row")
    if rows.err is not None:
        variables.put("rows_err", rows.err, "row")
    if rows.psi is not None:
        variables.put("rows_psi", rows.psi, "row", "noise_term")
    index = pd.Index(rows.labels) if isinstance(rows.labels, np.ndarray) else rows.labels
    saved: Json = {
        "index": [
            _write_column(index.get_level_values(k), f"rows_index_{k}", variables)
            for k in range(index.nlevels)
        ],
        "columns": None,
        "extras": {
            role: _write_column(pd.Index(values), f"rows_{role}", variables)
            for role, values in rows.extras.items()
        },
    }
    if rows.frame is not None:
        saved["columns"] = [
            _write_column(pd.Index(column), f"rows_column_{k}", variables)
            for k, (_, column) in enumerate(rows.frame.items())
        ]
    return saved


def read_rows(saved: Json, variables: Variables, design: Design, n: int) -> Rows:
    levels = [_read_column(level, variables) for level in saved["index"]]
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    frame, noise_basis = None, design.noise_basis
    if saved["columns"] is not None:
        columns = [_read_column(column, variables) for column in saved["columns"]]
        frame = pd.DataFrame({column.name: column.array for column in columns}, index=index)
    if curve := design.curve:
        inputs = variables.floats("rows_inputs", n, len(curve.inputs))
        phi, offset = curve.at_reference(inputs)
        if not (np.isfinite(phi).all() and np.isfinite(offset).all()):
            raise ValueError("the curve must be finite at its reference")
    else:
        inputs, phi = None, variables.floats("rows_phi", n, len(design.basis))
    return Rows(
        phi=phi,
        inputs=inputs,
        y=variables.floats("rows_y", n),
        err=variables.floats("rows_err", n) if "rows_err" in variables else None,
        psi=variables.floats("rows_psi", n, len(noise_basis)) if noise_basis else None,
        extras={role: _read_extra(saved["extras"][role], variables, n) for role in design.extras},
        frame=frame,
        index=index if frame is None else None,
    )


def _read_extra(saved: Json, variables: Variables, n: int) -> np.ndarray:
    return _read_column(saved, variables).to_numpy().reshape(n)


def _write_column(values: pd.Index, variable: str, variables: Variables) -> Json:
    name = values.name if isinstance(values.name, str | int | None) else str(values.name)
    saved: Json = {"name": name, "variable": variable}
    if isinstance(values, pd.DatetimeIndex):
        saved |= {"kind": "time", "unit": values.unit, "zoned": values.tz is not None}
        numbers = values.to_numpy(f"datetime64[{values.unit}]").view(np.int64)
    elif isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        saved |= {"kind": "number"}
        numbers = values.to_numpy()
    else:
        coded = pd.Categorical(values)
        labels = [x if isinstance(x, int | float) else str(x) for x in coded.categories.tolist()]
        kind = "category" if isinstance(values, pd.CategoricalIndex) else "label"
        saved |= {"kind": kind, "labels": encode(labels, f"a value of {name}")}
        numbers = coded.codes.astype(np.int64)
    variables.put(variable, numbers, "row")
    return saved


def _read_column(saved: Json, variables: Variables) -> pd.Index:
    name, numbers = saved["name"], variables[saved["variable"]].values
    values: Any = numbers
    if saved["kind"] == "time":
        times = numbers.view(f"datetime64[{saved['unit']}]")
        values = pd.DatetimeIndex(times, tz="UTC" if saved["zoned"] else None)
    elif saved["kind"] != "number":
        coded = pd.Categorical.from_codes(numbers, decode(saved["labels"]))
        values = coded if saved["kind"] == "category" else coded.tolist()
    column: pd.Index = pd.Index(values, name=name)
    return column

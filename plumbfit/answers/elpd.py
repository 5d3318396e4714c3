"""Cross-validation results as ArviZ's own types, so that `az.compare` takes them."""

from dataclasses import dataclass
from typing import Any

import xarray as xr
from arviz_stats.utils import ELPDDataLOO, ELPDDataLOOKFold

from plumbfit.analytic.validate.comparison import standard_error
from plumbfit.arrays import Array
from plumbfit.design.rows import Rows


@dataclass(kw_only=True, repr=False)
class _Pointwise:
    """What plumbfit adds.

    Attributes:
        pit: The probability of a reading below each y_n, predicted without it.
        residual: y_n less the mean predicted without it.
        method: "exact", "PSIS" or "sampled".
        notes: What makes the result doubtful or infinite, if anything.
    """

    pit: xr.DataArray
    residual: xr.DataArray
    method: str
    notes: tuple[str, ...]

    def _footer(self) -> str:
        return "".join(f"\n\n{note}" for note in self.notes)


@dataclass(kw_only=True, repr=False)
class Loo(_Pointwise, ELPDDataLOO):  # type: ignore[misc]
    """Leave-one-out. An exact fit also has each row's `leverage`, and a sampled one `pareto_k`."""

    leverage: xr.DataArray | None = None

    def _header(self) -> str:
        how = "exact" if self.method == "exact" else f"PSIS estimate from {self.n_samples:,} draws"
        return f"Leave-one-out over {self.n_data_points:,} rows: {how}."


@dataclass(kw_only=True, repr=False)
class KFold(_Pointwise, ELPDDataLOOKFold):  # type: ignore[misc]
    """S-fold cross-validation. `fold` numbers each row's fold."""

    fold: xr.DataArray

    def _header(self) -> str:
        return (
            f"{self.n_folds}-fold cross-validation over {self.n_data_points:,} rows: {self.method}."
        )


def fields(
    rows: Rows, pointwise: dict[str, Array], fitted: Array, notes: tuple[str, ...]
) -> dict[str, Any]:
    """What both results hold. `fitted` is each row's log density given all of the rows."""
    arrays = {name: values.copy() for name, values in pointwise.items()}
    elpd_i = arrays["elpd_i"] = arrays.pop("log_density")
    return {
        **rows.labelled(arrays).data_vars,  # type: ignore[dict-item]
        "elpd": float(elpd_i.sum()),
        "se": standard_error(elpd_i),
        "p": float(fitted.sum() - elpd_i.sum()),
        "n_data_points": len(rows),
        "scale": "log",
        "warning": bool(notes),
        "notes": notes,
    }

"""Rows of a design matrix, with or without their responses."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from plumbfit.arrays import Array

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True, eq=False, kw_only=True)
class Points:
    """Places at which the curve is wanted.

    Attributes:
        phi: Φ in the working basis (see `Basis`), of shape (N, D).
        err: Error bars, as standard deviations.
        psi: Ψ, the working basis of the `log_sigma` formula.
        frame: The columns that the formulas used, with the user's index. None for arrays.
    """

    phi: Array
    err: Array | None = None
    psi: Array | None = None
    frame: "pd.DataFrame | None" = None

    def __len__(self) -> int:
        return len(self.phi)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        """The rows picked by a slice, a mask or positions."""
        present = {field.name: getattr(self, field.name) for field in fields(self)}
        picked = {
            name: getattr(value, "iloc", value)[rows]
            for name, value in present.items()
            if value is not None
        }
        return replace(self, **picked)

    def labelled(self, values: Mapping[str, Array]) -> "xr.Dataset":
        """Vectors with one entry for each point, under the user's own index or coordinates."""
        import xarray as xr

        coords = {} if self.frame is None else {"obs": self.frame.index.to_numpy()}
        return xr.Dataset({name: ("obs", value) for name, value in values.items()}, coords)


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows(Points):
    """Points with their observed responses `y`. Every value is finite."""

    y: Array

"""Rows of a design matrix, with or without their responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plumbfit.arrays import Array

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from plumbfit.io.table import Dimensions


@dataclass(frozen=True, eq=False, kw_only=True)
class Points:
    """Places at which the curve is wanted.

    Attributes:
        phi: Φ in the working basis (see `Basis`), of shape (N, D).
        err: Error bars, as standard deviations.
        psi: Ψ, the working basis of the `log_sigma` formula.
        inputs: For a `Curve`, what it needs of the data, as (N, Q). `phi` is then at its reference.
        extras: What components need of each point, by role, such as its `time`.
        frame: The columns that the formulas used, with the user's index. None for arrays.
        index: For arrays, the user's index or row numbers, where they are not 0, 1, 2, …
        grid: The dimensions of the xarray object that was flattened into these points, if any.
    """

    phi: Array
    err: Array | None = None
    psi: Array | None = None
    inputs: Array | None = None
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    frame: "pd.DataFrame | None" = None
    index: "pd.Index | np.ndarray | None" = None
    grid: "Dimensions | None" = None

    def __len__(self) -> int:
        return len(self.phi)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        """The rows picked by a slice, a mask or positions."""
        picked = {name: getattr(x, "iloc", x)[rows] for name, x in self._by_row().items()}
        extras = {role: x[rows] for role, x in self.extras.items()}
        return replace(self, grid=None, extras=extras, **picked)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, in order."""
        found = [part._by_row() for part in parts]
        shared = [name for name in found[0] if all(name in other for other in found)]
        roles = [role for role in parts[0].extras if all(role in part.extras for part in parts)]
        extras = {role: _stacked([part.extras[role] for part in parts]) for role in roles}
        stacked = {name: _stacked([other[name] for other in found]) for name in shared}
        return cls(extras=extras, **stacked)

    @property
    def labels(self) -> "pd.Index | np.ndarray":
        """What the user calls each row."""
        if self.frame is not None:
            return self.frame.index
        return np.arange(len(self)) if self.index is None else self.index

    def labelled(self, values: Mapping[str, Array]) -> "xr.Dataset":
        """Vectors with one entry for each point, under the user's own index or coordinates.

        A table's index is the dimension `obs`, and is also a coordinate under its own name.
        """
        import pandas as pd
        import xarray as xr

        if self.grid is not None:
            dims, shape = tuple(self.grid.sizes), tuple(self.grid.sizes.values())
            clashing = [name for name in values if name in self.grid.coords]
            coords = self.grid.coords.to_dataset().rename({n: f"{n}_" for n in clashing}).coords
            dims = tuple(f"{dim}_" if dim in clashing else dim for dim in dims)
            return xr.Dataset({n: (dims, x.reshape(shape)) for n, x in values.items()}, coords)
        data = {name: ("obs", value) for name, value in values.items()}
        if self.frame is None and self.index is None:
            return xr.Dataset(data)
        index = pd.Index(self.labels) if isinstance(self.labels, np.ndarray) else self.labels
        names = [f"{name}_" if name in (*values, "obs") else name for name in index.names]
        if isinstance(index, pd.MultiIndex):
            return xr.Dataset(
                data, xr.Coordinates.from_pandas_multiindex(index.set_names(names), "obs")
            )
        own = {names[0]: ("obs", index)} if index.name not in (None, "obs") else {}
        return xr.Dataset(data, {"obs": index.rename("obs"), **own})

    def _by_row(self) -> dict[str, Any]:
        names = (f.name for f in fields(self) if f.name not in ("grid", "extras"))
        return {name: value for name in names if (value := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows(Points):
    """Points with their observed responses `y`. Every value is finite."""

    y: Array


def _stacked(parts: list[Any]) -> Any:
    if hasattr(parts[0], "iloc"):
        import pandas as pd

        return pd.concat(parts)
    return np.concatenate(parts)

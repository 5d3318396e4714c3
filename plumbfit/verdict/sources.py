"""Draws in any of the usual containers, as variables of shape (chain, draw, …)."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plumbfit.draws import MARK
from plumbfit.errors import InputError, listing


class Variable(NamedTuple):
    """Values as they were given, and the coordinates of a vector if it has any.

    Attributes:
        is_matrix: Whether the last axis holds a matrix's elements, labelled "1,1", "2,1" and so on.
    """

    values: np.ndarray
    labels: tuple[Any, ...] | None = None
    is_matrix: bool = False


# Stands for nested lists that make no array. They matter only if they are asked for.
RAGGED = Variable(np.empty(0))


class Source(NamedTuple):
    """Someone's draws.

    Attributes:
        ours: Whether they are marked as using plumbfit's names.
    """

    variables: dict[str, Variable]
    ours: bool = False
    divergences: int = 0


def open_source(source: Any) -> Source:
    import xarray as xr

    if isinstance(source, str | os.PathLike):
        source = [source]
    if (
        isinstance(source, list | tuple)
        and source
        and all(isinstance(p, str | os.PathLike) for p in source)
    ):
        return _from_files([Path(path) for path in source])
    if isinstance(source, xr.DataTree):
        return _from_tree(source)
    if isinstance(source, xr.Dataset):
        return _from_mapping(source.data_vars)._replace(ours=MARK in source.attrs)
    if isinstance(source, xr.DataArray | np.ndarray):
        return _from_mapping({"w": source})
    if isinstance(source, Mapping):
        nested = source.get("posterior")
        return open_source(nested) if isinstance(nested, Mapping) else _from_mapping(source)
    raise InputError(
        "The draws must be a DataTree, a dict of (chain, draw, …) arrays, a NetCDF file or "
        f"CmdStan CSV files, not {type(source).__name__}."
    )


def _from_tree(tree: Any) -> Source:
    if "posterior" not in tree.children and not tree.data_vars:
        raise InputError(
            f"The draws have no posterior group, only {listing(tree.children) or 'nothing'}."
        )
    found = open_source(tree.children.get("posterior", tree).to_dataset())
    diverging = tree.children.get("sample_stats", {}).get("diverging")
    working = _from_mapping(tree["working"].data_vars if "working" in tree.children else {})
    return found._replace(
        variables=working.variables | found.variables,
        divergences=0 if diverging is None else int(diverging.sum()),
    )


def _from_mapping(arrays: Mapping[Any, Any]) -> Source:
    variables = {}
    for name, array in arrays.items():
        labels = None
        if "draw" in getattr(array, "dims", ()) and "chain" not in array.dims:
            array = array.expand_dims("chain")
        if {"chain", "draw"} <= set(getattr(array, "dims", ())):
            if array.dims[:2] != ("chain", "draw"):
                array = array.transpose("chain", "draw", ...)
            if array.ndim == 3 and array.dims[2] in array.coords:
                labels = tuple(array.coords[array.dims[2]].values.tolist())
        try:
            variables[str(name)] = Variable(np.asanyarray(array), labels)
        except ValueError:
            variables[str(name)] = RAGGED
    return Source(variables)


def _from_files(paths: Sequence[Path]) -> Source:
    import xarray as xr

    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file of draws at {path}.")
    if all(path.suffix.lower() == ".csv" for path in paths):
        return _from_cmdstan(paths)
    if len(paths) > 1:
        raise InputError("Give one NetCDF file of draws, or one CmdStan CSV file for each chain.")
    try:
        with xr.open_datatree(paths[0], engine="h5netcdf") as tree:
            return _from_tree(tree)
    except OSError as error:
        raise InputError(f"Cannot read {paths[0]} as an ArviZ NetCDF file: {error}") from None


def _from_cmdstan(paths: Sequence[Path]) -> Source:
    """Columns such as `w.1` and `w.2` make up the vector `w`, and `W.1.1` starts a matrix."""
    chains = [_read_chain(path) for path in paths]
    for path, chain in zip(paths, chains, strict=True):
        if list(chain.columns) != list(chains[0].columns):
            raise InputError(f"{path} and {paths[0]} have different columns.")
        if len(chain) != len(chains[0]):
            raise InputError(
                f"{path} has {len(chain):,} draws, but {paths[0]} has {len(chains[0]):,}."
            )
    values = np.stack([chain.to_numpy() for chain in chains])
    columns: dict[str, dict[tuple[int, ...], int]] = {}
    variables = {}
    for position, column in enumerate(chains[0].columns):
        if element := re.fullmatch(r"([^.\[]+)[.\[](\d+(?:[.,]\d+)*)\]?", column):
            index = tuple(map(int, re.split("[.,]", element[2])))
            columns.setdefault(element[1], {})[index] = position
        else:
            variables[column] = Variable(values[..., position])
    for name, elements in columns.items():
        labels = tuple(i[0] if len(i) == 1 else ",".join(map(str, i)) for i in elements)
        is_matrix = sum(len(set(axis)) > 1 for axis in zip(*elements, strict=False)) > 1
        variables[name] = Variable(values[..., list(elements.values())], labels, is_matrix)
    divergences = int(np.nansum(variables.get("divergent__", Variable(np.zeros(1))).values))
    return Source({k: v for k, v in variables.items() if not k.endswith("__")}, False, divergences)


def _read_chain(path: Path) -> Any:
    """Without saved warm-up, or the mean that heads a variational sample."""
    import pandas as pd

    try:
        text = path.read_text(encoding="utf-8")
        # Pathfinder puts a space after each comma, and some tools write W.1.2 as W[1,2].
        rows = re.sub(r"\[[\d, ]+\]", lambda index: re.sub(", *", ".", index[0]), text)
        table = pd.read_csv(io.StringIO(rows), comment="#", dtype=float, skipinitialspace=True)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a CmdStan CSV file: {error}") from None
    table = table.rename(columns=str.strip)
    before, adapted, _ = text.partition("# Adaptation terminated")
    if adapted:
        return table.iloc[len(re.findall(r"^[^#\s]", before, re.MULTILINE)) - 1 :]
    return table.iloc[1:] if re.search(r"^# *method = variational", text, re.MULTILINE) else table

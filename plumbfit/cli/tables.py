"""DataFrames for a terminal and for files."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.table import Table

from plumbfit.atomic import replacing
from plumbfit.digits import number
from plumbfit.errors import InputError
from plumbfit.text import TextTable

_MOST_ROWS = 60
_COMPRESSIONS: dict[str, Any] = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}
# Names that promise something else than delimited text or Parquet.
_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|numbers|nc4?|cdf|h5|hdf5?|zarr|(nd)?jsonl?|xml|ya?ml|toml|html?|md|tex|pdf|docx?"
    r"|feather|arrow|ipc|orc|avro|pkl|pickle|np[yz]|mat|rds|rdata|dta|sav|fits|db|sqlite3?"
    r"|zip|zst|7z|tar|tgz|png|svg|jpe?g)"
)
_NEGATIVE = re.compile(r"-[0-9][0-9.,]*([eE][+-]?[0-9]+)?")


def shown(
    frame: pd.DataFrame, title: str | None, decimals: int | None = None, index: bool = True
) -> Table:
    """A table of the first and last rows, with so many `decimals` if they are given."""
    header = (*[str(frame.index.name or "")] * index, *map(str, frame.columns))
    rows = TextTable(header, tuple(frame.itertuples(index))).abridged(_MOST_ROWS).rows
    columns = [_cells(column, decimals) for column in zip(*rows, strict=True)]
    table = TextTable(header, tuple(zip(*columns, strict=True))).__rich__()
    table.title, table.title_justify, table.title_style = title, "left", "bold"
    table.collapse_padding = True
    table.columns[0].justify = "left" if index else "right"
    return table


def writer(name: str) -> Callable[[pd.DataFrame], None]:
    """What writes a table in the format that the file's name says; by default, CSV."""
    path = Path(name.lower())
    compression = _COMPRESSIONS.get(path.suffix)
    suffix = Path(path.stem).suffix if compression else path.suffix
    is_parquet = suffix in (".parquet", ".pq")
    if _OTHER_FORMATS.fullmatch(suffix) or (is_parquet and compression):
        raise InputError(f"Cannot write {name} in that format. Name it .csv, .tsv or .parquet.")

    def write(frame: pd.DataFrame) -> None:
        with replacing(name) as scratch:
            if is_parquet:
                mixed = [name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object)]
                frame.astype(dict.fromkeys(mixed, "str")).to_parquet(scratch, index=False)
            else:
                sep = "\t" if suffix in (".tsv", ".tab") else ","
                spreadsheet_safe(frame).to_csv(
                    scratch, sep=sep, index=False, compression=compression
                )

    return write


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text, names included, that would open as a formula."""
    safe = frame.rename(columns=_as_text)
    for name in safe.select_dtypes(["object", "str", "category"]):
        safe[name] = safe[name].astype(object).map(_as_text)
    return safe


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky and not _NEGATIVE.fullmatch(cell) else cell


def _cells(column: tuple[Any, ...], decimals: int | None) -> list[str]:
    """By default four digits, and more where the numbers agree in their first few."""
    sizes = [abs(x) for x in column if isinstance(x, float) and math.isfinite(x)] or [0.0]
    spread = max(sizes) - min(sizes)
    digits = 4 + min(int(math.log10(max(sizes) / spread)), 4) if spread else 5

    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        if not isinstance(value, float):
            return str(value).removesuffix(" 00:00:00")
        return number(value, digits) if decimals is None else f"{value:z.{decimals}f}"

    return list(map(cell, column))

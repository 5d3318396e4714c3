"""Whatever the user gives as data, as a `Source`. A file's first bytes tell its format."""

import os
from typing import Any

from plumbfit.io.formats.files import File, locate
from plumbfit.io.formats.memory import open_in_memory
from plumbfit.io.reading import Reading
from plumbfit.io.table import Source, Wanted

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NETCDF = (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")
_PARQUET = b"PAR1"


def open_source(data: Any, wanted: Wanted, reading: Reading) -> Source:
    """The columns of `data`, unread."""
    data = located(data)
    return (
        _open_file(data, wanted, reading)
        if isinstance(data, File)
        else open_in_memory(data, reading)
    )


def located(data: Any) -> Any:
    """`data` in a form that can be opened twice, as standard input or an open file cannot."""
    is_stream = hasattr(data, "read") and not hasattr(data, "shape")
    return locate(data) if is_stream or isinstance(data, str | os.PathLike) else data


def _open_file(file: File, wanted: Wanted, reading: Reading) -> Source:
    """The library for each format is slow to import, so only the one that is needed is."""
    start = _PARQUET
    if not file.path.is_dir():
        with file.reading(), file.path.open("rb") as stream:
            start = stream.read(4)
    if start in _WORKBOOK:
        from plumbfit.io.formats.workbook import open_workbook

        return open_workbook(file, wanted, reading)
    reading.refuse(["sheet"], f"is for workbooks, and {file.name} is not one")
    if start not in (_PARQUET, *_NETCDF):
        from plumbfit.io.formats.text import open_text

        return open_text(file, wanted, reading)
    reason = f"is for text and workbooks, and {file.name} is neither"
    reading.refuse(["columns", "lines", "skip"], reason)
    if start == _PARQUET:
        from plumbfit.io.formats.parquet import open_parquet

        return open_parquet(file)
    from plumbfit.io.formats.netcdf import open_netcdf

    return open_netcdf(file, decode_times=reading.date_format != "none")

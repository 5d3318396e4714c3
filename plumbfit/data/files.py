"""Files and standard input, as sources. A file's first bytes tell its format."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plumbfit.data.reading import Reading
from plumbfit.data.table import Source, Table
from plumbfit.errors import InputError

# A Parquet file is streamed if the model reads more values than this, in parts of so many.
LARGE_CELLS = 20_000_000
PART_CELLS = 1 << 21


@dataclass(frozen=True)
class File:
    """`name` is what messages call it. `copy` keeps alive the copy of a pipe or an open file."""

    path: Path
    name: str
    copy: Any = None

    @contextmanager
    def reading(self, *errors: type[Exception]) -> Iterator[None]:
        """Report a failure to read as bad input."""
        expected: tuple[type[Exception], ...] = (OSError, EOFError, *errors)
        try:
            yield
        except InputError:
            raise
        except expected as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise InputError(f"Cannot read {self.name}: {reason.rstrip('.')}.") from None


def open_file(data: Any, wanted: Sequence[str], reading: Reading) -> Source:
    """A path, "-" for standard input, or an open file."""
    file = _located(data)
    with file.reading(), file.path.open("rb") as stream:
        start = stream.read(4)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from plumbfit.data.workbook import open_workbook

        return open_workbook(file, wanted, reading)
    if reading.sheet is not None:
        raise InputError(f"sheet= is for workbooks, and {file.name} is not one.")
    if start == b"PAR1":
        return _parquet(file)
    if start in (b"\x89HDF", b"CDF\x01", b"CDF\x02"):
        return _netcdf(file)
    from plumbfit.data.text import open_text

    return open_text(file, wanted, reading)


def _located(data: Any) -> File:
    if hasattr(data, "read"):
        return _copied(data, "the open file")
    if data == "-":
        return _standard_input(sys.stdin)
    path = Path(data).expanduser()
    with File(path, os.fspath(data)).reading(), path.open("rb") as stream:
        # Notes are handed on in reports and saved fits, so they do not name the user's folders.
        return File(path, path.name) if stream.seekable() else _copied(stream, path.name)


@lru_cache(maxsize=1)
def _standard_input(stdin: Any) -> File:
    return _copied(getattr(stdin, "buffer", stdin), "standard input")


def _copied(stream: Any, name: str) -> File:
    is_text = isinstance(stream.read(0), str)
    text = {"mode": "w", "encoding": "utf-8", "newline": ""} if is_text else {}
    copy = tempfile.NamedTemporaryFile(prefix="plumbfit-", delete_on_close=False, **text)  # type: ignore[call-overload]  # noqa: SIM115
    file = File(Path(copy.name), name, copy)
    with file.reading(UnicodeError):
        shutil.copyfileobj(stream, copy)
        copy.close()
    return file


def _parquet(file: File) -> Source:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.reading(pa.ArrowException), pq.ParquetFile(file.path) as parquet:
        schema, length = parquet.schema_arrow, parquet.metadata.num_rows
    # pandas stores an index as columns or, if it is evenly spaced, as a range.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {r["name"]: r for r in index if isinstance(r, dict) and r["name"] not in schema.names}
    ranges.pop(None, None)
    names = (*schema.names, *ranges)

    def column(batch: Any, name: str, start: int) -> Any:
        if name in ranges:
            return ranges[name]["start"] + ranges[name]["step"] * (start + np.arange(len(batch)))
        return batch.column(name).to_pandas().array

    def table(batch: Any, picked: Mapping[str, int], start: int) -> Table:
        columns = {name: column(batch, names[j], start) for name, j in picked.items()}
        frame = pd.DataFrame(columns, pd.RangeIndex(start, start + len(batch)), copy=False)
        return Table(frame, file.name, progress=(start + len(batch)) / max(length, 1))

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        if not length:
            yield table(schema.empty_table(), picked, 0)
        stored = [names[j] for j in picked.values() if names[j] not in ranges]
        start, columns = 0, stored or list(names[:1])
        opened = pq.ParquetFile(file.path, pre_buffer=False, buffer_size=1 << 20)
        with file.reading(pa.ArrowException), opened:
            for batch in opened.iter_batches(max(PART_CELLS // len(columns), 1), columns=columns):
                yield table(batch, picked, start)
                start += len(batch)

    levels = sum(isinstance(level, str) for level in index) + len(ranges)
    return Source(names, read, file.name, (), levels, lambda width: length * width > LARGE_CELLS)


def _netcdf(file: File) -> Source:
    import xarray as xr

    from plumbfit.data.sources import of_xarray

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        with file.reading(ValueError), xr.open_dataset(file.path) as dataset:
            yield from of_xarray(dataset, file.name).read(picked)

    with file.reading(ValueError, IndexError), xr.open_dataset(file.path) as dataset:
        return replace(of_xarray(dataset, file.name), read=read)

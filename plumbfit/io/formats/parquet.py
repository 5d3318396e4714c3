"""Parquet: one file, or a folder of them that may be partitioned as `site=north/`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from plumbfit.errors import InputError
from plumbfit.io.formats.files import File
from plumbfit.io.table import Source, Table

# The values that are read at a time.
PART_CELLS = 1 << 21


def open_parquet(file: File) -> Source:
    with file.reading(pa.ArrowException):
        dataset = ds.dataset(file.path.absolute(), format="parquet", partitioning="hive")
        fragments, schema = list(dataset.get_fragments()), dataset.schema
        length = sum(fragment.metadata.num_rows for fragment in fragments)
    if not fragments:
        raise InputError(f"Cannot read {file.path}: it is a folder with no Parquet files.")
    # pandas stores an index as columns or, if it is evenly spaced, as a range.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {r["name"]: r for r in index if isinstance(r, dict) and r["name"] not in schema.names}
    ranges = {name: r for name, r in ranges.items() if name is not None and len(fragments) == 1}
    levels = [name for name in index if isinstance(name, str)]
    names = (*(name for name in schema.names if name not in levels), *levels, *ranges)

    def table(batch: Any, keys: Mapping[str, Any], picked: Mapping[str, int], start: int) -> Table:
        def column(name: str) -> Any:
            if name in ranges:
                return ranges[name]["start"] + ranges[name]["step"] * np.asarray(rows)
            found = pa.repeat(keys[name], len(batch)) if name in keys else batch.column(name)
            return found.to_pandas().array

        rows = pd.RangeIndex(start, start + len(batch))
        frame = pd.DataFrame({k: column(names[j]) for k, j in picked.items()}, rows, copy=False)
        return Table(frame, file.name, progress=rows.stop / max(length, 1))

    def read(picked: Mapping[str, int]) -> Iterator[Table]:
        if not length:
            yield table(schema.empty_table(), {}, picked, 0)
        start, size = 0, max(PART_CELLS // max(len(picked), 1), 1)
        for fragment in fragments:
            keys = ds.get_partition_keys(fragment.partition_expression)
            stored = [names[j] for j in picked.values() if names[j] not in (*ranges, *keys)]
            with (
                file.reading(pa.ArrowException, KeyError),
                pq.ParquetFile(fragment.path, pre_buffer=False, buffer_size=1 << 20) as opened,
            ):
                for batch in opened.iter_batches(
                    size, columns=stored or opened.schema_arrow.names[:1]
                ):
                    yield table(batch, keys, picked, start)
                    start += len(batch)

    return Source(names, read, file.name, (), len(levels) + len(ranges))

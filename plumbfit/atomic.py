"""Write a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plumbfit.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same name; it replaces `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".plumbfit-") as folder:
            scratch = Path(folder, target.name)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if target.is_file():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from None


def write_bytes(path: str | os.PathLike[str], contents: bytes) -> None:
    """Replace the file at `path`, or else leave it as it was.

    NetCDF files are built in memory and written with this. HDF5 must never write to the disk
    itself: after a failed write it cannot close the file, and crashes the process.
    So can a view of a `BytesIO` that an error keeps alive, which is why this takes `bytes`.
    """
    with replacing(path) as scratch:
        scratch.write_bytes(contents)

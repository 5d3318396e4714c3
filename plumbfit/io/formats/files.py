"""Paths, open files and standard input, as files that can be read more than once."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from plumbfit.errors import InputError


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


def locate(data: Any) -> File:
    """A path, "-" for standard input, or an open file."""
    if hasattr(data, "read"):
        return _copied(data, "the open file")
    if data == "-":
        return _standard_input(sys.stdin)
    path = Path(data).expanduser()
    if os.path.isdir(path) and os.fspath(data):
        return File(path, path.absolute().name)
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

"""The text of a file, unpacked and decoded, in blocks of whole lines."""

import bz2
import codecs
import gzip
import lzma
import math
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from charset_normalizer import from_bytes

from plumbfit.errors import InputError
from plumbfit.io import limits
from plumbfit.io.formats.files import File

# No larger than the limit on a line, so that a line past it spans two blocks.
BLOCK_SIZE = limits.MAX_LINE
# The first bytes, which show the encoding.
_SAMPLE_SIZE = 1 << 23
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}


def encoding_of(file: File) -> str:
    sample = next(_bytes(file, _SAMPLE_SIZE), (b"", 1.0))[0]
    if len(sample) == _SAMPLE_SIZE:  # It must not end inside a character.
        sample = sample[: next((k for k in range(len(sample), 0, -2) if sample[k - 1] < 128), 0)]
    # Tables are not prose, so none is too messy, and one character is enough to score.
    found = from_bytes(
        sample, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
    ).best()
    if found is None:
        raise not_text(file, "UTF-8, UTF-16 or Windows-1252")
    return found.encoding


def check_expansion(file: File) -> None:
    """Unpack the start alone, so that a file which grows too much is refused at once."""
    size = file.path.stat().st_size
    for _, progress in _bytes(file, 1 << 20):
        if progress * size > 2 * limits.FREE_BYTES / limits.MAX_EXPANSION:
            return


def blocks(file: File, encoding: str, size: int = 0) -> Iterator[tuple[str, float]]:
    """Lines that each end in a newline, and the share of the file that has been read."""
    decoder, rest, is_first = codecs.getincrementaldecoder(encoding)(), "", True
    for data, progress in chain(_bytes(file, size or BLOCK_SIZE), [(b"", 1.0)]):
        try:
            text = rest + decoder.decode(data, final=not data)
        except UnicodeError:
            raise not_text(file, encoding) from None
        text, is_first = text.removeprefix("\ufeff") if is_first else text, False
        if not data and text:
            text += "\n"
        # A CR at the very end may be the first part of a line end.
        end = max(text.rfind("\n"), text.rstrip("\r").rfind("\r")) + 1
        if max(len(text) - end, re.match(r"[^\r\n]*", text).end() if rest else 0) > limits.MAX_LINE:  # type: ignore[union-attr]
            raise InputError(
                f"{file.name} has a line of more than {limits.MAX_LINE:,} characters, which is "
                "the limit. A table has a row on each line."
            )
        text, rest = text[:end], text[end:]
        if "\r" in text:  # CR CR LF comes of writing CR LF in Windows' text mode.
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        if text:
            yield text, progress


def not_text(file: File, encoding: str) -> InputError:
    return InputError(
        f"{file.name} is not {encoding} text. Save it as UTF-8, or give its encoding=, such as "
        "'cp1252' or 'utf-16-le'. Besides text, workbooks, Parquet and NetCDF can be read."
    )


def _bytes(file: File, size: int) -> Iterator[tuple[bytes, float]]:
    with file.reading(zlib.error, lzma.LZMAError), file.path.open("rb") as raw:
        opener, count = _OPENERS.get(raw.peek(3)[:3]), 0
        stream, total = opener(raw) if opener else raw, file.path.stat().st_size
        while data := stream.read(size):
            count += len(data)
            if count > max(limits.FREE_BYTES, limits.MAX_EXPANSION * raw.tell()):
                raise InputError(
                    f"{file.name} unpacks to over {limits.MAX_EXPANSION} times its size, and the "
                    f"limit for that is {limits.FREE_BYTES // 10**6} MB. If it really holds a "
                    "table, unpack it first."
                )
            yield data, raw.tell() / max(total, 1)

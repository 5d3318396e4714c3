"""The pieces of a page: figures turned into embedded images, and the file that holds them."""

import base64
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import matplotlib.style
import PIL.Image
from matplotlib.figure import Figure

from plumbfit.atomic import replacing
from plumbfit.errors import InputError
from plumbfit.reports import style

type Shape = Literal["tile", "panel", "wide"]

_SIZES = {"tile": style.TILE, "panel": style.PANEL, "wide": (10.0, 4.2)}


class Image(NamedTuple):
    """SVG as a data address. A wide image comes with one that is redrawn for phones."""

    alt: str
    source: str
    narrow: str | None = None


@dataclass(frozen=True)
class Exhibit:
    """Images of one kind, with a sentence on how to read them or on why there are none."""

    title: str
    caption: str
    shape: Shape
    images: tuple[Image, ...]


def exhibit(
    title: str,
    caption: str,
    drawings: Mapping[str, Callable[..., Figure]],
    shape: Shape = "panel",
    height: float | None = None,
) -> Exhibit:
    """Call each of `drawings` with `ax=`. Its key says in words what the image shows.

    `height` is in inches, for figures that grow with what they list.
    """
    size, narrow = (_SIZES[shape][0], height or _SIZES[shape][1]), (style.PANEL[0], height or 3.2)
    try:
        images = tuple(
            Image(alt, _embedded(draw, size), _embedded(draw, narrow) if shape == "wide" else None)
            for alt, draw in drawings.items()
        )
    except InputError as reason:
        return Exhibit(title, f"Not drawn. {reason}", shape, ())
    return Exhibit(title, caption, shape, images)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch file that is to replace `path`, and matplotlib's settings for the page in it.

    Text stays text, so the browser's fonts draw any script.
    """
    svg = {"svg.fonttype": "none", "svg.hashsalt": "plumbfit", "font.sans-serif": style.PAGE_FONTS}
    with (
        replacing(path) as scratch,
        matplotlib.style.context(["default", svg]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        yield scratch


def _embedded(draw: Callable[..., Figure], size: tuple[float, float]) -> str:
    (ax,), svg = style.panels(1, size), io.StringIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    draw(ax=ax).savefig(svg, format="svg", dpi=150 if size[0] > 5 else 190, metadata=metadata)
    text = re.sub(r'(<path[^>]*? d=")([^"]*)', _shorter_path, svg.getvalue())
    text = re.sub(r'(<image xlink:href=")data:image/png;base64,([^"]*)', _fewer_colours, text)
    return _address("svg+xml", text.encode())


def _shorter_path(match: re.Match[str]) -> str:
    """To a hundredth of a point."""
    return match[1] + " ".join(re.sub(r"(\.\d\d)\d+", r"\1", match[2]).split())


def _fewer_colours(match: re.Match[str]) -> str:
    """Dense marks are drawn as pixels, which a palette stores in a quarter of the space."""
    png = io.BytesIO()
    PIL.Image.open(io.BytesIO(base64.b64decode(match[2]))).quantize(256).save(png, "png")
    return match[1] + _address("png", png.getvalue())


def _address(kind: str, image: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"

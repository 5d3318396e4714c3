"""One look for every figure, set on each artist so that the user's own settings stay as they are.

The colours are Okabe and Ito's, which stay distinct under colour blindness. Exact is always blue
and solid or filled; sampled is always orange, and dashed or dotted where both appear.
"""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from plumbfit.reports.ticks import use_plain_ticks
from plumbfit.text import printable

EXACT, SAMPLED, PRIOR, FLAGGED = "#0072B2", "#D55E00", "#009E73", "#B5478A"
INK, MUTED, FAINT = "#22272E", "#6B7480", "#D5DAE0"
GROUPS = (EXACT, "#E69F00", PRIOR, "#CC79A7", "#56B4E9", INK)
CHAINS = (SAMPLED, "#F0B429", "#6E3A12", "#CC79A7")
MARKERS = "os^Dv<"

FONT_SIZE = 9
# In inches. A panel fills a phone's width, as do two tiles.
PANEL, TILE, WIDE = (3.5, 2.6), (1.75, 1.35), (7.5, 4.0)

# The first ships with matplotlib and sets the layout; none of the others is wider.
PAGE_FONTS = ["DejaVu Sans", "Helvetica Neue", "Segoe UI", "Roboto", "Arial"]
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI"),
)


class Chart(Figure):
    """A figure that pyplot does not hold, so it is freed like any object. Notebooks show it."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=160)
        return image.getvalue(), {"width": round(100 * self.get_figwidth())}

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot, and open its window."""
        from matplotlib import pyplot

        if self.canvas.manager is None:
            adopt: Any = lambda *_, **__: self  # noqa: E731
            pyplot.figure(FigureClass=adopt)
        pyplot.show()


def panels(count: int, size: tuple[float, float] = PANEL, columns: int = 3) -> list[Axes]:
    """The axes of a new figure, each of this size."""
    columns = 2 if count == 4 else min(count, columns)
    rows = math.ceil(count / columns)
    figure = Chart(
        (size[0] * columns, size[1] * rows), 150, facecolor="white", layout="constrained"
    )
    made = [figure.add_subplot(rows, columns, k + 1, facecolor="white") for k in range(count)]
    for ax in made:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set(color=MUTED, linewidth=0.7)
        ax.tick_params(color=MUTED, labelcolor=INK, labelsize=FONT_SIZE - 0.5, length=3, width=0.7)
        ax.grid(False)
        use_plain_ticks(ax)
    return made


def canvas(ax: Axes | None, size: tuple[float, float] = (5.0, 3.4)) -> Axes:
    """The user's axes, or those of a new figure."""
    return panels(1, size)[0] if ax is None else ax


def finish(
    ax: Axes, x: str = "", y: str = "", title: str = "", key: Mapping[str, Any] | None = None
) -> Figure:
    """Label the axes, add a legend of the artists in `key`, and return the figure."""
    if key:
        _legend(ax, key)
    across, up = _room(ax)
    ax.set_xlabel(wrapped(x, across - 8), **literal(x))
    ax.set_ylabel(wrapped(y, up - 8), **literal(y))
    if title:
        ax.set_title(wrapped(title, across - 4), **literal(title))
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def _legend(ax: Axes, entries: Mapping[str, Any]) -> None:
    """A legend above the axes, where it can hide no data, in as many columns as fit."""
    room = _room(ax)[0] - 10
    labels = [wrapped(label, room - 6) for label in entries]

    def width(columns: int) -> int:
        parts = np.array_split([len(label) + 5 for label in labels], columns)
        return sum(int(part.max()) for part in parts)

    most = max(n for n in range(1, len(labels) + 1) if n == 1 or width(n) <= room)
    legend = ax.legend(
        list(entries.values()),
        ["x"] * len(labels),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=math.ceil(len(labels) / math.ceil(len(labels) / most)),
        frameon=False,
        fontsize=FONT_SIZE - 0.5,
        **{"borderaxespad": 0.1, "handlelength": 1.4, "handletextpad": 0.4, "columnspacing": 1.0},
    )
    # Set afterwards, as a legend may drop a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **literal(label, FONT_SIZE - 0.5))


def name_ticks(ax: Axes, axis: str, names: Sequence[str], most: int = 18) -> None:
    """Put these names at 0, 1, 2 … along "x" or "y". Along x they stand upright if they must."""
    each, turn = (_room(ax)[0] - 10) / len(names), {}
    labels = [wrapped(name, most if axis == "y" else int(each) - 1) for name in names]
    if axis == "x" and any("…" in label or _longest_line(label) + 1 > each for label in labels):
        # A line is as high as two and a half letters are wide.
        labels = [wrapped(name, most, int(np.clip(each / 2.5, 1, 3))) for name in names]
        turn = {"rotation": 90}
    look = literal("".join(labels), FONT_SIZE - 0.5)
    getattr(ax, f"{axis}axis").set_ticks(range(len(names)), labels, **look, **turn)


def dots(ax: Axes, x: Any, y: Any, colour: str = INK, marker: str = "o") -> Line2D:
    """Points that get smaller and fainter as they get more. Returns a handle for a legend."""
    size, opacity = np.interp(len(x), [30, 300, 2500], [4.2, 2.8, 1.7]), 0.85 - 0.4 * (len(x) > 150)
    look: dict[str, Any] = {"linestyle": "", "marker": marker, "markeredgewidth": 0}
    ax.plot(x, y, color=colour, alpha=opacity, ms=size, rasterized=len(x) > 500, zorder=2, **look)
    return Line2D([], [], color=colour, alpha=0.85, markersize=4, **look)


def band(ax: Axes, x: Any, low: Any, high: Any, colour: str, opacity: float) -> Any:
    fill: dict[str, Any] = {"color": to_rgba(colour, opacity), "rasterized": len(x) > 1000}
    return ax.fill_between(x, low, high, linewidth=0, zorder=1, **fill)


def as_density(ax: Axes) -> None:
    """Heights from zero, with no scale."""
    ax.set(yticks=[], ylim=(0, None))
    ax.spines["left"].set_visible(False)


def chance(ax: Axes, limit: float) -> None:
    """The band about zero in which marks are expected."""
    ax.axhspan(-limit, limit, color=FAINT, alpha=0.5, linewidth=0)
    rule(ax)


def colour_of(exact: bool) -> str:
    return EXACT if exact else SAMPLED


def rule(ax: Axes, y: float = 0.0) -> None:
    """A line across the axes, to read other marks against."""
    ax.axhline(y, color=MUTED, linewidth=0.7, zorder=1.5)


def literal(text: str, size: float = FONT_SIZE) -> dict[str, Any]:
    """Properties under which the dollar signs and backslashes in `text` are only themselves."""
    plain = {"parse_math": "$" not in text, "usetex": False}
    return {**plain, "family": _fonts(), "size": size, "color": INK}


def wrapped(text: str, width: int, most: int = 3) -> str:
    """On up to `most` lines. Longer text keeps its end, where names often differ."""
    text, width = printable(text), max(width, 8)
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(lines) > most:
        last = " ".join(lines[most - 1 :])
        lines[most - 1 :] = [f"{last[: width // 2]}…{last[-(width // 2) :]}"]
    return "\n".join(lines)


def _longest_line(text: str) -> int:
    return max(map(len, text.split("\n")))


def _room(ax: Axes) -> tuple[int, int]:
    """About how many letters fit across and up the part of the figure that is these axes'."""
    spec = ax.get_subplotspec()
    rows, columns = spec.get_geometry()[:2] if spec else (1, 1)
    width, height = np.array(ax.figure.bbox.size) / ax.figure.dpi * 72 / (0.56 * FONT_SIZE)
    return int(width / columns), int(height / rows)


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["sans-serif", *(name for name in _OTHER_SCRIPTS if name in installed)]

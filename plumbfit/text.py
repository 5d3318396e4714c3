"""Text for a terminal. Names come from users' files, so nothing may take them for commands."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.table import Table
    from rich.text import Text

_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """`text`, with any control character spelt out so that nothing obeys it."""
    return text.translate(_ESCAPES)


def plain(text: str, style: str = "") -> "Text":
    """`text` for a terminal, where it cannot be taken for markup."""
    from rich.text import Text

    return Text(printable(text), style, overflow="fold")


def printable_lines(text: str) -> str:
    """As `printable`, but the line breaks stay."""
    return "\n".join(map(printable, text.split("\n")))


def as_text(renderable: "RenderableType", console: "Console | None" = None) -> str:
    """What the `console` would show; by default, one of 100 columns without colours."""
    from rich.console import Console
    from rich.segment import Segment, Segments

    console = console or Console(width=100, color_system=None, force_jupyter=False)
    pieces = (
        Segment(printable_lines(text), style) for text, style, _ in console.render(renderable)
    )
    with console.capture() as captured:
        console.print(Segments(pieces), crop=False)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


@dataclass(frozen=True)
class TextTable:
    """A table of text, for a terminal or a page. The first cell of each row is its label."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, labels: Iterable[Any], columns: Mapping[str, Iterable[str]]) -> Self:
        return cls(("", *columns), tuple(zip(map(str, labels), *columns.values(), strict=True)))

    @property
    def width(self) -> int:
        """In letters, with a gap after each column."""
        return sum(1 + max(map(len, column)) for column in zip(*self.rows, strict=True))

    def abridged(self, most: int) -> Self:
        """The first and last rows, if there are more than `most`."""
        if len(self.rows) <= most:
            return self
        head, tail = self.rows[: most * 2 // 3], self.rows[-(most // 3) :]
        gap = (f"… {len(self.rows) - len(head) - len(tail):,} more", *[""] * len(self.header[1:]))
        return type(self)(self.header, (*head, gap, *tail))

    def __rich__(self) -> "Table":
        from rich import box
        from rich.table import Table

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for k, name in enumerate(self.header):
            table.add_column(plain(name), justify="right" if k else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*map(plain, row))
        return table

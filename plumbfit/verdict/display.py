"""A verdict as text, for a terminal and for a notebook. Users' names stay text in all three."""

import math
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType

    from plumbfit.verdict.verdict import Verdict

_FINDINGS, _ROWS = 6, 30
_COLOURS = {"pass": "#1a7f37", "fail": "#cf222e", "inconclusive": "#9a6700"}
_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
_HEADER = ("", "exact mean", "sampled mean", "exact sd", "sampled sd")


def headline(verdict: "Verdict") -> str:
    """One sentence, to follow the status."""
    count = sum(len(failed) for _, failed in verdict.outcomes)
    draws = f"{verdict.chains} × {verdict.draws:,} draws"
    if verdict.divergences:
        draws += f", {verdict.divergences:,} of them divergent,"
    if verdict.status == "fail":
        failed = sum(int(failed.sum()) for _, failed in verdict.outcomes)
        return f"{draws} differ from the posterior in {failed:,} of {count:,} checks."
    if verdict.status == "pass":
        return f"{draws} agree with the posterior in all {count:,} checks."
    return f"{draws} fail no check, but are not enough to pass."


def details(verdict: "Verdict") -> list[str]:
    """What is off, why, and what could have been seen."""
    lines = list(verdict.findings[:_FINDINGS])
    if len(verdict.findings) > _FINDINGS:
        lines.append(f"… and {len(verdict.findings) - _FINDINGS:,} more, in the table of checks")
    if verdict.cause:
        lines.append(f"Likely cause: {verdict.cause}")
    if verdict.status == "pass" and verdict.resolution:
        shift, scale = verdict.resolution
        sd = "sd" if verdict.checked.compared else "conditional sd"
        lines.append(
            f"Resolution: a shift of {shift:.2g} {sd} in any weight, or an error of {scale:.1%} "
            f"in its {sd}, would have been caught."
        )
    return [*lines, *verdict.doubts]


def footnotes(verdict: "Verdict") -> list[str]:
    """The level, how well the chains mixed, and what was read."""
    mixed = "" if math.isnan(verdict.rhat) else f", largest R-hat {rhat(verdict)}"
    return [f"Level {verdict.level:g}, smallest ESS {verdict.ess:,.0f}{mixed}.", *verdict.notes]


def rhat(verdict: "Verdict") -> str:
    """Chains that never move give a vast one, whose digits are only rounding."""
    return f"{verdict.rhat:.3f}" if verdict.rhat < 1e6 else "inf"


def as_text(verdict: "Verdict") -> str:
    lines = [f"  {line}" for line in (*details(verdict), *footnotes(verdict))]
    return "\n".join([f"{verdict.status.upper()}: {headline(verdict)}", *lines])


def as_rich(verdict: "Verdict") -> "RenderableType":
    from rich import box
    from rich.console import Group
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title in _HEADER:
        table.add_column(title, justify="right" if title else "left", overflow="fold")
    for row in (rows := _rows(verdict)):
        table.add_row(*map(Text, row))
    lines = [*map(Text, details(verdict)), *(Text(line, "dim") for line in footnotes(verdict))]
    above: list[RenderableType] = [table, Text()] if rows else []
    return Group(
        *above,
        Text.assemble((verdict.status.upper(), _STYLES[verdict.status]), f": {headline(verdict)}"),
        Padding(Group(*lines), (0, 0, 0, 2), expand=False),
    )


def as_html(verdict: "Verdict") -> str:
    colour = _COLOURS[verdict.status]
    rows = "".join(
        f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in _rows(verdict)
    )
    header = "".join(f"<th>{title}</th>" for title in _HEADER)
    return (
        f'<div style="border-left: 4px solid {colour}; padding-left: 1em">'
        f'<p><b style="color: {colour}">{verdict.status.upper()}</b>: {headline(verdict)}</p>'
        f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in details(verdict))}</ul>"
        + (
            '<table style="text-align: right; border-spacing: 1em 0.1em">'
            f"<thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
            if rows
            else ""
        )
        + f'<p style="opacity: 0.7">{"<br>".join(map(escape, footnotes(verdict)))}</p></div>'
    )


def _rows(verdict: "Verdict") -> list[tuple[str, ...]]:
    """The first and last rows of the side-by-side table, means to about 1% of their sd."""
    table = verdict.table
    rows = []
    for name, (exact, sampled, sd, sampled_sd) in zip(
        table.index, table.to_numpy()[:, :4], strict=True
    ):
        spread = abs(exact) / sd if 0 < sd < math.inf else 1.0
        digits = 3 + min(int(math.log10(max(spread, 1.0))), 13)
        means = (f"{value:#.{digits}g}".rstrip(".") for value in (exact, sampled))
        rows.append((str(name), *means, *(f"{s:#.3g}".rstrip(".") for s in (sd, sampled_sd))))
    if len(rows) > _ROWS:
        rows[_ROWS - 5 : -4] = [(f"… {len(rows) - _ROWS + 1:,} more", "", "", "", "")]
    return rows

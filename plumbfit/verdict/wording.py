"""Failed checks in plain words."""

from collections.abc import Sequence

import numpy as np

from plumbfit.verdict.checks import Checks

# What users can act on comes first. Groups that are not listed come before all of these.
_LATER = ("correlations", "radius", "tails", "curve", "readings", "whitened")


def findings(outcomes: Sequence[tuple[Checks, np.ndarray]]) -> tuple[str, ...]:
    """A line for each quantity that failed. Its tails are named only if nothing else is off.

    Normal scores are squeezed far out in a heavy tail, so there their spread is not the draws'.
    """
    parts: dict[str, list[str]] = {}
    ranks: dict[str, tuple[int, float]] = {}
    far: set[str] = set()
    for batch, failed in outcomes:
        for k in np.flatnonzero(failed):
            name = batch.names[k].removesuffix(" (normal score)")
            if batch.kind.endswith("tail") and name in parts:
                continue
            if batch.kind == "mean" and abs(batch.error[k]) > 1:
                far.add(name)
            elif name in far and name != batch.names[k]:
                continue
            if batch.group == "summary":
                name = "the fit's summary"
                parts.pop(name, None)
            parts.setdefault(name, []).append(_phrase(batch, int(k)))
            rank = (_rank(batch), -abs(float(batch.z[k])))
            ranks[name] = min(ranks.get(name, rank), rank)
    return tuple(
        f"{name}: {', '.join(parts[name])}" for name in sorted(parts, key=ranks.__getitem__)
    )


def factor(ratio: float) -> str:
    """A ratio to the right value, as "62% too small" or "3.1 times too large"."""
    if ratio > 3:
        return f"{ratio:,.3g} times too large"
    if 0 < ratio < 0.05:
        return f"{1 / ratio:,.3g} times too small"
    percent = 100 * abs(ratio - 1)
    return f"{percent:.{1 if percent < 9.95 else 0}f}% too {'large' if ratio > 1 else 'small'}"


def _rank(batch: Checks) -> int:
    if batch.group == "summary":
        return -2
    topic = batch.group
    if topic not in _LATER:
        topic = "tails" if batch.kind.endswith("tail") else f"{batch.kind}s"
    return _LATER.index(topic) if topic in _LATER else -1


def _phrase(batch: Checks, k: int) -> str:
    exact, sampled, error = float(batch.exact[k]), float(batch.sampled[k]), float(batch.error[k])
    scored = batch.names[k].endswith("(normal score)")
    match batch.kind:
        case "mean":
            side = "high" if error > 0 else "low"
            size = f"{abs(error):.2f}" if abs(error) < 1 else f"{abs(error):.3g}"
            return f"{'centre' if scored else 'mean'} {size} sd too {side}"
        case "sd":
            wide = scored or batch.group == "radius"
            return f"{'spread' if wide else 'sd'} {factor(1 + error)}"
        case "rms" if error * batch.z[k] > 0:
            return factor(1 + error)
        case "rms":
            return f"too {'large' if batch.z[k] > 0 else 'small'} in most draws"
        case "lower tail" | "upper tail":
            side = "below" if batch.kind == "lower tail" else "above"
            return f"{sampled:.1%} of draws lie {side} the exact 95% interval, not {exact:.1%}"
        case "correlation" if abs(error) >= 0.02:
            return f"correlation {sampled:+.2f}, not {exact:+.2f}"
        case "correlation":
            return f"their {'sum' if batch.z[k] > 0 else 'difference'} varies too much"
        case "height":
            return f"its log density is {error:.3g} above that of a typical draw"
        case "log likelihood":
            return f"log likelihood {sampled:.8g}, but {exact:.8g} from the rows"
    return f"{batch.kind} {sampled:.3g}, not {exact:.3g}"

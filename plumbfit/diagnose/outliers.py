"""Find outliers by deleting the worst rows in turn, so that a group cannot mask itself."""

import numpy as np
from scipy import special

from plumbfit.arrays import Array
from plumbfit.diagnose.findings import LEVEL, Finding, short_of_warning
from plumbfit.diagnose.residuals import Projection, Residuals
from plumbfit.errors import counted
from plumbfit.spec import StudentT

MOST_DELETED = 100
# The least share of the squared residuals at which outliers are worth a warning.
LEAST_SHARE = 0.05


def check_outliers(residuals: Residuals) -> Finding:
    """Rosner's generalised test of extreme studentised residuals, with Bonferroni's bound."""
    if residuals.problem.component(StudentT):
        return Finding("outliers", "ok", "Outliers are allowed for", "fit.outliers() ranks them.")
    if len(residuals.rows) > residuals.most_projected:
        found, p, share = _among_many(residuals.z)
    else:
        found, p, share = _by_deletion(residuals.projection, residuals.problem.noise_is_known)
    if not len(found):
        return short_of_warning("outliers", p, "No outliers", "Some rows may be outliers")
    worst = np.sort(found[:6])
    labels = residuals.labels(worst)
    named = ", ".join(labels) + ", …" * (len(found) > 6)
    named = f"{named}, counting from 0" if labels == list(map(str, worst)) else f"index {named}"
    verbs = ("lie", "make") if len(found) > 1 else ("lies", "makes")
    detail = (
        f"{'At least ' * (len(found) == MOST_DELETED)}{counted(len(found), 'row')} ({named}) "
        f"{verbs[0]} further out than Gaussian noise allows, and {verbs[1]} {share:.0%} of the "
        "squared residuals."
    )
    if share < LEAST_SHARE:
        headline = "There are outliers, though few"
        return short_of_warning("outliers", p, headline, headline, detail)
    headline = "Outliers dominate the fit" if share > 1 / 3 else "Outliers pull on the fit"
    advice = "Check those rows, or use nu=4 for Student-t noise, which discounts them."
    advice = "Check those rows." if residuals.problem.coupling else advice
    return Finding("outliers", "warning", headline, detail, advice, p)


def _by_deletion(projection: Projection, known: bool) -> tuple[np.ndarray, float, float]:
    """Deleting row i takes its column of the residual projector out of that projector."""
    q, z, left = projection.q, projection.z.copy(), 1 - projection.leverage
    steps = min(max(projection.free // 4, 1), MOST_DELETED)
    deleted, worst, chances, rest = np.zeros((steps, len(z))), [], [], []
    for k in range(steps):
        squares = np.where(left > 1e-6, z**2 / np.maximum(left, 1e-6), 0.0)
        i = int(squares.argmax())
        column = -q @ q[i] - deleted[:k, i] @ deleted[:k]
        column[i] += 1
        deleted[k] = column / np.sqrt(max(left[i], 1e-6))
        z -= deleted[k] * (deleted[k] @ z)
        left -= deleted[k] ** 2
        free = projection.free - k - 1
        rest.append(float(z @ z))
        variance = max(rest[-1], 1e-24 * float(projection.z @ projection.z)) / free
        # Error bars that are all too small make no row an outlier.
        t = np.sqrt(squares[i] / (max(variance, 1.0) if known else variance))
        tail = special.ndtr(-t) if known else special.stdtr(free, -t)
        # Each deletion shrinks the variance of the rest, so later steps need a stricter level.
        chances.append(2 * float(tail) * len(z) * (1.0 if known else 2.0 * (k + 1) ** 2))
        worst.append(i)
    count = max((k + 1 for k, chance in enumerate(chances) if chance < LEVEL), default=0)
    share = 1 - rest[count - 1] / float(projection.z @ projection.z) if count else 0.0
    return np.array(worst[:count], dtype=int), min(*chances, 1.0), share


def _among_many(z: Array) -> tuple[np.ndarray, float, float]:
    """With so many rows none has much leverage, and the median gives the size of the noise."""
    size = np.abs(z)
    typical = max(float(np.median(size) / special.ndtri(0.75)), 1e-3 * float(size.mean()))
    found = np.flatnonzero(size > -typical * special.ndtri(LEVEL / 2 / len(z)))
    p = min(2 * len(z) * float(special.ndtr(-size.max() / typical)), 1.0)
    return found[np.argsort(-size[found])], p, float(z[found] @ z[found] / (z @ z))

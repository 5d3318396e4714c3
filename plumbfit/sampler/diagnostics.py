"""Whether the chains can be trusted: divergences, and ArviZ's R-hat and effective sample size."""

import gc
import math
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from plumbfit.models.fast.graphs import using_pytensor

if TYPE_CHECKING:
    import xarray as xr

R_HAT_LIMIT = 1.01


@dataclass(frozen=True)
class Diagnostics:
    """The worst over every variable. R-hat and ESS are NaN for chains of under 8 draws."""

    divergences: int
    r_hat: float
    ess_bulk: float

    @property
    def complaint(self) -> str | None:
        """What is wrong and what to try, if anything is."""
        faults = []
        if self.divergences:
            faults.append(f"{self.divergences:,} of the draws diverged: raise target_accept")
        if self.r_hat > R_HAT_LIMIT:
            faults.append(f"R-hat is {self.r_hat:.3f}, above {R_HAT_LIMIT}: raise draws and tune")
        return f"These draws may be biased. {'. '.join(faults)}." if faults else None


@cache
def import_arviz() -> Any:
    """ArviZ's functions of arrays. They are slow to import, so that is done while NUTS runs."""
    with using_pytensor(), ExitStack() as stack:  # The import changes the warning filters.
        if gc.isenabled():  # Its many new objects would set off collections that free nothing.
            gc.disable()
            stack.callback(gc.enable)
        from arviz_stats.base import array_stats

    return array_stats


def diagnose(draws: "xr.DataTree") -> Diagnostics:
    """The diagnostics of what `sample` returned."""
    posterior, divergences = (
        draws["posterior"].dataset,
        int(draws["sample_stats"]["diverging"].sum()),
    )
    chains, count = posterior.sizes["chain"], posterior.sizes["draw"]
    if count < 8:
        return Diagnostics(divergences, math.nan, math.nan)
    each = (x.to_numpy().reshape(chains, count, -1) for x in posterior.values() if x.size)
    values = np.moveaxis(np.concatenate(list(each), axis=2), 2, 0)
    # A constant has no R-hat, and is no sign of trouble.
    values = values[np.ptp(values, axis=(1, 2)) > 0]
    if not len(values):
        return Diagnostics(divergences, 1.0, math.inf)
    # ArviZ gives no R-hat for a single chain, so its halves stand in for two.
    several = values if chains > 1 else values[..., count % 2 :].reshape(len(values), 2, -1)
    array_stats = import_arviz()
    with np.errstate(all="ignore"):
        r_hat, ess = array_stats.rhat(several), array_stats.ess(values, method="bulk")
    return Diagnostics(divergences, float(np.fmax.reduce(r_hat)), float(np.fmin.reduce(ess)))

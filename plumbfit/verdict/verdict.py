"""The three answers, and what each comes with."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from plumbfit.verdict import display
from plumbfit.verdict.checks import TAIL, Checked, Checks, detectable_scale, detectable_shift
from plumbfit.verdict.wording import findings

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType

# What draws must have to pass.
MIN_DRAWS, MIN_ESS, MAX_RHAT = 400, 100, 1.05


class Resolution(NamedTuple):
    """The least errors, in any one weight, that a verdict catches at least 95 times in 100.

    Attributes:
        shift: Of the mean, in posterior sds.
        scale: Of the sd, as a fraction of it.
    """

    shift: float
    scale: float


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """Whether draws come from a fit's posterior. It is true only if `status` is "pass".

    Attributes:
        level: The most that right draws fail, over all checks together.
        chains, draws: The number of chains, and of draws in each.
        cause: For a "fail", the likely cause, where a known mistake accounts for the draws.
        divergences: How many of the draws the sampler reported as divergent.
    """

    checked: Checked
    level: float
    chains: int
    draws: int
    cause: str | None = None
    divergences: int = 0

    @cached_property
    def status(self) -> Literal["pass", "fail", "inconclusive"]:
        if any(failed.any() for _, failed in self.outcomes):
            return "fail"
        return "inconclusive" if self.doubts else "pass"

    @cached_property
    def outcomes(self) -> list[tuple[Checks, np.ndarray]]:
        """Each batch of checks, with a mask of those that failed."""
        return [(batch, np.abs(batch.z) > self._limit(batch)) for batch in self.checked.checks]

    @cached_property
    def findings(self) -> tuple[str, ...]:
        """What is off and by how much, for each check that failed, the plainest first."""
        return findings(self.outcomes)

    @cached_property
    def doubts(self) -> tuple[str, ...]:
        """Why these draws cannot pass, whatever the checks find."""
        count, found = self.chains * self.draws, list(self.checked.obstacles)
        if count < MIN_DRAWS:
            return (*found, f"Too few draws: {count:,}, and a pass needs {MIN_DRAWS}.")
        if self.rhat > MAX_RHAT:
            rhat = display.rhat(self)
            found.append(f"The chains have not mixed: R-hat is {rhat}, over {MAX_RHAT}.")
        if self.ess < MIN_ESS:
            found.append(f"Too few effective draws: {self.ess:.0f}, and a pass needs {MIN_ESS}.")
        if any(np.isnan(batch.z).any() for batch in self.checked.checks):
            found.append("Some checks could not be computed from these draws.")
        return tuple(found)

    @property
    def notes(self) -> tuple[str, ...]:
        """Which variables were used and ignored, and what could not be checked."""
        return tuple(self.checked.notes)

    @cached_property
    def ess(self) -> float:
        """The smallest effective sample size of any check but those of the tails.

        Draws that are far off have scores too extreme to vary, which says nothing of their mixing.
        """
        mixed = [b.mixing for b in self.checked.checks if not b.kind.endswith("tail")]
        sizes = np.concatenate([m.ess for m in mixed])
        varying = ~np.isnan(np.concatenate([m.rhat for m in mixed]))
        if self.findings and varying.any():
            sizes = sizes[varying]
        return float(np.fmin.reduce(sizes))

    @cached_property
    def rhat(self) -> float:
        """The largest split R-hat of any check."""
        return float(np.fmax.reduce(np.concatenate([b.mixing.rhat for b in self.checked.checks])))

    @cached_property
    def resolution(self) -> Resolution | None:
        """What the checks would have caught; None if the draws are too poor to say."""
        first = {batch.kind: batch for batch in reversed(self.checked.checks)}
        if self.doubts or not {"mean", "sd"} <= first.keys():
            return None
        shift = detectable_shift(first["mean"], self._limit(first["mean"]))
        scale = detectable_scale(first["sd"], self._limit(first["sd"]), self.chains * self.draws)
        gains = self.checked.gains
        return Resolution(float(np.max(shift / gains[0])), float(np.max(scale / gains[1])))

    @cached_property
    def checks(self) -> "pd.DataFrame":
        """A row for each check. It failed if |z| exceeds `limit`; see `Checks` for `error`."""
        import pandas as pd

        parts = [
            {
                "group": [batch.group] * len(failed),
                "quantity": batch.names,
                "check": [batch.kind] * len(failed),
                "exact": batch.exact,
                "sampled": batch.sampled,
                "error": batch.error,
                "z": batch.z,
                "limit": np.full(len(failed), self._limit(batch)),
                "ess": batch.mixing.ess,
                "rhat": batch.mixing.rhat,
                "passed": ~failed,
            }
            for batch, failed in self.outcomes
        ]
        return pd.DataFrame({key: np.concatenate([p[key] for p in parts]) for key in parts[0]})

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Exact and sampled means, sds and 95% intervals side by side, a row for each unknown.

        It is empty for a family with no closed form.
        """
        import pandas as pd

        ends, rows, index = np.array([[TAIL], [1 - TAIL]]), [np.empty((8, 0))], []
        for names, exact, values in self.checked.compared:
            flat = values.reshape(len(names), -1)
            with np.errstate(over="ignore"):
                sampled = [
                    flat.mean(axis=1),
                    flat.std(axis=1),
                    *np.quantile(flat, ends[:, 0], axis=1),
                ]
            pairs = zip([exact.mean, exact.sd, *exact.quantile(ends)], sampled, strict=True)
            rows.append(np.array([column for pair in pairs for column in pair]))
            index += [f"{name} (hyperparameter)" if name in index else name for name in names]
        statistics = ("mean", "sd", "lower", "upper")
        columns = [f"{side}_{name}" for name in statistics for side in ("exact", "sampled")]
        return pd.DataFrame(np.hstack(rows).T, index=index, columns=columns)

    def to_dict(self) -> dict[str, Any]:
        """As plain data for JSON, with the checks that failed. What is not finite is None."""
        return {
            "status": self.status,
            "level": self.level,
            "chains": self.chains,
            "draws": self.draws,
            "divergences": self.divergences,
            "ess": self.ess if np.isfinite(self.ess) else None,
            "rhat": self.rhat if np.isfinite(self.rhat) else None,
            "resolution": self.resolution and self.resolution._asdict(),
            "findings": list(self.findings),
            "cause": self.cause,
            "doubts": list(self.doubts),
            "notes": list(self.notes),
            "checks": len(self.checks),
            "failed": json.loads(
                self.checks[~self.checks["passed"]].to_json(orient="records", double_precision=15)
            ),
        }

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __repr__(self) -> str:
        return display.as_text(self)

    def __rich__(self) -> "RenderableType":
        return display.as_rich(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    def _limit(self, batch: Checks) -> float:
        return batch.limit(self.level / len(self.checked.checks))

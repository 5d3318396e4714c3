"""Every check of draws against the exact posterior of a curve.

No one Gaussian has the shape of such a posterior. So the weights are checked alone against their
marginals, and together against the Gaussian that each draw's own θ gives.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plumbfit.analytic import ExactPosterior
from plumbfit.analytic.mixture import Mixture
from plumbfit.arrays import Array
from plumbfit.errors import listing
from plumbfit.sampled.state import State
from plumbfit.verdict.checks import Checked, Checks, Compared
from plumbfit.verdict.conditional import MOST_BLUR, blur_of, weight_checks
from plumbfit.verdict.marginal import (
    hyperparameter_checks,
    projected_checks,
    shift_gain,
    spread_rows,
)
from plumbfit.verdict.sample import ARITHMETIC, Sample, stored_precision


@dataclass(frozen=True, eq=False)
class _CurveSample(Sample):
    @cached_property
    def _errors(self) -> tuple[Array, Array]:
        basis, w = self.posterior.problem.basis, self.w.reshape(-1, self.w.shape[2])
        stored = stored_precision(w) if self.working is None else 0.0
        sizes = (np.quantile(np.abs(x), 0.75, axis=0) for x in (basis.working(w), w))
        return ARITHMETIC * next(sizes), stored * next(sizes)


def curve_checks(
    posterior: ExactPosterior, draws: Mapping[str, Array], rng: np.random.Generator
) -> Checked:
    """`draws` holds `w`, and any of `v` and the hyperparameters, among which are the unknowns."""
    problem, w = posterior.problem, draws["w"]
    sample, terms = _CurveSample(posterior, w, rng, draws.get("v")), problem.basis.terms
    checks, table, notes, obstacles = list[Checks](), list[Compared](), list[str](), list[str]()
    gains: tuple[float | Array, float | Array] = 1.0, 1.0
    if terms:
        weights = sample.project(problem.basis.to_named)
        checks += projected_checks("weights", terms, weights)
        table.append(Compared(terms, weights.exact, np.moveaxis(w, 2, 0)))
        gains = shift_gain(weights), weights.scores.stretch
        if narrow := [t for t, blurred in zip(terms, weights.blurred, strict=True) if blurred]:
            obstacles.append(
                f"The posterior of {listing(narrow, 4)} is narrower than the digits of the draws "
                "resolve, so only a gross error would show."
            )
    hyper = posterior.hyperparameters
    compared = [Compared(*hyper[name], draws[name][None]) for name in hyper if name in draws]
    checks += hyperparameter_checks(compared, tabulate=True) if compared else []
    if absent := [problem.parameters[k].label for k in problem.curve_keys if k not in draws]:
        obstacles.append(f"Without draws of {listing(absent)}, the curve cannot be checked.")
    elif hyper.keys() - draws.keys():
        notes.append("The weights were not checked together, as that needs every hyperparameter.")
    else:
        state = State.of(problem, draws)
        with np.errstate(all="ignore"):
            if terms:
                blur = blur_of(problem, draws)(state)
                checks += weight_checks(problem, state, len(w), blur, rng)
                if np.median(blur) > MOST_BLUR:
                    notes.append(
                        "Given the unknowns, the weights are narrower than the digits of the draws "
                        "resolve, so only a gross error would show in how they go together."
                    )
            checks += _predictive_checks(sample, state, draws)
    return Checked(checks, notes, obstacles, table + compared, gains)


def _predictive_checks(sample: Sample, state: State, draws: Mapping[str, Array]) -> list[Checks]:
    """The curve, and a new reading simulated from each draw, at rows spread along the curve."""
    posterior, problem = sample.posterior, sample.posterior.problem
    rows = problem.all_rows("Checking the draws")
    some = np.unique(np.linspace(0, len(rows) - 1, 200).astype(int))
    at, places = spread_rows(rows, some, posterior.mean_at(rows[some]))
    curve, sd = (
        x.T.reshape(len(at), *sample.shape)
        for x in (state.curve(problem, at), state.scale(problem, at))
    )
    stored = max(stored_precision(draws[name]) for name in ("w", *problem.curve_keys))
    sizes = np.abs(at.phi) @ np.median(np.abs(state.v), axis=0) + np.median(
        np.abs(curve), axis=(1, 2)
    )
    least = 2 * len(state) ** 0.5 * (ARITHMETIC + stored) * sizes

    def checks(group: str, name: str, exact: Mixture, values: Array) -> list[Checks]:
        # Where the curve is all but known, both sides get a little more noise.
        blur = np.maximum(least, 0.01 * np.median(sd, axis=(1, 2)) / len(rows) ** 0.5)
        exact = replace(
            exact, sd=np.hypot(exact.sd, blur), variances=exact.variances + blur[:, None] ** 2
        )
        values = np.nan_to_num(values - exact.mean[:, None, None], nan=1e150).clip(-1e150, 1e150)
        values += blur[:, None, None] * sample.rng.standard_normal(values.shape)
        seen = sample.compare(exact, values, (0 * blur, 0 * blur))
        return projected_checks(group, [f"{name} at {place}" for place in places], seen)

    readings = curve + sd * sample.rng.standard_normal(sd.shape)
    return checks("curve", "curve", posterior.curve_at(at), curve) + checks(
        "readings", "reading", posterior.reading(at), readings
    )

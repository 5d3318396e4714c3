"""Every check of draws from a model with no closed form, by way of its exact conditionals.

Only what the sampler drew is tested, and only against densities from `plumbfit.analytic`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from plumbfit.arrays import Array
from plumbfit.errors import listing
from plumbfit.sampled.chains import Mixing
from plumbfit.sampled.conditional import (
    sensitivity,
    whitened_precisions,
    whitened_weights,
)
from plumbfit.sampled.state import State
from plumbfit.spec import Problem
from plumbfit.verdict.checks import Checked, Checks, normal_checks
from plumbfit.verdict.conditional_balance import balance_checks, joint_balance, relevance_balance
from plumbfit.verdict.joint import radius_checks
from plumbfit.verdict.sample import ARITHMETIC, stored_precision

# Whitening takes a QR for each draw. Past this many operations it skips some, down to this many.
_MOST_WORK, _FEWEST_DRAWS = 2e10, 1000
# How far, in conditional sds, the rounding of the draws may move them.
MOST_BLUR = 0.05
# How far σ √β may be from 1, which leaves room for draws kept in few digits.
_MOST_MISMATCH = 0.01


def conditional_checks(
    problem: Problem, draws: Mapping[str, Array], rng: np.random.Generator
) -> Checked:
    """`draws` holds `w`, every hyperparameter, and any working weights."""
    state, w = State.of(problem, draws), draws["w"]
    blurring = blur_of(problem, draws)

    def resolved(state: State) -> np.ndarray:
        return ~(blurring(state) > MOST_BLUR)

    with np.errstate(all="ignore"):
        blur = blurring(state)
        weights = weight_checks(problem, state, len(w), blur, rng) if w.size else []
        rest, notes = _hyperparameter_checks(problem, state, len(w), resolved)
    rest += _contradiction(draws)
    given = "unknowns and scales" if problem.curve_keys else "scales"
    unseen = "neither the chains nor the search" if problem.curve_keys else "no chain"
    notes = [
        f"A model with {problem.sampled_because} has no exact posterior, so the draws were checked "
        "through its conditionals.",
        *[f"Covered: the weights, against the exact Gaussian that each draw's own {given} give."]
        * bool(weights),
        *notes,
        f"Not covered: a mode that {unseen} found, or how the draws are shared between separate "
        "modes. Summaries and bands were not compared with exact ones, as there are none.",
    ]
    count = int(np.sum(blur > MOST_BLUR))
    blurred = f"In {count:,} draws the conditionals are narrower than the digits resolve."
    if count > len(state) / 2:
        return Checked(weights + [replace(c, z=c.z * np.nan) for c in rest], notes, [blurred])
    if count:
        notes.append(f"{blurred} Only a gross error would show in those.")
    share = 1 - count / len(state)
    return Checked(weights + rest, notes, gains=(share, share))


def blur_of(problem: Problem, draws: Mapping[str, Array]) -> Callable[[State], Array]:
    """The `sensitivity` of any state to the rounding that these draws have."""
    stored = draws.get("v", draws["w"])
    # Older NumPy cannot take a median over two axes where there are no weights.
    sizes = np.median(np.abs(np.concatenate(stored)), axis=0)
    errors = (ARITHMETIC + stored_precision(stored)) * sizes
    rounding = ARITHMETIC + max(stored_precision(draws[k]) for k in ("w", *problem.curve_keys))
    return partial(sensitivity, problem, errors=errors, named="v" not in draws, rounding=rounding)


def _contradiction(draws: Mapping[str, Array]) -> list[Checks]:
    """The conditionals read only β. So a σ that is not β^(-1/2) gets a check, which it fails."""
    if "sigma" not in draws:
        return []
    products = (draws["sigma"] * np.sqrt(draws["beta"])).ravel()
    worst, none = products[[np.abs(products - 1).argmax()]], np.full(1, np.nan)
    if abs(worst[0] - 1) < _MOST_MISMATCH:
        return []
    z, mixed = 10 * (worst - 1) / _MOST_MISMATCH, Mixing(none, none, none, none)
    kind = "product with √beta"
    return [Checks("hyperparameters", kind, ("sigma",), np.ones(1), worst, worst - 1, z, mixed)]


def weight_checks(
    problem: Problem, state: State, chains: int, blur: Array, rng: np.random.Generator
) -> list[Checks]:
    """Where rounding could explain a draw's whitened weights, right values stand in for them."""
    width = len(problem.basis)
    work = len(state) * width**2 * (2 * width + problem.summary.n * problem.needs_rows)
    every = max(1, min(math.ceil(work / _MOST_WORK), len(state) // _FEWEST_DRAWS))
    kept = np.arange(len(state)).reshape(chains, -1)[:, ::every].ravel()
    whitened, blur = whitened_weights(problem, state[kept], rng), blur[kept, None]
    gross = np.abs(whitened.axes).max(axis=1, keepdims=True) > 1e3 * (1 + blur)
    hidden = (blur > MOST_BLUR) & ~gross
    axes, named = (
        _series(np.where(hidden, rng.standard_normal(z.shape), z), chains) for z in whitened
    )
    given = "the unknowns" if problem.curve_keys else "the scales"
    checks = normal_checks("weights", [f"{t} given {given}" for t in problem.basis.terms], named)
    if width > 1:
        names = [f"whitened axis {j + 1}" for j in range(width)]
        checks += normal_checks("whitened", names, axes, tails=False)
        checks += radius_checks("joint radius", np.sum(axes**2, axis=0)[None], width)
    return checks


def _hyperparameter_checks(
    problem: Problem, state: State, chains: int, resolved: Callable[[State], np.ndarray]
) -> tuple[list[Checks], list[str]]:
    """By its Gamma conditional where a precision has one, and else by Stein's identity."""
    # A precision that is also reported as an sd is checked as that sd, which falls as it rises.
    reported = {r.key: r for r in reversed(problem.hyperparameters.values())}
    labels = {key: list(reported[key].labels) for key in problem.parameters if key in reported}
    gammas = whitened_precisions(problem, state)
    if not resolved(state).all():
        gammas.pop("beta", None)
    scores = [_pooled(labels[k], np.sign(reported[k].power) * z) for k, z in gammas.items()]
    rest, balances = [key for key in labels if key not in gammas], []
    if "relevance" in rest:
        rest.remove("relevance")
        balances.append(_pooled(labels["relevance"], *relevance_balance(problem, state)))
    if rest:
        names = [label for key in rest for label in labels[key]]
        powers = {key: reported[key].power for key in rest}
        balances.append((names, list(joint_balance(problem, state, powers, resolved))))
    checks, notes = [], []
    if scores:
        names, series = _joined(scores, chains)
        checks += normal_checks("hyperparameters", _given_weights(names), series[0])
        notes.append(f"Covered: {listing(names, 4)}, against exact Gamma conditionals.")
    if balances:
        names, series = _joined(balances, chains)
        checks += balance_checks(names if problem.curve_keys else _given_weights(names), *series)
        notes.append(f"Covered: the centre and spread of {listing(names, 4)}, by Stein's identity.")
    return checks, notes


def _pooled(names: list[str], *terms: Array) -> tuple[list[str], list[Array]]:
    """With their sum first, if there are several: it shows a small fault that they all share."""
    if len(names) == 1:
        return names, list(terms)
    sums = [np.column_stack([x.sum(axis=1) / math.sqrt(len(names)), x]) for x in terms]
    return ["every alpha", *names], sums


def _joined(
    parts: list[tuple[list[str], list[Array]]], chains: int
) -> tuple[list[str], list[Array]]:
    columns = zip(*(terms for _, terms in parts), strict=True)
    names = [name for own, _ in parts for name in own]
    return names, [_series(np.hstack(terms), chains) for terms in columns]


def _given_weights(names: list[str]) -> list[str]:
    return [f"{name} given the weights" for name in names]


def _series(columns: Array, chains: int) -> Array:
    """From (S, M) to (M, chain, draw)."""
    return np.ascontiguousarray(columns.T).reshape(columns.shape[1], chains, -1)

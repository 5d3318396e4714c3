"""A model in words and in symbols, as plain text."""

import re
from numbers import Real
from typing import NamedTuple

import numpy as np

from plumbfit.design.curve.draft import is_equation
from plumbfit.errors import counted
from plumbfit.spec.components import NoiseWords, Relevance, in_symbols, precision_in_symbols
from plumbfit.spec.distributions import Unknown
from plumbfit.spec.problem import Problem
from plumbfit.spec.scaled import WEAK_WIDTH


class Statement(NamedTuple):
    """One part of a model. `symbols` holds one equation an entry."""

    topic: str
    words: str
    symbols: tuple[str, ...]


def title(problem: Problem) -> str:
    """The formula, abridged if it is very long, or what stands in for one."""
    text = problem.design.formula or "y ~ Φ w"
    return text if len(text) <= 240 else f"{text[:100]} … {text[-30:]}"


def describe(problem: Problem) -> tuple[Statement, Statement, Statement]:
    """The curve, the noise and the prior."""
    return _curve(problem), _noise(problem), _prior(problem)


def _curve(problem: Problem) -> Statement:
    design, basis = problem.design, problem.basis
    if design.curve and is_equation(str(design.formula)):
        words = "An equation, plus noise."
        words += f" Its weights, which enter linearly: {', '.join(basis.terms)}." * bool(
            basis.terms
        )
        return _with_unknowns(problem, words, f"{' '.join(title(problem).split())} + ε")
    parts = [
        f"w{_subscript(j)}" + ("" if j == basis.intercept and design.formula else f"·{column}")
        for j, term in enumerate(basis.terms)
        for column in [f"φ{_subscript(j)}" if term == f"w{j}" else _as_factor(term)]
    ]
    if len(parts) > 8:
        parts = [*parts[:3], "…", parts[-1]]
    words = (
        f"{design.response_name} is a weighted sum of {counted(len(basis), 'term')}, plus noise."
    )
    return _with_unknowns(problem, words, f"{design.response_name} = {' + '.join(parts)} + ε")


def _with_unknowns(problem: Problem, words: str, equation: str) -> Statement:
    """With the hyperprior of each unknown, and each number that a name was taken to stand for."""
    design, symbols = problem.design, [equation]
    if keys := problem.curve_keys:
        own = [problem.parameters[key] for key in keys]
        words += f" Its non-linear unknowns: {', '.join(str(p.label) for p in own)}."
        symbols += [in_symbols(str(p.label), p.prior) for p in own if isinstance(p.prior, Unknown)]
    taken = {name: x for side in design.sides for name, x in side.scope.items()}
    taken |= design.curve.constants if design.curve else {}
    if constants := [
        f"{n} = {x:.10g}" for n, x in taken.items() if isinstance(x, Real) and n != "pi"
    ]:
        words += f" Held constant, as given: {', '.join(constants)}."
    return Statement("Curve", words, tuple(symbols))


def _noise(problem: Problem) -> Statement:
    noise, design = problem.noise, problem.design
    state = "unknown" if isinstance(noise.beta, Unknown) else "known"
    bars = "the error bars" + (f" in {design.error_column}" if design.error_column else "")
    if design.error_bars and design.error_bars.of:
        bars += f", propagated from {design.error_bars.of} to {design.response_name}"
    words = {
        "constant": NoiseWords(f"of one {state} size σ", "σ²"),
        "absolute": NoiseWords(f"given by {bars}, at face value", "errₙ²"),
        "relative": NoiseWords(f"given by {bars}, times one {state} factor σ", "σ² errₙ²"),
    }[noise.kind]
    for component in problem.components:
        words = component.describe(words, design)
    symbols = [f"{words.noise} ~ {words.law.format(words.variance)}", *words.equations]
    if noise.kind != "absolute" and not any(c.replaces_beta for c in problem.components):
        symbols.append(precision_in_symbols(noise.beta))
    return Statement("Noise", f"{words.shape} {words.size}.", tuple(symbols))


def _prior(problem: Problem) -> Statement:
    prior, relevance = problem.prior, problem.component(Relevance)
    if not len(prior.mean):
        return Statement("Prior", "There are no weights, so the unknowns' is all there is.", ())
    at = " at each value of the unknowns" * bool(problem.curve_keys)
    given = relevance.alpha if relevance else prior.alpha
    learnt = isinstance(given, Unknown)
    alpha = in_symbols("", given).lstrip()
    standardised = "Each weight times the sd of its column, over the spread s of y,"
    spared = " The intercept is not shrunk." if prior.intercept is not None else ""
    words, symbols = {
        "flat": ("Flat (improper): only the data speak.", ("p(w) ∝ 1",)),
        "weak": (
            f"Weak: the curve may stray from a constant by {WEAK_WIDTH:g} times the spread s of y, "
            f"whatever the units{at and ', and'}{at}.",
            (f"w ~ N(constant fit, N ({WEAK_WIDTH:g} s)² (ΦᵀΦ)⁻¹)",),
        ),
        "normal": (
            "The Gaussian given"
            + (
                f", flat in {counted(prior.flat_directions, 'weight')}"
                * bool(prior.flat_directions)
            )
            + ".",
            _normal_numbers(problem) if prior.kind == "normal" else (),
        ),
        "alpha": (
            f"Every weight is near zero, with one {'unknown' if learnt else 'known'} precision α.",
            ("w ~ N(0, I/α)", f"α {alpha}"),
        ),
        "shrink": (
            f"Shrink: {standardised.lower()} is drawn towards zero by one "
            f"{'unknown' if learnt else 'known'} precision α.{spared}",
            ("wⱼ sd(φⱼ)/s ~ N(0, 1/α)", f"α {alpha}"),
        ),
        "ard": (
            f"Relevance (ARD): {standardised.lower()} is drawn towards zero by its own unknown "
            f"precision.{spared}",
            ("wⱼ sd(φⱼ)/s ~ N(0, 1/αⱼ)", f"αⱼ {alpha}"),
        ),
    }[prior.kind]
    why = f" Chosen because {prior.reason}." if prior.reason else ""
    return Statement("Prior", words + why, symbols)


def _normal_numbers(problem: Problem, most: int = 12) -> tuple[str, ...]:
    """Each weight's own prior, as N(mean, sd²), and the strongest correlation if there is any."""
    prior, basis = problem.prior, problem.basis
    mean, root = basis.named(prior.mean), basis.named_columns(prior.root)
    # Going back from the working basis leaves rounding where the user wrote 0.
    mean = np.where(np.abs(mean) > 1e-12 * (np.abs(basis.to_named) @ np.abs(prior.mean)), mean, 0.0)
    proper = np.zeros(len(basis), dtype=bool)
    proper[np.abs(root).argmax(axis=1) if prior.flat_directions else slice(None)] = True
    loadings, sd = np.linalg.inv(root[:, proper]), np.full(len(basis), np.inf)
    sd[proper] = np.linalg.norm(loadings, axis=1)
    lines = [
        f"{term} ~ N({m:.4g}, {s:.4g}²)" if s < np.inf else f"{term} flat"
        for term, m, s in zip(basis.terms[:most], mean, sd, strict=False)
    ]
    lines += [f"… and {len(basis) - most:,} more"] * (len(basis) > most)
    unit = loadings / sd[proper, None]
    correlations = np.triu(unit @ unit.T, 1).ravel()
    if np.abs(correlations).max(initial=0.0) > 1e-6:
        lines.append(f"correlations up to {correlations[np.abs(correlations).argmax()]:.3g}")
    return tuple(lines)


def _as_factor(term: str) -> str:
    """In brackets, if it has a sum outside any of its own."""
    outside, count = term, 1
    while count:
        outside, count = re.subn(r"\([^()]*\)|\[[^][]*\]", "", outside)
    return f"({term})" if {"+", "-"} & set(outside) else term


def _subscript(number: int) -> str:
    return str(number).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))

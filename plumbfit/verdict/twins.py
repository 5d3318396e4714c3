"""Draws of exchangeable unknowns, put in the order in which the fit keeps them."""

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.curve.symmetry import swaps
from plumbfit.spec import Nonlinear, Problem

SORTED = (
    "The fit keeps exchangeable unknowns in order, so the draws were sorted, with their weights."
)


def in_order(problem: Problem, draws: dict[str, Array]) -> tuple[dict[str, Array], bool]:
    """Each draw as its twin that gives the same curve and is in order; and whether any changed."""
    component, keys, curve = problem.component(Nonlinear), problem.curve_keys, problem.design.curve
    if not (curve and component and component.order) or set(keys) - draws.keys():
        return draws, False
    theta, w = np.stack([draws[key] for key in keys], axis=-1), draws["w"].copy()
    if not any((theta[..., a] > theta[..., b]).any() for a, b in component.ascending):
        return draws, False
    weights = {swap.pairs: list(swap.weights) for swap in swaps(curve)}
    exchanges = [pairs for chain in component.swapped for pairs in chain]
    for _ in exchanges:
        for (a, b), pairs in zip(component.ascending, exchanges, strict=True):
            wrong, order, (i, j) = (
                theta[..., a] > theta[..., b],
                np.arange(len(keys)),
                np.transpose(pairs),
            )
            order[i], order[j] = j, i
            theta[wrong], w[wrong] = theta[wrong][:, order], w[wrong][:, weights[pairs]]
    kept = {name: x for name, x in draws.items() if name != "v"}
    return kept | {"w": w} | {key: theta[..., k] for k, key in enumerate(keys)}, True

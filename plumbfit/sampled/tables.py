"""What the draws say about each row's noise and each weight's relevance."""

import numpy as np

from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Rows
from plumbfit.sampled.chains import monte_carlo_error
from plumbfit.sampled.marginals import Sample
from plumbfit.sampled.posterior import SampledPosterior


def outlier_table(
    posterior: SampledPosterior, rows: Rows, ends: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """The columns of `Fit.outliers`, in the order of the rows."""
    state, nu = posterior.state, posterior.state.nu
    assert nu is not None
    columns = ("residual", "z", "weight", "mcse", "sigma", "lower", "upper")
    table = np.empty((len(columns), len(rows)))
    for block in blocks(len(rows), posterior.size):
        part = rows[block]
        _, z = state.standardised(posterior.problem, part)
        weight = (nu + 1) / (nu + z**2)
        sigma = Sample(state.draw_noise(posterior.problem, part, rng).T)
        table[:, block] = (
            part.y - posterior.mean_at(part),
            z.mean(axis=0),
            weight.mean(axis=0),
            monte_carlo_error(weight.T),
            *sigma.quantile(np.vstack([[0.5], ends])),
        )
    return dict(zip(columns, table, strict=True))


def relevance_table(posterior: SampledPosterior, ends: Array) -> dict[str, Array]:
    """The columns of `Fit.relevance`, in the order of the shrunk terms."""
    effect = posterior.curve(posterior.problem.prior.root)
    lower, upper = effect.quantile(ends)
    negative = effect.cdf(0.0)
    return {
        "effect": effect.mean,
        "lower": lower,
        "upper": upper,
        "mcse": effect.mcse,
        "p_sign": np.maximum(negative, 1 - negative),
        "alpha": np.exp(np.median(posterior.state.theta["relevance"], axis=0)),
    }

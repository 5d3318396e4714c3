"""What the draws say about each row's noise and each weight's relevance."""

import numpy as np

from plumbfit.analytic.sampled import SampledPosterior
from plumbfit.analytic.sampled_marginals import Sample, monte_carlo_error
from plumbfit.arrays import Array, blocks
from plumbfit.data.rows import Rows


def noise_draws(posterior: SampledPosterior, rows: Rows, rng: np.random.Generator) -> Array:
    """σ_n = s_n / √λ_n for each draw, of shape (S, N).

    The sampler integrates λ_n out. Given a draw it is Gamma((ν + 1)/2, (ν + z_n²)/2), where z_n is
    the residual in units of s_n.
    """
    state = posterior.state
    scale = np.exp(state.log_scale(posterior.problem, rows))
    if posterior.problem.noise.nu is None:
        return scale
    nu, z = np.exp(state.u), (rows.y - state.v @ rows.phi.T) / scale
    return np.asarray(scale / np.sqrt(rng.gamma((nu + 1) / 2, 2 / (nu + z**2))))


def outlier_table(
    posterior: SampledPosterior, rows: Rows, ends: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """The columns of `Fit.outliers`, in the order of the rows."""
    state, nu = posterior.state, np.exp(posterior.state.u)
    columns = ("residual", "z", "weight", "mcse", "sigma", "lower", "upper")
    table = np.empty((len(columns), len(rows)))
    for block in blocks(len(rows), posterior.size):
        part = rows[block]
        residual = part.y - state.v @ part.phi.T
        z = residual * np.exp(-state.log_scale(posterior.problem, part))
        weight = (nu + 1) / (nu + z**2)
        sigma = Sample(noise_draws(posterior, part, rng).T).quantile(np.vstack([[0.5], ends]))
        means = (x.mean(axis=0) for x in (residual, z, weight))
        table[:, block] = (*means, monte_carlo_error(weight.T), *sigma)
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
        "alpha": np.exp(np.median(posterior.state.a, axis=0)),
    }

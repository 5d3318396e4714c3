"""Exact posteriors, predictions and evidence, in NumPy and SciPy. Nothing here uses PyMC.

    y ~ N(Φ w, Σ(θ) / β)        w ~ N(w0, V0(θ) / α)

Start with `textbook`, which has w_N, V_N, the evidence and the predictive as a book writes them.
The rest computes the same things without forming an inverse, and with α, β and θ unknown:

    components/    what each θ does to Σ and V0
    linear/        the Gaussian posterior of w, at many values of α, β and θ at once
    integrand      p(y, θ, α, β), with w integrated out
    integrate      the quadrature over θ, α and β, on a `grid` that is laid through their `modes`
    posterior      the result: one mixture of Gaussians, a term for each node of the quadrature
    nonlinear/     the same two where Φ depends on θ, and `solving`, which chooses between them
    predict/, validate/, estimates, draws    what is computed from it

Arithmetic is on working weights v, those of a better-conditioned basis, with w = T v. A prior is
held as a root of its precision: V0⁻¹ = α rootᵀ root. `docs/maths.md` has a table of the symbols.
"""

from plumbfit.analytic.interface import Marginals, Posterior
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.analytic.solving import solve

__all__ = ["ExactPosterior", "Marginals", "Posterior", "solve"]

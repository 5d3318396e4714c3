"""Figures and the HTML report. Names load on first use, so that printing a fit needs no matplotlib.

Every `plot_` function returns a matplotlib figure, and draws on `ax=` if it is given.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plumbfit.diagnose.findings import Diagnosis, Finding
    from plumbfit.reports.agreement import plot_band_error, plot_checks
    from plumbfit.reports.choice import plot_comparison, plot_evidence, plot_validation
    from plumbfit.reports.convergence import plot_energy, plot_ess, plot_rank, plot_trace
    from plumbfit.reports.criticism import (
        plot_autocorrelation,
        plot_influence,
        plot_loo_pit,
        plot_replicates,
        plot_residuals,
    )
    from plumbfit.reports.curves import (
        plot_band_terms,
        plot_curve,
        plot_effects,
        plot_fit,
        plot_lines,
        plot_observed,
    )
    from plumbfit.reports.joint import plot_covariance, plot_hyperparameters, plot_pair
    from plumbfit.reports.ranking import comparison_report
    from plumbfit.reports.weights import plot_marginal, plot_prior, plot_weights

__all__ = [
    "Diagnosis",
    "Finding",
    "comparison_report",
    "plot_autocorrelation",
    "plot_band_error",
    "plot_band_terms",
    "plot_checks",
    "plot_comparison",
    "plot_covariance",
    "plot_curve",
    "plot_effects",
    "plot_energy",
    "plot_ess",
    "plot_evidence",
    "plot_fit",
    "plot_hyperparameters",
    "plot_influence",
    "plot_lines",
    "plot_loo_pit",
    "plot_marginal",
    "plot_observed",
    "plot_pair",
    "plot_prior",
    "plot_rank",
    "plot_replicates",
    "plot_residuals",
    "plot_trace",
    "plot_validation",
    "plot_weights",
]

# In order of the cost of importing them.
_MODULES = (
    "diagnose.findings",
    "reports.weights",
    "reports.curves",
    "reports.joint",
    "reports.criticism",
    "reports.agreement",
    "reports.choice",
    "reports.ranking",
    "reports.convergence",
)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'plumbfit.reports' has no attribute {name!r}")
    modules = (import_module(f"plumbfit.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__

"""The PyMC twin of a fit, and its draws."""

from typing import TYPE_CHECKING, Literal

from plumbfit.api.core import FitCore

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class Sampling(FitCore):
    """The PyMC twin of a fit, and its draws."""

    def model(self, form: Literal["fast", "textbook"] = "fast") -> "pm.Model":
        """A new PyMC model of this fit.

        Args:
            form: `"textbook"` is the one to read and extend: a row at a time, with `y` observed.
                `"fast"` has the same density, in coordinates that suit NUTS. It is made of
                potentials, so PyMC's prior and posterior predictive sampling need the textbook one.
        """
        from plumbfit.models import build

        return build(self.problem, form)

    def sample(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        *,
        tune: int = 400,
        form: Literal["fast", "textbook"] = "fast",
        target_accept: float | None = None,
        progress: bool = True,
        pointwise: bool | None = None,
        model: "pm.Model | None" = None,
        warn: bool = True,
    ) -> "xr.DataTree":
        """NUTS draws of the PyMC model, as an ArviZ DataTree.

        Args:
            draws: The number kept from each chain.
            chains: The number of chains. They share the cores.
            seed: The same seed gives the same draws. Without one, `attrs["seed"]` holds the one
                that was chosen.
            tune: The number of draws that each chain spends adapting.
            form: Which form of the model to sample. The textbook form, and `model`, get a dense
                mass matrix for `w`, so they mix better here than under `pm.sample`.
            target_accept: Raise it towards 1 for smaller steps, if draws diverge. By default 0.8
                for the fast form of a fit with an exact posterior, and otherwise 0.9.
            progress: Whether to show progress on stderr, where that is a terminal.
            pointwise: Whether to add `observed_data`, `log_likelihood` and `posterior_predictive`,
                which have draws × N numbers. By default they are added up to 4 million.
            model: A model to sample instead, such as an edited `fit.model("textbook")`. All of its
                variables are kept, and it has per-row groups only with `pointwise=True`.
            warn: Whether poor chains give a warning. The `attrs` tell of them either way.

        Returns:
            `posterior` with `w` and each unknown hyperparameter, and `sample_stats`. The `attrs`
            hold `divergences`, the largest `r_hat` and the smallest `ess_bulk`.

        Warns:
            plumbfit.models.SamplingWarning: If a draw diverged, or an R-hat is above 1.01.
        """
        from plumbfit.models import sample
        from plumbfit.verdict.origin import stamped

        tree = sample(
            self.problem,
            draws,
            chains,
            seed,
            tune=tune,
            form=form,
            target_accept=target_accept,
            progress=progress,
            pointwise=pointwise,
            model=model,
            warn=warn,
        )
        return stamped(self.problem, tree) if model is None else tree

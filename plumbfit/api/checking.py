"""Draws against the exact posterior."""

from typing import TYPE_CHECKING, Any

from plumbfit.api.sampling import Sampling

if TYPE_CHECKING:
    from plumbfit.verdict import Verdict
    from plumbfit.verdict.naming import Names


class Checking(Sampling):
    """Draws against the exact posterior."""

    def verify(
        self,
        draws: Any = None,
        *,
        names: "Names | None" = None,
        level: float = 0.001,
        seed: int | None = None,
    ) -> "Verdict":
        """Whether draws come from this posterior: "pass", "fail" or "inconclusive".

        Args:
            draws: A DataTree, a dict of (chain, draw, …) arrays, an ArviZ NetCDF file or CmdStan
                CSV files, from any sampler. With none, `sample` makes them.
            names: Where to find `w`, a term or a hyperparameter among the variables, such as
                `{"Intercept": "alpha", "x": "beta"}` or `{"w": "coefficients"}`.
            level: The most that right draws fail, over all checks together.
            seed: For sampling, and for the noise that some checks simulate.

        Raises:
            InputError: If the weights cannot be found, or have NaNs or the wrong shape.
        """
        from plumbfit.verdict.judge import check_level, judge
        from plumbfit.verdict.naming import read_draws

        check_level(level)
        found = read_draws(self.problem, self.sample(seed=seed) if draws is None else draws, names)
        posterior = self.exact_posterior("The verdict") if self.exact else None
        return judge(self.problem, posterior, found, level, seed)

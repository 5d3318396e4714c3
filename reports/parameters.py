"""The unknowns of a fit one at a time, by the names that its summary gives them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from plumbfit.analytic import Marginals, Posterior
from plumbfit.analytic.draws import coordinates
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.mixture import Mixture
from plumbfit.answers.fitted import Fitted
from plumbfit.answers.weights import draw
from plumbfit.arrays import Array, check_count
from plumbfit.diagnose.conflict import log_quantiles
from plumbfit.diagnose.residuals import medians, sample
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.reports.windows import Windows
from plumbfit.sampled.posterior import SampledPosterior
from plumbfit.sampled.state import State, drawn
from plumbfit.spec import Prior
from plumbfit.verdict import read_draws

# Many figures of one report need the same draws, which for a curve can take a second.
_TYPICAL = WeakKeyDictionary[Posterior, dict[str, Array]]()


@dataclass(frozen=True)
class Parameter:
    """Element `index` of the variable `variable` in draws."""

    label: str
    variable: str
    index: int

    @property
    def positive(self) -> bool:
        """Whether a log scale could suit it, where its posterior is above zero."""
        return self.variable not in ("w", "gamma")


@dataclass(frozen=True, eq=False)
class Parameters:
    """A fit's unknowns, with draws of them in any form that `Fit.verify` takes.

    A fit with no closed form has its own draws to fall back on.
    """

    fit: Fitted
    source: Any = None

    @cached_property
    def all(self) -> dict[str, Parameter]:
        terms = self.fit.terms
        found = [Parameter(term, "w", j) for j, term in enumerate(terms)]
        for variable, (labels, _) in self.fit.posterior.hyperparameters.items():
            named = [f"{label} (hyperparameter)" if label in terms else label for label in labels]
            found += [Parameter(label, variable, k) for k, label in enumerate(named)]
        return {parameter.label: parameter for parameter in found}

    @cached_property
    def draws(self) -> dict[str, Array]:
        source = self.source
        if source is None and not self.fit.exact:
            source = self.fit.own_draws
        if source is None:
            return {}
        return {str(k): x.to_numpy() for k, x in read_draws(self.fit.problem, source).items()}

    def __getitem__(self, label: str) -> Parameter:
        if label not in self.all:
            raise InputError(
                f"This fit has no unknown called {label!r}.{suggestion(str(label), self.all)} "
                f"It has {listing(self.all)}."
            )
        return self.all[label]

    def weight(self, label: str) -> int:
        """The position of a weight."""
        if self[label].variable != "w":
            raise InputError(f"{label!r} is not a weight. The terms are {listing(self.fit.terms)}.")
        return self[label].index

    def has_draws(self, label: str) -> bool:
        return self[label].variable in self.draws

    def chains(self, label: str) -> Array:
        """The draws of one unknown, of shape (chain, draw)."""
        if not self.has_draws(label):
            raise InputError(f"This figure needs draws of {label!r}, such as fit.sample() gives.")
        values = self.draws[self[label].variable]
        return values if values.ndim == 2 else values[..., self[label].index]

    def typical(self, label: str) -> Array:
        """Draws from the posterior itself, whatever the `source`. They are joint across labels."""
        if (posterior := self.fit.posterior) not in _TYPICAL:
            found = posterior.draw(2000, np.random.default_rng(0))
            _TYPICAL[posterior] = found | {"w": self.fit.problem.basis.named(found["v"])}
        values = _TYPICAL[posterior][self[label].variable]
        return values if values.ndim == 1 else values[:, self[label].index]

    @property
    def of_curve(self) -> list[str]:
        """The labels of a curve's unknowns."""
        names = {self.fit.problem.parameters[key].name for key in self.fit.problem.curve_keys}
        return [label for label, p in self.all.items() if p.variable in names]

    def windows(self, label: str) -> Windows | None:
        """Around the modes of the posterior and of any draws. Only a curve can need them."""
        if not self.of_curve:
            return None
        theirs = self.chains(label).ravel() if self.has_draws(label) else np.empty(0)
        return Windows.around(np.r_[self.typical(label), theirs[sample(len(theirs), 2000)]])

    def exact(self, label: str) -> Marginals:
        posterior, parameter = self.fit.exact_posterior("This figure"), self[label]
        if parameter.variable == "w":
            return posterior.curve(self.fit.problem.basis.to_named[[parameter.index]])
        return posterior.hyperparameters[parameter.variable].marginals


def sampled_posterior(fit: Fitted, draws: Any) -> tuple[SampledPosterior, bool]:
    """What draws say, and whether they hold the noise. What they lack is set at its median."""
    found: Mapping[str, Array] = Parameters(fit, draws).draws
    absent = {name: x for name, x in medians(fit.posterior).items() if name not in found}
    filled = {name: np.broadcast_to(x, found["w"].shape[:2]) for name, x in absent.items()}
    return SampledPosterior.of(fit.problem, {**found, **filled}), "beta" not in absent


def random_draws(fit: Fitted, count: int, group: Any, seed: int) -> State:
    """Draws from the prior or the posterior, of the weights and of any curve's unknowns."""
    if group == "posterior":
        rng = np.random.default_rng(check_count("seed", seed, least=0))
        return drawn(fit.problem, fit.posterior, check_count("count", count), rng)
    values = {str(k): x.to_numpy() for k, x in draw(fit, count, 1, seed, group)[group].items()}
    return State(fit.problem.basis.working(values["w"][0]), coordinates(fit.problem, values, count))


def prior_curve(prior: Prior, phi: Array, nodes: int = 200) -> Mixture:
    """The prior of v·φ for each row of `phi`. Its `sd` is that at the median α; inf if flat."""
    root = prior.stacked
    if prior.flat_directions:
        loadings = np.linalg.lstsq(root.T, phi.T)[0].T
        flat = np.linalg.norm(loadings @ root - phi, axis=1) > 1e-6 * np.linalg.norm(phi, axis=1)
    else:
        loadings, flat = np.linalg.solve(root.T, phi.T).T, np.zeros(len(phi), dtype=bool)
    scaled, fixed = (np.sum(part**2, axis=1) for part in np.hsplit(loadings, [len(prior.root)]))
    variances = fixed[:, None] + np.outer(scaled, bounded_exp(-log_quantiles(prior.alpha, nodes)))
    weight, sd = np.full(variances.shape[1], 1 / variances.shape[1]), np.median(variances, 1) ** 0.5
    return Mixture(weight, phi @ prior.mean, np.where(flat, np.inf, sd), 0 * variances, variances)

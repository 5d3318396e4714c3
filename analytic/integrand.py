"""p(y, θ, α, β): what is left to integrate once the weights are integrated out."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from plumbfit.analytic.components import Theta, effects, log_prior_precision
from plumbfit.analytic.hyperpriors import log_precision
from plumbfit.analytic.integrate import LogFunction, Span
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.linear.squares import Reducer
from plumbfit.analytic.nodes import Nodes
from plumbfit.analytic.tails import Tails
from plumbfit.arrays import Array, blocks
from plumbfit.spec import Precision, Problem, Unknown


class Integrand:
    """A function of one coordinate for each of `keys`: each θ, then log α, then log β.

    Args:
        priors: Values or hyperpriors, by key, to use in place of the problem's own.
        log_ratio: As for `Spectra.of`.

    Attributes:
        hyperpriors: The densities of the unknown coordinates, by key.
    """

    def __init__(
        self,
        problem: Problem,
        priors: Mapping[str, Precision] | None = None,
        log_ratio: float | None = None,
    ) -> None:
        problem.prior.require_determined(problem.summary)
        own = {key: parameter.prior for key, parameter in problem.parameters.items()}
        self.keys = [*list(own)[2:], "alpha", "beta"]
        self.problem, self.priors, self.reducer = (
            problem,
            own | dict(priors or {}),
            Reducer(problem),
        )
        self.hyperpriors = {
            key: log_precision(p) for key, p in self.priors.items() if isinstance(p, Unknown)
        }
        self._log_ratio = log_ratio
        self._spectra: Spectra | None = None
        self._positions: dict[bytes, int] = {}

    @cached_property
    def tails(self) -> Tails:
        return Tails(self.problem, self.hyperpriors)

    def theta(self, outer: Array) -> Theta:
        """By key, from K rows of the coordinates of θ. α and β are 1."""
        zeros = np.zeros((len(outer), 1))
        return dict(zip(self.keys, [*outer.T[..., None], zeros, zeros], strict=True))

    def diagonalise(self, outer: Array) -> Spectra:
        """At K rows of the coordinates of θ."""
        problem, theta = self.problem, self.theta(outer)
        factors = log_prior_precision(problem, theta)
        return Spectra.of(self.reducer.squares(theta), problem.prior, factors, self._log_ratio)

    def spectra(self, outer: Array) -> Spectra:
        """The same, remembered: each θ costs a pass over the rows."""
        if not self.hyperpriors.keys() - {"alpha", "beta"}:
            return self.typical_spectrum
        rows = [row.tobytes() for row in outer]
        if new := {row: k for k, row in enumerate(rows) if row not in self._positions}:
            more = self.diagonalise(outer[list(new.values())])
            self._spectra = more if self._spectra is None else self._spectra + more
            self._positions |= {row: k for k, row in enumerate(new, len(self._positions))}
        assert self._spectra is not None
        return self._spectra[np.array([self._positions[row] for row in rows])]

    def nodes(self, x: Array) -> Nodes:
        """At J columns of coordinates. Those that share a θ should be neighbours."""
        starts = np.flatnonzero(np.diff(x[:-2], prepend=np.nan).any(axis=0)) if len(x) > 2 else [0]
        outer, (log_alpha, log_beta), used = (
            x[:-2, starts].T,
            x[-2:, None],
            np.ones(x[:1].shape, bool),
        )
        if len(starts) > 1:
            counts = np.diff([*starts, x.shape[1]])
            used = np.arange(counts.max()) < counts[:, None]
            log_alpha, log_beta = x[-2:, np.array(starts)[:, None] + used * np.arange(counts.max())]
        gaussians = Gaussians.at(self.spectra(outer), log_alpha, log_beta)
        return Nodes(self.problem, self.theta(outer), log_beta, gaussians, used)

    @cached_property
    def constant(self) -> float:
        """-β rss / 2, where that is fixed. It can be huge, and would round away what α does."""
        if self.hyperpriors.keys() - {"alpha"}:
            return 0.0
        return -Gaussians.at(self.typical_spectrum, *self._middle[-2:, None, None]).misfit.item()

    def log_evidence(self, *axes: Array) -> Array:
        """log p(y | θ, α, β) less `constant`, at every combination of the coordinates."""
        *outer, a, b = axes
        spectra, shape = self.spectra(combinations(outer)), [len(axis) for axis in axes]
        a, b, varies = (
            a.repeat(len(b)),
            b[None].repeat(len(a), 0).ravel(),
            self.hyperpriors.keys() - {"alpha"},
        )
        table, width = np.empty((len(spectra), len(a))), spectra.both.stop + 1
        for rows in blocks(len(spectra), width * len(a)):
            some = spectra if len(spectra) == 1 else spectra[rows]
            for part in blocks(len(a), width):
                gaussians = Gaussians.at(some, a[None, part], b[None, part])
                table[rows, part] = gaussians.log_evidence - (gaussians.misfit if varies else 0.0)
        return table.reshape(shape)

    def log_hyperprior(self, *axes: Array, but: str | None = None) -> Array:
        """The log density of the unknown coordinates, which broadcasts to the same table."""
        total = np.zeros(())
        for key, x in zip(self.keys, axes, strict=True):
            is_unknown = key in self.hyperpriors and key != but
            total = total[..., None] + (self.hyperpriors[key].log_density(x) if is_unknown else 0.0)
        return total

    def log_density(self, *axes: Array) -> Array:
        """The table of log p(y, θ, α, β), less `constant`."""
        return self.log_evidence(*axes) + self.log_hyperprior(*axes)

    def spans(self) -> list[Span]:
        """Where modes can lie: among the hyperprior's mode and what the data favour."""
        spectra = self.typical_spectrum
        c, s, squares = spectra.c[0, spectra.both], spectra.s[0, spectra.both], spectra.d_squared[0]
        n, rss, free = spectra.n, spectra.rss[0], max(spectra.n - spectra.both.stop, 1)
        # Each direction favours the α that explains its own d. The noise is at most all of y.
        for_alpha = 2 * np.log(c / s + 1e-300) - np.log(squares)
        for_beta = np.log([free / (rss + squares.sum() or 1), n / (rss or squares.min(initial=1))])
        inner = (
            self._span("alpha", [*for_alpha]),
            self._span("beta", [*for_beta + spectra.log_unit]),
        )
        return [*self.outer_spans, *inner]

    @cached_property
    def outer_spans(self) -> list[Span]:
        """Those of θ."""
        return [self._span(key, self.search_marks(key)) for key in self.keys[:-2]]

    def search_marks(self, key: str) -> list[float]:
        """From the effect of the component that has this θ."""
        design = self.problem.design
        owner = next(e for e in effects(self.problem) if key in e.component.parameters(design))
        return owner.search_marks(self.problem, key)

    @cached_property
    def typical_spectrum(self) -> Spectra:
        """At a θ in the middle of its span."""
        return self.diagonalise(self._middle[None, :-2])

    @cached_property
    def variances(self) -> list[LogFunction]:
        """The logs of those in `Tails.finite_variances` whose means the grid must get right."""
        finite, prior = self.tails.finite_variances, self.problem.prior
        flat, rank = len(prior.mean) - len(prior.root), self.problem.summary.least_squares.rank

        def noise(*axes: Array) -> Array:
            if len(axes) == 2:
                return -axes[1][None]
            log_unit = self.reducer.log_unit(self.theta(combinations(axes[:-2])))
            return log_unit.reshape([*map(len, axes[:-2]), 1, 1]) - axes[-1]

        found: list[LogFunction] = []
        if finite[0] and self.hyperpriors.keys() - {"alpha"}:
            found.append(noise)
        if finite[1] and not finite[0] and rank > flat:
            found.append(lambda *axes: -np.logaddexp(axes[-2][:, None], -noise(*axes)))
        if finite[2] and "alpha" in self.hyperpriors and rank < len(prior.mean):
            found.append(lambda *axes: -axes[-2][:, None])
        return found

    def plateau_peak(self, key: str, order: int) -> float:
        """The coordinate at which a moment peaks on the evidence's plateau; -inf without one.

        The evidence levels off as α or θ grows, and as β does if the curve can pass through every
        row. However low that plateau, the hyperprior's tail can make it dominate a moment.
        """
        hyperprior, summary = self.hyperpriors.get(key), self.problem.summary
        levels_off = key != "beta" or summary.n == summary.least_squares.rank
        if not (order and levels_off and hyperprior and hyperprior.centre is not None):
            return -math.inf
        x = hyperprior.centre + np.sinh(np.arange(0, 10, 0.05))
        return float(x[np.argmax(hyperprior.log_density(x) + order * x)])

    @cached_property
    def _middle(self) -> Array:
        """Coordinates with each θ at the middle of its span, and α and β at 1 unless known."""
        spans = [*self.outer_spans, self._span("alpha", [0.0]), self._span("beta", [0.0])]
        return np.array([sum(x) / 2 if isinstance(x, tuple) else x for x in spans])

    def _span(self, key: str, favoured: list[float]) -> Span:
        if isinstance(value := self.priors[key], int | float):
            return math.log(value)
        centre = self.hyperpriors[key].centre
        marks = (favoured or [0.0]) if centre is None else [*favoured, centre]
        return float(min(marks)), float(max(marks))


def combinations(axes: "list[Array] | tuple[Array, ...]") -> Array:
    """A row for each combination of one value from each axis. No axes give one empty row."""
    if not axes:
        return np.empty((1, 0))
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))

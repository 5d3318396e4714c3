"""p(y, θ, α, β): what is left to integrate once the weights are integrated out."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from plumbfit.analytic.components import effects, log_prior_precision
from plumbfit.analytic.components.coupled import PINNED
from plumbfit.analytic.grid import UNSEEN, Grid, LogFunction, Span
from plumbfit.analytic.hyperpriors import LogScale, coordinate_prior
from plumbfit.analytic.integrate import integrate
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.reducer import Reducer
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.nodes import Nodes
from plumbfit.analytic.tails import Tails
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array, blocks
from plumbfit.spec import Precision, Problem, Unknown


class Integrand:
    """A function of one coordinate for each of `keys`: each θ, then log α, then log β.

    These are the grid's coordinates. They are the parameters' own, unless an effect shears them.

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
        self.problem, self.priors = problem, own | dict(priors or {})
        self.hyperpriors = {
            key: coordinate_prior(p) for key, p in self.priors.items() if isinstance(p, Unknown)
        }
        self.keys, self.effects = [*list(own)[2:], "alpha", "beta"], effects(problem)
        if pinned := self.reducer.pinned:
            # Its prior is that of the weights. All that is left is the change of variable.
            self.hyperpriors[PINNED] = LogScale(pinned.log_slope, None, (0.0, 0.0))
            self.keys.insert(0, PINNED)
        self.has_unknown_theta = bool(self.hyperpriors.keys() - {"alpha", "beta"})
        alpha, beta = self.priors["alpha"], self.priors["beta"]
        if self.has_unknown_theta and isinstance(alpha, float) and isinstance(beta, float):
            log_ratio = math.log(alpha / beta)
        self.log_ratio = log_ratio
        self._spectra: Spectra | None = None
        self._positions: dict[bytes, int] = {}

    @cached_property
    def reducer(self) -> Reducer:
        return Reducer(self.problem)

    @cached_property
    def tails(self) -> Tails:
        return Tails(self.problem, {k: p for k, p in self.hyperpriors.items() if k != PINNED})

    def shifts(self, x: Sequence[Array]) -> dict[int, Array]:
        """By axis, how far the parameters' coordinates are from the grid's, which are `x`."""
        by_key = dict(zip(self.keys, x, strict=True))
        shears = (item for e in self.effects for item in e.shear(self.problem, by_key).items())
        return {self.keys.index(key): shift for key, shift in shears if key in self.hyperpriors}

    def unsheared(self, x: Sequence[Array] | Array) -> list[Array]:
        """The parameters' coordinates."""
        shifts = self.shifts(list(x)) if self.effects else {}
        return [each + shifts[k] if k in shifts else each for k, each in enumerate(x)]

    def unsheared_theta(self, x: Array) -> tuple[Array, Array]:
        """From K rows of the grid's coordinates of θ: θ unsheared, and the shift of log β."""
        if not self.effects:
            return x, np.zeros(len(x))
        own = np.array(self.unsheared([*x.T, *np.zeros((2, len(x)))]))
        return own[:-2].T, own[-1]

    def mesh(self, *axes: Array) -> list[Array]:
        """`unsheared` at every combination of the grid's coordinates, as arrays that broadcast."""
        last = len(axes) - 1
        return self.unsheared([x.reshape(-1, *[1] * (last - k)) for k, x in enumerate(axes)])

    def theta(self, outer: Array) -> Theta:
        """By key, from K rows of the coordinates of θ. α and β are 1."""
        zeros = np.zeros((len(outer), 1))
        return dict(zip(self.keys, [*outer.T[..., None], zeros, zeros], strict=True))

    def diagonalise(self, outer: Array) -> Spectra:
        """At K rows of the coordinates of θ."""
        problem, theta = self.problem, self.theta(outer)
        factors = log_prior_precision(problem, theta)
        squares = self.reducer.pin(self.reducer.squares(theta), theta)
        return Spectra.of(squares, problem.prior, factors, self.log_ratio)

    def spectra(self, outer: Array) -> Spectra:
        """The same, remembered: each θ costs a pass over the rows."""
        if not self.has_unknown_theta:
            return self.typical_spectrum
        rows = [row.tobytes() for row in outer]
        if new := {row: k for k, row in enumerate(rows) if row not in self._positions}:
            more = self.diagonalise(outer[list(new.values())])
            self._spectra = more if self._spectra is None else Spectra.joined([self._spectra, more])
            self._positions |= {row: k for k, row in enumerate(new, len(self._positions))}
        assert self._spectra is not None
        return self._spectra[np.array([self._positions[row] for row in rows])]

    def nodes(self, x: Array) -> Nodes:
        """At J columns of coordinates. Those that share a θ should be neighbours."""
        x = np.array(self.unsheared(x))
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
        return Nodes(self.reducer, self.theta(outer), log_beta, gaussians, used)

    @cached_property
    def constant(self) -> float:
        """-β rss / 2, where that is fixed. It can be huge, and would round away what α does."""
        if self.hyperpriors.keys() - {"alpha"}:
            return 0.0
        return -Gaussians.at(self.typical_spectrum, *self._middle[-2:, None, None]).misfit.item()

    def relative_log_evidence(self, *axes: Array, where: np.ndarray | None = None) -> Array:
        """log p(y | θ, α, β) less `constant`, at every combination of the coordinates.

        Args:
            where: A mask over the axes of θ. Elsewhere, the table is `UNSEEN`.
        """
        *outer, a, b = axes
        shape, varies = [len(axis) for axis in axes], self.hyperpriors.keys() - {"alpha"}
        a, b = a.repeat(len(b)), b[None].repeat(len(a), 0).ravel()
        theta, shift = self.unsheared_theta(
            combinations(outer)[slice(None) if where is None else where.ravel()]
        )
        spectra = self.spectra(theta)
        table, width = np.empty((len(spectra), len(a))), spectra.both.stop + 1
        for rows in blocks(len(spectra), width * len(a)):
            some = spectra if len(spectra) == 1 else spectra[rows]
            for part in blocks(len(a), width):
                gaussians = Gaussians.at(some, a[None, part], b[part] + shift[rows, None])
                table[rows, part] = gaussians.log_evidence_without_rss - (
                    gaussians.misfit if varies else 0.0
                )
        if where is None:
            return table.reshape(shape)
        whole = np.full(shape, UNSEEN)
        whole[where] = table.reshape(-1, *shape[-2:])
        return whole

    def log_hyperprior(self, *axes: Array, but: str | None = None) -> Array:
        """The log density of the unknown coordinates, which broadcasts to the same table."""
        total = np.zeros(())
        for key, x in zip(self.keys, self.mesh(*axes), strict=True):
            if key in self.hyperpriors and key != but:
                total = total + self.hyperpriors[key].log_density(x)
        return total

    def log_density(self, *axes: Array, where: np.ndarray | None = None) -> Array:
        """The table of log p(y, θ, α, β), less `constant`."""
        return self.relative_log_evidence(*axes, where=where) + self.log_hyperprior(*axes)

    def log_unit(self, *axes: Array) -> Array:
        """`Squares.log_unit`, which broadcasts to the same table."""
        if not self.effects:
            return np.zeros(())
        log_unit = self.reducer.log_unit(
            self.theta(self.unsheared_theta(combinations(axes[:-2]))[0])
        )
        return log_unit.reshape([*map(len, axes[:-2]), 1, 1])

    def integrate(self, log_density: LogFunction, means: Sequence[LogFunction] = ()) -> Grid:
        """A grid for this function, or for one like it."""
        return integrate(log_density, self.spans(), means, finer=0 if self.reducer.pinned else None)

    def spans(self) -> list[Span]:
        """Where modes can lie: among the hyperprior's mode and what the data favour."""
        spectra = self.typical_spectrum
        c, s, squares = spectra.c[0, spectra.both], spectra.s[0, spectra.both], spectra.d_squared[0]
        n, rss, free = spectra.n, spectra.rss[0], max(spectra.n - spectra.both.stop, 1)
        # Each direction favours the α that explains its own d. The noise is at most all of y.
        for_alpha = 2 * np.log(c / s + 1e-300) - np.log(squares)
        for_beta = np.log([free / (rss + squares.sum() or 1), n / (rss or squares.min(initial=1))])
        precisions = (
            self._span("alpha", [*for_alpha]),
            self._span("beta", [*for_beta + spectra.log_unit]),
        )
        return [*self.theta_spans, *precisions]

    @cached_property
    def theta_spans(self) -> list[Span]:
        """Those of θ."""
        return [self._span(key, self.search_marks(key)) for key in self.keys[:-2]]

    def search_marks(self, key: str) -> list[float]:
        """Coordinates between which the data could put a mode of one θ."""
        if key == PINNED and (pinned := self.reducer.pinned):
            return [-pinned.reach, pinned.reach]
        design = self.problem.design
        owner = next(e for e in self.effects if key in e.component.parameters(design))
        return owner.search_marks(self.problem, key)

    @cached_property
    def typical_spectrum(self) -> Spectra:
        """At a θ in the middle of its span."""
        return self.diagonalise(np.array(self.unsheared(self._middle))[None, :-2])

    @property  # Cached, its closures would form a cycle that keeps the rows in memory.
    def variances(self) -> list[LogFunction]:
        """The logs of those in `Tails.finite_variances` whose means the grid must get right."""
        finite, prior = self.tails.finite_variances, self.problem.prior
        flat, rank = len(prior.mean) - len(prior.root), self.problem.summary.least_squares.rank

        def noise(*axes: Array) -> Array:
            return self.log_unit(*axes) - self.mesh(*axes)[-1]

        found: list[LogFunction] = []
        if finite.data_only and self.hyperpriors.keys() - {"alpha"}:
            found.append(noise)
        if finite.both and not finite.data_only and rank > flat:
            found.append(lambda *axes: -np.logaddexp(axes[-2][:, None], -noise(*axes)))
        if finite.prior_only and "alpha" in self.hyperpriors and rank < len(prior.mean):
            found.append(lambda *axes: -axes[-2][:, None])
        return found

    def plateau_peak(self, key: str, order: int) -> float:
        """The coordinate at which a moment peaks on the evidence's plateau; -inf without one.

        The evidence levels off as α or θ grows, and as β does if the curve can pass through every
        row. However low that plateau, the hyperprior's tail can make it dominate a moment.
        """
        hyperprior, summary = self.hyperpriors.get(key), self.problem.summary
        if key == PINNED or self.problem.parameters[key].support:
            return -math.inf
        levels_off = key != "beta" or summary.n == summary.least_squares.rank
        if not (order and levels_off and hyperprior and hyperprior.centre is not None):
            return -math.inf
        x = hyperprior.centre + np.sinh(np.arange(0, 10, 0.05))
        return float(x[np.argmax(hyperprior.log_density(x) + order * x)])

    @cached_property
    def _middle(self) -> Array:
        """Coordinates with each θ at the middle of its span, and α and β at 1 unless known."""
        spans = [*self.theta_spans, self._span("alpha", [0.0]), self._span("beta", [0.0])]
        return np.array([sum(x) / 2 if isinstance(x, tuple) else x for x in spans])

    def _span(self, key: str, favoured: list[float]) -> Span:
        if isinstance(value := self.priors.get(key), int | float):
            return math.log(value)
        centre = self.hyperpriors[key].centre
        marks = (favoured or [0.0]) if centre is None else [*favoured, centre]
        return float(min(marks)), float(max(marks))


def combinations(axes: "list[Array] | tuple[Array, ...]") -> Array:
    """A row for each combination of one value from each axis. No axes give one empty row."""
    if not axes:
        return np.empty((1, 0))
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))

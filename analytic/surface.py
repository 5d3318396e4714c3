"""p(y, log α, log β): the surface that is left when the weights are integrated out."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import product

import numpy as np

from plumbfit.analytic.axis import STEP
from plumbfit.analytic.hyperpriors import log_precision
from plumbfit.analytic.integrate import Span, Tilt
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.spectrum import Spectrum
from plumbfit.arrays import Array
from plumbfit.design.summary import Summary
from plumbfit.spec import Problem, Unknown

# How the variance grows in each kind of direction: flat prior (as the noise does), both, no data.
_VARIANCES: tuple[Tilt, ...] = (lambda _, b: -b, lambda a, b: -np.logaddexp(a, b), lambda a, _: -a)


class Surface:
    """The evidence and the hyperpriors of one problem, over a = log α and b = log β.

    Attributes:
        spectrum: Of the rows, weighted by their error bars alone.
        hyperpriors: Of a and of b; None where the precision is known.
    """

    def __init__(self, problem: Problem, log_ratio: float | None = None) -> None:
        self.problem = problem
        self.precisions = (problem.prior.alpha, problem.noise.beta)
        self.hyperpriors = [
            log_precision(p) if isinstance(p, Unknown) else None for p in self.precisions
        ]
        self.spectrum = Spectrum.of(problem.summary, problem.prior, log_ratio)
        self._log_ratio = log_ratio
        self._scattered: dict[float, Spectrum] = {}

    def spectra(self, b: Array) -> Iterator[tuple[slice, Spectrum, Array]]:
        """Runs of `b` that share a spectrum, with the log precision to evaluate it at.

        Scatter changes the rows' relative weights, so there each b costs a pass over the rows.
        """
        if self.problem.noise.kind != "scatter":
            yield slice(None), self.spectrum, b
            return
        edges = [0, *(np.flatnonzero(np.diff(b)) + 1), len(b)]
        for run in map(slice, edges, edges[1:]):
            typical = -np.logaddexp(self._log_error_variance, -b[run])
            yield run, self._with_scatter(float(b[run][0])), typical + self._log_error_variance

    @cached_property
    def constant(self) -> float:
        """-β rss / 2 for a known β. It can be huge, and would round away what α does to a table."""
        if isinstance(beta := self.precisions[1], Unknown):
            return 0.0
        _, spectrum, at = next(self.spectra(np.log([beta])))
        return -float(spectrum.misfit(at)[0])

    def log_evidence(self, a: Array, b: Array) -> Array:
        """The table of log p(y | α, β), less `constant`."""
        parts = []
        for _, spectrum, at in self.spectra(b):
            pairs = np.repeat(a, len(at)), np.tile(at, len(a))
            part = spectrum.log_evidence(*pairs).reshape(len(a), len(at))
            parts.append(part - spectrum.misfit(at) if self.hyperpriors[1] else part)
        return np.hstack(parts)

    def log_density(self, a: Array, b: Array) -> Array:
        """The table of log p(y, a, b), less `constant`."""
        return self.log_evidence(a, b) + self.log_hyperprior(a, b)

    def log_hyperprior(self, a: Array, b: Array) -> Array:
        """The table of log p(a, b)."""
        of_a, of_b = (
            prior.log_density(x) if prior else np.zeros(len(x))
            for prior, x in zip(self.hyperpriors, (a, b), strict=True)
        )
        return of_a[:, None] + of_b

    def draw_weights(self, a: Array, b: Array, rng: np.random.Generator) -> Array:
        """One draw of v for each pair, from N(w_N, V_N) at that α and β."""
        if self.problem.noise.kind == "scatter":
            return self._draw_with_scatter(a, b, rng)
        if not any(self.hyperpriors):
            return Gaussians.at(self.spectrum, a[:1], b[:1]).draw(np.zeros(len(a), dtype=int), rng)
        return Gaussians.at(self.spectrum, a, b).draw(np.arange(len(a)), rng)

    def spans(self) -> tuple[Span, Span]:
        """Where modes can lie: among the hyperprior's centre and what each direction favours."""
        spectrum, summary = self.spectrum, self.problem.summary
        squares, rss = spectrum.squares, summary.least_squares.rss
        for_alpha = 2 * np.log(spectrum.c / np.where(spectrum.s > 0, spectrum.s, 1.0) + 1e-300)
        for_alpha = for_alpha[spectrum.both] - np.log(squares)
        free = max(summary.n - spectrum.both.stop, 1)
        for_beta = np.log(
            [free / (rss + squares.sum() or 1.0), summary.n / (rss or squares.min(initial=1.0))]
        )
        if self.problem.noise.kind == "scatter":
            err = self.problem.all_rows("Scatter").err
            assert err is not None
            largest = for_beta[0] - self._log_error_variance
            for_beta = np.array([largest, *(-2 * np.log([err.min(), err.max()]))])

        def span(k: int, favoured: Array) -> Span:
            precision, hyperprior = self.precisions[k], self.hyperpriors[k]
            if not isinstance(precision, Unknown):
                return math.log(precision)
            assert hyperprior
            marks = [*favoured, *([] if hyperprior.centre is None else [hyperprior.centre])]
            return float(min(marks)), float(max(marks))

        return span(0, for_alpha), span(1, for_beta)

    def plateau_peak(self, axis: int, order: int) -> float:
        """Where a moment of α (axis 0) or β (1) peaks on the evidence's plateau; -inf without one.

        The evidence levels off as α grows, and as β does if the rows need no unknown noise. However
        low that level, the hyperprior's tail can raise a moment there above the mode's share of it.
        """
        hyperprior, summary = self.hyperpriors[axis], self.problem.summary
        levels_off = axis == 0 or self.problem.needs_rows or summary.n == self.spectrum.both.stop
        if not (order and levels_off and hyperprior and hyperprior.centre is not None):
            return -math.inf
        x = hyperprior.centre + np.sinh(np.arange(0, 10, STEP))
        return float(x[np.argmax(hyperprior.log_density(x) + order * x)])

    def converges(self, tilt: Tilt | None = None) -> bool:
        """Whether ∫ p(y, a, b) exp(tilt) is finite, for a tilt that ends up linear along each ray.

        Far out, the log density is linear between the axes and diagonals of the plane, so it is
        enough that it falls along each of those.
        """
        a, b, slope = self._rays
        far = 2.0**70
        return bool(np.all(slope + (tilt(far * a, far * b) / far if tilt else 0.0) < 0))

    @cached_property
    def finite_variances(self) -> list[bool]:
        """Whether 1/β, 1/(α + β) and 1/α have finite means."""
        return [self.converges(tilt) for tilt in _VARIANCES]

    @cached_property
    def variance_tilts(self) -> list[Tilt]:
        """What a grid must cover for V_N and the noise variance, where they are finite."""
        both, finite = self.spectrum.both, self.finite_variances
        needed = [
            self.hyperpriors[1] is not None,
            both.stop > both.start and not finite[0],
            self.hyperpriors[0] is not None and both.stop < len(self.spectrum.c),
        ]
        return [tilt for tilt, *uses in zip(_VARIANCES, needed, finite, strict=True) if all(uses)]

    @cached_property
    def _rays(self) -> Array:
        """Rows of a, of b, and of the log density's slope in the direction (a, b)."""
        spectrum, summary = self.spectrum, self.problem.summary
        flat, rank = spectrum.both.start, spectrum.both.stop
        scatter = self.problem.noise.kind == "scatter"
        rays = []
        for a, b in product(
            *[(0, -1, 1) if hyperprior else (0,) for hyperprior in self.hyperpriors]
        ):
            noise = min(b, 0) if scatter else b
            slope = (summary.n - flat) * noise / 2 + (rank - flat) * (a - max(a, noise)) / 2
            if spectrum.level is not None:
                slope += min(noise, 0) / 2
            if noise > 0 and (summary.n > rank or (a > 0 and rank > flat)):
                slope = -math.inf
            for hyperprior, x in zip(self.hyperpriors, (a, b), strict=True):
                slope -= hyperprior.decay[x > 0] if hyperprior and x else 0.0
            rays.append((a, b, slope))
        return np.array(rays[1:], dtype=np.float64).reshape(-1, 3).T

    @property
    def _log_error_variance(self) -> float:
        return math.log(self.problem.summary.n / self.problem.summary.precision)

    @cached_property
    def _least_squares(self) -> tuple[Array, Array]:
        """v and y - Φ v. Reweighting y itself would round a large signal anew at every β."""
        rows, fitted = (
            self.problem.all_rows("Scatter"),
            self.problem.summary.unweighted.least_squares,
        )
        v = fitted.solve(fitted.target)
        return v, rows.y - rows.phi @ v

    def _with_scatter(self, b: float) -> Spectrum:
        """Of rows weighted by err² + 1/β, rescaled so that a typical row keeps its weight."""
        share = float(np.clip(-b - self._log_error_variance, -80.0, 80.0))
        if share not in self._scattered:
            rows = self.problem.all_rows("Scatter")
            assert rows.err is not None
            variance = rows.err**2 + math.exp(share + self._log_error_variance)
            v, residual = self._least_squares
            summary = Summary.of(rows.phi, residual, np.sqrt(variance / (1 + math.exp(share))))
            summary.r[:, -1] += summary.r[:, :-1] @ v
            self._scattered[share] = Spectrum.of(summary, self.problem.prior, self._log_ratio)
        return self._scattered[share]

    def _draw_with_scatter(self, a: Array, b: Array, rng: np.random.Generator) -> Array:
        """The rows' relative weights are taken on a ladder of steps of 0.01 in b, to save passes.

        Their common scale is not. So each row's variance is within 0.5% of its value at b, too
        high or too low at random, which changes a moment of the draws by under 1e-5.
        """
        order, v = np.argsort(b), np.empty((len(b), len(self.problem.basis)))
        typical = -np.logaddexp(0.0, -b - self._log_error_variance)
        for run, spectrum, _ in self.spectra(np.round(b[order], 2)):
            rows = order[run]
            v[rows] = Gaussians.at(spectrum, a[rows], typical[rows]).draw(np.arange(len(rows)), rng)
        return v

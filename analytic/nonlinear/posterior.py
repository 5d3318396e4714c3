"""The exact posterior of a curve: a mixture of Gaussians, with a term for each θ, α and β."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.analytic.components import noise_terms
from plumbfit.analytic.draws import named_draws
from plumbfit.analytic.grid import Accuracy, Grid, log_sum, log_volume
from plumbfit.analytic.hyperparameters import hyperparameter_marginals
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.interface import Hyperparameter
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.nodes import Nodes
from plumbfit.analytic.nonlinear.given import Given
from plumbfit.analytic.nonlinear.integrand import CurveIntegrand
from plumbfit.analytic.nonlinear.integrate import Integral, integrate_curve
from plumbfit.analytic.nonlinear.lattice import Lattice
from plumbfit.analytic.nonlinear.marginals import of_theta
from plumbfit.analytic.nonlinear.precisions import OverTheta, gauss_rules, standing_in
from plumbfit.analytic.nonlinear.smoothing import Smoothing
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points
from plumbfit.errors import Improper, InputError


@dataclass(frozen=True, eq=False)
class CurvePosterior(ExactPosterior):
    """Its `grid` is over α and β alone, with θ summed over the lattice."""

    integrand: CurveIntegrand
    integral: Integral

    @classmethod
    def of(cls, integrand: CurveIntegrand) -> Self:
        integral = integrate_curve(integrand)
        lattice, problem = integral.lattice, integrand.problem
        if problem.prior.flat_directions and problem.curve_keys:
            heaviest = np.argsort(-lattice.mass)[:50]
            singular = heaviest[integrand.is_singular(lattice.values.outer[heaviest])]
            if lattice.mass[singular].sum() > integral.error:
                theta = integrand.reducer.values(
                    integrand.theta(lattice.values.outer[singular[:1]])
                )
                where = integrand.reducer.curve.in_words(theta[0])
                raise Improper(
                    f"The posterior is improper: near {where} the rows say nothing of some weight, "
                    "and its prior is flat. Narrow the range, or use prior='auto'."
                )
        axes = lattice.layout.precisions.axes
        grid = Grid(
            axes,
            np.empty(0),
            lattice.log_integral,
            Accuracy(axes[1].step, integral.error / 100, 2),
            integral.error,
        )
        return cls(integrand, grid, integral)

    @property
    def lattice(self) -> Lattice:
        return self.integral.lattice

    @cached_property
    def inner(self) -> Lattice:
        """The nodes that matter, which are those of the mixtures."""
        return self.lattice[self.lattice.is_inner]

    @property
    def error(self) -> float:
        return float(10 ** np.ceil(np.log10(self.integral.error) - 1e-9))

    @property
    def log_evidence(self) -> float:
        if reason := self.improper_prior:
            raise InputError(f"The evidence is undefined under an improper prior: {reason}.")
        return self.lattice.log_integral

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        log_alpha, log_beta, weight = self._precisions
        outer = np.repeat(self.inner.values.outer.T, weight.shape[1], axis=1)
        x = np.vstack(
            [
                outer,
                *(np.broadcast_to(each, weight.shape).ravel() for each in (log_alpha, log_beta)),
            ]
        )
        return x[:, self.nodes.used.ravel()], np.log(self.weight)

    @cached_property
    def weight(self) -> Array:
        weight = (self.inner.mass[:, None] * self._precisions[2])[self.nodes.used]
        return np.asarray(weight / weight.sum())

    @cached_property
    def nodes(self) -> Nodes:
        values, (log_alpha, log_beta, weight) = self.inner.values, self._precisions
        used = self.inner.mass[:, None] * weight > 1e-7 * self.error / len(weight) ** 0.5
        gaussians = Gaussians.at(values.spectra, log_alpha, log_beta)
        theta = self.integrand.theta(values.outer)
        return Nodes(
            self.integrand.reducer,
            theta,
            np.broadcast_to(log_beta, used.shape),
            gaussians,
            used | (len(used) == 1),
        )

    @cached_property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        found, reported = {}, self.problem.hyperparameters
        if self.integrand.hyperpriors.keys() & {"alpha", "beta"}:
            found = hyperparameter_marginals(*self.over_theta())
        return {
            name: found.get(name)
            or Hyperparameter(r.labels, of_theta(self.lattice, self._smoothing, r.key, r.power))
            for name, r in reported.items()
        }

    def over_theta(self) -> tuple[OverTheta, Grid]:
        """The posterior of α and β alone."""
        values, axes, log_beta = (
            self.inner.values,
            self.grid.axes,
            self.lattice.layout.precisions.nodes[1],
        )
        is_worth_it = len(values.x) > 10_000 and "alpha" not in self.integrand.hyperpriors
        few = standing_in(values.table, log_beta, self.error / 10) if is_worth_it else None
        some, log_factor = few or (np.arange(len(values.x)), 0.0)
        summed = OverTheta(
            self.integrand, values.spectra[some], values.log_volume[some] + log_factor
        )
        log_mass = summed.log_density(*(axis.x for axis in axes)) + log_volume(axes)
        total = log_sum(log_mass)
        return summed, replace(self.grid, log_weight=log_mass - total, log_integral=total)

    def log_marginal(self, at: Mapping[str, Array]) -> Array:
        """Of α and β. Those of θ have no such surface."""
        if set(at) != {"alpha", "beta"}:
            raise InputError("A curve with unknown= has this surface for α and β alone.")
        table = self.over_theta()[0].log_density(at["alpha"], at["beta"])
        return table if next(iter(at)) == "alpha" else table.T

    @cached_property
    def mean(self) -> Array:
        each = np.eye(len(self.problem.basis))
        if self.integral.heavy.any():
            return self.curve(each).mean
        return self._given.moments(each, self.problem.prior.mean)[0]

    def curve(self, phi: Array) -> Mixture:
        """A weight whose tails are too heavy for a mean and an sd has its median, and `inf`."""
        mean, sd = self._given.moments(phi, phi @ self.problem.prior.mean)
        is_heavy = self._is_heavy(phi)
        found = self._mixture(phi[None], np.zeros((1, 1)), mean, np.where(is_heavy, np.inf, sd))
        if not self.integral.heavy.any():
            return found
        (origin, near), mean = found.centres, np.where(is_heavy, found.quantile(0.5), mean)
        return replace(found, mean=mean, offsets=near + (origin - mean)[:, None])

    def curve_sd(self, phi: Array) -> Array:
        return np.where(self._is_heavy(phi), np.inf, self._given.moments(phi, np.zeros(()))[1])

    def covariance(self, phi: Array) -> Array:
        mass, basis, mean, covariance = self._given
        u = phi @ basis
        means = np.matvec(u, mean)
        means -= mass @ means
        total = np.tensordot(u @ covariance * mass[:, None, None], u, ([0, 2], [0, 2]))
        total = (total + total.T) / 2 + (means.T * mass) @ means
        is_heavy = self._is_heavy(phi)
        return np.where(np.outer(is_heavy, is_heavy), np.inf, total)

    def curve_at(self, points: Points) -> Mixture:
        there = self.cut_at(points)
        return there._curve(*self.integrand.reducer.at(there.nodes.theta, points))

    def mean_at(self, points: Points) -> Array:
        found, origin = np.empty(len(points)), self.problem.prior.mean
        for part in blocks(len(points), len(self.inner) * (len(origin) + 1), 1 << 20):
            there = self.cut_at(points[part])
            mass, basis, mean, _ = there._given_inner
            phi, offset = there._defined(
                *self.integrand.reducer.at(there.nodes.theta, points[part])
            )
            with np.errstate(all="ignore"):
                found[part] = mass @ (np.matvec(phi, origin + np.matvec(basis, mean)) + offset)
        return found

    def reading(self, points: Points) -> Mixture:
        return self.conditional_reading(points)[0]

    def conditional_reading(self, points: Points) -> tuple[Mixture, Array]:
        there = self.cut_at(points)
        nodes, reducer = there.nodes, self.integrand.reducer
        if not self.is_conditional(points):
            curve, noise = (
                there._curve(*reducer.at(nodes.theta, points)),
                self.noise_variance(points),
            )
            variances = curve.variances + nodes.noise_variance(points)
            return replace(curve, sd=np.sqrt(curve.sd**2 + noise), variances=variances), noise
        phi, offset, variance, is_fitted = reducer.readings(nodes.theta, points)
        curve = there._curve(phi, offset)
        each = nodes.listed(variance[..., None] * bounded_exp(-nodes.log_beta * is_fitted)[:, None])
        noise = there._mean_inverse_beta @ variance if is_fitted else variance[0]
        return replace(
            curve, sd=np.sqrt(curve.sd**2 + noise), variances=curve.variances + each
        ), noise

    def noise_variance(self, points: Points) -> Array:
        theta, weight = self.nodes.theta, self._mean_inverse_beta
        if len(self.problem.components) == 1:
            theta, weight = {key: x[:1] for key, x in theta.items()}, weight.sum(keepdims=True)
        variance, is_fitted = noise_terms(self.problem, theta, points)
        return np.asarray(weight @ variance) if is_fitted else variance[0]

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        from plumbfit.analytic.nonlinear.draws import draw_curve

        x, v = draw_curve(self.lattice, count, rng)
        theta = dict(zip(self.integrand.keys, x.T[..., None], strict=True))
        return {"v": v, **named_draws(self.problem, theta)}

    def peaks(self) -> tuple[Array, Array]:
        """The coordinates of the densest node in each of the heaviest patches, and steps there."""
        lattice, (*precisions, _) = self.lattice, self.lattice.layout.precisions.nodes
        values, starts, steps = lattice.values, [], []
        for q in np.argsort(-np.bincount(lattice.patch, lattice.mass))[:3]:
            own = np.flatnonzero(lattice.patch == q)
            k = own[(values.log_mass - values.log_volume)[own].argmax()]
            starts.append(
                np.r_[values.outer[k], np.transpose(precisions)[values.table[k].argmax()]]
            )
            spread = np.sqrt(
                np.average(
                    (values.outer[own] - values.outer[k]) ** 2,
                    axis=0,
                    weights=lattice.mass[own] + 1e-300,
                )
            )
            steps.append(
                np.r_[
                    spread.clip(max=1),
                    [0.0 if a.fixed else a.scales[0] / 8 for a in self.grid.axes],
                ]
            )
        return np.array(starts), np.array(steps)

    def cut_at(self, points: Points) -> Self:
        """With a gap ending wherever the curve jumps at one of these points, as at a row."""
        lattice, space = self.lattice, self.lattice.layout.space
        assert points.inputs is not None
        finer = space.cut_at(points.inputs) if space.places else space
        if all(len(finer.places[k]) == len(places) for k, places in space.places.items()):
            return self
        return replace(self, integral=self.integral._replace(lattice=lattice.in_space(finer)))

    def roughly_at(self, points: Points, count: int) -> tuple[Array, Array]:
        """The curve's mean and sd over `count` typical values of θ."""
        some = np.random.default_rng(0).choice(len(self.lattice), count, p=self.lattice.mass)
        given = Given(np.full(count, 1 / count), *(each[some] for each in self._given[1:]))
        theta, found = self.integrand.theta(self.lattice.values.outer[some]), []
        for part in blocks(len(points), count * (len(self.problem.basis) + 1)):
            phi, offset = self.integrand.reducer.at(theta, points[part])
            with np.errstate(all="ignore"):
                found.append(given.moments(phi, offset + phi @ self.problem.prior.mean))
        mean, sd = np.hstack(found)
        return mean, sd

    def coarser(self) -> Iterator[Self]:
        """The same on fewer nodes, the fewest first. Its caller must check what it gets."""
        layout = self.lattice.layout
        is_smooth = ~np.isin(np.arange(len(layout.space)), list(layout.space.places))
        for factor in (3, 2) if is_smooth.sum() > 1 else ():
            lattice = self.lattice.relaid(layout._replace(step=layout.step * factor**is_smooth))
            yield replace(self, integral=self.integral._replace(lattice=lattice))

    def _defined(self, phi: Array, offset: Array) -> tuple[Array, Array]:
        """Where the curve is not finite at a negligible mass of nodes, they borrow the best's."""
        with np.errstate(all="ignore"):
            is_bad, mass = ~np.isfinite(offset + phi.sum(axis=2)), self.inner.mass
        if not is_bad.any():
            return phi, offset
        is_bad, best = is_bad & (mass @ is_bad < self.error), mass.argmax()
        return np.where(is_bad[..., None], phi[best], phi), np.where(is_bad, offset[best], offset)

    def _curve(self, phi: Array, offset: Array) -> Mixture:
        phi, offset = self._defined(phi, offset)
        with np.errstate(all="ignore"):
            mean, sd = self._given_inner.moments(phi, offset + phi @ self.problem.prior.mean)
            return self._mixture(phi, offset, mean, sd + (np.inf if self._noise_is_heavy else 0.0))

    def _mixture(self, phi: Array, offset: Array, mean: Array, sd: Array) -> Mixture:
        """Of `phi` @ v + `offset`, which have a first axis of K or 1."""
        nodes, weight = self.nodes, self._precisions[2]
        gaussians, u = nodes.gaussians, phi @ nodes.gaussians.spectra.basis
        means, variances = gaussians.mean_of(u), gaussians.variance_of(u)
        rest, best = offset + phi @ gaussians.spectra.origin, self.inner.mass.argmax()
        origin = means[best, :, 0] + rest[best % len(rest)]
        means += (rest - origin)[..., None]
        shift, wider = self._smoothing(np.matvec(means, weight), np.matvec(variances, weight) / 4)
        means += shift[..., None]
        variances += wider[..., None]
        near = nodes.listed(means)
        offsets = near + (origin - mean)[:, None]
        return Mixture(
            self.weight, mean, sd, offsets, nodes.listed(variances), nearer=(origin, near)
        )

    def _is_heavy(self, phi: Array) -> np.ndarray:
        return np.asarray(phi[:, self.integral.heavy].any(axis=1) | self._noise_is_heavy)

    @cached_property
    def _noise_is_heavy(self) -> bool:
        """Whether the tails of α and β leave the weights with no variance."""
        finite, prior = self.integrand.tails.finite_variances, self.problem.prior
        is_short = self.problem.summary.least_squares.rank < len(prior.mean)
        return not (finite.data_only if prior.flat_directions else finite.both) or (
            is_short and not finite.prior_only
        )

    @cached_property
    def _precisions(self) -> tuple[Array, Array, Array]:
        """log α, log β and their weights given each inner θ, which broadcast to (K, P)."""
        values, (log_alpha, log_beta, _) = self.inner.values, self.lattice.layout.precisions.nodes
        weight = np.exp(values.table - values.log_mass[:, None])
        if "alpha" not in self.integrand.hyperpriors and (
            found := gauss_rules(log_beta, weight, self.inner.mass, self.error / 100)
        ):
            return np.full_like(found[0], log_alpha[0]), *found
        return log_alpha[None], log_beta[None], weight

    @cached_property
    def _given(self) -> Given:
        return Given.of(self.lattice)

    @cached_property
    def _given_inner(self) -> Given:
        _, *rest = self._given
        return Given(self.inner.mass, *(each[self.lattice.is_inner] for each in rest))

    @cached_property
    def _smoothing(self) -> Smoothing:  # type: ignore[override]
        return Smoothing(self.inner)

    @cached_property
    def _mean_inverse_beta(self) -> Array:
        inner = self.inner
        sums = bounded_exp(
            inner.values.table - inner.log_integral - inner.layout.precisions.nodes[1]
        ).sum(axis=1)
        return (
            sums if self.integrand.tails.finite_variances.data_only else np.full(len(sums), np.inf)
        )

"""The effects of all a problem's components together: in a graph, or at many values of θ at once.

Here `x` maps each key of `Problem.parameters` to its coordinate: the log of a positive number, the
logit of its place in a support, or the working weights of a formula.
"""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors, vectorize_graph

from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.models.effects import Tensor, Tensors, data_of, effects
from plumbfit.models.fast.graphs import INTERPRETED, shared
from plumbfit.models.fast.hyperpriors import natural
from plumbfit.spec import Problem

type ParameterValues = Mapping[str, Array]


class Combined:
    """The methods build graphs. The attributes that end in `_at` evaluate them with NumPy.

    Attributes:
        by_row: Whether the likelihood needs the rows, and not only their summary.
        noise: The effect that replaces the Gaussian likelihood, if one does.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.effects = problem, effects(problem)
        self.by_row = any(e.data or e.variance or e.likelihood for e in self.effects)
        self.noise = next((effect for effect in self.effects if effect.likelihood), None)
        found = data_of(problem, self.rows) if self.by_row else {}
        self.data = {name: shared(x, name, None) for name, x in found.items()}
        self._x = {
            key: pt.tensor(key, shape=(None,) * bool(parameter.dim))
            for key, parameter in problem.parameters.items()
            if key not in ("alpha", "beta")
        }

    @cached_property
    def rows(self) -> Rows:
        return self.problem.all_rows("This model")

    @cached_property
    def squared_errors(self) -> Array:
        return np.ones(len(self.rows)) if self.rows.err is None else self.rows.err**2

    @cached_property
    def rounding(self) -> float:
        """What rounding y leaves of a squared residual. It keeps a perfect fit's σ above zero."""
        summary = self.problem.summary
        if self.problem.design.curve and not self.problem.noise_is_known:
            # A curve's rounding differs from one θ to the next, so its noise has a higher floor.
            y = self.rows.y
            return float(max(1e-20 * y.var(), 1e-24 * np.mean(y**2)))
        return summary.rounding / summary.precision if summary.least_squares.rss else 0.0

    def theta(self, x: Tensors) -> dict[str, Tensor]:
        parameters = self.problem.parameters
        return {
            key: x[key] if parameters[key].basis else natural(parameters[key], x[key])
            for key in self._x
        }

    def variance(self, x: Tensors) -> Tensor:
        """β σ_n²."""
        return self._apply("variance", x, shared(self.squared_errors, "squared_errors"))

    def prior_precision(self, x: Tensors) -> Tensor:
        """The factor on α for each row of the prior's root."""
        ones = shared(np.ones(len(self.problem.prior.root)), "ones")
        return self._apply("prior_precision", x, ones)

    def log_likelihood(self, x: Tensors, residual: Tensor, variance: Tensor) -> Tensor:
        """From Φw - y and σ_n². It has an entry for each row, if the rows are independent."""
        if self.noise is None or self.noise.log_density:
            squares = residual**2 + shared(self.rounding, "rounding")
            if self.noise and self.noise.log_density:
                return self.noise.log_density(self.theta(x), self.data, squares, variance)
            return gaussian_logpdf(squares, variance, pt)
        y = shared(self.rows.y, "y")
        return pm.logp(self.reading(x, y + residual, variance), y)

    def reading(self, x: Tensors, mu: Tensor, variance: Tensor) -> Tensor:
        """The distribution of y, where a component gives it."""
        assert self.noise is not None
        assert self.noise.likelihood is not None
        return self.noise.likelihood(self.theta(x), self.data, mu, pt.sqrt(variance))

    def changes(self, what: str) -> bool:
        """Whether any component has this attribute of `Effect`."""
        return any(getattr(effect, what) for effect in self.effects)

    @cached_property
    def in_variance(self) -> set[str]:
        """The keys of the parameters that the noise variance depends on."""
        return self._keys(self.variance(self._x)) if self.changes("variance") else set()

    @cached_property
    def in_prior(self) -> set[str]:
        """The same for the prior's precisions."""
        changes = self.changes("prior_precision")
        return self._keys(self.prior_precision(self._x)) if changes else set()

    @cached_property
    def variance_at(self) -> Callable[[ParameterValues], Array]:
        if not self.changes("variance"):
            return lambda x: self.squared_errors
        return self.vectorized(self.variance)

    @cached_property
    def prior_precision_at(self) -> Callable[[ParameterValues], Array]:
        if not self.changes("prior_precision"):
            return lambda x: np.ones(len(self.problem.prior.root))
        return self.vectorized(self.prior_precision)

    @cached_property
    def log_likelihood_at(self) -> Callable[[ParameterValues, Array, Array], Array]:
        if self.noise is None:
            return lambda x, residual, variance: gaussian_logpdf(residual**2, variance, np)
        return self.vectorized(self.log_likelihood, vectors=2)

    def vectorized(
        self, method: Callable[..., Tensor], vectors: int = 0, seed: int = 0
    ) -> Callable[..., Array]:
        """A method as a function of arrays, any of which may have a first axis of K values.

        It takes `x`, and then `vectors` arrays with an entry for each row.
        """
        inputs = [*self._x.values(), *(pt.vector() for _ in range(vectors))]
        batches = [pt.tensor(shape=(None,) * (one.ndim + 1)) for one in inputs]
        graph = method(self._x, *inputs[len(self._x) :])
        output = vectorize_graph(graph, dict(zip(inputs, batches, strict=True)))
        with pm.Model(model=None):  # `pm.compile` takes `check_bounds` from any open model.
            options = {"mode": INTERPRETED, "on_unused_input": "ignore", "random_seed": seed}
            function = pm.compile(batches, output, **options)

        def evaluate(x: ParameterValues, *rest: Array) -> Array:
            given = zip([*(np.asarray(x[key]) for key in self._x), *rest], inputs, strict=True)
            pairs = [(array, array.ndim - one.ndim) for array, one in given]
            batch = np.broadcast_shapes(*(array.shape[:axes] for array, axes in pairs))
            count = batch or (1,)
            result = function(*(np.broadcast_to(a, count + a.shape[axes:]) for a, axes in pairs))
            result = np.broadcast_to(result, count + result.shape[result.ndim - graph.ndim :])
            return np.asarray(result if batch else result[0])

        return evaluate

    def _apply(self, what: str, x: Tensors, value: Tensor) -> Tensor:
        theta = self.theta(x)
        for effect in self.effects:
            if change := getattr(effect, what):
                value = change(theta, self.data, value)
        return value

    def _keys(self, graph: Tensor) -> set[str]:
        used = set(ancestors([graph]))
        return {key for key, x in self._x.items() if x in used}


def gaussian_logpdf(squares: Tensor, variance: Tensor, xp: Any) -> Tensor:
    return -0.5 * (math.log(2 * math.pi) + xp.log(variance) + squares / variance)

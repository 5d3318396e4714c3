"""The log density of exponentially correlated noise, and its gradient, in O(N).

The noise is an Ornstein-Uhlenbeck process seen through white noise. A Kalman filter gives its
density, and one pass backwards gives the gradient.
"""

import hashlib
import math
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from plumbfit.models.effects import Tensor


class Kalman(Op):  # type: ignore[misc]
    """(residual, parameters, squared errors, gaps, which) to the log density and its gradients.

    `parameters` is (signal, white, length): the variance of the process, that which is added to
    each row's squared error, and the correlation length. Row n comes `gaps[which[n]]` after the one
    before it, and an infinite gap starts a new series.
    """

    __props__ = ()
    # Compiled code is kept under a digest of its graph, in which this stands for the operation.
    source_digest = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()

    def make_node(self, *inputs: Tensor) -> Apply[Any]:
        return Apply(self, [*map(pt.as_tensor, inputs)], [pt.dscalar(), pt.dvector(), pt.dvector()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        for storage, value in zip(output_storage, _compiled()(*inputs), strict=True):
            storage[0] = value

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [(), *arguments[-1][:2]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        missing = [grad_not_implemented(self, i, x) for i, x in enumerate(inputs)]
        if not all(isinstance(x.type, DisconnectedType) for x in cotangents[1:]):
            return missing  # There is no second derivative.
        return [cotangents[0] * outputs[1], cotangents[0] * outputs[2], *missing[2:]]


def _filter(residual: Any, parameters: Any, squared_errors: Any, gaps: Any, which: Any) -> Any:
    count, length = len(residual), parameters[2]
    unit = parameters[0] + parameters[1] + squared_errors[0]  # Variances are in this unit.
    per_unit = 1 / unit
    signal, white = parameters[0] * per_unit, parameters[1] * per_unit
    # For each gap: a = exp(-gap / length), 1 - a², and da / d log length.
    steps = np.empty((len(gaps), 3))
    for k in range(len(gaps)):
        lengths = min(gaps[k] / length, 300.0)
        a = math.exp(-lengths) if lengths < 300.0 else 0.0
        steps[k, 0], steps[k, 2] = a, a * lengths
        steps[k, 1] = -math.expm1(-2 * lengths) if lengths < 1e-3 else 1 - a * a

    # The state has this mean, and the variance top / bottom. Kept as a fraction, it needs no
    # division from row to row, and `bottom` gathers the product of the innovations' variances.
    kept = np.empty((count, 5))
    mean, top, bottom, variance, log_det, squares = 0.0, 0.0, 1.0, 0.0, 0.0, 0.0
    for n in range(count):
        a, fresh = steps[which[n], 0], signal * steps[which[n], 1]
        noise = white + squared_errors[n] * per_unit
        predicted = a * a * top + fresh * bottom
        total = a * a * top + (fresh + noise) * bottom
        inverse = 1 / total
        gain, precision = predicted * inverse, bottom * inverse
        innovation = residual[n] - a * mean
        kept[n, 0], kept[n, 1], kept[n, 2] = mean, variance, gain
        kept[n, 3], kept[n, 4] = precision, innovation * precision
        squares += innovation * innovation * precision
        mean = (a - a * gain) * mean + gain * residual[n]
        top, bottom, variance = predicted * noise, total, gain * noise
        if not 1e-100 < bottom < 1e100:
            log_det += math.log(bottom)
            top, bottom = variance, 1.0
    log_det += math.log(bottom) + count * math.log(2 * math.pi * unit)

    # Each `by_` is the derivative of the log density by that quantity.
    by_residual = np.empty(count)
    by_mean, by_variance, by_signal, by_white, by_log_length = 0.0, 0.0, 0.0, 0.0, 0.0
    for n in range(count - 1, -1, -1):
        k, gain, pull = which[n], kept[n, 2], kept[n, 4] * per_unit
        a, rest = steps[k, 0], 1 - gain
        by_total, cross = 0.5 * (pull * kept[n, 4] - kept[n, 3]), by_mean * kept[n, 4]
        by_residual[n] = by_mean * gain - pull
        by_white += by_total + gain * (by_variance * gain - cross)
        by_predicted = by_total + cross * rest + by_variance * (rest * rest)
        by_forecast = by_mean * rest + pull
        by_signal += by_predicted * steps[k, 1]
        by_a = by_forecast * kept[n, 0] + 2 * a * by_predicted * (kept[n, 1] - signal)
        by_log_length += by_a * steps[k, 2]
        by_mean, by_variance = a * by_forecast, a * a * by_predicted
    by_parameters = np.empty(3)
    by_parameters[0], by_parameters[1] = by_signal * per_unit, by_white * per_unit
    by_parameters[2] = by_log_length / length
    return np.array(-0.5 * (log_det + squares * per_unit)), by_residual, by_parameters


@cache
def _compiled() -> Any:
    return numba.njit(_filter, error_model="numpy", fastmath={"contract"})


numba_funcify.register(Kalman)(lambda op, **_: _compiled())

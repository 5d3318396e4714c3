"""Least squares as one operation, with its gradient. PyTensor's own takes far longer to compile.

Take a `system` of D columns and a last one b, each stored as a row. |A v + b|² is |R v + t|² plus
a constant, where A = Q R and t = Qᵀ b. So if each entry of A v + b is N(0, 1), e = R v + t is too.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from numba.extending import register_jitable
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from plumbfit.models.effects import Tensor


class LeastSquares(Op):  # type: ignore[misc]
    """(system, v, True) to e, or (system, e, False) to v; and log det R."""

    __props__ = ()
    # Compiled code is kept under a digest of its graph, in which this stands for the operation.
    source_digest = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()

    def make_node(self, system: Tensor, x: Tensor, whitens: Tensor) -> Apply[Any]:
        whitens = np.array(whitens) if isinstance(whitens, bool) else whitens
        return Apply(self, [*map(pt.as_tensor, (system, x, whitens))], [pt.dvector(), pt.dscalar()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0], output_storage[1][0] = _forward(*inputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [arguments[-1][1], ()]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, True], [True, False], [False, False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        given = zip(cotangents, outputs, strict=True)
        by = [pt.zeros_like(x) if isinstance(g.type, DisconnectedType) else g for g, x in given]
        return [*_Gradient()(*inputs, *by), disconnected_type()]


class _Gradient(Op):  # type: ignore[misc]
    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Apply[Any]:
        return Apply(self, inputs, [pt.dmatrix(), pt.dvector()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0], output_storage[1][0] = _backward(*inputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return list(arguments[-1][:2])


@register_jitable(error_model="numpy")  # type: ignore[untyped-decorator]
def _solved(system: Any, x: Any, whitens: Any) -> Any:
    """By modified Gram-Schmidt: Qᵀ with the residual below it, [R t], v and e."""
    width, q = len(x), system.copy()
    r, v, e = np.zeros((width, width + 1)), x.copy(), x.copy()
    for i in range(width):
        r[i, i] = np.sqrt(q[i] @ q[i])
        q[i] /= r[i, i]
        for j in range(i + 1, width + 1):
            r[i, j] = q[i] @ q[j]
            q[j] -= r[i, j] * q[i]
    for i in range(width - 1, -1, -1):
        rest = r[i, width]
        for j in range(i + 1, width):
            rest += r[i, j] * v[j]
        if whitens:
            e[i] = r[i, i] * v[i] + rest
        else:
            v[i] = (e[i] - rest) / r[i, i]
    return q, r, v, e


def _forward(system: Any, x: Any, whitens: Any) -> Any:
    _, r, v, e = _solved(system, x, whitens.item())
    log_det = 0.0
    for i in range(len(x)):
        log_det += np.log(r[i, i])
    return e if whitens.item() else v, np.array(log_det)


def _backward(system: Any, x: Any, whitens: Any, by_result: Any, by_log_det: Any) -> Any:
    """Each `by_` is a derivative by that quantity. That by the system mixes the rows of `q`."""
    width, to_e = len(x), whitens.item()
    q, r, _, e = _solved(system, x, to_e)
    # g is the derivative by e along the map from e to v; the other way, it changes sign.
    g, by_x = np.zeros(width), np.zeros(width)
    for i in range(width):
        for j in range(i):
            by_x[i] += r[j, i] * by_result[j] if to_e else -r[j, i] * g[j]
        by_x[i] = by_x[i] + r[i, i] * by_result[i] if to_e else (by_x[i] + by_result[i]) / r[i, i]
        g[i] = -by_result[i] if to_e else by_x[i]
    mixture = np.zeros((width + 1, width + 1))
    for i in range(width - 1, -1, -1):
        mixture[width, i], mixture[i, width] = -g[i], -g[i]
        for k in range(width):
            mixture[i, k] = r[i, width] * g[k] - e[max(i, k)] * g[min(i, k)]
        mixture[i, i] += by_log_det.item()
        for k in range(width + 1):  # Multiply by R⁻¹.
            for j in range(i + 1, width):
                mixture[i, k] -= r[i, j] * mixture[j, k]
            mixture[i, k] /= r[i, i]
    return mixture @ q, by_x


@cache
def _compiled(function: Any) -> Any:
    return numba.njit(function, error_model="numpy")


numba_funcify.register(LeastSquares)(lambda op, **_: _compiled(_forward))
numba_funcify.register(_Gradient)(lambda op, **_: _compiled(_backward))

"""The evaluation of a `TriangularMap` by cubic B-splines, as one operation.

Written out in PyTensor's own operations it takes longer to compile than all the rest of a model.
It is here twice: for one t with its derivatives, which Numba compiles, and for many t in NumPy.
"""

import hashlib
import math
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from plumbfit.arrays import Array
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.triangular import REACH

# The weights of four knots in a row, as cubics in the place of t between the middle two.
_CUBICS = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6


class Spline(Op):  # type: ignore[misc]
    """(t, counts, table, trend) to K scalars x, their log Jacobian, and the table's other columns.

    `table` has a row for each node of a grid of shape `counts`. Its column k < K, which depends on
    t_0 to t_k alone, is x_k less `trend[k]` @ x. Beyond the knots of t_k that column runs straight
    on, and all others level off. So x_k rises with t_k wherever the table does.
    """

    __props__ = ()
    gufunc_signature = "(k),(k),(n,c),(k,k)->(m)"
    gufunc_spec = (f"{__name__}.at_many", 4, 1)
    # Compiled code is kept under a digest of its graph, in which this stands for the operation.
    source_digest = f"{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()} {REACH}"

    def make_node(self, *inputs: Tensor) -> Apply[Any]:
        return Apply(self, [*map(pt.as_tensor, inputs)], [pt.dvector()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = at_many(*inputs)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        missing = [grad_not_implemented(self, i, x) for i, x in enumerate(inputs)]
        return [Slopes()(*inputs) @ cotangents[0], *missing[1:]]


class Slopes(Op):  # type: ignore[misc]
    """The derivatives of `Spline`, with a row for each t."""

    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Apply[Any]:
        return Apply(self, [*map(pt.as_tensor, inputs)], [pt.dmatrix()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = compiled()(*inputs)[1:]


def at_many(t: Array, counts: np.ndarray, table: Array, trend: Array) -> Array:
    """t may have leading axes. Any that the others have are of length 1."""
    size, counts, table = t.shape[-1], counts.ravel(), table.reshape(table.shape[-2:])
    points, trend = t.reshape(-1, size), trend.reshape(size, size)
    x, log_jacobian = np.zeros_like(points), np.zeros(len(points))
    nodes, weights = np.zeros((len(points), 1), np.intp), np.ones((len(points), 1))
    for k, count in enumerate(counts):
        step, stride = 2 * REACH / (count - 1), math.prod(counts[k + 1 :])
        cell, place = np.divmod((points[:, k, None] + REACH) / step, 1)
        knots = cell.astype(np.intp) + np.arange(-1, 3)
        own = place ** np.arange(4) @ _CUBICS.T
        slopes = (np.arange(1, 4) * place ** np.arange(3)) @ _CUBICS[:, 1:].T / step
        left = np.clip(knots, 0, count - 2)
        low, high = (
            np.einsum("pn,pnj->pj", weights, table[nodes[..., None] + stride * i[:, None], k])
            for i in (left, left + 1)
        )
        line = low + (knots - left) * (high - low)
        x[:, k] = np.vecdot(own, line) + x @ trend[k]
        log_jacobian += np.log(np.vecdot(slopes, line))
        nodes = (nodes[..., None] + stride * np.clip(knots, 0, count - 1)[:, None]).reshape(
            len(x), -1
        )
        weights = (weights[..., None] * own[:, None]).reshape(len(x), -1)
    rest = sum(w[:, None] * table[n, size:] for w, n in zip(weights.T, nodes.T, strict=True))
    return np.column_stack([x, log_jacobian, rest]).reshape(*t.shape[:-1], -1)


def _at_one(t: Any, counts: Any, table: Any, trend: Any) -> Any:
    """The values in row 0, and their derivatives by t_k in row k + 1; `weights` likewise."""
    size, stride, used = len(t), len(table), 1
    found, weights = np.zeros((size + 1, table.shape[1] + 1)), np.zeros((size + 1, 4**size))
    nodes, work = np.empty(4**size, np.int64), np.empty((4, size + 4))
    own, slope = work[:3], work[3]  # Four weights with their two derivatives, and dx_k / dt_k.
    weights[0, 0], nodes[0] = 1.0, 0
    for k in range(size):
        count, per_step = counts[k], (counts[k] - 1) / (2 * REACH)
        position, stride = (t[k] + REACH) * per_step, stride // count
        cell = math.floor(position) if abs(position) < 1e15 else 0
        p = position - cell
        for j in range(4):
            a, b, c, d = _CUBICS[j, 0], _CUBICS[j, 1], _CUBICS[j, 2], _CUBICS[j, 3]
            own[0, j] = a + p * (b + p * (c + p * d))
            own[1, j] = (b + p * (2 * c + 3 * p * d)) * per_step
            own[2, j] = (2 * c + 6 * p * d) * per_step * per_step
        for row in range(size + 1):
            slope[row] = 0.0
            for earlier in range(k):
                found[row, k] += trend[k, earlier] * found[row, earlier]
        for n in range(used - 1, -1, -1):  # Backwards, as each node is replaced by four.
            for j in range(3, -1, -1):
                knot = cell - 1 + j
                left = min(max(knot, 0), count - 2)
                low = table[nodes[n] + stride * left, k]
                line = low + (knot - left) * (table[nodes[n] + stride * (left + 1), k] - low)
                found[k + 1, k] += weights[0, n] * own[1, j] * line
                slope[k + 1] += weights[0, n] * own[2, j] * line
                weights[k + 1, 4 * n + j] = weights[0, n] * own[1, j]
                for row in range(k + 1):
                    found[row, k] += weights[row, n] * own[0, j] * line
                    slope[row] += weights[row, n] * own[1, j] * line
                    weights[row, 4 * n + j] = weights[row, n] * own[0, j]
                nodes[4 * n + j] = nodes[n] + stride * min(max(knot, 0), count - 1)
        used *= 4
        found[0, size] += math.log(slope[0])
        for row in range(1, k + 2):
            found[row, size] += slope[row] / slope[0]
    for n in range(used):
        for row in range(size + 1):
            weight, into, values = weights[row, n], found[row, size + 1 :], table[nodes[n], size:]
            for column in range(len(into)):
                into[column] += weight * values[column]
    return found


@cache
def compiled() -> Any:
    return numba.njit(_at_one, error_model="numpy")


def _in_numba(op: Spline | Slopes, **_: Any) -> Any:
    at_one = compiled()
    if isinstance(op, Slopes):
        return numba.njit(lambda t, counts, table, trend: at_one(t, counts, table, trend)[1:])
    return numba.njit(lambda t, counts, table, trend: at_one(t, counts, table, trend)[0])


numba_funcify.register(Spline | Slopes, _in_numba)

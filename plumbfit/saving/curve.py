"""The `curve` part of a design. Its expressions are only ever interpreted, by `Program`."""

import math

import numpy as np

from plumbfit.design.basis import Basis
from plumbfit.design.curve.curve import Curve
from plumbfit.design.curve.expression import INPUT, UNKNOWN, WEIGHT, Program
from plumbfit.design.curve.linearity import NotLinear
from plumbfit.design.curve.rewriting import free_names
from plumbfit.errors import InputError
from plumbfit.io.limits import MAX_FORMULA, MAX_UNKNOWNS, check_curve_weights
from plumbfit.saving.netcdf import Json
from plumbfit.spec import Nonlinear, Problem, Unknown


def write_curve(curve: Curve) -> Json:
    """All but its `inputs`, which are a basis like any other."""
    return {
        "summands": list(curve.summands),
        "unknowns": list(curve.unknowns),
        "constants": dict(curve.constants),
        "reference": list(curve.reference or ()),
    }


def read_curve(saved: Json, inputs: Basis, weight_count: int) -> Curve:
    summands, unknowns = (tuple(map(str, saved[key])) for key in ("summands", "unknowns"))
    reference = tuple(map(float, saved["reference"]))
    check_curve_weights(max(weight_count, len(summands)))
    if len(unknowns) > MAX_UNKNOWNS or sum(map(len, summands)) > MAX_FORMULA:
        raise InputError("its curve is larger than the limit")
    if not (len(set(unknowns)) == len(unknowns) == len(reference) and np.isfinite(reference).all()):
        raise ValueError("each unknown needs a name of its own and a finite reference")
    constants = {name: float(value) for name, value in saved["constants"].items()}
    curve = Curve(summands, weight_count, unknowns, inputs, (), constants, reference)
    counts = {WEIGHT: weight_count, UNKNOWN: len(unknowns), INPUT: len(inputs)}
    symbols = {f"{kind}{k}" for kind, count in counts.items() for k in range(count)}
    try:
        Program(curve.trees)
        if strange := {name for tree in curve.trees for name in free_names(tree)} - symbols:
            raise InputError(f"its curve uses {min(strange)[:80]!r}, which stands for nothing")
        _ = curve.program
    except (SyntaxError, MemoryError, RecursionError):
        raise InputError("its curve cannot be read") from None
    except NotLinear:
        raise InputError("its curve is not linear in its weights") from None
    return curve


def require_matching_component(problem: Problem) -> None:
    """A curve, and only a curve, has a `Nonlinear` as its first component, which must suit it."""
    curve = problem.design.curve
    owners = [c for c in problem.components if isinstance(c, Nonlinear)]
    if owners != list(problem.components[:1] if curve else ()) or (curve and not owners):
        raise ValueError("a curve and its component come together")
    if curve is None:
        return
    owner, count = owners[0], len(curve.unknowns)
    if len(owner.priors) != count or not all(isinstance(p, Unknown) for p in owner.priors):
        raise ValueError("each unknown needs a hyperprior")
    ranges = owner.ranges
    if not np.isfinite([ranges.low, ranges.high]).all():
        raise ValueError("each unknown needs a range")
    exchanges = [pairs for chain in owner.swapped for pairs in chain]
    for group in ([k for part in parts for k in part] for parts in (owner.order, *exchanges)):
        if len(set(group)) < len(group) or not all(
            k in range(count) and type(k) is int for k in group
        ):
            raise ValueError("the order of the unknowns must name each at most once")
    if [len(chain) - 1 for chain in owner.order] != list(map(len, owner.swapped)) or not all(
        pairs and set(map(len, pairs)) == {2} for pairs in exchanges
    ):
        raise ValueError("each step of an order needs the pairs that change places")
    sizes = owner.width, owner.floor, -owner.log_ordered
    if not all(math.isfinite(size) and size > -1e-9 for size in sizes):
        raise ValueError("the sizes of the curve's prior must be finite and positive")
    if owner.anchors is not None and np.shape(owner.anchors)[1:] != (len(curve.inputs),):
        raise ValueError("the anchors must be rows of inputs")

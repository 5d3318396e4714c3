"""From a problem to labelled NUTS draws."""

import functools
import secrets
import warnings
from dataclasses import asdict
from numbers import Real
from pathlib import Path

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.compile import Mode

import plumbfit
from plumbfit.arrays import Array, check_count
from plumbfit.draws import MARK, WORKING, as_dataset
from plumbfit.errors import InputError
from plumbfit.models import forms
from plumbfit.models import pointwise as by_row
from plumbfit.models.families import flattened
from plumbfit.models.pilot import Pilot
from plumbfit.models.symbolic import using_pytensor
from plumbfit.parallel import single_threaded_blas
from plumbfit.sampler import nuts
from plumbfit.sampler.diagnostics import Diagnostics, SamplingWarning, diagnose
from plumbfit.sampler.target import Target
from plumbfit.spec import Problem

# Per-row groups are built unasked while each has at most this many numbers, which is 32 MB.
POINTWISE_CELLS = 4_000_000
_NOT_THE_CALLER = (
    *(str(Path(path).parent) for path in (__file__, plumbfit.__file__)),
    str(Path(functools.__file__).with_suffix("")),
)


def sample(
    problem: Problem,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    *,
    tune: int = 400,
    form: forms.Form = "fast",
    target_accept: float | None = None,
    progress: bool = True,
    pointwise: bool | None = None,
    model: pm.Model | None = None,
    warn: bool = True,
) -> xr.DataTree:
    """NUTS draws of the problem's PyMC model. `Fit.sample` describes the arguments."""
    problem = flattened(problem)
    if not isinstance(model, pm.Model | None):
        raise InputError(f"model= must be a PyMC model, not {type(model).__name__}.")
    is_plain = (
        forms.check_form(form) == "fast" and model is None and problem.sampled_because is None
    )
    settings = nuts.Settings(
        check_count("draws", draws),
        check_count("tune", tune),
        check_count("chains", chains),
        _check_target(target_accept, default=0.8 if is_plain else 0.9),
        _check_seed(seed),
        progress,
    )
    if pointwise is None:
        is_small = draws * chains * problem.summary.n <= POINTWISE_CELLS
        pointwise = model is None and problem.has_all_rows and is_small
    elif pointwise and model is None:
        problem.all_rows("pointwise=True")
    elif pointwise and model is not None and not model.observed_RVs:
        raise InputError("pointwise=True needs a model= with an observed variable.")

    with using_pytensor(), single_threaded_blas():
        pilot = Pilot.of(problem)
        own = functools.partial(forms.fast, pilot=pilot) if form == "fast" else forms.textbook
        target = Target.of(own(problem) if model is None else model, pilot)
        density = target.compile()
    positions, statistics = nuts.run(density, target.start, settings)

    with using_pytensor():
        if model is None:
            names = ("w", *problem.hyperparameters, *WORKING.values())
            tree = _own_tree(problem, target.evaluate(positions, names), settings.seed, pointwise)
        else:
            values = target.evaluate(positions, target.named)
            tree = _edited_tree(model, values, settings.seed, pointwise)
        diagnostics = _describe(tree, statistics, settings, form if model is None else "edited")
    if warn and diagnostics.complaint:
        warn_user(diagnostics.complaint)
    return tree


def warn_user(message: str) -> None:
    """A `SamplingWarning` that names the user's line, beyond plumbfit and `cached_property`."""
    warnings.warn(message, SamplingWarning, skip_file_prefixes=_NOT_THE_CALLER)


def _describe(
    tree: xr.DataTree, statistics: dict[str, np.ndarray], settings: nuts.Settings, form: str
) -> Diagnostics:
    """Add the sampler's statistics, its settings and the diagnostics to the tree."""
    tree["sample_stats"] = xr.Dataset(
        {name: (("chain", "draw"), values) for name, values in statistics.items()},
        {"chain": np.arange(settings.chains), "draw": np.arange(settings.draws)},
    )
    diagnostics = diagnose(tree)
    tree.attrs = {
        "form": form,
        "seed": settings.seed,
        "tune": settings.tune,
        "target_accept": settings.target_accept,
        **asdict(diagnostics),
    }
    tree["posterior"].attrs |= {"inference_library": "nutpie", **tree.attrs}
    return diagnostics


def _check_target(value: float | None, default: float) -> float:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"target_accept= must lie between 0 and 1, not {value!r}.")
    return default if value is None else float(value)


def _check_seed(seed: int | None) -> int:
    if seed is None:
        return secrets.randbits(32)
    if check_count("seed", seed, least=0) >= 2**63:
        raise InputError(f"seed= must be below 2**63, not {seed}.")
    return int(seed)


def _own_tree(
    problem: Problem, values: dict[str, Array], seed: int, pointwise: bool
) -> xr.DataTree:
    """The draws, named as in `plumbfit.draws`."""
    posterior = as_dataset(
        problem, {name: values[name] for name in ("w", *problem.hyperparameters)}
    )
    bases = {"w": problem.basis, "gamma": problem.design.noise_basis}
    working = {
        short: posterior[name].copy(
            data=values[short] if short in values else basis.working(values[name])
        )
        for name, short in WORKING.items()
        if (basis := bases[name])
    }
    groups = {"posterior": posterior}
    if working.keys() & values.keys():
        groups["working"] = xr.Dataset(working)
    if pointwise:
        groups |= by_row.groups(problem, posterior.assign(working), seed)
    return xr.DataTree.from_dict(groups)


def _edited_tree(
    model: pm.Model, values: dict[str, Array], seed: int, pointwise: bool
) -> xr.DataTree:
    """The variables of any model, under its own dims."""
    variables, coords = {}, {}
    for name, value in values.items():
        given = model.named_vars_to_dims.get(name) or [None] * (value.ndim - 2)
        dims = ("chain", "draw", *(dim or f"{name}_dim_{i}" for i, dim in enumerate(given)))
        variables[name] = (dims, value)
        for dim, length in zip(dims, value.shape, strict=True):
            labels = model.coords.get(dim)
            coords[dim] = np.arange(length) if labels is None else np.array(labels)
    posterior = xr.Dataset(variables, coords, {MARK: plumbfit.__version__})
    tree = xr.DataTree.from_dict({"posterior": posterior})
    if pointwise:
        # NumPy runs these graphs, so nothing depends on the state of PyTensor's cache.
        options = {"progressbar": False, "compile_kwargs": {"mode": Mode("py", "stabilize")}}
        pm.compute_log_likelihood(tree, model=model, **options)
        pm.sample_posterior_predictive(
            tree, model, random_seed=seed, extend_inferencedata=True, **options
        )
    return tree

"""From a problem to labelled NUTS draws."""

import functools
import secrets
import warnings
from dataclasses import asdict, replace
from importlib.metadata import version
from numbers import Real
from pathlib import Path
from types import ModuleType

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.compile import Mode

import plumbfit
from plumbfit.arrays import Array, check_count
from plumbfit.draws import MARK, as_dataset
from plumbfit.errors import InputError, SamplingWarning
from plumbfit.models import Form, check_form
from plumbfit.models.fast.coupled import CoupledPilot
from plumbfit.models.fast.curve_pilot import AnyPilot, CurvePilot, pilot_of
from plumbfit.models.fast.form import fast
from plumbfit.models.fast.graphs import using_pytensor
from plumbfit.models.textbook.form import textbook
from plumbfit.parallel import single_threaded_blas
from plumbfit.sampler import nuts
from plumbfit.sampler import pointwise as by_row
from plumbfit.sampler.diagnostics import Diagnostics, diagnose, import_arviz
from plumbfit.sampler.target import Target
from plumbfit.spec import Problem
from plumbfit.spec.tangent import why_no_gradient

# Per-row groups are built unasked while each has at most this many numbers, which is 32 MB.
POINTWISE_CELLS = 4_000_000
# The minor versions that `private` was tested with. With any other, sampling goes through `public`.
TESTED = {"nutpie": "0.16", "pymc": "6.5", "pytensor": "3.4"}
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
    form: Form = "fast",
    target_accept: float | None = None,
    progress: bool = True,
    pointwise: bool | None = None,
    model: pm.Model | None = None,
    warn: bool = True,
) -> xr.DataTree:
    """NUTS draws of the problem's PyMC model. `Fit.sample` describes the arguments."""
    if not isinstance(model, pm.Model | None):
        raise InputError(f"model= must be a PyMC model, not {type(model).__name__}.")
    curve = problem.design.curve
    is_plain = check_form(form) == "fast" and not (model or curve or problem.sampled_because)
    if model is None and (jumps := why_no_gradient(problem)):
        raise InputError(
            f"NUTS cannot sample this curve: {jumps}. Its posterior is exact, so take independent "
            "draws with fit.draw(). fit.verify(draws) can still check another sampler's."
        )
    settings = nuts.Settings(
        check_count("draws", draws),
        check_count("tune", tune),
        check_count("chains", chains),
        _check_target(target_accept, default=0.8 if is_plain else 0.9),
        _check_seed(seed),
        progress,
    )
    is_small = draws * chains * problem.summary.n <= POINTWISE_CELLS
    if pointwise is None:
        pointwise = model is None and problem.has_all_rows and is_small
    elif pointwise and model is None:
        problem.all_rows("pointwise=True")
    elif pointwise and model is not None and not model.observed_RVs:
        raise InputError("pointwise=True needs a model= with an observed variable.")

    with using_pytensor(), single_threaded_blas():
        pilot = pilot_of(problem)
        if model is not None:
            target = Target.of(model, pilot)
        else:
            own = fast(pilot) if form == "fast" else textbook(problem, reusable=True).model
            target = Target.of(own, pilot)
        route = _route()
    linear = pilot.linear if isinstance(pilot, CurvePilot) else pilot
    if target_accept is None and isinstance(linear, CoupledPilot) and linear.target_accept:
        settings = replace(settings, target_accept=linear.target_accept)
    positions, statistics = route.run(target, settings, meanwhile=import_arviz)

    with using_pytensor():
        if model is None:
            tree = _own_tree(pilot, target, positions, settings.seed, pointwise)
        else:
            # The curve has a number for each row and draw, as the per-row groups do.
            names = target.named.keys() - (
                () if pointwise or is_small else {"curve" if curve else "mu"}
            )
            tree = _edited_tree(model, target.evaluate(positions, names), settings.seed, pointwise)
        diagnostics = _describe(tree, statistics, settings, form if model is None else "edited")
    if warn and diagnostics.complaint:
        warn_user(diagnostics.complaint)
    return tree


def _route() -> ModuleType:
    """The module whose `run` makes the chains."""
    if _installed() == TESTED:
        from plumbfit.sampler import private

        return private
    from plumbfit.sampler import public

    return public


@functools.cache
def _installed() -> dict[str, str]:
    return {name: ".".join(version(name).split(".")[:2]) for name in TESTED}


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
    pilot: AnyPilot, target: Target, positions: Array, seed: int, pointwise: bool
) -> xr.DataTree:
    """The draws, named as in `plumbfit.draws`."""
    problem = pilot.problem
    names = ("w", *problem.hyperparameters)
    formulas = {"v": ("w", problem.basis)} | {
        p.working: (p.name, p.basis) for p in problem.parameters.values() if p.working and p.basis
    }
    latent = pilot.latent if isinstance(pilot, CoupledPilot) else {}
    values = target.evaluate(positions, (*names, *formulas, *latent))
    values.setdefault("w", positions[..., :0])  # A curve may have no weights.
    posterior = as_dataset(problem, {name: values[name] for name in names})
    groups, has_working = {"posterior": posterior}, bool(formulas.keys() & values.keys())
    for short, (name, basis) in formulas.items():
        values[short] = values[short] if short in values else basis.working(values[name])
    if has_working:
        groups["working"] = xr.Dataset(
            {
                short: posterior[name].copy(data=values[short])
                for short, (name, _) in formulas.items()
            }
        )
    if pointwise:
        groups |= by_row.groups(pilot, values, seed)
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

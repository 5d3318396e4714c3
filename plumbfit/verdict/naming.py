"""Find a model's unknowns among someone's variables, without guessing."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from plumbfit.arrays import Array, as_floats
from plumbfit.design.basis import Basis
from plumbfit.draws import as_dataset
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec import Parameter, Problem
from plumbfit.verdict.sample import ARITHMETIC, stored_precision, unrounded
from plumbfit.verdict.sources import RAGGED, Source, Variable, open_source
from plumbfit.verdict.twins import SORTED, in_order

if TYPE_CHECKING:
    import xarray as xr

type Names = Mapping[str, str | Sequence[str] | None]

# The attribute that says, a sentence to a line, which variables were used and which ignored.
READING = "reading"
# Elsewhere these are usually an intercept, a slope or other coefficients.
_AMBIGUOUS = ("alpha", "beta", "gamma")


def read_draws(problem: Problem, source: Any, names: Names | None = None) -> "xr.Dataset":
    """Anyone's draws, checked and named as in `plumbfit.draws`.

    Working weights are kept beside the named ones, if the draws have any that still give those.

    Args:
        source: A DataTree, Dataset or dict of (chain, draw, …) arrays, an array of `w`, an ArviZ
            NetCDF file, or CmdStan CSV files.
        names: From `w`, a term or a hyperparameter to the variable that holds it, an element such
            as `"b[0]"`, a list of those to join, or None to leave it out.
    """
    opened = open_source(source)
    finder = _Finder(opened, _oriented(names or {}, problem, opened))
    parameters, terms = problem.parameters, problem.basis.terms
    # The user's names for a curve's unknowns come first, as one may be `w` or `sigma`.
    found_first = {key: finder.unknown(parameters[key]) for key in problem.curve_keys}
    values = {"w": finder.weights(terms) if terms else np.empty((*(finder.shape or ()), 0))}
    precision = stored_precision(values["w"]) if terms else 1.0
    for name, (key, *_) in problem.hyperparameters.items():
        is_scalar = not parameters[key].basis
        found = (
            found_first[key] if key in found_first else finder.hyperparameter(name, parameters[key])
        )
        # CmdStan's sig_figs can leave a narrow posterior only a few distinct values.
        if found is not None and is_scalar and min(precision, stored_precision(found)) > 1e-5:
            found = unrounded(found, min(precision, stored_precision(found)))
            finder.too_coarse += [name] * (found is None)
        if found is not None:
            values[name] = found
    for p in parameters.values():
        if p.sd and p.sd in values and not p.is_known:
            values.setdefault(p.name, np.clip(values[p.sd], 1e-150, 1e150) ** -2.0)
        elif p.sd and p.name in values and not p.is_known:
            values[p.sd] = values[p.name] ** -0.5
    ordered = {name: values[name] for name in ("w", *problem.hyperparameters) if name in values}
    ordered |= finder.working("v", problem.basis, values["w"])
    ordered, is_sorted = in_order(problem, ordered)
    for p in parameters.values():
        if p.basis and p.working and p.name in values:
            ordered |= finder.working(p.working, p.basis, values[p.name])
    absent = [name for name in problem.hyperparameters if name not in values]
    account = finder.account(absent) + [SORTED] * is_sorted
    return as_dataset(problem, ordered).assign_attrs(
        {READING: "\n".join(account), "divergences": opened.divergences}
    )


def _oriented(names: Names, problem: Problem, source: Source) -> Names:
    """`names` keyed by plumbfit's names. Written the other way round, it can mean only that."""
    if not isinstance(names, Mapping):
        raise InputError(f"names= must be a dict such as {{'w': 'coefficients'}}, not {names!r}.")
    labels = (str(problem.parameters[key].label) for key in problem.curve_keys)
    ours = list(dict.fromkeys(["w", *problem.basis.terms, *labels, *problem.hyperparameters]))
    elements = _elements(source)

    def exists(theirs: object) -> bool:
        return (
            not isinstance(theirs, str)
            or theirs in source.variables
            or _spelt(theirs, source) in elements
        )

    if all(key in ours and exists(value) for key, value in names.items()):
        return names
    flipped = {value: key for key, value in names.items() if isinstance(value, str)}
    if len(flipped) == len(names) and all(k in ours and exists(v) for k, v in flipped.items()):
        return flipped
    for key in names:
        if key not in ours:
            raise InputError(
                f"names= has the key {key!r}, which is no unknown of this model."
                f"{suggestion(str(key), ours)} The keys can be {listing(ours)}."
            )
    return names


def _elements(source: Source) -> dict[str, tuple[str, int]]:
    """Each element of a vector, as `name[label]`, or `name[position]` if it has no labels."""
    return {
        f"{name}[{label}]": (name, k)
        for name, (values, labels, _) in source.variables.items()
        if values.ndim == 3
        for k, label in enumerate(labels or range(values.shape[2]))
    }


def _spelt(name: Any, source: Source) -> Any:
    """`W[1,2]` for `W[1, 2]` and for CmdStan's `W.1.2`."""
    if not isinstance(name, str) or name in source.variables:
        return name
    element = re.fullmatch(r"(\w+)(?:\.(\d+(?:\.\d+)*)|\[(\d+(?:, *\d+)+)\])", name)
    return f"{element[1]}[{re.sub(r'[.,] *', ',', element[2] or element[3])}]" if element else name


def _plain(term: object) -> str:
    """A term without what formula libraries differ in: spaces, and `T.` before a level."""
    return re.sub(r"\s", "", str(term)).replace("[T.", "[")


class _Finder:
    """Looks up variables, and keeps account of which were used for what."""

    def __init__(self, source: Source, names: Names) -> None:
        self.source, self.names, self.elements = source, names, _elements(source)
        self.used: set[str] = set()
        self.uses: list[str] = []
        self.too_coarse: list[str] = []
        self.shape: tuple[int, ...] | None = None

    def weights(self, terms: tuple[str, ...]) -> Array:
        vector = None if "w" in self.used else self.source.variables.get("w")
        by_name = self.names.keys() & set(terms)
        if "w" in self.names and ("w" not in terms or len(by_name) < len(terms)):
            return self._vector("w", self.names["w"] or (), terms)
        plain = {_plain(name): name for name in self.elements}
        plain |= {
            _plain(k): k
            for k, v in self.source.variables.items()
            if v.values.shape[2:] in ((), (1,))
        }
        theirs = {term: self.names.get(term) or plain.get(_plain(term)) for term in terms}
        absent = [term for term, name in theirs.items() if name is None]
        if vector is not None and not by_name and (absent or vector.values.ndim == 3):
            return self._vector("w", "w", terms)
        if absent:
            given = [name for name in _AMBIGUOUS[:2] if name in self.source.variables]
            caution = f" What {listing(given)} might mean is never guessed." if given else ""
            raise InputError(
                f"The draws have no variable 'w', and none for {listing(absent)}. They have "
                f"{listing(self.source.variables) or 'no variables'}.{caution} Say where the "
                f"weights are with names={{'w': …}} or names={{{absent[0]!r}: …}}."
            )
        return np.stack([self._scalar(term, theirs[term]) for term in terms], axis=-1)

    def unknown(self, parameter: Parameter) -> Array:
        """One of a curve's, of any sign, under its name in plumbfit's draws or the user's."""
        name, label = parameter.name, str(parameter.label)
        theirs = name if name in self.source.variables else label
        if not self.names.keys() & {name, label} and theirs not in self.source.variables:
            raise InputError(
                f"The draws have no variable for {label!r}. They have "
                f"{listing(self.source.variables) or 'no variables'}. Say where it is with "
                f"names={{{label!r}: …}}."
            )
        given = self.names.get(name, self.names.get(label, theirs))
        if given is None:
            raise InputError(f"The curve cannot be checked without draws of {label!r}.")
        if name not in self.names:  # Then this key is the unknown's, and not a hyperparameter's.
            self.names = {key: x for key, x in self.names.items() if key != label}
        return self._scalar(label, given)

    def hyperparameter(self, name: str, parameter: Parameter) -> Array | None:
        free = name in self.source.variables and name not in self.used
        plain = free and (self.source.ours or name not in _AMBIGUOUS or self._is_precision(name))
        theirs = self.names.get(name, name if plain else None)
        if theirs is None:
            return None
        labels = parameter.elements
        values = self._vector(name, theirs, labels) if labels else self._scalar(name, theirs)
        if not parameter.basis and (values <= 0).any():
            raise InputError(
                f"{name} must be positive, but {theirs!r} goes down to {values.min():g}. If that "
                f"is something else, leave it out with names={{{name!r}: None}}."
            )
        return values

    def working(self, name: str, basis: Basis, named: Array) -> dict[str, Array]:
        """Under their name, if they give `named` to within rounding: so they hide no edit."""
        if name not in self.source.variables:
            return {}
        v = self.source.variables[name].values
        if v.shape != named.shape or v.dtype != np.float64:
            return {}
        with np.errstate(all="ignore"):
            rounding = ARITHMETIC * np.abs(v) @ np.abs(basis.to_named).T
            if not (np.isfinite(v) & (np.abs(basis.named(v) - named) <= rounding)).all():
                return {}
        self.used.add(name)
        return {name: v}

    def account(self, absent: Sequence[str]) -> list[str]:
        """Sentences that say what was used and what ignored."""
        more = f" and {len(self.uses) - 12:,} more" if len(self.uses) > 12 else ""
        lines = [f"Used {', '.join(self.uses[:12])}{more}."]
        if ignored := [
            name
            for name in self.source.variables
            if name not in self.used and self.source.variables[name].values.shape[2:] != (0,)
        ]:
            lines[0] += f" Ignored {listing(ignored, 8)}."
        if absent and self.too_coarse:
            lines.append(f"Not checked, as the draws have too few digits: {', '.join(absent)}.")
        elif absent:
            lines.append(f"Not checked, as no draws were found: {', '.join(absent)}.")
        if doubtful := [name for name in absent if name in ignored and name not in self.names]:
            lines.append(
                f"The meaning of {listing(doubtful)} is never guessed: if it is the same as here, "
                f"say so with names={ {name: name for name in doubtful} }."
            )
        if "beta" in ignored and "sigma" in self.used and "beta" not in self.names:
            lines.append("'beta' is not sigma⁻² in these draws, so it was not checked.")
        if count := self.source.divergences:
            lines.append(f"The sampler reported {count:,} divergence{'s' * (count > 1)}.")
        return lines

    def _is_precision(self, name: str) -> bool:
        """Whether this is a `beta` that the draws themselves show to be sigma⁻²."""
        sigma, beta = (self.source.variables.get(key) for key in ("sigma", "beta"))
        if name != "beta" or sigma is None or beta is None or "sigma" not in self.used:
            return False
        if sigma.values.shape != beta.values.shape or beta.values.dtype.kind != "f":
            return False
        rtol = max(1e-4, 2 * stored_precision(sigma.values))
        return bool(np.allclose(np.sqrt(np.abs(beta.values)), 1 / sigma.values, rtol=rtol, atol=0))

    def _scalar(self, ours: str, theirs: Any) -> Array:
        values = self._fetch(theirs).values
        if values.shape[2:] not in ((), (1,)):
            raise InputError(f"{ours} is one number, but {theirs!r} has shape {values.shape}.")
        self._record(ours, [theirs])
        return values.reshape(values.shape[:2])

    def _vector(self, ours: str, theirs: str | Sequence[str], terms: tuple[str, ...]) -> Array:
        given = list(theirs) if isinstance(theirs, list | tuple) else [theirs]
        parts = [self._fetch(name) for name in given]
        width = sum(np.atleast_3d(part.values).shape[2] for part in parts)
        if width != len(terms) or any(part.values.ndim > 3 for part in parts):
            shapes = " and ".join(
                f"{n!r} has shape {p.values.shape}" for n, p in zip(given, parts, strict=True)
            )
            flat = [part.values.shape[1:] for part in parts] == [(len(terms),)]
            hint = " If it is a single chain, add an axis in front." * flat
            raise InputError(
                f"{ours} must have shape (chain, draw, {len(terms)}), for {listing(terms)}, but "
                f"{shapes or 'names= leaves it out'}.{hint}"
            )
        self._record(ours, given)
        if len(parts) > 1:
            return np.concatenate([_aligned(part, terms) for part in parts], axis=2)
        labels = parts[0].labels or ()
        unnamed = terms == tuple(f"w{j}" for j in range(width))
        known = {_plain(term) for term in terms}
        strange = [x for x in labels if isinstance(x, str) and _plain(x) not in known]
        if strange and not unnamed and ours not in self.names:
            raise InputError(
                f"{ours} has coordinates {listing(strange)} that are not among the terms, "
                f"{listing(terms)}. To take them in their order, give names={{{ours!r}: {ours!r}}}."
            )
        return _aligned(parts[0], terms)

    def _fetch(self, name: Any) -> Variable:
        variables, name = self.source.variables, _spelt(name, self.source)
        if not isinstance(name, str) or (name not in variables and name not in self.elements):
            hint = suggestion(str(name), [*variables, *self.elements])
            raise InputError(
                f"The draws have no variable {name!r}.{hint} They have {listing(variables)}."
            )
        whole, position = (name, None) if name in variables else self.elements[name]
        if variables[whole] is RAGGED:
            raise InputError(f"The chains of {name!r} differ in length or shape.")
        given, labels, is_matrix = variables[whole]
        if is_matrix and position is None and labels:
            raise InputError(
                f"{name!r} is a matrix, so name its elements, such as '{name}[{labels[0]}]'."
            )
        values = as_floats(
            given if position is None else given[..., position], f"The variable {name!r}"
        )
        if values.ndim < 2 or not values.size:
            raise InputError(
                f"{name!r} has shape {values.shape}, but draws have shape (chain, draw, …)."
            )
        self.shape = self.shape or values.shape[:2]
        if values.shape[:2] != self.shape:
            raise InputError(
                f"{name!r} has (chain, draw) = {values.shape[:2]}, but others have {self.shape}."
            )
        if not np.isfinite(values).all():
            at = np.argwhere(~np.isfinite(values))[0]
            what = "NaN" if np.isnan(values[tuple(at)]) else "infinite"
            raise InputError(f"{name!r} is {what} in chain {at[0]}, draw {at[1]}.")
        self.used.add(whole)
        return Variable(values, labels if position is None else None)

    def _record(self, ours: str, theirs: Sequence[object]) -> None:
        self.uses.append(repr(ours) if list(theirs) == [ours] else f"{listing(theirs)} as {ours}")


def _aligned(variable: Variable, terms: tuple[str, ...]) -> Array:
    """A vector in the order of the terms, where its coordinates are terms or numbers."""
    values, labels = np.atleast_3d(variable.values), variable.labels or ()
    place = {_plain(term): k for k, term in enumerate(terms)}
    if len(set(labels)) < len(labels):
        raise InputError(f"The coordinates of the draws repeat: {listing(labels)}.")
    if all(_plain(label) in place for label in labels):
        order = np.argsort([place[_plain(label)] for label in labels])
    elif all(isinstance(label, int) for label in labels):
        order = np.argsort(labels)
    else:
        return values
    return values if (np.diff(order) > 0).all() else values[..., order]

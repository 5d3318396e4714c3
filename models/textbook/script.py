"""Build a model by calls that are recorded, so that the same calls can be printed as a script."""

import dis
import functools
import inspect
import keyword
import operator
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.errors import InputError

_OPERATORS: dict[Any, str] = {
    operator.mul: "{} * {}",
    operator.pow: "{} ** {}",
    operator.getitem: "{}[{}]",
}
_IMPORTS = """from __future__ import annotations

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf"""
# What the imports provide, and the names of types, which only annotations use.
_NEEDLESS = ("np", "pm", "pt", "Any", "Array", "Tensor")
# The modules whose functions are imported and not copied.
_LIBRARIES = r"math|(numpy|scipy)\.[a-z]+"
_RESERVED = ("np", "pm", "pt", "partial", "inf", "equation")


class Written:
    """A function that has no source of its own, and writes one."""

    def define(self, printer: "Printer") -> str:
        """Add to the printer's `definitions`, and return the function's name there."""
        raise NotImplementedError


class Script:
    """A new model, and the calls that were made within it."""

    def __init__(self, coords: Mapping[str, Any]) -> None:
        self.coords, self.model = coords, pm.Model(coords=coords, model=None)
        self.calls: list[tuple[str | None, Any, Any, tuple[Any, ...], dict[str, Any]]] = []

    def let(self, name: str | None, function: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
        """`name = function(*args, **kw)`."""
        with self.model:
            value = function(*args, **kw)
        self.calls.append((name, value, function, args, kw))
        return value

    def text(self, start: Mapping[str, Any]) -> str:
        """The script. `start` has the initial value of each free variable."""
        printer, lines = Printer({id(self.model): "model"}), []
        for name, value, function, args, keywords in self.calls:
            call = printer.call(function, args, keywords, name or "array")
            if name:
                printer.names[id(value)] = printer.new_name(name)
            lines.append(f"    {printer.names[id(value)]} = {call}" if name else f"    {call}")
        block = "\n".join([f"with pm.Model(coords={self.coords!r}) as model:", *lines])
        starts = "\n".join(
            f"model.set_initval(model[{name!r}], np.array({value.tolist()!r}))"
            for name, value in start.items()
        )
        parts = [_IMPORTS, *printer.definitions.values(), "\n".join(printer.arrays), block, starts]
        return "\n\n\n".join(parts) + "\n"


class Printer:
    """Python for the values in calls, with the functions and arrays that it refers to."""

    def __init__(self, names: dict[int, str]) -> None:
        self.names = names
        self.definitions: dict[str, str] = {}
        self.arrays: list[str] = []
        self._meanings: dict[str, Any] = {}

    def new_name(self, wanted: str) -> str:
        name = re.sub(r"\W|^(?=\d)", "_", wanted)
        taken = (*self.names.values(), *self.definitions, *_RESERVED)
        while name in taken or keyword.iskeyword(name):
            name += "_"
        return name

    def call(self, function: Any, args: Any, keywords: Mapping[str, Any], hint: str) -> str:
        parts = [self.value(x, f"{hint}_values") for x in args]
        if function in _OPERATORS:
            return _OPERATORS[function].format(*parts)
        parts += [f"{name}={self.value(x, name)}" for name, x in keywords.items()]
        return f"{self.value(function, hint)}({', '.join(parts)})"

    def value(self, x: Any, hint: str) -> str:
        if isinstance(x, int | float | np.number):
            return repr(np.asarray(x).item())
        if id(x) in self.names:
            return self.names[id(x)]
        if isinstance(x, np.ndarray):
            name = self.names[id(x)] = self.new_name(hint)
            numbers = textwrap.fill(repr(x.tolist()), 96, break_on_hyphens=False)
            self.arrays.append(f"{name} = np.array(\n{textwrap.indent(numbers, '    ')}\n)")
            return name
        if isinstance(x, dict):
            return f"{{{', '.join(f'{k!r}: {self.value(v, k)}' for k, v in x.items())}}}"
        if isinstance(x, list):
            return f"[{', '.join(self.value(each, hint) for each in x)}]"
        if isinstance(x, Written):
            return x.define(self)
        if isinstance(x, partial):
            return self.call(partial, (x.func, *x.args), x.keywords, hint)
        if callable(x):
            return self.function(x)
        if isinstance(x, str | tuple | None):
            return repr(x)
        raise InputError(f"fit.source() cannot write {hint}, a {type(x).__name__}, as Python.")

    def function(self, function: Any) -> str:
        """Its name. Unless it is a library's, its source is copied, with what that refers to."""
        for prefix, module in (("pm.", pm), ("pt.", pt), ("np.", np), ("", functools)):
            if names := [name for name, x in vars(module).items() if x is function]:
                return prefix + names[0]
        name = str(getattr(function, "__name__", function))
        if self._is_defined(name, function):
            return name
        for home in [key for key in sys.modules if re.fullmatch(_LIBRARIES, key)]:
            if vars(sys.modules[home]).get(name) is function:
                self.definitions[name] = f"from {home} import {name}"
                return name
        if not (inspect.isfunction(function) and name == function.__qualname__ != "<lambda>"):
            raise InputError(f"fit.source() cannot copy {name}: define it at the top of a file.")
        try:
            self.definitions[name] = inspect.getsource(function).rstrip()
        except OSError:
            raise InputError(f"fit.source() cannot copy {name}: define it in a file.") from None
        for used in _names_in(function.__code__):
            if used in function.__globals__ and used not in _NEEDLESS:
                self.define(used, function.__globals__[used])
        return name

    def define(self, name: str, value: Any) -> None:
        if getattr(value, "__name__", None) == name and callable(value):
            text = self.function(value)
        elif self._is_defined(name, value):
            return
        elif isinstance(value, ModuleType):
            self.definitions[name], text = f"import {value.__name__} as {name}", name
        else:
            text = self.value(value, name)
        if text != name:
            self.definitions[name] = f"{name} = {text}"

    def _is_defined(self, name: str, value: Any) -> bool:
        """Copied code refers to things by name, so no name may have two meanings."""
        is_known = name in self._meanings
        is_taken = not is_known and name in (*self.names.values(), "equation")
        if self._meanings.setdefault(name, value) is not value or is_taken:
            raise InputError(f"fit.source() has another use for the name {name}: rename yours.")
        return is_known


def _names_in(code: CodeType) -> Iterator[str]:
    """The global names that the code reads, in its inner functions too."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)

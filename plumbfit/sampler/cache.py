"""Numba's C functions, kept on disk from one process to the next.

Numba's own cache trusts its files: a truncated one raises an error for ever, and a damaged one is
run as machine code. It also writes beside the source, which may be read-only. Here each function is
one file under PyTensor's `base_compiledir`, and a file that fails its checksum is compiled afresh.
"""

import hashlib
import pickle
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba
import numpy as np
import pymc as pm
import pytensor
import scipy
from numba.core import serialize
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from plumbfit.atomic import write_bytes
from plumbfit.errors import InputError

# Everything of ours that is compiled, or that says how, is in this folder.
_OWN_CODE = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
# The beginnings of the names of PyTensor's flags that bear on the code that it writes.
_FLAGS = ("optimizer_", "optdb__", "cast_policy", "numba__fastmath", "tensor__", "on_shape_error")
_NUMBA_OPTIONS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML")

_in_memory: dict[str, "CFunction"] = {}


@dataclass(frozen=True, eq=False)
class CFunction:
    """Machine code, which stays at its `address` for as long as this is kept."""

    result: CompileResult
    address: int

    @classmethod
    def of(cls, result: CompileResult) -> Self:
        name = result.fndesc.llvm_cfunc_wrapper_name
        return cls(result, result.library.get_pointer_to_function(name))


def c_function(signature: Any, define: Callable[[], Any], key: str | None) -> CFunction:
    """The Python function that `define` returns, compiled by Numba.

    Args:
        define: Called only if the function has to be compiled.
        key: Tells this function from every other. With None, it is compiled every time.
    """
    with global_compiler_lock:
        if key is None:
            return _compile(signature, define)
        config = pytensor.config
        flags = [(name, getattr(config, name)) for name in dir(config) if name.startswith(_FLAGS)]
        name = hashlib.sha256(repr((key, _environment(), flags)).encode()).hexdigest()
        if name not in _in_memory:
            # `pytensor-cache clear` empties this folder.
            path = config.base_compiledir / "numba" / f"plumbfit-{name}.nbc"
            function = _load(path) if config.numba__cache else None
            if function is None:
                function = _compile(signature, define)
                if config.numba__cache:
                    _save(function.result, path)
            _in_memory[name] = function
        return _in_memory[name]


@cache
def _environment() -> str:
    """A digest of all that can change compiled code, and is fixed for the life of a process."""
    versions = [x.__version__ for x in (numba, np, pm, pytensor, scipy)]
    processor = cpu_target.target_context.codegen().magic_tuple()
    options = [getattr(numba.config, name) for name in _NUMBA_OPTIONS]
    found = (sys.version, versions, processor, options, _OWN_CODE)
    return hashlib.sha256(repr(found).encode()).hexdigest()


def _compile(signature: Any, define: Callable[[], Any]) -> CFunction:
    # PyTensor would take each operation from Numba's cache, whose files nothing checks.
    with pytensor.config.change_flags(numba__cache=False), warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        warnings.filterwarnings("ignore", "Numba will use object mode to run BlackBox")
        function: Any = CFunc(define(), (signature.args, signature.return_type), {}, {})
        return CFunction.of(function._compile_uncached())


def _load(path: Path) -> CFunction | None:
    """None unless the file is there and whole."""
    try:
        contents = path.read_bytes()
    except OSError:
        return None
    if contents[:32] != _checksum(path, contents[32:]):
        return None
    context = cpu_target.target_context
    context.refresh()
    return CFunction.of(CompileResult._rebuild(context, *pickle.loads(contents[32:])))


def _save(result: CompileResult, path: Path) -> None:
    """Code that holds addresses in this process cannot be kept. A full disk only costs time."""
    if not (result.library.has_dynamic_globals or result.lifted):
        code = serialize.dumps(result._reduce())
        with suppress(InputError):
            write_bytes(path, _checksum(path, code) + code)


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()

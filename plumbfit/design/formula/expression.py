"""One factor of a formula as Python code: the names that it mentions, and its value."""

import ast
import builtins
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from types import CodeType
from typing import Any, Literal

import numpy as np
from formulaic.transforms import TRANSFORMS

from plumbfit.design.formula.categories import CATEGORIES
from plumbfit.design.formula.transforms import BASES
from plumbfit.design.formula.truths import CONVERSIONS, Converting

# What every formula can use. The caller cannot replace these.
PROVIDED: Mapping[str, Any] = {**TRANSFORMS, **BASES, **CATEGORIES}

_MATHS = "sqrt cbrt log1p expm1 sin cos tan arcsin arccos arctan sinh cosh tanh floor ceil sign"
MATHS: Mapping[str, np.ufunc] = {name: getattr(np, name) for name in _MATHS.split()}
# Unlike those provided, these give way to the caller's functions of the same name.
BUILT_IN: Mapping[str, Any] = {**vars(builtins), **MATHS}

# How a name is used, which decides what it may mean:
#   column    a term, or the first argument of a provided function; it must be a column
#   category  the first argument of C() or hashed(); it must be a column, and is taken as labels
#   value     an operand; a column if there is one, or else the caller's number
#   option    any later argument; as for a value, or the caller's list
#   function  the name is called
type Role = Literal["column", "category", "value", "option", "function"]

# Text in quotes, which stays as it is, or a name between backticks.
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")


class _Unquoting(ast.NodeTransformer):
    """Make a plain name of Q("a b")."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)


@lru_cache(maxsize=1024)
def tree(text: str) -> ast.expr:
    """The syntax tree, in which a column is a name however it was quoted."""
    python = _QUOTED.sub(lambda found: found[1] or f" Q({found[2]!r})", text)
    node: ast.expr = _Unquoting().visit(ast.parse(python.strip(), mode="eval").body)
    return node


def function_name(node: ast.AST) -> str | None:
    """`f`, if the node is a call `f(…)`."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def calls(code: ast.expr | None) -> list[tuple[str, ast.Call]]:
    """Every call of a function by its plain name, with that name; the outermost first."""
    found = [node for node in ast.walk(code) if isinstance(node, ast.Call)] if code else []
    return [(name, call) for call in found if (name := function_name(call))]


def names(node: ast.AST, role: Role = "value") -> Iterator[tuple[str, Role]]:
    """Each free name in the code, with the part that it plays."""
    match node:
        case ast.Name(name):
            yield name, role
        case ast.Call(function, arguments, keywords):
            called = function_name(node)
            yield from names(function, "function" if called else "value")
            for position, argument in enumerate([*arguments, *keywords]):
                yield from names(argument, _role(called, position, argument, role))
        case ast.Lambda() | ast.ListComp() | ast.GeneratorExp():
            inner = list(ast.walk(node))
            bound = {n.arg for n in inner if isinstance(n, ast.arg)}
            bound |= {n.id for n in inner if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
            for child in ast.iter_child_nodes(node):
                yield from (found for found in names(child, "option") if found[0] not in bound)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from names(child, role)


def _role(called: str | None, position: int, argument: ast.AST, outer: Role) -> Role:
    if position or outer == "option" or isinstance(argument, ast.keyword):
        return "option"
    if called in PROVIDED and isinstance(argument, ast.Name):
        return "category" if called in CATEGORIES else "column"
    return "value"


class _Routing(ast.NodeTransformer):
    """Turn `f(x)` into `__call__("f(x)", "f", x)`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        text, name = ast.unparse(node), function_name(node)
        self.generic_visit(node)
        if name is None:
            return node
        arguments = [ast.Constant(text), ast.Constant(name), *node.args]
        return ast.Call(ast.Name("__call__", ast.Load()), arguments, node.keywords)


@lru_cache(maxsize=1024)
def _compiled(node: ast.expr, counts_truths: bool) -> tuple[CodeType, frozenset[str]]:
    code = _Routing().visit(deepcopy(node))
    code = Converting().visit(code) if counts_truths else code
    routed = ast.fix_missing_locations(ast.Expression(code))
    used = frozenset(name for name, role in names(node) if role != "function")
    return compile(routed, "<formula>", "eval"), used


def value(
    code: ast.expr, scopes: Sequence[Any], call: Callable[..., Any], counts_truths: bool
) -> Any:
    """Evaluate the code, with each name from the first of `scopes` that has it.

    Functions are looked up apart, so that no column hides one: `f(x)` is `call("f(x)", "f", x)`.
    """
    compiled, used = _compiled(code, counts_truths)
    homes = (PROVIDED, *reversed(scopes))
    known = {name: home[name] for home in homes for name in used if name in home}
    return eval(compiled, {**known, **CONVERSIONS, "__call__": call})

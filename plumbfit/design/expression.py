"""One factor of a formula as Python code: the names that it mentions, and its value."""

import ast
import builtins
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import lru_cache
from types import CodeType
from typing import Any, Literal

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names

from plumbfit.design.bases import BASES
from plumbfit.design.categories import CATEGORIES
from plumbfit.design.truths import CONVERSIONS, Converting

PROVIDED: Mapping[str, Any] = {**TRANSFORMS, **BASES, **CATEGORIES}

_MATHS = "sqrt cbrt log1p expm1 sin cos tan arcsin arccos arctan sinh cosh tanh floor ceil sign"
MATHS: Mapping[str, np.ufunc] = {name: getattr(np, name) for name in _MATHS.split()}
# Unlike those provided, these give way to the caller's functions of the same name.
BUILT_IN: Mapping[str, Any] = {**vars(builtins), **MATHS}

# column: must be one. category: likewise, and holds labels. value: a column if there is one, or
# else the caller's number. option: likewise, or the caller's list. function: is called.
type Role = Literal["column", "category", "value", "option", "function"]
type Caller = Callable[..., Any]


class _Spelling(ast.NodeTransformer):
    """Make a plain name of `a b` and of Q("a b")."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self.aliases = aliases

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self.aliases.get(node.id, node.id), node.ctx)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)


@lru_cache(maxsize=1024)
def tree(text: str) -> ast.expr:
    """The syntax tree, in which a column is a name however it was quoted."""
    aliases: dict[str, str] = {}
    code = ast.parse(sanitize_variable_names(text, {}, aliases), mode="eval").body
    node: ast.expr = _Spelling(aliases).visit(code)
    return node


def function_name(node: ast.AST) -> str | None:
    """`f`, if the node is a call `f(…)`."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def calls(text: str) -> list[ast.Call]:
    """Every call of a function by its plain name, the outermost first."""
    return [n for n in ast.walk(tree(text)) if isinstance(n, ast.Call) and function_name(n)]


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
    node: ast.expr,
    columns: Mapping[str, pd.Series],
    scope: Mapping[str, Any],
    call: Caller,
    counts_truths: bool = True,
) -> Any:
    """Evaluate the code. Each `f(…)` in it goes through `call(text, f, …)`."""
    code, used = _compiled(node, counts_truths)

    def route(text: str, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        function = PROVIDED.get(name) or scope.get(name) or BUILT_IN[name]
        return call(text, function, *arguments, **keywords)

    known = {
        name: home[name] for home in (PROVIDED, columns, scope) for name in used if name in home
    }
    return eval(code, {**known, **CONVERSIONS, "__call__": route})


@lru_cache(maxsize=1024)
def spelling(text: str) -> str:
    """The text by which `value` names the code, if it is a call."""
    return ast.unparse(tree(text))

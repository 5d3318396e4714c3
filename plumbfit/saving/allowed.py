"""What a formula from a file may hold. A formula is Python code, so this is an allow-list.

The check reads the very syntax trees that would be run. A `~` is refused before the formula is
parsed, since formulaic's parser evaluates some of the calls that stand to the left of one.
"""

import ast
from dataclasses import dataclass

import numpy as np
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize

from plumbfit.design.formula import expression
from plumbfit.design.formula.side import Side
from plumbfit.errors import InputError

_UFUNCS = """
    abs absolute sign negative reciprocal square sqrt cbrt power exp exp2 expm1 log log2 log10 log1p
    logaddexp sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh
    deg2rad rad2deg radians degrees floor ceil rint trunc mod minimum maximum heaviside
"""
_CONTRASTS = ("treatment", "SAS", "sum", "helmert", "diff", "poly")

# Functions of one row at a time, with the most arguments of each: one more would be `out`.
ELEMENTWISE = {
    **{f"np.{name}": getattr(np, name).nin for name in _UFUNCS.split()},
    **{"np.where": 3, "np.clip": 3, "np.round": 2, "np.sinc": 1},
    **dict.fromkeys(("I", "abs", "log", "log2", "log10", "exp", "exp2", "exp10"), 1),
    **dict.fromkeys(expression.MATHS, 1),
}
BASES = {"powers", "fourier", "rbf", "sigmoids", "bs", "cr", "cs", "cc", "poly"}
CODINGS = {"Treatment", "Sum", "Helmert", "Diff", "Poly", *(f"contr.{c}" for c in _CONTRASTS)}
FUNCTIONS = {"center", "scale", "standardize", "C", *BASES, *CODINGS}
CONSTANTS = {"np.pi", "np.e", "np.inf", *CODINGS}

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_LARGEST_EXPONENT = 400


def check_formula(side: Side) -> None:
    """Raise `InputError` unless this is arithmetic on the side's own columns and constants."""
    try:
        if any(t.kind is t.Kind.OPERATOR and "~" in t.token for t in tokenize(side.text)):
            raise SyntaxError
        trees = [code for code in side.factors.values() if code]
    except (FormulaicError, InputError, SyntaxError, IndexError, RecursionError):
        raise InputError(f"its formula {side.text!r} cannot be read") from None
    for code in trees:
        _Checker(side).check(code)


@dataclass(frozen=True)
class _Checker:
    side: Side

    def check(self, node: ast.expr) -> None:
        parts = self._parts(node)
        if parts is None:
            shown = ast.unparse(node.func if isinstance(node, ast.Call) else node)
            raise InputError(f"its formula uses {shown!r} in a way that a saved formula may not")
        for part in parts:
            self.check(part)

    def _parts(self, node: ast.expr) -> list[ast.expr] | None:
        """The expressions inside an allowed node, or None if it is not allowed."""
        match node:
            case ast.Constant(value=None | int() | float() | str()):
                return []
            case ast.Name(id=name) if self._is_own(name):
                return []
            case ast.Name() | ast.Attribute() if self._provided(node) in CONSTANTS:
                return []
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return items
            case ast.UnaryOp(operand=operand):
                return [operand]
            case ast.Compare(left, ops, others) if all(isinstance(op, _COMPARISONS) for op in ops):
                return [left, *others]
            case ast.BinOp(left, _, right) if self._is_arithmetic(node):
                return [left, right]
            case ast.Call(_, arguments, keywords) if self._is_allowed_call(node):
                return [*arguments, *(keyword.value for keyword in keywords)]
        return None

    def _is_own(self, name: str) -> bool:
        return name in self.side.variables or name in self.side.scope

    def _provided(self, node: ast.expr) -> str | None:
        """`f` or `module.f`, unless a column or a constant hides the module."""
        match node:
            case ast.Name(id=name) if name.isidentifier():
                return name
            case ast.Attribute(ast.Name(id=module), name) if not self._is_own(module):
                return f"{module}.{name}"
        return None

    def _is_allowed_call(self, call: ast.Call) -> bool:
        name = self._provided(call.func)
        if name in ELEMENTWISE:
            return len(call.args) <= ELEMENTWISE[name] and not call.keywords
        return name in FUNCTIONS and all(k.arg and k.arg[0] != "_" for k in call.keywords)

    def _is_arithmetic(self, node: ast.BinOp) -> bool:
        """On numbers, and of a size that returns: not `"a" * 10**12`, nor `9**9**9`."""
        if any(map(self._is_sequence, (node.left, node.right))):
            return False
        if not isinstance(node.op, ast.Pow):
            return isinstance(node.op, _ARITHMETIC)
        inner = [*ast.walk(node.left), *ast.walk(node.right)]
        if any(isinstance(n, ast.Name) and n.id in self.side.variables for n in inner):
            return True
        size = self._constant(getattr(node.right, "operand", node.right))
        nested = any(isinstance(n, ast.Pow) for n in inner)
        return isinstance(size, int | float) and size <= _LARGEST_EXPONENT and not nested

    def _is_sequence(self, node: ast.expr) -> bool:
        return isinstance(node, ast.List | ast.Tuple) or isinstance(
            self._constant(node), str | list
        )

    def _constant(self, node: ast.expr) -> object:
        if isinstance(node, ast.Name):
            return self.side.scope.get(node.id)
        return node.value if isinstance(node, ast.Constant) else None

"""Options' values, such as `Gamma(2, 1)` and `Normal(0, sd=10)`. They are parsed, never run."""

import ast
import math
import re
from contextlib import suppress
from dataclasses import fields
from typing import Any

import click

import plumbfit as pf
from plumbfit.errors import InputError, listing, suggestion

_MOST_POINTS = 1000


def precision(text: str) -> Any:
    """A number or a hyperprior."""
    with suppress(ValueError):
        return float(text)
    name, known = text.partition("(")[0].strip(), _hyperpriors()
    if name not in known:
        raise InputError(
            f"{text!r} is neither a number nor a hyperprior such as 'Gamma(2, 1)'."
            f"{suggestion(name, known)} The hyperpriors are {listing(known)}."
        )
    return _distribution(text)


def sigma(text: str) -> Any:
    """A number, a hyperprior, or else a column or an expression."""
    name, bracket, _ = text.partition("(")
    return _distribution(text) if bracket and name.strip() in _hyperpriors() else error_bars(text)


def error_bars(text: str) -> float | str:
    """A number, or else the name of a column. In backticks it is always a name."""
    with suppress(ValueError):
        return float(text)
    return text[1:-1] if re.fullmatch("`[^`]*`", text) else text


def x_sigma(text: str) -> dict[str, float | str]:
    """`x=sx`: a predictor, and its error bars."""
    name, value = pair(text)
    return {name: error_bars(value)}


def unknown(text: str) -> tuple[str, Any]:
    """`tau=0.1:10`: a name and its range, its hyperprior, or the number at which it is fixed."""
    name, value = pair(text)
    name = name.strip("`")
    with suppress(ValueError):
        match [float(part) for part in value.split(":")]:
            case [fixed]:
                return name, fixed
            case [low, high]:
                return name, (low, high)
    if re.match(r"\w+\s*\(", value):
        return name, _distribution(value) if value.startswith("Normal") else precision(value)
    raise InputError(
        f"{text!r} must give a range such as {name}=0.1:10, a hyperprior such as "
        f"{name}='LogUniform(1, 100)', or one number."
    )


def prior(text: str) -> Any:
    """A `Normal`, or else the name of a prior."""
    return _distribution(text) if text.lstrip().startswith("Normal") else text


def keywords(text: str) -> tuple[str, dict[str, Any]]:
    """`prior=shrink, nu=4`, and the keywords that it gives. A bare word is text."""
    call = _call(f"_({text})", text, "prior=shrink, nu=4")
    if call.args:
        raise InputError(f"{text!r} must be keywords, such as 'prior=shrink, nu=4'.")
    return text, {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}


def pair(text: str) -> tuple[str, str]:
    """`NAME=VALUE`."""
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise InputError(f"{text!r} must be written NAME=VALUE.")
    return name.strip(), value.strip()


def numbers(text: str) -> list[int | float]:
    """`1,2,5`; or `0:9`, the whole numbers with both ends included."""
    with suppress(ValueError):
        if ":" not in text:
            return [int(x) if x.strip().isdecimal() else float(x) for x in text.split(",")]
        first, last = map(int, text.split(":"))
        if 0 <= last - first < _MOST_POINTS:
            return list(range(first, last + 1))
    raise InputError(
        f"{text!r} must be a list such as 1,2,5 or a range such as 0:9, of up to {_MOST_POINTS:,}."
    )


def penalties(text: str) -> list[int | float]:
    """As `numbers`, or none for `auto`."""
    return [] if text == "auto" else numbers(text)


def loss(text: str) -> str | tuple[float, float]:
    """`squared`, `absolute`, or the costs `UNDER:OVER`."""
    if text in ("squared", "absolute"):
        return text
    with suppress(ValueError):
        under, over = map(float, text.split(":"))
        return under, over
    raise InputError(f"{text!r} must be 'squared', 'absolute' or two costs, such as 3:1.")


def real(text: str) -> float:
    """A finite number. An unknown option lands here, as readings may begin with a minus."""
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    if text.startswith("--"):
        raise click.NoSuchOption(text)
    raise InputError(f"{text!r} is not a finite number.")


def _hyperpriors() -> dict[str, Any]:
    from plumbfit.spec import Hyperprior

    return {kind.__name__: kind for kind in Hyperprior.__subclasses__()}


def _call(code: str, text: str, example: str) -> ast.Call:
    with suppress(SyntaxError, ValueError, RecursionError):
        if isinstance(node := ast.parse(code.strip(), mode="eval").body, ast.Call):
            return node
    raise InputError(f"Cannot read {text!r}. Write it like {example!r}.")


def _distribution(text: str) -> Any:
    example = "Normal(0, sd=10)" if text.startswith("Normal(") else "Gamma(2, 1)"
    return _value(_call(text, text, example))


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=int() | float() | str() as constant):
            return constant
        case ast.Name(id=word):
            return math.inf if word == "inf" else word
        case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as size)):
            return -size
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys, items):
            return {str(_value(key)): _value(item) for key, item in zip(keys, items, strict=True)}
        case ast.Call(ast.Name(id=name), args, named) if name in (*_hyperpriors(), "Normal"):
            return _built(name, map(_value, args), {str(k.arg): _value(k.value) for k in named})
    raise InputError(
        f"{ast.unparse(node) if node else '**'!r} is not a plain number, list or name."
    )


def _built(name: str, arguments: Any, named: dict[str, Any]) -> Any:
    kind = pf.Normal if name == "Normal" else _hyperpriors()[name]
    try:
        return kind(*arguments, **named)
    except (TypeError, OverflowError):
        usage = ", ".join(f"{f.name}=…" if f.kw_only else f.name for f in fields(kind))
        raise InputError(f"{name} is written {name}({usage}).") from None

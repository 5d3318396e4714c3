"""What all commands share: `--json`, a clean standard output, and files checked in advance."""

import os
import shlex
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

from plumbfit.cli.output import Answer
from plumbfit.errors import InputError

SOURCE = click.Path(allow_dash=True, readable=False)
TARGET = click.Path(dir_okay=False, readable=False)


class Arguments(SimpleNamespace):
    """The value of each of a command's parameters, by its name; None if it was not given.

    `command_line` is the command as it can be shown to others, with no folders in its files' names.
    """

    def given(self, *options: click.Option) -> dict[str, Any]:
        """Those of these options that the user gave, so that every default is the library's."""
        values = {str(option.name): vars(self).get(str(option.name)) for option in options}
        return {name: value for name, value in values.items() if value not in (None, ())}


class Command(click.Command):
    """Parameters of type `SOURCE` are files that it reads, and of type `TARGET` that it writes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Answer:
        sources, targets = _paths(ctx, SOURCE), _paths(ctx, TARGET)
        _check_targets(targets, sources)
        words = (_without_folder(word, sources + targets) for word in ctx.obj)
        line = shlex.join(["plumbfit", str(ctx.info_name), *words])
        assert self.callback is not None
        with redirect_stdout(sys.stderr):
            answer: Answer = self.callback(Arguments(**ctx.params, command_line=line))
        answer.as_json = ctx.params["json"]
        if targets:
            answer.add("written", targets, *(f"Wrote {path}" for path in targets))
        return answer


def command(*params: click.Parameter, **more: Any) -> Callable[[Callable[..., Answer]], Command]:
    """Make a command of a function that takes `Arguments` and returns an `Answer`."""
    as_json = flag("--json", "Print one JSON object and nothing else.")
    return click.command(cls=Command, params=[*params, as_json], **more)


def option(
    name: str, kind: Any, text: str, metavar: str | None = None, **more: Any
) -> click.Option:
    """`kind` is a click type, or a function that parses the value."""
    return click.Option([name], type=kind, help=text, metavar=metavar, **more)


def flag(name: str, text: str) -> click.Option:
    return click.Option([name], is_flag=True, help=text)


def _without_folder(word: str, paths: list[str]) -> str:
    name, _, value = word.partition("=")
    if value in paths:
        return f"{name}={Path(value).name}"
    return Path(word).name if word in paths else word


def _paths(ctx: click.Context, kind: click.Path) -> list[str]:
    values = (ctx.params[str(p.name)] for p in ctx.command.params if p.type is kind)
    paths = (value if isinstance(value, tuple) else [value] for value in values)
    return [path for some in paths for path in some if path is not None]


def _check_targets(targets: list[str], sources: list[str]) -> None:
    """Before any long work, so that none is lost to a slip in a name."""
    paths = [Path(os.path.realpath(os.path.expanduser(name))) for name in targets]
    for name, path in zip(targets, paths, strict=True):
        if name == "-" or (os.path.exists(path) and not path.is_file()):
            reason = "it is not an ordinary file"
        elif not os.path.isdir(path.parent):
            reason = "its folder does not exist"
        elif not all(os.access(p, os.W_OK) for p in (path.parent, path) if os.path.exists(p)):
            reason = "there is no permission"
        elif paths.count(path) > 1:
            reason = "two options name it"
        elif any(_is_same_file(path, source) for source in sources):
            reason = "it is an input of this command"
        else:
            continue
        raise InputError(f"Cannot write {name}: {reason}.")


def _is_same_file(target: Path, source: str) -> bool:
    try:
        read = os.fstat(0) if source == "-" else os.stat(os.path.expanduser(source))
        return os.path.samestat(target.stat(), read)
    except OSError:
        return False

"""What all commands share: `--json`, a clean standard output, and files checked in advance."""

import os
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from plumbfit.cli.output import Answer
from plumbfit.errors import InputError

SOURCE = click.Path(allow_dash=True, readable=False)
TARGET = click.Path(dir_okay=False, readable=False)


class Command(click.Command):
    """A command whose function returns an `Answer`.

    Parameters of type `SOURCE` are files that it reads, and of type `TARGET` files that it writes.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        text = "Print one JSON object and nothing else."
        self.params.append(click.Option(["--json"], is_flag=True, help=text))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Answer:
        as_json, targets = ctx.params.pop("json"), _paths(ctx, TARGET)
        _check_targets(targets, _paths(ctx, SOURCE))
        with redirect_stdout(sys.stderr):
            answer: Answer = super().invoke(ctx)
        answer.as_json = as_json
        if targets:
            answer.add("written", targets, *(f"Wrote {path}" for path in targets))
        return answer


def command_line() -> str:
    """The command that is running, to be shown to others: files are named without their folders."""
    ctx = click.get_current_context()
    names = {path: Path(path).name for path in _paths(ctx, SOURCE) + _paths(ctx, TARGET)}

    def shortened(word: str) -> str:
        option, _, value = word.partition("=")
        return f"{option}={names[value]}" if value in names else names.get(word, word)

    return shlex.join(["plumbfit", str(ctx.info_name), *map(shortened, ctx.obj)])


def _paths(ctx: click.Context, kind: click.Path) -> list[str]:
    values = [ctx.params[str(p.name)] for p in ctx.command.params if p.type is kind]
    return [
        path
        for value in values
        if value is not None
        for path in ([value] if isinstance(value, str) else value)
    ]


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

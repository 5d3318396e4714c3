"""The `plumbfit` program, and how it ends."""

import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence

import click

from plumbfit import __version__
from plumbfit.cli.choosing import compare
from plumbfit.cli.fitting import fit, update
from plumbfit.cli.output import Answer, Status, tell
from plumbfit.cli.predicting import invert, predict
from plumbfit.cli.verifying import demo, verify
from plumbfit.errors import InputError

_KEYWORD = re.compile(
    r"""(?<!\w)'[^']*'  # quoted text is the user's own
    | (?<!\S)(?P<name>\w+)=
      (\{(?P<items>'[^']*':\ [^{}]*)\} | (?P<value>True|False|(?=[\w'"(-])))?""",
    re.VERBOSE,
)
_ITEM = re.compile(r"'([^']*)': '?([^',]*)")


@click.group(
    commands=[demo, fit, verify, compare, predict, invert, update],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done or pass, 1 fail, 2 bad input, 3 inconclusive.",
)
@click.version_option(__version__, message="plumbfit %(version)s")
def program() -> None:
    """Bayesian curve fitting where every PyMC model has an exact twin.

    \b
    plumbfit fit data.csv "y ~ powers(x, 3)" --sigma err --save fit.nc
    plumbfit predict fit.nc new.csv
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    click's own `main` is not used: it gives Ctrl-C and a closed pipe the status that means "fail".
    """
    if arguments is None:
        # Most of a command's time goes into imports, whose objects are never garbage.
        gc.set_threshold(200_000)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            return _run(list(sys.argv[1:] if arguments is None else arguments))
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show(text := io.StringIO())
        tell(text.getvalue().rstrip())
        return Status.BAD_INPUT
    except InputError as error:
        tell(f"Error: {_in_options(str(error))}")
        return Status.BAD_INPUT
    except KeyboardInterrupt:
        tell("\n" * sys.stderr.isatty() + "Interrupted.")
        return Status.INTERRUPTED
    except BrokenPipeError:
        # Python flushes again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Status.CLOSED_PIPE
    except MemoryError:
        tell("Error: There is not enough memory for this.")
        return Status.CRASH
    except BaseException:  # A panic in a Rust extension is not an Exception.
        import traceback

        tell(f"{traceback.format_exc()}This is a fault in plumbfit {__version__}, not a verdict.")
        return Status.CRASH


def _run(arguments: list[str]) -> int:
    with program.make_context("plumbfit", arguments) as context:
        answer: Answer = program.invoke(context)
    answer.print()
    return answer.status


def _in_options(message: str) -> str:
    """The library's messages name keywords, such as sigma=, which here are options."""
    options = {
        option.name: option
        for command in program.commands.values()
        for option in command.params
        if isinstance(option, click.Option)
    }

    def spelt(match: re.Match[str]) -> str:
        option, value = options.get(match["name"]), match["value"]
        if option is None:
            return match[0]
        if match["items"]:
            pairs = _ITEM.findall(re.sub(r"\(([^(),]*), ([^(),]*)\)", r"\1:\2", match["items"]))
            return " ".join(f"{option.opts[0]} {key}={item}" for key, item in pairs)
        if option.secondary_opts and value in ("True", "False"):
            return (option.opts if value == "True" else option.secondary_opts)[0]
        return option.opts[0] if value is None else f"{option.opts[0]} {value}"

    return _KEYWORD.sub(spelt, message)

"""The command line. Each command imports what it needs when it runs, so that help is instant."""

from plumbfit.cli.program import main

__all__ = ["main"]

"""Run the lessons and write each one's .ipynb: `python notebooks/rebuild.py [NUMBER ...]`."""

import os
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from traitlets.config import Config

from plumbfit.atomic import replacing

FOLDER = Path(__file__).resolve().parent
SOURCES = sorted(FOLDER.glob("[0-9][0-9]_*.py"))
CELL_TIMEOUT = 300
ENVIRONMENT = {
    "MATPLOTLIBRC": str(FOLDER),
    # Where NumPyro is installed ArviZ loads it, and its progress bar asks for ipywidgets.
    "PYTHONWARNINGS": "ignore:IProgress not found",
}
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def read(source: Path) -> NotebookNode:
    """A lesson without outputs. Its cell ids are positions, so every rebuild gives the same."""
    notebook: NotebookNode = jupytext.read(source, fmt="py:percent")
    notebook.metadata = nbformat.from_dict(METADATA)
    for position, cell in enumerate(notebook.cells):
        cell.update(id=f"cell-{position}", metadata={})
    return notebook


def execute(notebook: NotebookNode, folder: Path) -> NotebookNode:
    """Fill in the outputs, with a new kernel that works in `folder`."""
    with tempfile.TemporaryDirectory() as sockets:
        # Socket files, so that kernels started together cannot race for a port.
        config = Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/kernel"})
        client = NotebookClient(
            notebook,
            timeout=CELL_TIMEOUT,
            record_timing=False,
            coalesce_streams=True,
            config=config,
        )
        client.execute(cwd=str(folder), env=os.environ | ENVIRONMENT)
    notebook.metadata = nbformat.from_dict(METADATA)
    return notebook


def main(numbers: list[str]) -> None:
    by_number = {str(int(source.name[:2])): source for source in SOURCES}
    if unknown := [number for number in numbers if number.lstrip("0") not in by_number]:
        sys.exit(f"There is no lesson {unknown[0]!r}: give numbers from 1 to {len(SOURCES)}.")
    for number in numbers or by_number:
        source = by_number[number.lstrip("0")]
        with tempfile.TemporaryDirectory() as folder:
            notebook = execute(read(source), Path(folder))
        with replacing(source.with_suffix(".ipynb")) as scratch:
            nbformat.write(notebook, scratch)
        print(f"Wrote {source.stem}.ipynb")


if __name__ == "__main__":
    main(sys.argv[1:])

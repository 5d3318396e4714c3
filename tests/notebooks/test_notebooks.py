"""The lessons assert their own claims, so running one tests it."""

import json
import re

import nbformat
import numpy as np
import pandas as pd
import pytest

from notebooks.rebuild import FOLDER, SOURCES, execute, read

each_lesson = pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
ABSOLUTE_PATH = re.compile(r"(?<![\w.<:/)\]])/[\w.-]+/[\w.-]+|\b[A-Z]:\\\\")


def committed(source):
    return nbformat.read(source.with_suffix(".ipynb"), as_version=4)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def figures(notebook):
    return [output for output in outputs(notebook) if "image/png" in output.get("data", {})]


def stderr(notebook):
    return "".join(output.text for output in outputs(notebook) if output.get("name") == "stderr")


@each_lesson
def test_runs_without_warnings_and_leaves_no_file(source, tmp_path):
    notebook = execute(read(source), tmp_path)
    assert "Warning" not in stderr(notebook)
    assert len(figures(notebook)) == len(figures(committed(source))) > 0
    assert not list(tmp_path.iterdir())


def test_the_first_lesson_needs_only_another_path_and_formula(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"load": rng.uniform(0, 5, 40), "alloy": ["a", "b"] * 20})
    table["stretch"] = 2 * table["load"] + (table["alloy"] == "b") + rng.normal(0, 0.3, 40)
    table.loc[3, "stretch"] = np.nan
    table.to_csv(tmp_path / "springs.csv", index=False)

    notebook = read(SOURCES[0])
    (settings,) = (cell for cell in notebook.cells if cell.source.startswith("path = "))
    settings.source = 'path = "springs.csv"\nformula = "stretch ~ load + alloy"'
    assert "stretch ~ load + alloy: 39 rows" in json.dumps(outputs(execute(notebook, tmp_path)))


@each_lesson
def test_committed_notebook_is_its_source_run_from_the_top(source):
    notebook, fresh = committed(source), read(source)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    assert notebook.cells == fresh.cells, "run notebooks/rebuild.py"
    assert notebook.metadata == fresh.metadata


@each_lesson
def test_committed_outputs_hold_no_error_widget_or_local_path(source):
    notebook = committed(source)
    assert not stderr(notebook)
    for output in outputs(notebook):
        assert output.output_type != "error"
        shown = output.get("data") or {"text/plain": output.text}
        assert set(shown) <= {"text/plain", "text/html", "image/png"}
        text = json.dumps([shown.get("text/plain"), shown.get("text/html")], ensure_ascii=False)
        assert not ABSOLUTE_PATH.findall(text)


def test_the_index_lists_all_ten_and_every_link_leads_to_one():
    names = [source.with_suffix(".ipynb").name for source in SOURCES]
    link = re.compile(r"\]\((\w+\.ipynb)\)")
    assert len(names) == 10
    assert link.findall((FOLDER / "README.md").read_text(encoding="utf-8")) == names
    for source in SOURCES:
        assert set(link.findall(source.read_text(encoding="utf-8"))) <= set(names)


def test_the_notebooks_are_small():
    assert sum(source.with_suffix(".ipynb").stat().st_size for source in SOURCES) < 5_000_000

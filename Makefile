# Each target sets up .venv by itself, with the versions in constraints.txt.

.DEFAULT_GOAL := help
.PHONY: help demo test lowest-test lint docs-test notebooks-test notebooks bench dist

BIN := .venv/bin
UV := $(if $(shell uv --version 2>/dev/null),uv,.tools/bin/uv)
FETCH_UV := $(filter .tools/%,$(UV))
PYENV_ROOT ?= $(HOME)/.pyenv
# Two workers, each with one BLAS thread, are faster than two that compete for the cores.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2
# Those that reach every dependency, without the long runs of NUTS or the browser.
QUICK_TESTS := tests/test_floors.py tests/test_ordinary_inputs.py tests/test_sklearn.py \
	tests/analytic tests/answers/test_update.py tests/cli tests/design tests/io tests/saving \
	tests/spec tests/verdict tests/models/test_textbook.py tests/reports/test_report.py

help:  ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1	/p' Makefile | expand -t 16

demo: .venv/has-plumbfit  ## Fit, sample and verify the Mauna Loa CO2 record, and write a report
	$(BIN)/plumbfit demo

test: .venv/has-dev  ## Run the tests
	$(PYTEST) --ignore tests/docs --ignore tests/notebooks

lowest-test: .venv-lowest/has-test  ## Run the quick tests at the lowest versions allowed
	OPENBLAS_NUM_THREADS=1 .venv-lowest/bin/pytest -n 2 $(QUICK_TESTS)

lint: .venv/has-dev  ## Check style, types and the rules on imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs-test: .venv/has-dev .venv/has-peers  ## Run the examples in the docs
	$(PYTEST) tests/docs

notebooks-test: .venv/has-dev  ## Run the notebooks
	$(PYTEST) tests/notebooks

notebooks: .venv/has-dev .venv/has-lab  ## Open the notebooks in JupyterLab
	$(BIN)/jupyter lab notebooks $(LAB_OPTIONS)

bench: .venv/has-dev .venv/has-peers  ## Time plumbfit beside its peers
	$(BIN)/python -m benchmarks

dist: | $(BIN)/python $(FETCH_UV)  ## Build the sdist, and the wheel from it
	$(UV) build --python $(BIN)/python --clear

.venv/has-plumbfit: pyproject.toml constraints.txt | $(BIN)/python $(FETCH_UV)
	@echo "Installing plumbfit into .venv"
	@$(UV) pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable .
	@touch $@

.venv/has-%: .venv/has-plumbfit
	@echo "Installing the $* group into .venv"
	@$(UV) pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable . --group $*
	@touch $@

# The tools for testing come second, at their newest, and leave what is installed as it is.
.venv-lowest/has-test: pyproject.toml | $(BIN)/python $(FETCH_UV)
	@echo "Installing plumbfit and the lowest versions that it allows into .venv-lowest"
	@$(UV) venv --quiet --clear --python $(BIN)/python .venv-lowest
	@$(UV) pip install --quiet --python .venv-lowest --resolution lowest-direct --editable ".[dask,sklearn]"
	@$(UV) pip freeze --quiet --python .venv-lowest --exclude-editable >.venv-lowest/constraints.txt
	@$(UV) pip install --quiet --python .venv-lowest --constraints .venv-lowest/constraints.txt --group test
	@touch $@

# uv takes the version from .python-version. It looks on PATH, then in pyenv, then downloads one.
$(BIN)/python: | $(FETCH_UV)
	@PATH="$$PATH$$(printf ':%s' "$(PYENV_ROOT)"/versions/*/bin)" $(UV) venv --quiet --allow-existing .venv

# Any python3 will do. It runs from outside, where .python-version cannot send pyenv astray.
.tools/bin/uv:
	@echo "Fetching uv into .tools"
	@cd / && python3 -m pip install --quiet --target "$(CURDIR)/.tools" uv || \
		{ python3 -m venv "$(CURDIR)/.tools" && "$(CURDIR)/.tools/bin/pip" install --quiet uv; } || \
		{ echo "Could not fetch uv. Install it, or pip for python3, and run make again." >&2; exit 1; }

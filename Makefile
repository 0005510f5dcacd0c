PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/base
	$(BIN)/perbite demo

test: .venv/dev lint
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/base: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14) and "PerBite needs Python 3.14. Name it: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/dev: .venv/base
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/python -m perbite_core.models.install --from-pypi
	@touch $@

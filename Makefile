PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test quick lint

demo: $(VENV)/.installed
	$(BIN)/gausszoo compare gp --out results/demo

test: $(VENV)/.installed
	$(BIN)/pytest -q -n 2

quick: $(VENV)/.installed
	$(BIN)/pytest -q -n 2 -m "not slow"

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# An editable install copies the JupyterLab extension, so a change to it needs another install.
INSTALLED_FROM := pyproject.toml $(shell find reasonix_nb/labextension -type f)

.PHONY: demo test lint test-all

demo: $(VENV)/.demo
	$(BIN)/reasonix-nb demo $(ARGS)

test: $(VENV)/.test
	$(BIN)/python -m compileall -q reasonix_nb
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-all: lint test
	$(BIN)/pytest -m slow --timeout 3600

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: $(INSTALLED_FROM) | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[lab]"
	touch $@

$(VENV)/.test: $(INSTALLED_FROM) | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[test]"
	touch $@ $(VENV)/.demo

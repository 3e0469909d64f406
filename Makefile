PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test format screenshots benchmarks

run: .venv/.app
	@$(BIN)/contextui

demo: .venv/.app
	@$(BIN)/contextui demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto $(PYTEST_FLAGS)

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

screenshots: .venv/.app
	$(BIN)/python -m screenshots

benchmarks: .venv/.app
	$(BIN)/python -m benchmarks $(BENCHMARK_FLAGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/.app

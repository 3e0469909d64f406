PYTHON ?= python3
BIN := .venv/bin
# The extras are large, so they get an environment of their own.
ALL := .venv-all/bin
EXTRAS := sentence-transformers,postgres

.PHONY: run demo test test-all test-extras format screenshots benchmarks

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

test-all: test test-extras

test-extras: .venv-all/.dev
	tests/extras/install-postgres.sh .venv-all/postgres
	$(ALL)/mypy --cache-dir .mypy_cache/all
	PATH="$$PATH:$(CURDIR)/.venv-all/postgres/bin" $(ALL)/pytest tests/extras --no-skips $(PYTEST_FLAGS)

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

$(ALL)/python:
	$(PYTHON) -m venv .venv-all

# Pip prefers this release's CPU build wherever its sources offer one; TORCH_FLAGS can add such a source.
# Where the release cannot be had, the extra brings another.
.venv-all/.dev: pyproject.toml | $(ALL)/python
	-$(ALL)/python -m pip install --quiet $(TORCH_FLAGS) torch==2.13.0
	$(ALL)/python -m pip install --quiet --editable ".[dev,$(EXTRAS)]"
	@touch $@

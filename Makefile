PYTHON ?= python3
BIN := .venv/bin
# The extras are large, so they get an environment of their own.
ALL := .venv-all/bin
EXTRAS := sentence-transformers,postgres
# PIN=anew forgets what was pinned, which is right only if that was never released.
PIN := add
NEWEST := 3.15
NEW := .venv-newest/bin
CLIENTS := tests/clients/node_modules/.installed
CORE_TESTS := tests/release tests/store tests/cli/test_script.py tests/mcp/test_scenario.py \
	tests/app/test_navigation.py tests/test_api.py

.PHONY: run demo check check-types check-windows-types check-imports test test-all test-extras test-package \
	test-newest test-clients client-tokens format docs pins pin-store screenshots benchmarks stress

run: .venv/.app
	@$(BIN)/contextui

demo: .venv/.app
	@$(BIN)/contextui demo

# Each run of mypy uses one core, so the two run side by side.
check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(MAKE) --no-print-directory -j2 check-types check-windows-types check-imports

check-types: .venv/.dev
	$(BIN)/mypy

check-windows-types: .venv/.dev
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32

check-imports: .venv/.dev
	$(BIN)/lint-imports

test: check
	$(BIN)/pytest -n auto --dist worksteal $(PYTEST_FLAGS)

test-all: test test-extras test-package test-newest test-clients

test-extras: .venv-all/.dev
	tests/extras/install-postgres.sh .venv-all/postgres
	$(ALL)/mypy --cache-dir .mypy_cache/all
	PATH="$$PATH:$(CURDIR)/.venv-all/postgres/bin" $(ALL)/pytest tests/extras --no-skips $(PYTEST_FLAGS)

test-package: .venv/.dev
	$(BIN)/pytest tests/package $(PYTEST_FLAGS)

test-newest: .venv-newest/.dev
	$(NEW)/pytest -o cache_dir=.pytest_cache/newest tests/package $(CORE_TESTS) $(PYTEST_FLAGS)

test-clients: .venv/.dev $(CLIENTS)
	$(BIN)/pytest tests/clients $(PYTEST_FLAGS)

client-tokens: .venv/.app $(CLIENTS)
	$(BIN)/python -m tests.clients.tokens

docs: .venv/.app
	$(BIN)/python scripts/generate_references.py

pins: .venv/.dev
	$(BIN)/pytest --quiet tests/release/test_interface.py --pin=$(PIN) -k what_is_pinned

pin-store: .venv/.dev
	$(BIN)/pytest --quiet tests/release/test_stores.py --pin=$(PIN) -k present_format

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

screenshots: .venv/.app
	$(BIN)/python -m screenshots

benchmarks: .venv/.app
	$(BIN)/python -m benchmarks $(BENCHMARK_FLAGS)

stress: .venv/.app
	$(BIN)/python -m benchmarks.stress $(STRESS_FLAGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml hatch_build.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml hatch_build.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/.app

# A lock file would record the address of whichever registry was used.
$(CLIENTS): tests/clients/package.json
	cd tests/clients && npm install --no-package-lock --no-audit --no-fund --loglevel=error
	@touch $@

$(ALL)/python:
	$(PYTHON) -m venv .venv-all

# Pip prefers this release's CPU build wherever its sources offer one; TORCH_FLAGS can add such a source.
# Where the release cannot be had, the extra brings another.
.venv-all/.dev: pyproject.toml hatch_build.py | $(ALL)/python
	-$(ALL)/python -m pip install --quiet $(TORCH_FLAGS) torch==2.13.0
	$(ALL)/python -m pip install --quiet --editable ".[dev,$(EXTRAS)]"
	@touch $@

# Where that Python is not installed, micromamba fetches it.
$(NEW)/python:
	python$(NEWEST) -m venv .venv-newest || \
		micromamba create --yes --quiet --prefix "$(CURDIR)/.venv-newest" --channel conda-forge python=$(NEWEST) pip

.venv-newest/.dev: pyproject.toml hatch_build.py | $(NEW)/python
	$(NEW)/python -m pip install --quiet --editable ".[dev]"
	@touch $@

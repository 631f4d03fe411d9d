PYTHON ?= python3
BIN := .venv/bin
ROUNDS ?= 1000
BIOME ?= $(shell command -v biome)
ISOLATED := $(BIN)/python -m tests.support.isolated
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-instruments test-drives test-suites test-faults test-runs test-install test-qis test-qemu test-page lint fuzz bench bench-quick validate wheel clean

demo: .venv/installed
	$(BIN)/rig demo

test: .venv/installed-dev
	$(BIN)/pytest -n 2

test-instruments: .venv/installed-dev
	$(BIN)/pytest -n 2 -m instruments

test-drives: .venv/installed-dev
	$(BIN)/pytest -n 2 -m drives

test-suites: .venv/installed-dev
	$(BIN)/pytest -n 2 -m suites

test-faults: .venv/installed-dev
	$(BIN)/pytest -n 2 -m faults

test-runs: .venv/installed-dev
	$(BIN)/pytest -n 3 -m 'instruments or drives or suites or faults or browser'

test-install: .venv/installed-dev
	$(BIN)/pytest -m install

test-qis: .venv/installed-qis
	$(ISOLATED) $(BIN)/pytest -m qis

test-qemu: .venv/installed-dev
	$(BIN)/pytest -m qemu

test-page: .venv/installed-dev
	$(BIN)/pytest -m browser

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(BIOME)$(CI),$(or $(BIOME),biome) check --error-on-warnings,@echo 'Biome is not installed, so the page is not linted')

fuzz: .venv/installed-dev
	RIG_FUZZ_ROUNDS=$(ROUNDS) $(BIN)/pytest -n 2 -m '' --timeout 0 tests/fuzz

bench: .venv/installed-bench
	$(ISOLATED) $(BIN)/python -m benchmarks.peers
	$(ISOLATED) $(BIN)/python -m benchmarks.meters
	for name in accuracy sync store overheads exchange load soak page kills queries; do \
		$(BIN)/python -m benchmarks.$$name || exit; done

bench-quick: .venv/installed-bench
	$(ISOLATED) $(BIN)/python -m benchmarks.peers --seconds 9
	$(BIN)/python -m benchmarks.meters --meters hd hd-plus --jobs 0 --trips 5
	$(BIN)/python -m benchmarks.queries --hours 0.25
	$(BIN)/python -m benchmarks.store --seconds 120
	$(BIN)/python -m benchmarks.exchange --gigabytes 0.5
	$(BIN)/python -m benchmarks.overheads --charted-steps 5

validate: .venv/installed-dev
	for name in idle error_bars gate explain claims; do \
		$(BIN)/python -m benchmarks.$$name || exit; done

wheel: .venv/installed-dev
	$(BIN)/python -m build --wheel

clean:
	rm -rf .venv .tools dist

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "powerrig needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --no-compile -e '.[dev]'
	@touch $@

.venv/installed-qis: .venv/installed-dev
	$(INSTALL) --no-compile -e '.[qis]'
	@touch $@

.venv/installed-bench: .venv/installed-qis
	$(INSTALL) --no-compile -e '.[bench]'
	@touch $@

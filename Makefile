PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

TORCH ?= torch
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.15
PYTEST := pytest -q -n 2 --dist worksteal
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test test-oldest test-newest test-sb3 lint docs bench calibrate

demo: $(VENV)/.installed
	$(BIN)/trialwise demo

# Many tests start a process, which is slow where Python does not keep its bytecode.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q src
	$(ONE_THREAD) $(BIN)/$(PYTEST)

test-oldest: VERSION = $(OLDEST_PYTHON)
test-oldest: RESOLUTION = lowest-direct
test-newest: VERSION = $(NEWEST_PYTHON)
test-newest: RESOLUTION = highest
test-oldest test-newest: test-%: $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python $(VERSION) .venv-$*
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-$* \
		--resolution $(RESOLUTION) --editable ".[test]"
	.venv-$*/bin/python -m compileall -q src
	$(ONE_THREAD) .venv-$*/bin/$(PYTEST)

test-sb3:
	$(PYTHON) -m venv .venv-sb3
	.venv-sb3/bin/pip install --quiet $(TORCH) --editable ".[sb3]" pytest hypothesis
	.venv-sb3/bin/pytest -q tests/runs/test_sb3.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	PATH="$(abspath $(BIN)):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.speed $(ONLY)

calibrate: $(VENV)/.dev
	$(BIN)/python -m benchmarks.calibration $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed

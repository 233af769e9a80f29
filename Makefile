PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

TORCH ?= torch

.PHONY: demo test test-sb3 lint docs bench calibrate

demo: $(VENV)/.installed
	$(BIN)/trialwise demo

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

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

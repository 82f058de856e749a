PYTHON ?= python3
VENV := .venv
CORES ?= all
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH):$(CURDIR)/.java/bin

.PHONY: demo test test-all test-slow test-slurm test-gpu lint install python java

demo: install
	snakemake --cores $(CORES) --configfile workflow/presets/demo.yaml --quiet rules host progress
	@echo "To use snakemake and captionrl yourself: source $(VENV)/bin/activate"

test: java lint
	pytest -m "not slow"

test-all: test test-slow

test-slow: java install
	pytest -m slow

test-slurm: install
	@command -v slurmctld > /dev/null && test "$$(id -u)" = 0 || \
	{ echo "This test needs root, and SLURM: apt install slurm-wlm munge"; exit 1; }
	pytest tests/system/test_slurm.py

# Needs pytest, hypothesis and the library's dependencies, but no installation, Snakemake or Java.
test-gpu:
	PYTHONPATH=src python -c 'import torch; assert torch.cuda.is_available(), "torch finds no GPU"'
	PYTHONPATH=src python -m pytest -m gpu tests/training

lint: install
	ruff check .
	ruff format --check .
	mypy
	lint-imports
	snakefmt --check Snakefile workflow
	snakemake --lint

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml | python
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --editable ".[dev]"
	touch $@

python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo "captionrl needs Python 3.11 or later. Name one with: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; }

# The tests compare our scorers with the official ones, which are Java programs.
java: python
	@command -v java > /dev/null && exit 0; \
	for tool in micromamba mamba conda; do \
		if command -v $$tool > /dev/null; then \
			exec $$tool create --yes --prefix "$(CURDIR)/.java" --override-channels --channel conda-forge openjdk=17; \
		fi; \
	done; \
	echo "The tests need Java. Install it with 'apt install default-jre-headless' or 'brew install openjdk'."; exit 1

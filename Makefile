PYTHON ?= python3
BIN = .venv/bin
PIP = $(BIN)/pip --disable-pip-version-check --quiet

.PHONY: install lint test clean

.venv/installed: setup.cfg setup.py pyproject.toml
	@echo "Installing into .venv and compiling; this takes a minute or two."
	@$(PYTHON) -m venv .venv
	@$(PIP) install --editable '.[mpich,dev]' 2>&1
	@touch $@ .venv/compiled

.venv/compiled: $(shell find pyshmem collectives -name '*.py' -o -name '*.pxd') | .venv/installed
	@$(BIN)/python setup.py --quiet build_ext --inplace 2>&1
	@touch $@

install: .venv/installed .venv/compiled

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: install
	$(BIN)/pytest -q

clean:
	rm -rf .venv build dist *.egg-info
	find pyshmem collectives -name '*.so' -delete

PYTHON ?= python3
BIN = .venv/bin
PIP = $(BIN)/pip --disable-pip-version-check --quiet
# As an ordinary install does. Where Python may not write bytecode, every PE would compile every module.
BYTECODE = $(BIN)/python -m compileall -q pyshmem collectives launch

.PHONY: install demo lint test test-slow soak check-install bench bench-wide clean

install: .venv/installed .venv/compiled

.venv/installed: setup.cfg setup.py pyproject.toml
	@echo "Installing into .venv and compiling. This takes a few minutes, once."
	@$(PYTHON) -m venv .venv
	@$(PIP) install --editable '.[mpich,dev]' 2>&1
	@$(BYTECODE)
	@touch $@ .venv/compiled

.venv/compiled: $(shell find pyshmem collectives -name '*.py' -o -name '*.pxd') | .venv/installed
	@$(BIN)/python setup.py --quiet build_ext --inplace 2>&1
	@$(BYTECODE)
	@touch $@

demo: install
	@$(BIN)/pyshmem run -n 4 examples/distributed_transpose.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: install
	$(BIN)/pytest -q

test-slow: install
	$(BIN)/pytest -q --slow -m slow

soak: install
	SOAK_OPERATIONS=$${SOAK_OPERATIONS:-1000000} $(BIN)/pytest -v -s --slow tests/jobs/soak

check-install: install
	tests/install/check

.venv/peers: | install
	$(PIP) install 'torch==2.13.0'
	if command -v oshcc >/dev/null; then \
		$(PYTHON) -m venv .venv-shmem4py && .venv-shmem4py/bin/pip --quiet install numpy shmem4py; fi
	touch $@

bench: install .venv/peers
	@for name in host startup programs kernels nodes checking; do $(BIN)/python benchmarks/$$name.py || exit; echo; done
	@$(BIN)/pyshmem run -n 2 benchmarks/device.py
	@if command -v mpirun.openmpi >/dev/null; then \
		echo; MPI4PY_LIBMPI=libmpi.so.40 $(BIN)/pyshmem run -n 2 benchmarks/device.py; fi

bench-wide: install .venv/peers
	@$(BIN)/python benchmarks/host.py --wide
	@$(BIN)/python benchmarks/calls.py

clean:
	rm -rf .venv .venv-shmem4py build dist *.egg-info
	find pyshmem collectives -name '*.so' -delete

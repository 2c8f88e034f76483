PYTHON ?= python3
BIN = .venv/bin
PIP = $(BIN)/pip --disable-pip-version-check --quiet
# As an ordinary install does. Where Python may not write bytecode, every PE would compile every module.
BYTECODE = $(BIN)/python -m compileall -q -j 0
PACKAGES = pyshmem collectives launch
# The requirements of setup.cfg's extras, given by name; `install_requires` is the project's own.
REQUIREMENTS = $(BIN)/python -c "import configparser, sys; file = configparser.ConfigParser(); file.read('setup.cfg'); \
	lists = {**file['options'], **file['options.extras_require']}; print(*(lists[name] for name in sys.argv[1:]))"

.PHONY: install demo lint test test-slow soak check-install check-arm wheels bench bench-wide clean

install: .venv/developing .venv/compiled

# What it takes to run. The libraries download while the runtime compiles.
.venv/installed: setup.cfg setup.py pyproject.toml
	@echo "[1/3] Making .venv, with Cython and NumPy"
	@$(PYTHON) -m venv .venv
	@$(PIP) install --no-compile 'setuptools>=70.1' 'Cython>=3.1' 'numpy>=2.0' 2>&1
	@echo "[2/3] Compiling the runtime, and installing MPICH and Numba. This takes about a minute, once"
	@$(PIP) install --no-compile $$($(REQUIREMENTS) install_requires mpich) 2>&1 & libraries=$$!; \
		$(PIP) install --no-build-isolation --no-deps --editable . 2>&1; status=$$?; wait $$libraries && exit $$status
	@$(BYTECODE) $(PACKAGES)
	@touch $@ .venv/compiled

.venv/developing: .venv/installed
	@echo "Installing the tools for tests and lint"
	@$(PIP) install $$($(REQUIREMENTS) dev) 2>&1
	@$(BYTECODE) .venv/lib >/dev/null || true
	@touch $@

.venv/compiled: $(shell find $(PACKAGES) -name '*.py' -o -name '*.pxd') | .venv/installed
	@$(BIN)/python setup.py --quiet build_ext --inplace 2>&1
	@$(BYTECODE) $(PACKAGES)
	@touch $@

# In this order, or make would see that .venv/compiled is missing before the installation has made it, and compile twice.
demo: .venv/installed .venv/compiled
	@echo "[3/3] Running examples/distributed_transpose.py on 4 PEs"
	@env -u PYTHONDONTWRITEBYTECODE $(BIN)/pyshmem run -n 4 examples/distributed_transpose.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# By file, as the tests of one file share their jobs.
test: install
	$(BIN)/pytest -q -n 2 --dist loadfile

test-slow: install
	$(BIN)/pytest -q --slow -m slow

soak: install
	SOAK_OPERATIONS=$${SOAK_OPERATIONS:-1000000} $(BIN)/pytest -v -s --slow tests/jobs/soak
	SOAK_SCHEDULES=$${SOAK_SCHEDULES:-1000} $(BIN)/pytest -v --slow tests/sim/test_api.py -k 'example or teams'

check-install: install
	tests/install/check

wheels:
	scripts/wheels

check-arm: install
	scripts/check-arm

.venv/peers: | install
	$(PIP) install 'torch==2.13.0'
	if command -v oshcc >/dev/null; then \
		$(PYTHON) -m venv .venv-shmem4py && .venv-shmem4py/bin/pip --quiet install numpy shmem4py; fi
	touch $@

bench: install .venv/peers
	@for name in host startup programs kernels nodes checking simulator prediction indexed course; do $(BIN)/python benchmarks/$$name.py || exit; echo; done
	@$(BIN)/pyshmem run -n 2 benchmarks/device.py
	@if command -v mpirun.openmpi >/dev/null; then \
		echo; MPI4PY_LIBMPI=libmpi.so.40 $(BIN)/pyshmem run -n 2 benchmarks/device.py; fi

bench-wide: install .venv/peers
	@$(BIN)/python benchmarks/host.py --wide
	@$(BIN)/python benchmarks/calls.py

clean:
	rm -rf .venv .venv-shmem4py build dist *.egg-info
	find $(PACKAGES) -name '*.so' -delete

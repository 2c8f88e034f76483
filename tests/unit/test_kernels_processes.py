"""What shows only in a new process: imports, the disk cache, and other CPUs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

USE_KERNELS = """
import sys
import numpy as np
from pyshmem import kernels
assert not {"numba", "llvmlite", "mpi4py"} & set(sys.modules)
x = np.arange(-32, 32, dtype="float32").reshape(8, 8)
assert (kernels.sign(x) == np.sign(x)).all() and (kernels.transpose(x, (1, 0)) == x.T).all()
assert "mpi4py" not in sys.modules
"""

CACHED_FUNCTION = """
import numba
import numpy as np
import pyshmem.kernels.jit
from pyshmem import kernels

@numba.njit(cache=True)
def fused(x):
    return kernels.transpose(kernels.power(kernels.sign(x), 3), (1, 0))

x = np.arange(-6, 6, dtype="float32").reshape(3, 4)
assert (fused(x) == np.sign(x).T).all()
print(sum(fused.stats.cache_hits.values()))
"""


def python(*arguments, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def cache_actions(cache):
    return [
        line.split()[1] for line in python("-c", USE_KERNELS, NUMBA_CACHE_DIR=cache, NUMBA_DEBUG_CACHE=1).splitlines()
    ]


def test_eight_processes_compile_each_kernel_once(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        actions = [action for actions in pool.map(cache_actions, [tmp_path] * 8) for action in actions]
    assert sorted(actions) == ["compiled"] * 2 + ["loaded"] * 14

    (entry,) = tmp_path.glob("*/*sign*")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert cache_actions(tmp_path) == ["compiled", "loaded"]


def test_no_folder_can_be_written(tmp_path):
    blocked = tmp_path / "a file"
    blocked.touch()
    python("-c", USE_KERNELS, NUMBA_CACHE_DIR=blocked, XDG_CACHE_HOME=blocked, HOME=blocked)


def test_a_users_function_is_cached(tmp_path):
    script = tmp_path / "fused.py"
    script.write_text(CACHED_FUNCTION)
    assert [python(script, NUMBA_CACHE_DIR=tmp_path) for _ in range(2)] == ["0\n", "1\n"]


@pytest.mark.slow
def test_a_generic_cpu():
    """No FMA, no half conversion, and 16-byte vectors."""
    files = [Path(__file__).with_name(f"test_kernels_{topic}.py") for topic in ("elementwise", "transpose")]
    python("-m", "pytest", "-q", "-p", "no:cacheprovider", *files, NUMBA_CPU_NAME="generic")

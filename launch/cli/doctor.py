"""``pyshmem doctor``: check that jobs can run here, and give a remedy for each problem."""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from typing import NamedTuple

import pyshmem
from pyshmem.core import wording
from pyshmem.errors import ShmemError, UsageError
from pyshmem.launch import mpirun, processes
from pyshmem.platform.limits import usable_cores, usable_memory
from pyshmem.runtime.settings import VARIABLES, Settings

DESCRIPTION = """\
Check the MPI library, its launcher, cores, memory and settings, and run a
job of 2 PEs. The exit status is 1 if there is a problem; a note is not one."""

OK, NOTE, PROBLEM = "ok", "note", "PROBLEM"
# What MPI's own segments take for a few PEs. Heaps are not kept there.
LEAST_DEV_SHM = 32 << 20
SMOKE_WITHIN = 60
SMOKE_LINES = 12
SMOKE = """\
from pyshmem import shmem
me, word, total = shmem.my_pe(), shmem.zeros(1, int), shmem.zeros(1, int)
shmem.put(word, 10 + me, 1 - me)
shmem.barrier_all()
shmem.sum_reduce(total, word)
print(f"{me}:{word[0]}:{total[0]}")
"""
SMOKE_OUTPUT = ["0:11:21", "1:10:21"]


class Finding(NamedTuple):
    verdict: str
    text: str
    remedy: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = DESCRIPTION


def check_library() -> Finding:
    try:
        loaded = mpirun.library()
    except (ImportError, OSError):
        if chosen := os.environ.get("MPI4PY_LIBMPI"):
            return Finding(PROBLEM, f"MPI4PY_LIBMPI={chosen} cannot be loaded", "Correct that variable, or unset it.")
        remedy = "Run `pip install mpich`, or install your system's MPI, such as `apt install openmpi-bin`."
        return Finding(PROBLEM, "mpi4py finds none", remedy)
    return Finding(OK, f"{loaded.name}, {loaded.path}")


def check_launcher() -> Finding:
    try:
        return Finding(OK, mpirun.launcher().path)
    except ShmemError as error:
        return Finding(PROBLEM, "none matches the library", str(error))


def check_plain_mpirun() -> Finding:
    remedy = f"Start jobs with `pyshmem run`, or with {mpirun.launcher().path}."
    if (path := shutil.which("mpirun")) is None:
        return Finding(NOTE, "is not on the PATH", remedy)
    if (family := mpirun.identify(path).family) != mpirun.library().family:
        return Finding(NOTE, f"{path} ({family}) does not match the library", remedy)
    return Finding(OK, f"{path} matches the library")


def check_cores() -> Finding:
    usable, total = len(usable_cores()), os.cpu_count()
    if usable == 1:
        remedy = "Jobs run, but their PEs take turns. To measure speed, give the process more cores."
        return Finding(NOTE, f"1 usable of {total}", remedy)
    return Finding(OK, f"{usable} usable of {total}; further PEs take turns")


def check_memory() -> Finding:
    free = shutil.disk_usage("/dev/shm").free if os.access("/dev/shm", os.W_OK) else 0
    text = f"{wording.size(usable_memory())} for the heaps to draw on; {wording.size(free)} free in /dev/shm for MPI"
    if free < LEAST_DEV_SHM:
        return Finding(NOTE, text, "MPI may fail to start. Clear /dev/shm, or enlarge it: `docker run --shm-size=1g`.")
    return Finding(OK, text)


def check_settings() -> Finding:
    try:
        Settings.read()
    except UsageError as error:
        return Finding(PROBLEM, str(error), "Correct that variable, or unset it.")
    given = [f"{name}={os.environ[name]}" for name, *_ in VARIABLES.values() if os.environ.get(name, "").strip()]
    return Finding(OK, ", ".join(given) or "the defaults")


def check_job() -> Finding:
    command = mpirun.command(2, [sys.executable, "-P", "-c", SMOKE])
    # The user's own settings could overwrite a trace, or ask for more nodes than these two PEs.
    command.environment.update({variable.name: "" for variable in VARIABLES.values()})
    out: list[str] = []
    err: list[str] = []
    start = time.monotonic()
    with processes.started(command, **processes.PIPED) as launcher:
        try:
            status = processes.relay(launcher, out.append, err.append, SMOKE_WITHIN)
        except subprocess.TimeoutExpired:
            remedy = "MPI needs this machine's name to resolve, and no firewall on loopback: check /etc/hosts."
            return Finding(PROBLEM, f"2 PEs were still running after {SMOKE_WITHIN} s", remedy)
    if status == 0 and sorted("".join(out).split()) == SMOKE_OUTPUT:
        return Finding(OK, f"2 PEs put, synchronised and reduced in {time.monotonic() - start:.1f} s")
    output = "\n".join("".join(err + out).strip().splitlines()[:SMOKE_LINES])
    remedy = (
        "Unset any OMPI_MCA_, MPIR_CVAR_, HYDRA_ or UCX_ variable that the output blames. If MPI itself is broken, "
        "`pip install --force-reinstall mpich` brings one that needs no set-up."
    )
    return Finding(PROBLEM, f"2 PEs ended with status {status} and this output:\n{output}", remedy)


# Each check, and the one without which it cannot be made.
CHECKS: dict[str, tuple[Callable[[], Finding], str | None]] = {
    "MPI library": (check_library, None),
    "launcher": (check_launcher, "MPI library"),
    "plain mpirun": (check_plain_mpirun, "launcher"),
    "cores": (check_cores, None),
    "shared memory": (check_memory, None),
    "settings": (check_settings, None),
    "a small job": (check_job, "launcher"),
}


def main(args: argparse.Namespace) -> int:
    print(f"pyshmem {pyshmem.__version__}, Python {platform.python_version()}, {sys.executable}")
    passed: set[str | None] = {None}
    problems = 0
    for name, (check, needs) in CHECKS.items():
        if needs not in passed:
            continue
        finding = check()
        heading = f"{finding.verdict:8} {name:14} "
        text = f"{finding.text}\n{finding.remedy}".rstrip()
        print(heading + textwrap.indent(text, " " * len(heading)).lstrip(), flush=True)
        if finding.verdict == PROBLEM:
            problems += 1
        else:
            passed.add(name)
    return int(problems > 0)

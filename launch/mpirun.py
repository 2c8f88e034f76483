"""Find the launcher that belongs to mpi4py's MPI library, and spell the command that starts a job with it."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pyshmem.errors import ShmemError
from pyshmem.platform import terminal
from pyshmem.platform.launcher import PE_PROCESS
from pyshmem.platform.processes import file_holding
from pyshmem.runtime import mpi
from pyshmem.runtime.settings import VARIABLES, as_variables

OPEN_MPI, MPICH = "Open MPI", "MPICH"
RANK = {OPEN_MPI: "OMPI_COMM_WORLD_RANK", MPICH: "PMI_RANK"}
# Debian installs both families side by side, under suffixes.
NAMES = ("mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.hydra")
# MPICH's MPI_MAX_LIBRARY_VERSION_STRING, which is the largest.
VERSION_ROOM = 8192

# What a launcher, or MPI_Init, tells one process about its job. A new job must not inherit it.
JOB_VARIABLES = re.compile(
    r"PMI_|PMIX_(?!MCA_)|HYDI_|MPI_LOCAL|OMPI_(?!MCA_|ALLOW_)|OMPI_MCA_(orte_|ess|pmix$|initial_wdir|shmem_RUNTIME)"
    r"|SLURM_(PROCID|STEP_NUM_TASKS)$|PYSHMEM_(PE_PROCESS|SIMULATED_PE)"
)
LAUNCHED = "PYSHMEM_LAUNCHED"
"""Set in the jobs that we start."""
# Where one of these is set, the launcher may put a PE on another machine.
HOST_LISTS = ("SLURM_JOB_ID", "PBS_NODEFILE", "LSB_JOBID", "PE_HOSTFILE", "HYDRA_HOST_FILE")

OPEN_MPI_DEFAULTS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Containers forbid reading another process's memory, and each attempt prints a warning.
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
}
# The runtime asks for these itself, but too late for a program that imports mpi4py.MPI first.
OPEN_MPI_4_BETWEEN_NODES = {"OMPI_MCA_osc": "sm,pt2pt", "MPI4PY_RC_THREAD_LEVEL": "serialized"}
# Pretend nodes share one machine. Left to choose, Open MPI 5 prints errors about UCX and TCP for each window.
OPEN_MPI_5_BETWEEN_NODES = {"OMPI_MCA_osc": "sm,rdma", "OMPI_MCA_btl": "self,sm"}


class Library(NamedTuple):
    family: str
    name: str
    path: Path

    @property
    def is_open_mpi_4(self) -> bool:
        return self.name.startswith(f"{OPEN_MPI} v4")


class Launcher(NamedTuple):
    family: str
    path: str


class Command(NamedTuple):
    argv: list[str]
    environment: dict[str, str]


@functools.cache
def library() -> Library:
    """The MPI library that mpi4py loads. ``mpi4py.MPI`` is not imported, as that decides whether MPI starts."""
    mpi.require_library()
    spec: Any = importlib.util.find_spec("mpi4py.MPI")
    describe = ctypes.CDLL(spec.origin).MPI_Get_library_version
    text = ctypes.create_string_buffer(VERSION_ROOM)
    describe(text, ctypes.byref(ctypes.c_int()))
    name = " ".join(re.split(r"[,\n]", text.value.decode())[0].replace("Version:", "").split())
    return Library(OPEN_MPI if OPEN_MPI in name else MPICH, name, file_holding(describe))


def identify(path: str) -> Launcher:
    try:
        answer = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return Launcher("broken", path)
    family = OPEN_MPI if re.search(rb"Open MPI|OpenRTE", answer.stdout) else MPICH
    return Launcher(family if answer.returncode == 0 else "broken", path)


def launchers() -> Iterator[Launcher]:
    """Those installed beside the library first, then those beside Python, then those on the PATH."""
    folders = [*(parent / "bin" for parent in library().path.parents[1:3]), Path(sys.executable).parent]
    found = (shutil.which(name, path=str(folder)) for folder in (*folders, *os.get_exec_path()) for name in NAMES)
    return map(identify, filter(None, found))


@functools.cache
def launcher() -> Launcher:
    loaded = library()
    for candidate in launchers():
        if candidate.family == loaded.family:
            return candidate
    package = "openmpi-bin" if loaded.family == OPEN_MPI else "mpich"
    raise ShmemError(
        f"mpi4py loads {loaded.name} from {loaded.path}, but no mpirun of that MPI is beside it or on the PATH. "
        f"Install one (`apt install {package}`), or run `pip install mpich`, which brings a library and its launcher."
    )


def stays_on_this_machine() -> bool:
    return not any(name in os.environ for name in HOST_LISTS)


def command(
    n_pes: int, program: Sequence[object], *, options: Sequence[str] = (), stdin: str | None = None, **settings: object
) -> Command:
    """How to run ``program`` on ``n_pes`` PEs. ``options`` are the launcher's; ``settings`` are ``Settings``'s.

    PE 0 reads the file ``stdin``, or else what the launcher passes on.
    """
    environment = {name: value for name, value in os.environ.items() if not JOB_VARIABLES.match(name)}
    environment |= {**as_variables(settings), LAUNCHED: "1"}
    if stays_on_this_machine():
        environment |= terminal.variables()
    chosen = launcher()
    flags = []
    if chosen.family == OPEN_MPI:
        environment = OPEN_MPI_DEFAULTS | environment
        spans = environment.get(VARIABLES["nodes"].name, "").strip() not in ("", "1")
        if spans and "OMPI_MCA_osc" not in environment:
            between_nodes = OPEN_MPI_4_BETWEEN_NODES if library().is_open_mpi_4 else OPEN_MPI_5_BETWEEN_NODES
            environment = between_nodes | environment
        # Bound to one core, a PE's threads would starve each other.
        flags = ["--oversubscribe", "--bind-to", "none"]
        if not library().is_open_mpi_4 and "--output" not in options:
            # Otherwise Open MPI 5 holds an unfinished line back, and loses it if the job fails.
            flags += ["--output", ":raw"]
        # Hydra passes the whole environment to other hosts; Open MPI only what it is asked to.
        ours = {name for name in environment if name.startswith(("PYSHMEM_", "SHMEM_", "MPI4PY_"))}
        forwarded = sorted(ours - terminal.variables().keys())
        flags += [word for name in forwarded for word in ("-x", name)]
    # `exec` keeps the shell's process number, which tells the PE from its children even before it imports pyshmem.
    steps = [f"export {PE_PROCESS}=$$", f'[ "${{{RANK[chosen.family]}:-0}}" = 0 ] || exec </dev/null']
    if stdin:
        steps.append(f'[ "${{{RANK[chosen.family]}:-0}}" != 0 ] || exec <{shlex.quote(stdin)}')
    # As one quoted word, since a launcher would take a ":" among the arguments for the start of another program.
    script = "; ".join([*steps, shlex.join(["exec", *map(str, program)])])
    return Command([chosen.path, *flags, *options, "-n", str(n_pes), "/bin/sh", "-c", script], environment)

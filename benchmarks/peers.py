"""Start a script on each MPI or SHMEM that is installed, the way that its users would."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pyshmem.launch import mpirun

SHMEM4PY = Path(__file__).parent.parent / ".venv-shmem4py" / "bin" / "python"
PEERS = ("MPICH", "Open MPI", "shmem4py")


def command(stack: str, n_pes: int, program: Sequence[object]) -> mpirun.Command | None:
    """None if the stack is absent. pyshmem runs on the project's own MPI, which is MPICH."""
    if stack in ("pyshmem", "MPICH"):
        return mpirun.command(n_pes, [sys.executable, *program])
    environment = os.environ | mpirun.OPEN_MPI_DEFAULTS
    if stack == "Open MPI":
        launcher, python = shutil.which("mpirun.openmpi"), Path(sys.executable)
        environment |= {"MPI4PY_LIBMPI": "libmpi.so.40"}
        del environment["OMPI_MCA_btl_vader_single_copy_mechanism"]
    else:
        launcher, python = shutil.which("oshrun"), SHMEM4PY
        environment |= {"UCX_TLS": "sm,self", "SHMEM_SYMMETRIC_SIZE": "512M"}
    if launcher is None or not python.exists():
        return None
    return mpirun.Command([launcher, "--oversubscribe", "-n", str(n_pes), str(python), *map(str, program)], environment)


def output(stack: str, n_pes: int, program: Sequence[object]) -> str:
    """What the job printed; nothing if the stack is absent."""
    job = command(stack, n_pes, program)
    if job is None:
        return ""
    # Both launchers end the job at this limit, as when one MPI rank has raised and the others wait for it.
    environment = job.environment | {"MPIEXEC_TIMEOUT": os.environ.get("MPIEXEC_TIMEOUT", "900")}
    done = subprocess.run(job.argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    # shmem4py cannot exit cleanly on Debian's Open MPI.
    if done.returncode and not (stack == "shmem4py" and done.stdout):
        raise SystemExit(f"{stack} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)

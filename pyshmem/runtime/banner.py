"""What the standard's ``SHMEM_VERSION``, ``SHMEM_INFO`` and ``SHMEM_DEBUG`` print at start-up."""

from __future__ import annotations

import os
import sys

import pyshmem
from pyshmem.core import wording
from pyshmem.runtime import mpi
from pyshmem.runtime.session import Session
from pyshmem.runtime.settings import STANDARD, VARIABLES


def show(running: Session) -> None:
    """On stderr, so that the program's own output stays as it is."""
    settings, node, lines = running.settings, running.node, []
    if running.pe == 0 and (settings.version or settings.info):
        lines.append(f"pyshmem {pyshmem.__version__}, OpenSHMEM {STANDARD[0]}.{STANDARD[1]}, on {mpi.library_name()}")
    if running.pe == 0 and settings.info:
        for field, variable in VARIABLES.items():
            value = getattr(settings, field)
            shown = "unset" if value is None or value is False else str(value)
            lines.append(f"  {variable.name:21} {shown:12} {variable.help}")
    if settings.debug:
        lines.append(
            f"pyshmem: PE {running.pe} of {running.n_pes} is process {os.getpid()} on {os.uname().nodename}; its heap "
            f"holds {wording.size(node.capacity)} at {int(node.heaps[running.pe]):#x}; "
            f"its node has {wording.pes(node.pes)}"
        )
    if lines:
        sys.stderr.write("\n".join(lines) + "\n")

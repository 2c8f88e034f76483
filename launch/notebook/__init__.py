"""``launch.cluster``: a job whose PEs are ipyparallel engines, and so outlive a notebook's cell."""

from __future__ import annotations

import importlib.util
import os
from typing import TYPE_CHECKING

from pyshmem.bounds import job_size

if TYPE_CHECKING:
    from pyshmem.launch.notebook.client import ClusterClient


def cluster(
    n_pes: int,
    check: bool = False,
    *,
    delay: int | None = None,
    nodes: int | None = None,
    target: str | None = None,
    trace: str | os.PathLike[str] | None = None,
) -> ClusterClient:
    """Start ``n_pes`` ipyparallel engines as the PEs of one job, and give their client. ``%%px`` is then ready.

    Every PE runs each ``%%px`` cell, and keeps its variables, arrays and teams for the next. A failure fails that cell
    only. The options are those of ``launch.run``.

    The PEs end with the client's ``close()``, with the next ``launch.cluster``, or with this process.
    """
    __tracebackhide__ = True
    n_pes = job_size(n_pes, "launch.cluster")
    if importlib.util.find_spec("ipyparallel") is None:
        raise ImportError("launch.cluster needs ipyparallel; run `pip install 'pyshmem-pgas[notebook]'`")
    from pyshmem.launch.notebook.client import ClusterClient

    return ClusterClient.start(n_pes, check=check, delay=delay, nodes=nodes, target=target, trace=trace)

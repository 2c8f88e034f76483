"""The processes of a cluster: the controller, and the job whose PEs are its engines."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import IO, Any

from pyshmem.errors import JobTimeoutError, PeerFailedError
from pyshmem.launch import mpirun, processes
from pyshmem.platform import terminal
from pyshmem.runtime.settings import VARIABLES, Settings
from pyshmem.tasks import calling

# In seconds. An engine imports all of IPython.
START_WITHIN, START_EACH_WITHIN = 60, 10
LAST_OUTPUT = 8000
"""Characters."""

# The engines run on this machine, even inside a scheduler's allocation. So MPI need not listen to any other.
ALLOCATIONS = (*mpirun.HOST_LISTS, "SLURM_", "PBS_", "LSB_")
ONLY_LOOPBACK = {"UCX_NET_DEVICES": "lo", "FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo", "OMPI_MCA_btl": "self,vader"}
# A cluster spends most of its life waiting for the next cell. And no PE may stop on the terminal of Jupyter's server.
UNSET = {VARIABLES["timeout"].name: "", terminal.TERMINAL: ""}


class Servers:
    def __init__(self, n_pes: int, **settings: Any) -> None:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="pyshmem-", ignore_cleanup_errors=True))
            self.connection_file = Path(folder, "security", "ipcontroller-client.json")
            controller, engine = (
                calling.python_command(f"{__package__}.{module}", folder) for module in ("controller", "engine")
            )
            job = mpirun.command(n_pes, engine, **settings)
            inherited = {name: value for name, value in job.environment.items() if not name.startswith(ALLOCATIONS)}
            environment = ONLY_LOOPBACK | inherited | UNSET
            Settings.read(environment)
            self.logs: dict[subprocess.Popen[Any], IO[str]] = {}
            # A child is told to end with the thread that started it, and the caller's thread may not last.
            parent = stack.enter_context(ThreadPool(1))
            for argv in (controller, job.argv):
                log = stack.enter_context(tempfile.TemporaryFile("a+", errors="replace"))
                # In a session of its own, it does not hear the signal with which Jupyter interrupts its kernel.
                options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
                started = processes.started(mpirun.Command(argv, environment), **options)
                self.logs[parent.apply(stack.enter_context, [started])] = log
            self.controller, self.job = self.logs
            self.start_by = time.monotonic() + START_WITHIN + START_EACH_WITHIN * n_pes
            self.stop = stack.pop_all().close

    def last_output(self, process: subprocess.Popen[Any]) -> str:
        if (log := self.logs[process]).closed:
            return ""
        log.seek(0)
        text = processes.BOILERPLATE.sub("", log.read()).strip()
        return f"\nIts last output:\n{text[-LAST_OUTPUT:]}" if text else ""

    def check_running(self) -> None:
        for name, process in (("job", self.job), ("controller", self.controller)):
            if (status := process.poll()) is not None:
                text = f"the cluster's {name} has ended with status {status}; start another with launch.cluster"
                raise PeerFailedError(text + self.last_output(process))

    def wait_for_start(self, ready: Callable[[], Any]) -> Any:
        while not (result := ready()):
            self.check_running()
            if time.monotonic() > self.start_by:
                text = "timeout: the cluster has not started. `pyshmem doctor` checks that MPI can."
                raise JobTimeoutError(text + self.last_output(self.job))
            time.sleep(processes.POLL)
        return result

    def connection_info(self) -> dict[str, Any] | None:
        """None until the controller has written it all."""
        with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
            return json.loads(self.connection_file.read_text())
        return None

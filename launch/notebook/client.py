"""The notebook's side of a cluster: ipyparallel's client, with cells that every PE runs and that fail only once."""

from __future__ import annotations

import atexit
import base64
import collections
import contextlib
import os
import pickle
import signal
import subprocess
import time
from collections.abc import Callable
from typing import Any, ClassVar

import ipyparallel
from ipyparallel.client.magics import ParallelMagics
from IPython import get_ipython

from pyshmem.core import wording
from pyshmem.errors import ShmemError, UsageError
from pyshmem.launch import processes
from pyshmem.launch.notebook.cell_output import CellOutput
from pyshmem.launch.notebook.servers import Servers

# In seconds.
SHOW_EVERY = 0.5
INSIST_AFTER = 2.0
"""A second interrupt that comes sooner is only a double click."""


def shown_as(error: BaseException, report: str) -> BaseException:
    """IPython then shows the report in the place of a traceback of the client."""
    vars(error)["_render_traceback_"] = report.splitlines
    return error


def without_traceback(error: ShmemError) -> BaseException:
    return shown_as(error, f"pyshmem: {wording.summary(error)}")


class CellView(ipyparallel.DirectView):
    def execute(self, code: str, silent: bool = True, targets: Any = None, block: Any = None, **options: Any) -> Any:
        """Run a cell. ``apply``, ``push`` and ``pull`` are no cells, and may be aimed at any engines."""
        client = self.client
        client.check_running()
        aimed_at = self.targets if targets is None else targets
        if isinstance(aimed_at, slice):
            aimed_at = client.ids[aimed_at]
        if aimed_at not in (None, "all"):
            pes = sorted(client.ids[pe] for pe in ([aimed_at] if isinstance(aimed_at, int) else aimed_at))
            if pes != client.ids:
                raise without_traceback(
                    UsageError(
                        f"this cell is aimed at only {wording.pes(pes)}, but all {len(client.ids)} PEs meet at the "
                        "end of each cell; run it on all, and write `if shmem.my_pe() == ...:` in it"
                    )
                )
        client.cell = client.next_cell()
        try:
            return super().execute(code, silent, targets, block, **options)
        finally:
            client.cell = None

    def activate(self, suffix: str = "") -> None:
        if shell := get_ipython():
            shell.magics_manager.register(CellMagics(shell, self, suffix))


class CellMagics(ParallelMagics):
    def parallel_execute(self, cell: str, block: Any = None, save_name: Any = None, **options: Any) -> Any:
        result = super().parallel_execute(cell, block=False, save_name=save_name)
        if not (self.view.block if block is None else block):
            return result
        self.view.client.follow(result, CellOutput(result).show_text)
        CellOutput(result).show_displays()
        for error in result.get(return_exceptions=True):
            if isinstance(error, ipyparallel.RemoteError) and (failure := error.engine_info.get("failure")):
                own = pickle.loads(base64.b64decode(failure)).error([])
                # IPython would take a SyntaxError for one in the notebook's own code, and pass over the report.
                raise shown_as(error if isinstance(own, SyntaxError) else own, error.traceback)
            if isinstance(error, BaseException):
                raise error
        return None


class ClusterClient(ipyparallel.Client):
    """Engine ``i`` is PE ``i``. Closing the client ends them."""

    current: ClassVar[ClusterClient | None] = None

    def __init__(self, servers: Servers) -> None:
        self.servers, self.process = servers, os.getpid()
        self.pids: list[int] = []
        self.cell: dict[str, Any] | None = None
        """What the engines are told of the cell that is being sent."""
        self.cells: collections.Counter[int] = collections.Counter()
        """How many have been sent from each of the notebook's own."""
        super().__init__(servers.wait_for_start(servers.connection_info), timeout=60)

    @classmethod
    def start(cls, n_pes: int, **settings: Any) -> ClusterClient:
        with contextlib.ExitStack() as on_failure:
            servers = Servers(n_pes, **settings)
            on_failure.callback(servers.stop)
            close_current()
            client = cls(servers)
            on_failure.callback(client.close)
            servers.wait_for_start(lambda: len(client.ids) == n_pes)
            # At their first cell the engines note their own threads, so that must come before any of the user's code.
            client[:].execute("", block=False)
            servers.wait_for_start((pids := client[:].apply_async(os.getpid)).ready)
            client.pids = pids.get()
            client.cells.clear()
            client.activate()
            on_failure.pop_all()
        cls.current = client
        return client

    def direct_view(self, targets: Any = "all", **options: Any) -> CellView:
        view = super().direct_view(targets, **options)
        view.__class__ = CellView
        return view

    def next_cell(self) -> dict[str, Any]:
        """It is named after the notebook's own cell, whose number IPython has already counted past."""
        number = shell.execution_count - 1 if (shell := get_ipython()) else 0
        self.cells[number] += 1
        name = f"{number}.{self.cells[number]}" if self.cells[number] > 1 else str(number)
        return {"serial": time.monotonic_ns(), "name": name}

    def send_execute_request(
        self, socket: Any, code: str, silent: bool = True, metadata: Any = None, **options: Any
    ) -> Any:
        return super().send_execute_request(socket, code, silent, {**(metadata or {}), "pyshmem": self.cell}, **options)

    def send_signal(self, sig: int | str, targets: Any = None, block: Any = None) -> None:
        """The engines are on this machine, so they need no further process each to pass signals on."""
        pes = self.ids if targets in (None, "all") else [targets] if isinstance(targets, int) else targets
        self.check_running()
        for pe in pes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pids[pe], signal.Signals[sig] if isinstance(sig, str) else sig)

    def check_running(self) -> None:
        try:
            self.servers.check_running()
        except ShmemError as error:
            self.close()
            raise without_traceback(error) from None

    def follow(self, result: Any, show_output: Callable[[bool], None]) -> None:
        """Wait for a cell. An interrupt is passed on; if the PEs do not heed it, a second ends them."""
        interrupted = float("inf")
        while True:
            try:
                if result.wait(SHOW_EVERY):
                    result.wait_for_output(processes.STOP_WITHIN)
                    return show_output(True)
                show_output(False)
                self.check_running()
                if interrupted < float("inf"):
                    self.send_signal(signal.SIGINT)
            except KeyboardInterrupt:
                if time.monotonic() > interrupted + INSIST_AFTER:
                    self.close()
                    text = "interrupted twice, so the PEs have been ended; start others with launch.cluster"
                    raise shown_as(KeyboardInterrupt(text), f"pyshmem: {text}") from None
                interrupted = min(interrupted, time.monotonic())

    def close(self, linger: int | None = 0) -> None:
        if os.getpid() != self.process:
            return
        pids, self.pids = self.pids, []
        try:
            if pids and not self.outstanding and self.servers.job.poll() is None:
                # Idle PEs leave as a program does, which closes their files and writes the trace.
                self.shutdown(block=False)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.servers.job.wait(processes.START_WITHIN)
            super().close(linger)
        finally:
            self.servers.stop()

    def __repr__(self) -> str:
        return f"<cluster of {len(self.pids)} PEs>" if self.pids else "<closed cluster>"


@atexit.register
def close_current() -> None:
    if ClusterClient.current is not None:
        ClusterClient.current.close()

"""Everything that lives from ``init`` to ``finalize``, put together and taken apart."""

from __future__ import annotations

import functools
import time
from typing import TYPE_CHECKING, Any, ClassVar

from pyshmem.core import pool, sites, state, translate
from pyshmem.core.exchange import Meeting
from pyshmem.core.observer import Observer
from pyshmem.core.route import Route, mpi_lock
from pyshmem.errors import RaceError, UsageError
from pyshmem.runtime import node, waits
from pyshmem.runtime.alarm import Alarm
from pyshmem.runtime.board import Board, Word
from pyshmem.runtime.heap import Heap
from pyshmem.runtime.monitor import Monitor
from pyshmem.runtime.teams import TeamPool
from pyshmem.transport.direct import Direct

if TYPE_CHECKING:
    from pyshmem.check.recorder import Recorder

# Between the PEs' last words and the kill, in seconds.
LAST_WORDS = 0.3


class Session:
    current: ClassVar[Session | None] = None

    def __init__(self, MPI: Any) -> None:
        self.comm = MPI.COMM_WORLD.Dup()
        self.pe, self.n_pes = self.comm.rank, self.comm.size
        try:
            self.node = node.join(MPI, self.comm)
        except Exception:
            self.comm.Free()
            raise
        self.settings = settings = self.node.settings
        self.failure: BaseException | None = None
        """The uncaught exception that is ending this PE."""
        self.leaving = False
        state.attach(self.pe, self.n_pes, self.node.heaps, self.node.heap_size, self.node.crowd)
        translate.clear()
        pool.attach(self.node.mail, self.node.pes)

        self.transport: Route = Direct()
        expose = None
        if len(self.node.pes) < self.n_pes:
            from pyshmem.transport.network import Network

            self.transport = network = Network(MPI, self.comm)
            expose = network.expose
        self.board = Board(self.node.mapping, self.transport, self.pe, self.n_pes)
        self.route: Route = self.transport
        if settings.delay is not None:
            from pyshmem.transport.delay import Delay

            self.route = Delay(self.route, self.pe, settings.delay)
        self.observer: Observer | None = None
        if settings.check or settings.trace:
            self.route = self.observer = self.start_recorder()

        self.heap = Heap(self.node, self.pe, self.observer, expose)
        self.teams = TeamPool(self.pe, self.n_pes, self.node.pes, self.route, self.observer)
        self.alarm = Alarm(self.board)
        self.started = time.monotonic()
        self.start_monitor()
        state.connect(self.route, self.transport, self.observer)

    def start_recorder(self) -> Recorder:
        """Collective. A trace's path may be bad on some nodes only, and then all must refuse it."""
        from pyshmem.check.recorder import Recorder

        refusal = None
        try:
            stamp = functools.partial(self.board.count, Word.STAMP)
            recorder = Recorder(self.route, self.pe, self.n_pes, self.settings, self.comm, stamp)
        except UsageError as error:
            refusal = error
        with mpi_lock:
            refusal = next(filter(None, self.comm.allgather(refusal)), None)
        if refusal is not None:
            self.route.close()
            self.comm.Free()
            raise refusal
        return recorder

    def start_monitor(self) -> None:
        self.monitor = Monitor(self.alarm, self.route, self.settings.timeout, self.started, self.kill)

    def kill(self, status: int) -> None:
        if self.observer:
            notice = self.alarm.notice
            self.observer.abandon(self.failure or (notice.error("exit") if notice else None))
        # Every Abort prints a line, so the others give PE 0 the first turn.
        time.sleep(LAST_WORDS * (2 if self.pe else 1))
        self.comm.Abort(status)

    def gather(self, call: str, doing: str, site: tuple[str, int], payload: bytes = b"") -> list[bytes]:
        """Wait for every PE, whatever state the teams are in, and whatever alarm has been raised."""
        waits.parting.account = doing, site
        try:
            with Meeting(pool.CONTROL_HANDLE, call) as meeting:
                return meeting.gather(payload)
        finally:
            waits.parting.account = None

    def complete(self) -> None:
        """Quiet every context."""
        for number in (0, *(number for numbers in self.teams.contexts.values() for number in numbers)):
            self.route.quiet(number, None)

    def settle(self, failure: BaseException | None) -> RaceError | None:
        """Once all PEs have gathered: bring the event logs together, and give the races."""
        if self.observer is None:
            return None
        notice = self.alarm.listen()
        return self.observer.settle(self.comm, failure, notice.stuck if notice else {})

    def stop(self, doing: str, site: tuple[str, int]) -> tuple[int | None, RaceError | None]:
        """Collective. Gives the job's exit status, if it has failed, and the races that were found."""
        self.leaving = True
        sites.enter("finalize")
        self.complete()
        self.gather("finalize", doing, site)
        status = self.alarm.ending
        self.monitor.stop()
        races = self.settle(self.failure)
        # Across nodes a monitor's last look at a board must be served before the transport closes.
        self.gather("finalize", doing, site)
        self.route.close()
        state.detach()
        self.teams.close_all()
        for block in self.heap.blocks:
            block.retire()
        with mpi_lock:
            self.comm.Free()
        Session.current = None
        return status, races

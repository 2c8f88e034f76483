"""Everything that lives from ``init`` to ``finalize``, put together and taken apart."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import ClassVar, cast

from pyshmem.bounds import CONTROL_HANDLE
from pyshmem.core import pool, portability, sites, state, translate
from pyshmem.core.direct import Direct
from pyshmem.core.exchange import CollectiveScope
from pyshmem.core.observer import Observer
from pyshmem.core.route import Route
from pyshmem.core.world import World
from pyshmem.errors import RaceError, UsageError
from pyshmem.faults import exits, reports, thread_states
from pyshmem.faults.alarm import Alarm
from pyshmem.faults.control_block import ControlBlock
from pyshmem.faults.monitor import Monitor
from pyshmem.runtime import event_log, mpi, node
from pyshmem.runtime.heap import Heap
from pyshmem.runtime.mpi_world import MpiWorld
from pyshmem.runtime.team_slots import TeamPool
from pyshmem.targets import TARGETS

# The seconds that the PEs' last output has to reach the launcher, before they are killed.
KILL_AFTER = 0.3


class Session:
    current: ClassVar[Session | None] = None

    def __init__(self, world: World) -> None:
        self.world, self.pe, self.n_pes = world, world.rank, world.size
        try:
            self.node = self.join_node()
        except Exception:
            world.close()
            raise
        self.settings = settings = self.node.settings
        self.failure: BaseException | None = None
        """The uncaught exception that is ending this PE."""
        self.leaving = False
        self.forked = False
        """Whether this process is a child of the PE. It shares the PE's memory, and must not act in its place."""
        state.attach(self.pe, self.n_pes, self.node.heaps, self.node.heap_size, self.node.pes_per_core)
        translate.clear()
        pool.attach(self.node.mail, self.node.pes)

        self.transport, expose = self.open_transport()
        self.control_block = ControlBlock(self.node.mapping, self.transport, self.pe, self.n_pes)
        self.route = self.delay_delivery(self.transport)
        self.observer: Observer | None = None
        if settings.check or settings.trace:
            try:
                self.route = self.observer = event_log.start(self.route, world, settings, self.control_block)
            except UsageError:
                self.route.close()
                world.close()
                raise

        self.heap = Heap(self.node, self.pe, self.observer, expose)
        self.teams = TeamPool(self.pe, self.n_pes, self.node.pes, self.route, self.observer)
        self.alarm = Alarm(self.control_block)
        self.started = time.monotonic()
        self.start_monitor()
        portability.enforce(TARGETS[settings.target] if settings.target else None)
        state.connect(self.route, self.transport, self.observer)

    def join_node(self) -> node.Node:
        return node.join(cast(MpiWorld, self.world))

    def open_transport(self) -> tuple[Route, Callable[[int], None] | None]:
        """The last route; and across nodes, the collective call that opens more of the heap to them."""
        if len(self.node.pes) == self.n_pes:
            return Direct(), None
        from pyshmem.network.transport import Network

        world = cast(MpiWorld, self.world)
        network = Network(world.MPI, world.comm)
        return network, network.expose

    def delay_delivery(self, transport: Route) -> Route:
        if self.settings.delay is None:
            return transport
        from pyshmem.delivery.delay import Delay

        return Delay(transport, self.pe, self.settings.delay)

    def start_monitor(self) -> None:
        self.monitor = Monitor(self.alarm, self.route, self.settings.timeout, self.started, self.kill, self.progress)

    def progress(self) -> None:
        # Across nodes the network's own thread keeps MPI going.
        if 1 < len(self.node.pes) == self.n_pes:
            world = cast(MpiWorld, self.world)
            mpi.progress(world.MPI, world.comm, lambda: len(thread_states.program_threads()) == 1)

    def kill(self, status: int) -> None:
        if self.observer:
            cause = self.alarm.cause
            self.observer.abandon(self.failure or (cause.error("exit") if cause else None))
        # Every Abort prints a line, so the others give PE 0 the first turn.
        time.sleep(KILL_AFTER * (2 if self.pe else 1))
        self.world.abort(status)

    def gather(self, call: str, doing: str, site: tuple[str, int], payload: bytes = b"") -> list[bytes]:
        """Wait for every PE, whatever state the teams are in, and whatever alarm has been raised."""
        thread_states.final_wait.account = doing + reports.at(site)
        try:
            with CollectiveScope(CONTROL_HANDLE, call) as scope:
                return scope.gather(payload)
        finally:
            thread_states.final_wait.account = None

    def complete(self) -> None:
        """Quiet every context."""
        for number in (0, *(number for numbers in self.teams.contexts.values() for number in numbers)):
            self.route.quiet(number, None)

    def settle(self, failure: BaseException | None) -> RaceError | None:
        """Once all PEs have gathered: bring the event logs together, and give the races."""
        if self.observer is None:
            return None
        cause = self.alarm.poll()
        return self.observer.settle(self.world, failure, cause.stuck if cause else {})

    def stop(self, doing: str, site: tuple[str, int]) -> tuple[int | None, RaceError | None]:
        """Collective. Gives the job's exit status, if it has failed, and the races that were found."""
        self.leaving = True
        sites.enter("finalize")
        self.complete()
        self.gather("finalize", doing, site)
        with exits.closing:
            status = self.alarm.ending
            self.monitor.stop()
            races = self.settle(self.failure)
            # Across nodes a monitor's last look at a control block must be served before the transport closes.
            self.gather("finalize", doing, site)
            self.route.close()
            state.detach()
            self.teams.close_all()
            for block in self.heap.blocks:
                block.retire()
            self.world.close()
            Session.current = None
        return status, races

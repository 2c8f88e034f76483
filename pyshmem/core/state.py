"""What this PE knows of its job. The runtime fills it in, and every primitive reads it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare
from cython.cimports.libc.stdint import uintptr_t
from cython.cimports.pyshmem.bounds import MAX_PES
from cython.cimports.pyshmem.core import sites
from cython.cimports.pyshmem.core.route import Route
from cython.cimports.pyshmem.core.state import Job
from cython.cimports.pyshmem.core.structs import Name

from pyshmem.errors import UsageError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pyshmem.core.hooks import Scheduler, Starter, Supervisor
    from pyshmem.core.observer import Observer

job = declare(Job)
heap_table = declare(object)
no_heaps = declare(cython.p_char[MAX_PES])

# The hooks. state.pxd declares them, so that the other compiled modules reach them directly.
if TYPE_CHECKING:
    route: Route | None
    transport: Route | None
    observer: Observer | None
    starter: Starter
    supervisor: Supervisor
    scheduler: Scheduler | None


def address_of(array: NDArray[Any]) -> int:
    """A typed memoryview would give it too, but brings so much code with it that a module compiles half as fast."""
    return array.__array_interface__["data"][0]


def set_hooks(on_not_ready: Starter, on_long_wait: Supervisor) -> None:
    global starter, supervisor
    starter, supervisor = on_not_ready, on_long_wait


def attach(pe: int, n_pes: int, heaps: NDArray[np.uintp], heap_size: int, pes_per_core: int) -> None:
    """Adopt the heaps of this node's PEs: their addresses by world number, with 0 for a PE on another node."""
    global heap_table
    job.pe, job.n_pes, job.heap_size, job.pes_per_core = pe, n_pes, heap_size, pes_per_core
    job.oversubscribed = pes_per_core > 1
    heap_table = heaps
    job.heaps = cast(cython.pp_char, cast(uintptr_t, address_of(heaps)))
    job.heap = job.heaps[job.pe]
    job.spanning = False
    for peer in range(job.n_pes):
        job.spanning |= job.heaps[peer] == NULL
    job.first_reachable, job.last_reachable = 0, n_pes - 1
    job.broken = False


def connect(first: Route, last: Route, event_log: Observer | None) -> None:
    """Send operations down the chain of routes from ``first`` to the transport ``last``. Calls may now be made."""
    global route, transport, observer
    route, transport, observer = first, last, event_log
    intercepted: cython.bint = first is not last
    job.routed = intercepted or job.spanning
    job.observed = event_log is not None
    holds_back: cython.bint = (first.onward if isinstance(event_log, Route) else first) is not last
    job.needs_progress = job.spanning or (holds_back and not job.simulated)
    job.direct = address(no_heaps[0]) if intercepted else job.heaps
    job.started = job.ready = True


def simulate(turns: Scheduler, node: Sequence[int]) -> None:
    """Leave every wait to the simulator. There all heaps are mapped, but ``ptr`` must reach only those of ``node``."""
    global scheduler
    scheduler, job.simulated = turns, True
    job.first_reachable, job.last_reachable = node[0], node[-1]


def detach() -> None:
    global route, transport, observer, scheduler
    job.started = job.ready = job.routed = job.needs_progress = job.observed = job.simulated = False
    route = transport = observer = scheduler = None


def interrupt(pending: bool) -> None:
    """While ``pending``, every call that communicates calls ``prepare`` first."""
    job.ready = job.started and not pending


def reachable_heap(pe: cython.int) -> cython.p_char:
    """``pe``'s heap if the program may load and store there, or NULL."""
    if not job.first_reachable <= pe <= job.last_reachable or job.heaps[pe] == NULL:
        return NULL
    if job.routed:
        with cython.gil:
            cast(Route, route).allow_stores(pe)
    return job.heaps[pe]


def activity() -> tuple[int, int]:
    """How many polls have failed, and how many stores and rounds this PE has made. Threads may lose a few counts."""
    return job.failed_polls, job.updates


def set_broken(broken: bool) -> None:
    job.broken = broken


def is_broken() -> bool:
    return job.broken


def prepare(call: Name) -> cython.int:
    starter(call)
    return 0


def refusal(call: Name, text: Any) -> Any:
    return usage_error(call, text)


def usage_error(call: str, text: str, kind: type[Exception] = UsageError) -> Exception:
    """An error that names this PE and the call."""
    return kind(f"PE {job.pe}: {call}: {text}" if job.started else f"{call}: {text}")


def announce(call: Name) -> str:
    """Make ``call`` this thread's call in progress, and give its bare name."""
    sites.enter(call)
    return sites.current_call()


def begin(call: Name) -> cython.int:
    name = announce(call)
    if job.simulated:
        cast(object, scheduler).step()
    cast(object, observer).begin(name)
    return 0


def log_collective(event: Any) -> cython.int:
    if job.simulated:
        cast(object, scheduler).after_collective(event)
    cast(object, observer).collective(event)
    return 0

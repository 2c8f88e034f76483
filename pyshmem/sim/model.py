"""The policy of a prediction: each call takes the time that it would on a network. A tick is a picosecond.

The scheduler always runs the PE whose clock is earliest. This policy says how far each call moves that clock, and when
each operation lands. docs/prediction.md states the rules.
"""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from pyshmem.core import clock, sites
from pyshmem.core.atomics import Amo
from pyshmem.core.observer import COSTS, Collective
from pyshmem.core.regions import Region
from pyshmem.core.route import Route
from pyshmem.core.state import usage_error
from pyshmem.delivery.rules import Operation, Queue
from pyshmem.sim.collective_costs import steps_and_bytes
from pyshmem.sim.links import LONGEST, TOO_LATE, Event, Links
from pyshmem.sim.networks import Network
from pyshmem.sim.policies import Policy
from pyshmem.sim.scheduler import Scheduler
from pyshmem.sim.timelines import BANDWIDTH, COMPUTE, LATENCY, NOTHING, TICKS, WAIT, SpanLog, Timeline

NANOSECOND = TICKS // 10**9
MOST_IDLE_CALLS = 5000
"""``while signal_fetch(signal) == 0`` takes no modelled time, so what it waits for would never come. After so many
calls in a row that take no time, issue nothing and read nothing new, the PE is taken to be polling."""
IDLE_CALLS_IN_A_POLL = 100


class ModelledPolicy(Policy):
    # However large a blocking put is, it returns when its last byte has left.
    largest_copy = sys.maxsize

    def __init__(
        self, onward: Route, scheduler: Scheduler, traced: bool, network: Network, link_words: memoryview
    ) -> None:
        earlier = getattr(scheduler, "policy", None)
        super().__init__(onward, scheduler, traced)
        self.pe, self.overhead = scheduler.pe, round(network.overhead * TICKS)
        self.log = SpanLog(self.pe)
        self.links = Links(network, link_words, self.log)
        self.last_span = NOTHING
        """The span that has brought this PE to its present time."""
        self.spent = [0] * len(COSTS)
        if isinstance(earlier, ModelledPolicy):
            # The program has called finalize and then init, and its clock runs on.
            self.log, self.links, self.landings = earlier.log, earlier.links, earlier.landings
            self.last_span, self.spent = earlier.last_span, earlier.spent
        self.unfinished: defaultdict[int, dict[int, Event]] = defaultdict(dict)
        """By context and PE, the last thing that a quiet must wait for."""
        self.idle_calls = 0
        self.words_read: set[object] = set()
        """Since this PE's clock last moved."""
        self.nanoseconds = np.zeros(1, np.int64)
        clock.follow(self.nanoseconds.ctypes.data)
        self.set_clock()
        scheduler.on_turn = self.set_clock if traced else None

    def set_clock(self) -> None:
        self.nanoseconds[0] = max(self.turns.now, 0) // NANOSECOND

    def timeline(self) -> Timeline:
        # The totals stop here. The log goes on, as other PEs' spans may yet wait for those of this one's finalize.
        totals = list(self.spent), dict(self.links.loads)
        return Timeline(self.turns.now, self.last_span, self.log.words, *totals, self.landings, self.log.sites)

    # How time passes.

    def advance(self, time: int, span: int) -> None:
        if time >= TOO_LATE:
            raise usage_error(sites.current_call(), f"the modelled time has passed its limit of {LONGEST} seconds")
        self.scheduler.advance(time - self.turns.now)
        self.last_span, self.idle_calls = span, 0
        self.turns.set_cause(span)
        self.words_read.clear()

    def spend(self, ticks: int, kind: int) -> None:
        if ticks:
            now, site = self.turns.now, self.log.index_of(sites.caller())
            end = min(now + ticks, TOO_LATE)
            self.advance(end, self.log.add(self.last_span, now, end, kind, self.pe, self.pe, site))
            self.spent[kind] += ticks

    def wait_for(self, event: Event) -> None:
        (time, span, sending_from, sending_until), now = event, self.turns.now
        if time > now:
            self.advance(time, span)
            sending = max(sending_until - max(sending_from, now), 0)
            self.spent[BANDWIDTH] += sending
            self.spent[LATENCY] += time - now - sending

    # What the scheduler asks.

    def start_delay(self) -> int:
        """The runtime's own start is no part of the program."""
        self.last_span, self.spent = NOTHING, [0] * len(COSTS)
        return 0

    def before_call(self) -> None:
        # A PE that this call wakes takes the cause as its own last span.
        self.turns.set_cause(self.last_span)
        self.idle_calls += 1
        if self.idle_calls > MOST_IDLE_CALLS:
            self.scheduler.poll_failed()
            self.idle_calls = MOST_IDLE_CALLS - IDLE_CALLS_IN_A_POLL

    def note_read(self, word: object) -> None:
        if word not in self.words_read:
            self.words_read.add(word)
            self.idle_calls = 0

    def wake_delay(self) -> int:
        return 0

    def after_wait(self, since: int, slept: bool) -> None:
        self.idle_calls = 0
        if waited := self.turns.now - since:
            self.spent[WAIT] += waited
            self.last_span = self.turns.woken_by
        self.turns.set_cause(self.last_span)

    def after_collective(self, event: Collective) -> None:
        """The real collective has taken no modelled time, so every member is here at the last one's entry."""
        members, links = event.layout.members, self.links
        ends = (members[0], members[-1]) if isinstance(members, range) else (min(members), max(members))
        within_node = links.on_one_node(*ends)
        step, per_byte = self.overhead + links.latencies[within_node], links.ticks_per_byte[within_node]
        costs = [(steps * step, math.ceil(nbytes * per_byte)) for steps, nbytes in steps_and_bytes(event)]
        on_latency, on_bandwidth = min(costs, key=sum)
        self.spend(on_latency, LATENCY)
        self.spend(on_bandwidth, BANDWIDTH)

    def compute(self, seconds: float) -> None:
        # What the program has just stored through ``ptr`` is seen now, and not after the computing.
        self.turns.set_cause(self.last_span)
        self.scheduler.announce_stores()
        self.spend(round(min(seconds, LONGEST + 1) * TICKS), COMPUTE)

    # The operations.

    def request(self, pe: int, not_before: int, site: int) -> Event:
        """The arrival of a request, which cannot overtake the data that a fence has put before it."""
        now = self.turns.now
        leaves = max(now, not_before - self.links.latency(self.pe, pe))
        span = self.log.add(self.last_span, now, leaves, BANDWIDTH, self.pe, self.pe, site)
        return self.links.notify(self.pe, pe, (leaves, span, now, leaves), site)

    def answer(self, pe: int, nbytes: int, cause: int, site: int) -> Event:
        """The arrival of the data that a request, which has just reached ``pe``, asks for."""
        return self.links.notify(pe, self.pe, self.links.send(pe, self.pe, nbytes, self.turns.now, cause, site), site)

    def finish_by_quiet(self, queue: Queue, event: Event) -> None:
        unfinished = self.unfinished[queue.ctx]
        unfinished[queue.pe] = max(unfinished.get(queue.pe, event), event)

    def hold(self, ctx: int, pe: int, operation: Operation, blocking: bool, is_get: bool = False) -> None:
        self.spend(self.overhead, LATENCY)
        super().hold(ctx, pe, operation, blocking, is_get)

    def held(self, operation: Operation, blocking: bool) -> None:
        queue, links, now, step = operation.queue, self.links, self.turns.now, self.scheduler.current_step()
        site, self.idle_calls = self.log.index_of(step[1]), 0
        if operation.fetches:
            arrival = self.request(queue.pe, now if operation.batch is queue.gets else queue.fence_due, site)
            self.finish_by_quiet(queue, arrival)
        else:
            # Puts to one PE share their links, and so keep their order even without a fence.
            leaving = links.send(self.pe, queue.pe, operation.nbytes, now, self.last_span, site)
            arrival = links.notify(self.pe, queue.pe, leaving, site)
            self.finish_by_quiet(queue, links.notify(queue.pe, self.pe, arrival, site))

        def land() -> None:
            landed, span, _, _ = arrival
            self.turns.set_cause(span)
            self.scheduler.note_landing(step, queue.pe)
            self.land(operation)
            if operation.fetches:
                answer = self.answer(queue.pe, operation.nbytes, span, site)
                self.finish_by_quiet(queue, answer)
                landed = answer[0]
            if self.traced:
                self.landings.append((queue.pe, now // NANOSECOND, landed // NANOSECOND))

        operation.due = arrival[0]
        self.scheduler.call_at(operation.due, land)
        if blocking:
            self.wait_for(leaving)

    def read(self, pe: int, nbytes: int, perform: Callable[[], int | None], behind: list[Queue]) -> int | None:
        self.scheduler.step(pe)
        self.spend(self.overhead, LATENCY)
        site = self.log.index_of(sites.caller())
        self.wait_for(self.request(pe, max((queue.fence_due for queue in behind), default=self.turns.now), site))
        self.complete(behind, only_fenced=True)
        value = perform()
        self.wait_for(self.answer(pe, nbytes, self.last_span, site))
        return value

    def get(self, ctx: int, pe: int, remote: Region, local: Region, nbi: bool) -> None:
        super().get(ctx, pe, remote, local, nbi)
        self.note_read((pe, remote.address))

    def atomic(self, ctx: int, pe: int, amo: Amo) -> int:
        value = super().atomic(ctx, pe, amo)
        self.note_read((pe, amo.offset, value))
        return value

    def complete(self, queues: list[Queue], only_fenced: bool) -> None:
        dues = [operation.due for queue in queues for batch in queue.batches(only_fenced) for operation in batch]
        if dues and max(dues) > self.turns.now:
            self.spend(max(dues) - self.turns.now, LATENCY)
        elif dues:
            # What is due at this very moment lands when the PE next has the turn.
            self.advance(self.turns.now, self.last_span)

    def quiet(self, ctx: int, pes: Sequence[int] | None) -> None:
        unfinished = self.unfinished[ctx]
        # An answer has its time only once its request has arrived, so there may be more to wait for afterwards.
        while events := [unfinished.pop(pe) for pe in unfinished.keys() & (unfinished if pes is None else pes)]:
            self.wait_for(max(events))
            self.complete(self.queues_of(ctx, pes), only_fenced=False)
        if not unfinished:
            del self.unfinished[ctx]
        super().quiet(ctx, pes)

    def reset(self) -> None:
        self.unfinished.clear()
        super().reset()

"""Add what only the simulator knows to a finished trace.

The simulated PEs write an ordinary trace. Then the process that scheduled them calls ``annotate``. All times here
are seconds, on the clock that stamped the events: the modelled one in a prediction, which starts at 0.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pyshmem.core.sites import Site
from pyshmem.trace import chrome, store
from pyshmem.trace.axis import TRANSFERS
from pyshmem.trace.sources import Sources

ROUNDING = 0.002
"""The file rounds times to nanoseconds. This is two of them, in microseconds."""


class Landing(NamedTuple):
    """The data of ``pe``'s put, get or atomic on ``peer`` arrived at ``landed``. The call was running at ``issued``."""

    pe: int
    peer: int
    issued: float
    landed: float


class Segment(NamedTuple):
    """A piece of the critical path. ``peer`` is the PE that it ends on, if it is a message in flight."""

    pe: int
    start: float
    end: float
    cost: str
    """One of ``observer.COSTS``."""
    site: Site | None = None
    peer: int | None = None


class Compute(NamedTuple):
    pe: int
    start: float
    end: float
    site: Site | None = None


class Prediction(NamedTuple):
    """Says that the trace's times are modelled, on the network of that name."""

    network: str
    critical_path: Sequence[Segment] = ()
    compute: Sequence[Compute] = ()


def annotate(
    path: str | os.PathLike[str],
    *,
    seed: int | None = None,
    replay: str = "",
    landings: Iterable[Landing] = (),
    prediction: Prediction | None = None,
) -> None:
    """Mark the trace at ``path`` as a simulated run. ``replay`` is the command or the call that runs it again."""
    file = Path(os.path.realpath(os.path.expanduser(path)))
    document = json.loads(file.read_bytes())
    facts, entries, sources = document["otherData"], document["traceEvents"], Sources(os.getcwd())
    zeros = {entry["pid"]: entry["args"].get("zero", 0) for entry in entries if entry["name"] == "reported"}

    def time(pe: int, seconds: float) -> float:
        return max(round(seconds * 1e9) - zeros.get(pe, 0), 0) / 1000

    def span(part: Segment | Compute) -> dict[str, float]:
        start, end = time(part.pe, part.start), time(part.pe, part.end)
        return {"ts": start, "dur": round(end - start, 3)}

    def place(part: Segment | Compute) -> dict[str, str]:
        return {"at": sources.label(*part.site)} if part.site else {}

    _land(entries, [Landing(pe, peer, time(pe, issued), time(pe, landed)) for pe, peer, issued, landed in landings])
    # The seed is text, since JSON's readers round large integers.
    facts["simulation"] = {"seed": "" if seed is None else str(seed), "replay": replay}
    added = []
    if prediction:
        facts.update(version=chrome.PREDICTION_VERSION, prediction={"network": prediction.network})
        for work in prediction.compute:
            added.append(chrome.entry("X", work.pe, "compute", cat="compute", args=place(work), **span(work)))
        for segment in prediction.critical_path:
            peer = {} if segment.peer is None else {"peer": segment.peer}
            fields = {"cost": segment.cost, **span(segment), **place(segment), **peer}
            added.append(chrome.metadata("critical_path", segment.pe, **fields))
    store.write(file, [chrome.framed(facts, entries), "".join([*added, *sources.entries()]).encode()])


def _land(entries: list[dict[str, Any]], landings: list[Landing]) -> None:
    """Give each transfer the first unused landing that was issued during it. Repeated polls have no entry."""
    queues: dict[tuple[int, int], deque[Landing]] = defaultdict(deque)
    for landing in sorted(landings, key=lambda landing: landing.issued):
        queues[landing.pe, landing.peer].append(landing)
    for entry in sorted((entry for entry in entries if entry.get("cat") in TRANSFERS), key=lambda entry: entry["ts"]):
        queue = queues[entry["pid"], entry["args"]["peer"]]
        while queue and queue[0].issued < entry["ts"] - ROUNDING:
            queue.popleft()
        if queue and queue[0].issued <= entry["ts"] + entry["dur"] + ROUNDING:
            entry["args"]["landed"] = queue.popleft().landed

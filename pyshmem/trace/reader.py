"""Read a trace file, refusing what is not one."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pyshmem.bounds import MAX_PES
from pyshmem.core.observer import COSTS
from pyshmem.errors import UsageError
from pyshmem.trace import chrome

MAKE_ONE = "make one with `pyshmem run --trace FILE` or PYSHMEM_TRACE=FILE"
LATEST_MICROSECOND = 1e16

MOVE: dict[str, type] = {"peer": int, "bytes": int}
REQUIRED: dict[str, dict[str, type]] = {
    "put": MOVE,
    "get": MOVE,
    "atomic": {**MOVE, "remote": list, "op": str},
    "order": {"ctx": int},
    "wait": {"words": list, "count": int},
    "lock": {"lock": int, "ticket": int},
    "unlock": {"lock": int, "ticket": int},
    "collective": {"team": int, "bytes": int},
    "allocate": {"offset": int, "dtype": str, "itemsize": int, "shape": list, "strides": list},
    "free": {"offset": int, "bytes": int},
    "team": {"team": int, "parent": int, "members": list},
    "compute": {},
    "unfinished": {},
    "stuck": {"text": str, "account": str},
    "race": {"text": str},
    "failure": {"text": str},
    "limit": {"events": int},
}
"""Each category, and the ``args`` that it always has."""


class Record(NamedTuple):
    """A call, or a mark such as a race. Times are microseconds from the start of the job."""

    start: float
    duration: float
    pe: int
    category: str
    name: str
    at: str
    """``file:line``, or empty."""
    args: dict[str, Any]


class Simulation(NamedTuple):
    seed: str
    """Empty for the fixed schedule."""
    replay: str
    """The command that runs it again."""


class Prediction(NamedTuple):
    network: str
    critical_path: list[Record]
    """Each segment's ``name`` is one of ``COSTS``. A message in flight has a ``peer`` in its ``args``."""


@dataclass(repr=False)
class Recording:
    """What a file says of its job."""

    path: Path
    n_pes: int
    program: str
    events: list[Record] = field(default_factory=list)
    """By start time."""
    sources: dict[str, dict[int, str]] = field(default_factory=dict)
    """For each ``Record.at``, the lines around it by number."""
    shared_teams: set[tuple[int, ...]] = field(default_factory=set)
    """The members of ``TEAM_SHARED``, for each node that used it."""
    missing: set[int] = field(default_factory=set)
    """The PEs that were killed before they could write."""
    simulation: Simulation | None = None
    """Set if the simulator ran the job."""
    prediction: Prediction | None = None
    """Set if the times are modelled, not measured."""


def read(path: str | os.PathLike[str]) -> Recording:
    file = Path(os.path.expanduser(path))
    document = _parse(file)
    facts = document.get("otherData") if isinstance(document, dict) else None
    if not isinstance(facts, dict) or facts.get("format") != chrome.FORMAT:
        raise UsageError(f"{file} is JSON, but not a pyshmem trace; {MAKE_ONE}")
    place = "its header"
    try:
        if (version := _typed(facts, "version", int)) > (newest := chrome.PREDICTION_VERSION):
            raise UsageError(f"{file} has trace format {version}, and this pyshmem reads up to {newest}; upgrade it")
        n_pes = _within(facts, "n_pes", 1, MAX_PES, int)
        trace = Recording(file, n_pes, _typed(facts, "program", str), missing=set(range(n_pes)))
        if "simulation" in facts:
            trace.simulation = Simulation(*(_typed(facts["simulation"], key, str) for key in Simulation._fields))
        if "prediction" in facts:
            trace.prediction = Prediction(_typed(facts["prediction"], "network", str), [])
        entries = _typed(document, "traceEvents", list)
        for number, entry in enumerate(entries, 1):
            place = f"entry {number}"
            _take(trace, entry)
    except _Fault as fault:
        raise damaged(file, f"in {place}, {fault}") from None
    # Many calls take no modelled time. The sort is stable, so they keep the order in which their PE made them.
    trace.events.sort(key=lambda record: (record.start, record.category == "race"))
    if trace.prediction:
        trace.prediction.critical_path.sort(key=lambda segment: segment.start)
    return trace


def _parse(file: Path) -> Any:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        if not content.strip():
            raise UsageError(f"{file} is empty; {MAKE_ONE}") from None
        if not chrome.is_ours(content):
            raise UsageError(f"{file} is not a pyshmem trace, nor any JSON ({error}); {MAKE_ONE}") from None
        raise damaged(file, f"it is cut short or is no longer JSON ({error})") from None


def damaged(file: Path, fault: str) -> UsageError:
    return UsageError(f"{file} is a damaged trace: {fault}; copy it again, or run the job again")


class _Fault(Exception):
    pass


def _typed(fields: Any, key: str, *types: type) -> Any:
    if type(fields) is not dict or key not in fields:
        raise _Fault(f"{key!r} is missing")
    if type(value := fields[key]) not in types:
        raise _Fault(f"{key!r} is {value!r:.40}, not of type {types[0].__name__}")
    return value


def _within(fields: Any, key: str, low: float, high: float, *types: type) -> Any:
    if not low <= (value := _typed(fields, key, *types)) <= high:
        raise _Fault(f"{key!r} is {value!r:.40}, not from {low} to {high}")
    return value


def _pes(trace: Recording, args: Any) -> list[int]:
    members = _typed(args, "members", list)
    return [_within({"member": pe}, "member", 0, trace.n_pes - 1, int) for pe in members]


def _time(fields: Any, key: str) -> float:
    return _within(fields, key, 0, LATEST_MICROSECOND, float, int)


def _place(args: dict[str, Any]) -> str:
    return _typed(args, "at", str) if "at" in args else ""


def _check_peer(trace: Recording, args: dict[str, Any]) -> None:
    if "peer" in args:
        _within(args, "peer", 0, trace.n_pes - 1, int)


def _take(trace: Recording, entry: Any) -> None:
    name, pe = _typed(entry, "name", str), _within(entry, "pid", 0, trace.n_pes - 1, int)
    args = entry.get("args")
    if _typed(entry, "ph", str) == "M":
        if name == "source":
            lines = map(str, _typed(args, "lines", list))
            trace.sources[_typed(args, "at", str)] = dict(enumerate(lines, _typed(args, "first", int)))
        elif name == "shared_team":
            trace.shared_teams.add(tuple(_pes(trace, args)))
        elif name == "reported":
            trace.missing.discard(pe)
        elif name == "critical_path" and trace.prediction:
            if (cost := _typed(args, "cost", str)) not in COSTS:
                raise _Fault(f"{cost!r:.40} is not one of {', '.join(COSTS)}")
            _check_peer(trace, args)
            trace.prediction.critical_path.append(
                Record(_time(args, "ts"), _time(args, "dur"), pe, "path", cost, _place(args), args)
            )
        return
    if (category := _typed(entry, "cat", str)) not in REQUIRED:
        raise _Fault(f"{category!r:.40} is not a category")
    _typed(entry, "args", dict)
    for key, kind in REQUIRED[category].items():
        _typed(args, key, kind)
    _check_peer(trace, args)
    if "landed" in args:
        _time(args, "landed")
    if category == "team":
        _pes(trace, args)
    start, duration = _time(entry, "ts"), _time(entry, "dur") if entry["ph"] == "X" else 0.0
    trace.events.append(Record(start, duration, pe, category, name, _place(args), args))

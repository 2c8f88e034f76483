"""Read a trace file, refusing what is not one."""

from __future__ import annotations

import html
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pyshmem.errors import UsageError
from pyshmem.teams import MAX_PES
from pyshmem.trace import chrome

MAKE_ONE = "make one with `pyshmem run --trace FILE` or PYSHMEM_TRACE=FILE"
LATEST_MICROSECOND = 1e16
FRAME_HEIGHT = 820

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


@dataclass(repr=False)
class Trace:
    """What a job did. In Jupyter it displays as the viewer."""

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

    def to_html(self) -> str:
        """The viewer, as one page that needs no network."""
        from pyshmem.trace.page import render

        try:
            return render(self)
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise _damaged(self.path, f"an event's args make no sense ({error!r})") from error

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        style = f"width:100%;height:{FRAME_HEIGHT}px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return f"<Trace {self.path.name}: {self.n_pes} PEs, {len(self.events)} events>"


def load(path: str | os.PathLike[str]) -> Trace:
    """Read a trace. Raises ``UsageError`` if the file is missing, cut short, damaged or something else."""
    file = Path(os.path.expanduser(path))
    document = _parse(file)
    facts = document.get("otherData") if isinstance(document, dict) else None
    if not isinstance(facts, dict) or facts.get("format") != chrome.FORMAT:
        raise UsageError(f"{file} is JSON, but not a pyshmem trace; {MAKE_ONE}")
    place = "its header"
    try:
        if _typed(facts, "version", int) > chrome.VERSION:
            raise UsageError(
                f"{file} has trace format {facts['version']}, and this pyshmem reads up to {chrome.VERSION}; upgrade it"
            )
        n_pes = _within(facts, "n_pes", 1, MAX_PES, int)
        trace = Trace(file, n_pes, _typed(facts, "program", str), missing=set(range(n_pes)))
        entries = _typed(document, "traceEvents", list)
        for number, entry in enumerate(entries, 1):
            place = f"entry {number}"
            _take(trace, entry)
    except _Fault as fault:
        raise _damaged(file, f"in {place}, {fault}") from None
    # The sort is stable, and a call that encloses another comes first.
    trace.events.sort(key=lambda record: (record.start, -record.duration))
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
        raise _damaged(file, f"it is cut short or is no longer JSON ({error})") from None


def _damaged(file: Path, fault: str) -> UsageError:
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


def _pes(trace: Trace, args: Any) -> list[int]:
    members = _typed(args, "members", list)
    return [_within({"member": pe}, "member", 0, trace.n_pes - 1, int) for pe in members]


def _take(trace: Trace, entry: Any) -> None:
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
        return
    if (category := _typed(entry, "cat", str)) not in REQUIRED:
        raise _Fault(f"{category!r:.40} is not a category")
    _typed(entry, "args", dict)
    for key, kind in REQUIRED[category].items():
        _typed(args, key, kind)
    if "peer" in args:
        _within(args, "peer", 0, trace.n_pes - 1, int)
    if category == "team":
        _pes(trace, args)
    start = _within(entry, "ts", 0, LATEST_MICROSECOND, float, int)
    duration = _within(entry, "dur", 0, LATEST_MICROSECOND, float, int) if entry["ph"] == "X" else 0.0
    at = _typed(args, "at", str) if "at" in args else ""
    trace.events.append(Record(start, duration, pe, category, name, at, args))

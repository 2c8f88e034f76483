"""The file's framing, in Chrome's trace format: an opening, one entry a line, and a closing.

Every entry begins with its own comma, so that each PE's entries can be joined without being parsed.
"""

import json
from typing import Any

FORMAT = "pyshmem-trace"
VERSION = 1
"""Rises when an older reader would misread a file, as with a new category. Unknown keys are passed over."""
CLOSING = b"\n]}\n"
RECOGNISED_WITHIN = 256

compact = json.JSONEncoder(separators=(",", ":")).encode


def entry(phase: str, pe: int, name: str, **fields: Any) -> str:
    return ",\n" + compact({"ph": phase, "pid": pe, "tid": 0, "name": name, **fields})


def metadata(name: str, pe: int = 0, /, **args: Any) -> str:
    return entry("M", pe, name, args=args)


def opening(n_pes: int, program: str, started: int) -> bytes:
    """``started`` is the trace's time 0, as ``time.time_ns()``."""
    facts = compact({"format": FORMAT, "version": VERSION, "started": started, "n_pes": n_pes, "program": program})
    names = "".join(metadata("process_name", pe, name=f"PE {pe}") for pe in range(n_pes))
    return f'{{"otherData":{facts},"displayTimeUnit":"ns","traceEvents":[{names[1:]}'.encode()


def is_ours(content: bytes) -> bool:
    return f'"{FORMAT}"'.encode() in content[:RECOGNISED_WITHIN]


def started(content: bytes) -> int:
    """Time 0 of a file that begins with an ``opening``."""
    return json.loads(content[: content.index(b"\n")] + CLOSING)["otherData"]["started"]

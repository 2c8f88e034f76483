"""What Linux says about this process and its relatives, and how to tie a child's life to ours."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import signal
from collections.abc import Callable
from pathlib import Path

PR_SET_PDEATHSIG = 1


def environment_of(process: int) -> dict[str, str]:
    """The variables that a process was started with; none if it has ended, or is another user's."""
    with contextlib.suppress(OSError):
        entries = os.fsdecode(Path(f"/proc/{process}/environ").read_bytes()).split("\0")
        return dict(entry.partition("=")[::2] for entry in entries)
    return {}


def name_of(process: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/comm").read_text(errors="replace").strip()
    return ""


def parent_of(process: int) -> int:
    return int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])


def children_of(process: int) -> list[int]:
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [int(child) for children in lists for child in children.read_text().split()]


def mapped_files() -> set[str]:
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    return {line[line.index("/") :] for line in lines if "/" in line}


def terminate_with_parent() -> Callable[[], object]:
    """A ``preexec_fn`` that has the child sent SIGTERM when the thread that starts it ends, as it does if we die."""
    return functools.partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, signal.SIGTERM.value)


def file_holding(function: object) -> Path:
    """The shared library that a ``ctypes`` function comes from."""
    # Dl_info is four pointers, of which the first is the file's name.
    found = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(function, found)
    return Path(os.fsdecode(found[0] or b"")).resolve()

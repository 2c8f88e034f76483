"""Which line of the user's program a call came from."""

import linecache
import sys
import threading
from types import FrameType


class _Current(threading.local):
    call = ""


_current = _Current()


def enter(call: str) -> None:
    """Note the call that this thread is in. A kernel has no frame, so its calls are named ``put (file:line)``."""
    _current.call = call


def current_call() -> str:
    return _current.call.partition(" ")[0]


def is_own(frame: FrameType) -> bool:
    """Whether a frame is pyshmem's or NumPy's, and so not worth showing."""
    return frame.f_globals.get("__name__", "").startswith(("pyshmem.", "numpy."))


def user_frame(frame: FrameType) -> FrameType:
    """The innermost frame, from ``frame`` outwards, that is the program's."""
    while frame.f_back is not None and is_own(frame):
        frame = frame.f_back
    return frame


def caller() -> tuple[str, int]:
    """The file and line of the call in progress."""
    if _current.call.endswith(")"):
        file, _, line = _current.call.partition(" (")[2][:-1].rpartition(":")
        return file, int(line)
    return python_line()


def python_line() -> tuple[str, int]:
    """Where the program's Python code is. Outside a call, ``caller`` may still give a line of the last kernel."""
    frame = user_frame(sys._getframe())
    return frame.f_code.co_filename, frame.f_lineno


def variables() -> dict[str, object]:
    """What the program's current function can see, its own variables first."""
    frame = user_frame(sys._getframe())
    return {**frame.f_locals, **frame.f_globals, **frame.f_locals}


def quote(file: str, line: int) -> str:
    """``file:line``, and the text of that line if it can be read."""
    text = linecache.getline(file, line).strip()
    return f"{file}:{line}: {text}" if text else f"{file}:{line}"

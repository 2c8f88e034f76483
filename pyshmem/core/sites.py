"""Which line of the user's program a call came from."""

from __future__ import annotations

import linecache
import traceback
from types import FrameType
from typing import Any, TypeAlias

import cython
from cython import NULL, cast, declare, p_void
from cython.cimports.pyshmem.platform.system import PyEval_GetFrame, PyFrame_GetLasti, PyThreadState_GetDict

Site: TypeAlias = tuple[str, int]
"""A file and a line."""

# Finding a line takes as long as the rest of a traced call. So recent places are kept: code, instruction and site.
places = declare(list, [(None, -1, None)] * 509)

# In the interpreter's own dictionary for each thread, which is several times faster than a threading.local.
CALL = declare(str, "pyshmem call")


def enter(call: str) -> Any:
    """Note the call that this thread is in. A kernel has no frame, so its calls are named ``put (file:line)``."""
    cast(dict, PyThreadState_GetDict())[CALL] = call


def entered() -> str:
    return cast(dict, PyThreadState_GetDict()).get(CALL, "")


def bare_name(call: str) -> str:
    """Without the place that a kernel's call has."""
    return call.partition(" ")[0] if call and call[-1] == ")" else call


def current_call() -> str:
    return bare_name(entered())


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
    call = entered()
    if call and call[-1] == ")":
        file, _, line = call.partition(" (")[2][:-1].rpartition(":")
        return file, int(line)
    return python_line()


def python_line() -> tuple[str, int]:
    """Where the program's Python code is. Outside a call, ``caller`` may still give a line of the last kernel."""
    innermost = PyEval_GetFrame()
    # As in a call that atexit makes.
    if innermost == NULL:
        return "", 0
    code = cast(object, innermost).f_code
    instruction: cython.int = PyFrame_GetLasti(innermost)
    slot: cython.size_t = (cast(cython.size_t, cast(p_void, code)) + instruction) % len(places)
    place: tuple = places[slot]
    if place[0] is code and cast(cython.int, place[1]) == instruction:
        return place[2]
    frame = user_frame(cast(object, innermost))
    site = frame.f_code.co_filename, frame.f_lineno
    if frame is cast(object, innermost):
        places[slot] = code, instruction, site
    return site


def raised_at(error: BaseException) -> Site | None:
    """The program's last line in the traceback."""
    lines = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__) if not is_own(frame)
    ]
    return lines[-1] if lines else None


def variables() -> dict[str, object]:
    """What the program's current function can see, its own variables first."""
    if PyEval_GetFrame() == NULL:
        return {}
    frame = user_frame(cast(object, PyEval_GetFrame()))
    return {**frame.f_locals, **frame.f_globals, **frame.f_locals}


def quote(file: str, line: int) -> str:
    """``file:line``, and the text of that line if it can be read."""
    text = linecache.getline(file, line).strip()
    return f"{file}:{line}: {text}" if text else f"{file}:{line}"

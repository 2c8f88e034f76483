"""Start a new Python as ours, and call a task in it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from pyshmem.errors import PeerFailedError

CALLERS = (__name__, "pyshmem.launch.worker", "pyshmem.sim.forked_pe", "runpy")
"""The modules whose frames lie outside a program's."""


def python_command(module: str, argument: object) -> list[str]:
    """Calls ``main(argument)`` of ``module``. Our path comes first, as even pyshmem may be found only there."""
    boot = f"import sys; _, argument, *sys.path = sys.argv; del sys.argv[1:]; from {module} import main; main(argument)"
    return [sys.executable, "-c", boot, str(argument), *map(str, sys.path)]


def call(function: Callable[..., Any], arguments: Sequence[Any], pe: int, job_is_ending: Callable[[], object]) -> Any:
    """To exit and give no result is a failure, unless the whole job has been told to end."""
    try:
        return function(*arguments)
    except SystemExit as ending:
        if job_is_ending():
            raise
        error = PeerFailedError(f"PE {pe} called sys.exit({ending.code!r}) and returned no result")
        raise error.with_traceback(without_callers(ending).__traceback__) from None


def without_callers(error: BaseException) -> BaseException:
    """Start the traceback at the program's first frame."""
    while (entry := error.__traceback__) and entry.tb_frame.f_globals.get("__name__") in CALLERS:
        error.__traceback__ = entry.tb_next
    return error

"""Run a student's file on some PEs, and say what is wrong with it."""

from __future__ import annotations

import itertools
import re
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyshmem import launch
from pyshmem.core import sites
from pyshmem.errors import PeerFailedError, UsageError
from pyshmem.launch.lessons import Lesson, trials

# Smallest first, as a small job has the shortest report.
PE_COUNTS = (1, 2, 3, 4, 7)
# In seconds. Deadlocks are found at once; this ends endless loops, and leaves time to compile a kernel.
TIME_LIMIT = 30.0
MOST_FAULTS = 4


def syntax_fault(path: Path) -> str | None:
    try:
        compile(path.read_bytes(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        advice = "" if is_utf8(path.read_bytes()) else "Save the file as UTF-8."
        return f"{''.join(traceback.format_exception_only(error))}{advice}".rstrip()
    return None


def is_utf8(source: bytes) -> bool:
    return source.decode(errors="ignore").encode() == source


def call(path: Path, function: str, arguments: Sequence[tuple[Any, ...]]) -> Any:
    """On each PE. The file is not imported, which would leave bytecode in the student's folder."""
    from pyshmem import shmem

    pe = shmem.my_pe()
    names: dict[str, Any] = {"__name__": "__student__", "__file__": str(path)}
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), names)
    if not callable(names.get(function)):
        raise UsageError(f"{path} has no function named {function}, which is what the check calls; keep that name")
    result = names[function](*arguments[pe])
    # To return a symmetric array is to read it, and the race checker sees tolist.
    return result.tolist() if isinstance(result, np.ndarray | np.generic) else result


def trial_of(lesson: Lesson, n_pes: int) -> trials.Trial:
    """Seeded, so that the same mistake gets the same report."""
    return lesson.trial(n_pes, np.random.default_rng(n_pes))


def fault(lesson: Lesson, path: Path, n_pes: int) -> str | None:
    """What goes wrong on so many PEs, if anything."""
    trial = trial_of(lesson, n_pes)
    try:
        results = launch.run(
            call, n_pes, path, lesson.function, trial.arguments, check=True, delay=n_pes, timeout=TIME_LIMIT
        )
    except Exception as error:
        # A job that could not start, for want of a launcher say, is no fault of the student's.
        if not hasattr(error, "pe") and not isinstance(error, PeerFailedError):
            raise
        return describe(error, path)
    faults = list(itertools.islice(trial.faults(results), MOST_FAULTS))
    if not faults:
        return None
    calls = [
        f"  PE {pe} ran {lesson.function}({', '.join(map(trials.brief.repr, given))})"
        for pe, given in enumerate(trial.arguments)
    ]
    return "\n".join(["The result is wrong.", *calls, *faults])


def describe(error: Exception, path: Path) -> str:
    """The error, and the last line of the student's that led to it."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    lines = re.findall(rf'File "{re.escape(str(path))}", line (\d+)', str(error.__cause__))
    if not lines or f"{path}:{lines[-1]}" in text:
        return text
    return f"{text}\n  on PE {vars(error)['pe']}, at {sites.quote(str(path), int(lines[-1]))}"

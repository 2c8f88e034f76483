"""What a check concludes, and how an error of a run becomes that."""

from __future__ import annotations

import re
from typing import NamedTuple

from pyshmem.core import sites, wording
from pyshmem.errors import DeadlockError, JobTimeoutError, MismatchError, PeerFailedError, RaceError
from pyshmem.faults.reports import RAISE_THE_LIMIT
from pyshmem.launch.course.student_program import ProgramFailed

MOST_RACES = 2
LONGEST_MESSAGE = 6000
KINDS = {
    RaceError: "race",
    JobTimeoutError: "timeout",
    DeadlockError: "deadlock",
    MismatchError: "mismatch",
    PeerFailedError: "crash",
}


class Verdict(NamedTuple):
    kind: str
    """docs/course.md lists them."""
    message: str = ""
    lines: tuple[int, ...] = ()
    """Those of the student's file that the message blames."""
    n_pes: int | None = None
    """The job that failed. None if the file was not run, or has passed."""
    seed: int | None = None
    """Its schedule. None for a prediction."""
    schedules: int = 0
    """How many were run."""
    seconds: float | None = None
    """The longest modelled time, if the lesson has a budget."""

    @property
    def passed(self) -> bool:
        return self.kind == "passed"


def failed(kind: str, message: str, file: str, line: int | None = None) -> Verdict:
    """The verdict blames ``line``, and every line of ``file`` that the message quotes."""
    if len(message) > LONGEST_MESSAGE:
        message = f"{message[:LONGEST_MESSAGE]}... and {len(message) - LONGEST_MESSAGE} more characters"
    quoted = re.findall(rf'{re.escape(file)}(?::|", line )(\d{{1,9}})', message)
    return Verdict(kind, message, tuple(sorted({*map(int, quoted), *([line] if line else [])})))


def verdict_on(error: BaseException, file: str) -> Verdict:
    if isinstance(error, ProgramFailed):
        kind, text, line = error.args
    else:
        kind = next((kind for error_type, kind in KINDS.items() if isinstance(error, error_type)), "error")
        text = wording.summary(error)
        frames = re.findall(rf'File "{re.escape(file)}", line (\d+)', str(error.__cause__))
        line = int(frames[-1]) if frames else None
    if isinstance(error, RaceError):
        headline, *races = text.split("\n\n")
        more = f"; here are the first {MOST_RACES}" if len(races) > MOST_RACES else ""
        text = "\n\n".join([headline + more, *races[:MOST_RACES]])
    if isinstance(error, JobTimeoutError):
        # A student cannot raise the lesson's limit.
        text = text.replace(RAISE_THE_LIMIT, "Look for a loop that never ends.")
    verdict = failed(kind, text, file, line)
    if line and f"{file}:{line}" not in verdict.message:
        return verdict._replace(message=f"{verdict.message}\n  on PE {vars(error)['pe']}, at {sites.quote(file, line)}")
    return verdict

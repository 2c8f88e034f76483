"""The wording of every report on a job that cannot go on, and how one is shown."""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Callable
from typing import NamedTuple

from pyshmem.core import sites, state, wording
from pyshmem.core.sites import Site
from pyshmem.errors import DeadlockError, JobTimeoutError, PeerFailedError, RaceError, ShmemError

# So many accounts fit in the control block, whatever their length.
MOST_STUCK = 128
LONGEST_SUMMARY = 4000
RAISE_THE_LIMIT = "If it was only slow, raise PYSHMEM_TIMEOUT (--timeout)."
NO_ANSWER = "does not answer: it is in compiled code that holds the GIL, or has been stopped"


class Cause(NamedTuple):
    """Why the job cannot go on. Every PE is sent it, and raises it from its next SHMEM call."""

    kind: type[BaseException]
    text: str
    stuck: dict[int, str] = {}
    """After a deadlock or a timeout, each PE's account: where it was."""
    status: int = 1

    def error(self, call: str) -> BaseException:
        if self.kind is SystemExit:
            return SystemExit(self.status)
        if issubclass(self.kind, DeadlockError):
            return self.kind(self.text)
        return state.usage_error(call, self.text, PeerFailedError)


def at(site: Site) -> str:
    return f"\n      at {sites.quote(*site)}" if site[1] else ""


def waiting(call: str, goal: str, site: Site) -> str:
    """The account of a thread that waits."""
    return f"waits in {call} {goal}".rstrip() + at(site)


def running(site: Site) -> str:
    return f"is running{at(site)}"


def listing(kind: type[DeadlockError], headline: str, accounts: dict[int, str], remedy: str) -> Cause:
    text = f"{headline}\n{wording.by_pe(accounts.items())}\n{remedy}"
    return Cause(kind, text, dict(list(accounts.items())[:MOST_STUCK]))


def deadlock(accounts: dict[int, str]) -> Cause:
    remedy = "Check that every member makes each collective call, and that some PE writes what the others wait for."
    return listing(DeadlockError, "deadlock: no PE can go on", accounts, remedy)


def timeout(seconds: float, accounts: dict[int, str]) -> Cause:
    headline = f"timeout: the job was still running after {seconds:g} s"
    return listing(JobTimeoutError, headline, accounts, RAISE_THE_LIMIT)


def idle(seconds: float, accounts: dict[int, str]) -> str:
    return (
        f"pyshmem: notice: for {seconds:g} s every PE has only waited or polled\n{wording.by_pe(accounts.items())}\n"
        "This may be a deadlock, but that cannot be proved, so the job goes on. Ctrl-C ends it.\n"
    )


def failure(pe: int, error: BaseException) -> Cause:
    """An exception, and the line of the program that raised it."""
    place = at(sites.raised_at(error) or ("", 0))
    return Cause(PeerFailedError, f"PE {pe} failed with {wording.summary(error)[:LONGEST_SUMMARY]}{place}")


def crashed(pe: int, dump: str) -> str:
    """The report of what ``faulthandler`` wrote; empty if it wrote nothing."""
    stack = dump.partition("\nExtension modules")[0].strip()
    return stack and f"PE {pe} crashed. {stack}"


def exited(pe: int, status: int, site: Site) -> Cause:
    return Cause(PeerFailedError, f"PE {pe} exited with status {status}{at(site)}")


def without_own_frames(error: BaseException) -> BaseException:
    """Cut the traceback of an error that we raised on purpose at the program's call."""
    if isinstance(error, ShmemError | TypeError | KeyboardInterrupt):
        last, entry = None, error.__traceback__
        while entry is not None:
            last, entry = last if sites.is_own(entry.tb_frame) else entry, entry.tb_next
        if last is not None:
            last.tb_next = None
    return error


def describe_failure(error: BaseException, pe: int) -> str:
    if isinstance(error, DeadlockError | PeerFailedError | RaceError):
        notes = "".join(f"{note}\n" for note in getattr(error, "__notes__", ()))
        return f"pyshmem: {wording.summary(error)}\n{notes}"
    return f"pyshmem: PE {pe} failed:\n{''.join(traceback.format_exception(without_own_frames(error)))}"


def print_failure(error: BaseException, pe: int) -> None:
    """In one write, so that no other output lands inside it."""
    sys.stderr.write(describe_failure(error, pe))


show: Callable[[BaseException, int], None] = print_failure
"""Shows the first cause, on one PE of the job. ``launch.run`` replaces it, to send the error to its caller."""


def print_notice(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()


show_notice: Callable[[str], None] = print_notice
"""The pytest plugin replaces it, to get past pytest's capturing."""


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()

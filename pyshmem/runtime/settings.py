"""The environment variables that steer a job. ``pyshmem run`` and ``launch.run`` set the same ones."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pyshmem.errors import UsageError
from pyshmem.targets import TARGETS

STANDARD = (1, 6)
"""The version of OpenSHMEM."""

UNITS = "kmgt"
SIZE_STEP = 64
"""Allocations are rounded up to this, so the heap is too, or it could not hold one of its own size."""
SWITCHES = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


def parse_size(text: str) -> int:
    """As the standard says, whatever follows the multiplier is ignored: ``20kk`` and ``20 KiB`` are ``20k``."""
    match = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e\+?\d+)?)\s*(?:([kmgt]).*|b|bytes)?", text.lower())
    if match is None or float(match[1]) == 0:
        raise ValueError
    nbytes = float(match[1]) * 1024 ** (UNITS.index(match[2]) + 1 if match[2] else 0)
    return math.ceil(nbytes / SIZE_STEP) * SIZE_STEP


def parse_count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_seconds(text: str) -> float:
    seconds = float(text.lower().removesuffix("s"))
    if not 0 < seconds < 1e9:
        raise ValueError
    return seconds


class Variable(NamedTuple):
    name: str
    parse: Callable[[str], Any]
    legal: str
    help: str

    def read(self, text: str) -> Any:
        try:
            return self.parse(text.strip())
        except (KeyError, OverflowError, ValueError):
            raise UsageError(f"{self.name}={text!r} is not valid; give {self.legal}") from None


VARIABLES = {
    "heap_size": Variable("SHMEM_SYMMETRIC_SIZE", parse_size, "a size such as 512M or 1.5g", "cap each PE's heap"),
    "check": Variable("PYSHMEM_CHECK", lambda text: SWITCHES[text.lower()], "1 or 0", "report data races"),
    "delay": Variable("PYSHMEM_DELAY", int, "a whole number", "deliver late and out of order, as this seed decides"),
    "nodes": Variable(
        "PYSHMEM_NODES", parse_count, "a number from 1 up", "divide the PEs into this many pretend nodes"
    ),
    "trace": Variable(
        "PYSHMEM_TRACE",
        lambda text: os.path.abspath(os.path.expanduser(text)),
        "a file name",
        "write a timeline to this file",
    ),
    "timeout": Variable(
        "PYSHMEM_TIMEOUT",
        parse_seconds,
        "seconds, above 0",
        "end the job after this many seconds, and show where it was",
    ),
    "target": Variable(
        "PYSHMEM_TARGET",
        lambda text: TARGETS[text.lower()].name,
        " or ".join(TARGETS),
        f"refuse what that library lacks: {' or '.join(TARGETS)}",
    ),
    # The standard turns these on with any value.
    "version": Variable("SHMEM_VERSION", bool, "any value", "print the version at start-up"),
    "info": Variable("SHMEM_INFO", bool, "any value", "print these variables at start-up"),
    "debug": Variable("SHMEM_DEBUG", bool, "any value", "print each PE's process, node and heap at start-up"),
}


def as_variables(settings: Mapping[str, object]) -> dict[str, str]:
    """The environment variables for fields of ``Settings``. None and False leave a variable as it is."""
    given = {VARIABLES[field]: value for field, value in settings.items() if value is not None and value is not False}
    for variable, value in given.items():
        variable.read(str(value))
    return {variable.name: str(value) for variable, value in given.items()}


class Settings(NamedTuple):
    """PE 0's settings hold for the whole job, since a launcher may not pass the environment to other hosts."""

    heap_size: int | None = None
    check: bool = False
    delay: int | None = None
    nodes: int | None = None
    trace: str | None = None
    timeout: float | None = None
    target: str | None = None
    version: bool = False
    info: bool = False
    debug: bool = False

    @classmethod
    def read(cls, environment: Mapping[str, str] = os.environ) -> Settings:
        """An empty variable counts as unset."""
        texts = {field: environment.get(variable.name, "") for field, variable in VARIABLES.items()}
        return cls(**{field: VARIABLES[field].read(text) for field, text in texts.items() if text.strip()})

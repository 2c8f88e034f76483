"""Copies of this PE's small allocations, to compare their contents with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from pyshmem.check.unannounced import FLAG_BYTES

LARGEST = 64 << 10
MOST_ALLOCATIONS = 128
MOST_BYTES = 1 << 20
MOST_LOGGED = 32 << 20
"""Once the changes waiting in the log are this large, only flags are compared until the log has been shipped."""


class Difference(NamedTuple):
    offset: int
    before: bytes
    after: bytes
    since: int


@dataclass(slots=True)
class Snapshot:
    memory: memoryview
    contents: bytes
    since: int
    """A stamp drawn before the contents were last seen."""


class Snapshots:
    def __init__(self, last_stamp: Callable[[], int]) -> None:
        self._last_stamp = last_stamp
        self._flags: dict[int, Snapshot] = {}
        self._arrays: dict[int, Snapshot] = {}
        self.logged = 0

    def follow(self, offset: int, memory: memoryview) -> tuple[bytes | None, list[int]]:
        """The contents of a new allocation, if it is small; and the oldest allocations, if they have to make room."""
        if not 0 < len(memory) <= LARGEST:
            return None, []
        kept, dropped = self._flags if len(memory) <= FLAG_BYTES else self._arrays, []
        kept[offset] = Snapshot(memory, bytes(memory), self._last_stamp())
        while len(kept) > MOST_ALLOCATIONS or sum(len(snapshot.contents) for snapshot in kept.values()) > MOST_BYTES:
            dropped.append(next(iter(kept)))
            del kept[dropped[-1]]
        return kept[offset].contents, dropped

    def drop(self, offset: int) -> None:
        self._flags.pop(offset, None)
        self._arrays.pop(offset, None)

    def differences(self, flags_only: bool) -> list[Difference]:
        """What has changed since the last call."""
        found, now = [], self._last_stamp()
        skip_arrays = flags_only or self.logged > MOST_LOGGED
        for offset, snapshot in chain(self._flags.items(), () if skip_arrays else self._arrays.items()):
            # Unlike ==, this compares with memcmp.
            if not snapshot.contents.startswith(snapshot.memory):
                before, snapshot.contents = snapshot.contents, bytes(snapshot.memory)
                found.append(Difference(offset, before, snapshot.contents, snapshot.since))
                self.logged += len(before)
            snapshot.since = now
        return found

    def accept(self, start: int, stop: int) -> None:
        """Take the allocations in these bytes as they now are, and blame nobody."""
        now = self._last_stamp()
        for offset, snapshot in chain(self._flags.items(), self._arrays.items()):
            if offset < stop and start < offset + len(snapshot.contents):
                snapshot.contents, snapshot.since = bytes(snapshot.memory), now

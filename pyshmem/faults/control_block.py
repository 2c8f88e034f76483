"""A few words and notes at the start of each heap, through which PEs tell each other of trouble.

They are reached through the transport, so they work across nodes, and neither delay nor the event log sees them.
"""

from __future__ import annotations

import enum
import pickle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshmem.bounds import MAX_PES
from pyshmem.core.atomics import Amo
from pyshmem.core.regions import Region
from pyshmem.core.route import Route
from pyshmem.core.translate import Block
from pyshmem.platform.shared_memory import MAX_ALIGNMENT

RESERVED = MAX_ALIGNMENT
"""The first bytes of each heap hold its futex and its control block."""

CONTEXT = -1


class Word(enum.IntEnum):
    """Offsets. The first line pair of a heap is its futex's."""

    STAMP = 128
    """On PE 0: the race checker's job-wide counter."""
    CAUSE = 256
    """On PE 0: claimed by the PE that raises the alarm."""
    REPORTED = 264
    """On PE 0: claimed by the PE that reports why the job ends."""
    ALARM = 272
    """1 more than the PE that has posted the cause."""
    ASKED = 280
    """A ``thread_states.Detail``, to ask for this PE's account of where its threads are."""
    ENDING = 288
    """1 more than the job's exit status, once it must end."""
    TIMED_OUT = 296
    """On PE 0: claimed by the PE that reports a timeout."""


class Note(NamedTuple):
    """A length word, and then a pickle."""

    offset: int
    room: int


# On PE 0, two tables with a word for each PE: whether it is blocked, and whether it has long been idle.
BLOCKED = 4096
IDLE = BLOCKED + 8 * MAX_PES
ACCOUNT = Note(IDLE + 8 * MAX_PES, 1 << 16)
CAUSE = Note(ACCOUNT.offset + ACCOUNT.room, RESERVED - ACCOUNT.offset - ACCOUNT.room)


class ControlBlock:
    def __init__(self, mapping: Any, transport: Route, pe: int, n_pes: int) -> None:
        self.transport, self.pe, self.n_pes = transport, pe, n_pes
        block: Any = Block(mapping, 0, RESERVED)
        self.memory: NDArray[np.uint8] = np.frombuffer(block, np.uint8)

    def read(self, word: int, pe: int | None = None) -> int:
        return self.transport.atomic(CONTEXT, self.pe if pe is None else pe, Amo("fetch", word))

    def write(self, word: int, value: int, pe: int) -> None:
        self.transport.atomic(CONTEXT, pe, Amo("swap", word, value))

    def count(self, word: int, pe: int = 0) -> int:
        return self.transport.atomic(CONTEXT, pe, Amo("add", word, 1))

    def claim(self, word: Word) -> bool:
        return self.count(word) == 0

    def tell_all(self, word: Word, value: int) -> None:
        """Set a word on every PE that does not have it set yet."""
        for pe in range(self.n_pes):
            self.transport.atomic(CONTEXT, pe, Amo("compare_swap", word, value, 0))

    def post_status(self, table: int, status: int) -> None:
        self.write(table + 8 * self.pe, status, 0)

    def statuses(self, table: int) -> NDArray[np.uint64]:
        """On PE 0: what each PE last posted."""
        return self.memory[table : table + 8 * self.n_pes].view(np.uint64).copy()

    def post(self, note: Note, content: Any) -> None:
        packed = np.frombuffer(pickle.dumps(content), np.uint8)
        self.memory[note.offset + 8 : note.offset + note.room][: packed.size] = packed
        self.write(note.offset, packed.size, self.pe)

    def fetch(self, note: Note, pe: int) -> Any:
        """None if nothing has been posted."""
        packed = np.empty(self.read(note.offset, pe), np.uint8)
        if not packed.size:
            return None
        there = Region.of(self.memory[note.offset + 8 :][: packed.size])
        self.transport.get(CONTEXT, pe, there, Region.of(packed), False)
        return pickle.loads(packed.data)

    def clear(self) -> None:
        """Forget all trouble. No PE may be using any control block."""
        self.memory[Word.CAUSE : BLOCKED + 8 * self.n_pes] = 0
        self.memory[IDLE : IDLE + 8 * self.n_pes] = 0
        for note in (ACCOUNT, CAUSE):
            self.memory[note.offset : note.offset + 8] = 0

"""Find this PE's node, and map the memory that its PEs share: every heap, and then the mailboxes.

The memory is one sparse, nameless file. It does not count against /dev/shm, and vanishes with its last process.
"""

from __future__ import annotations

import mmap
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshmem.bounds import MAX_PES
from pyshmem.core import pool, wording
from pyshmem.core.world import World, raise_on_all
from pyshmem.errors import ShmemError, UsageError
from pyshmem.faults.control_block import RESERVED
from pyshmem.platform.limits import largest_mapping, machine_name, usable_cores, usable_memory
from pyshmem.platform.shared_memory import MAX_ALIGNMENT, Mapping, anonymous_file, path_for_peers
from pyshmem.runtime.settings import Settings


class Node(NamedTuple):
    settings: Settings
    pes: Sequence[int]
    mapping: Mapping
    heaps: NDArray[np.uintp]
    """Addresses, by world number; 0 for a PE on another node."""
    capacity: int
    """The bytes that each PE may allocate."""
    heap_size: int
    mail: int
    pes_per_core: int
    """On this machine, rounded up."""


class PeInfo(NamedTuple):
    """What each PE tells the others at start-up."""

    machine: str
    file: str
    cores: set[int]
    memory: int
    largest_mapping: int
    settings: Settings | Exception


def own_settings(n_pes: int) -> Settings | Exception:
    try:
        settings = Settings.read()
    except UsageError as error:
        return error
    if (settings.nodes or 1) > n_pes:
        return UsageError(
            f"PYSHMEM_NODES={settings.nodes} is out of range; a job of {n_pes} PEs has 1 to {n_pes} nodes"
        )
    return settings


def heap_capacity(n_pes: int, memory: int, mappable: int, settings: Settings) -> int:
    """The size of each heap, where ``n_pes`` share a machine's memory and one mapping.

    Full heaps must fit in memory, with a quarter to spare, so that a store never kills its process.
    """
    in_memory = memory * 3 // 4 // n_pes // mmap.PAGESIZE * mmap.PAGESIZE
    in_mapping = (mappable - pool.mail_size(n_pes)) // n_pes // MAX_ALIGNMENT * MAX_ALIGNMENT - RESERVED
    return min(in_memory, max(in_mapping, MAX_ALIGNMENT), settings.heap_size or in_memory)


def map_node(path: str, pes: Sequence[int], n_pes: int, capacity: int, settings: Settings, pes_per_core: int) -> Node:
    """Map the file at ``path`` as the shared memory of ``pes``."""
    heap_size = RESERVED + -(-capacity // MAX_ALIGNMENT) * MAX_ALIGNMENT
    size = len(pes) * heap_size + pool.mail_size(len(pes))
    try:
        with open(path, "r+b", buffering=0) as file:
            file.truncate(size)
            mapping = Mapping(file.fileno(), size)
    except OSError as error:
        raise ShmemError(
            f"cannot map {wording.size(size)} of shared memory through {path}: {error.strerror}. The PEs of a machine "
            "must be one user's and share a PID namespace; under `ulimit -v` or `-f`, raise that limit or run fewer PEs"
        ) from None
    heaps = np.zeros(n_pes, np.uintp)
    heaps[pes] = mapping.address + heap_size * np.arange(len(pes))
    mail = mapping.address + len(pes) * heap_size
    return Node(settings, pes, mapping, heaps, capacity, heap_size, mail, pes_per_core)


def join(world: World) -> Node:
    """Collective. Every PE raises the same error, if any."""
    me, n_pes = world.rank, world.size
    if n_pes > MAX_PES:
        raise UsageError(f"a job has at most {MAX_PES} PEs, but {n_pes} were started")
    machine = machine_name()
    with open(anonymous_file(), "rb") as file:
        limits = usable_cores(), usable_memory(), largest_mapping()
        everyone: list[PeInfo] = world.allgather(
            PeInfo(machine, path_for_peers(file.fileno()), *limits, own_settings(n_pes))
        )
        settings = everyone[0].settings
        if isinstance(settings, Exception):
            raise settings
        neighbours = [pe for pe in range(n_pes) if everyone[pe].machine == machine]
        nodes = settings.nodes or 1
        pes = [pe for pe in neighbours if pe * nodes // n_pes == me * nodes // n_pes]
        on_machine = Counter(pe.machine for pe in everyone)
        capacity = min(
            heap_capacity(on_machine[pe.machine], pe.memory, pe.largest_mapping, settings) for pe in everyone
        )
        cores = set().union(*(everyone[pe].cores for pe in neighbours))
        failure = None
        try:
            node = map_node(everyone[pes[0]].file, pes, n_pes, capacity, settings, -(-len(neighbours) // len(cores)))
        except ShmemError as error:
            failure = error
        # This also keeps the file open until every PE of the node has mapped it.
        raise_on_all(world, failure)
    return node

"""What each chip has: its memories, their sizes and alignments, and the paths between them."""

from collections import deque
from dataclasses import dataclass
from enum import StrEnum, auto

from pyshmem.errors import UsageError
from pyshmem.tensor.arguments import member_named

KIB = 1024


class Location(StrEnum):
    """A memory of one PE. All but ``gm``, global memory, are on the chip."""

    gm = auto()
    ub = auto()
    l1 = auto()
    l0a = auto()
    l0b = auto()
    l0c = auto()
    bias = auto()
    fixbuf = auto()
    ssbuf = auto()


def as_location(value: object, call: str) -> Location:
    if not isinstance(value, str):
        raise TypeError(f"{call}: location must be a Location or its name, not {type(value).__name__}")
    if (location := member_named(Location, value)) is None:
        raise UsageError(f"{call}: there is no location {value!r}; use one of {', '.join(Location)}")
    return location


@dataclass(frozen=True)
class Chip:
    arch: int
    capacity: dict[Location, int]
    """The bytes in each on-chip memory that this chip has."""
    paths: dict[Location, list[Location]]
    """Where each memory can copy to."""

    def route(self, source: Location, target: Location) -> list[Location] | None:
        """The stops of a shortest chain of copies, both ends included."""
        routes = deque([[source]])
        while routes:
            route = routes.popleft()
            if target in self.paths[route[-1]]:
                return [*route, target]
            routes.extend([*route, stop] for stop in self.paths[route[-1]] if stop not in route)
        return None


ALIGNMENT = {
    Location.ub: 32,
    Location.l1: 32,
    Location.l0a: 512,
    Location.l0b: 512,
    Location.l0c: 64,
    Location.bias: 64,
    Location.fixbuf: 128,
    Location.ssbuf: 32,
}
_SHARED_KIB = {"l1": 512, "l0a": 64, "l0b": 64}
_SHARED_PATHS = {"gm": "ub l1", "ub": "gm ub", "l1": "l0a l0b bias fixbuf", "l0c": "gm l1"}


def _chip(arch: int, kib: dict[str, int], own_paths: dict[str, str]) -> Chip:
    capacity = {Location(name): size * KIB for name, size in (_SHARED_KIB | kib).items()}
    paths = {
        source: [Location(name) for table in (_SHARED_PATHS, own_paths) for name in table.get(source, "").split()]
        for source in Location
    }
    return Chip(arch, capacity, paths)


CHIPS = {
    2201: _chip(2201, {"ub": 192, "l0c": 128, "bias": 1, "fixbuf": 2}, {"gm": "l0a l0b", "l1": "gm"}),
    3510: _chip(
        3510, {"ub": 256, "l0c": 256, "bias": 4, "fixbuf": 4, "ssbuf": 3}, {"ub": "l1", "l1": "ub", "l0c": "ub"}
    ),
}
DEFAULT_ARCH = 3510

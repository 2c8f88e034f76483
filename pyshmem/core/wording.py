"""How reports put counts, sizes, PEs, teams and mismatched calls into words."""

from collections.abc import Iterable, Sequence

from pyshmem.bounds import CONTROL_HANDLE, SHARED_HANDLE, WORLD_HANDLE
from pyshmem.core import sites
from pyshmem.teams import Layout

SIZE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
MOST_RUNS = 8
MOST_ACCOUNTS = 32
REFUSED_WITH = " was refused with "


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def size(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, len(SIZE_UNITS) - 1)
    return f"{nbytes / 1024**power:.4g} {SIZE_UNITS[power]}"


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def runs_of(numbers: Iterable[int]) -> list[list[int]]:
    """The first and the last of each run of consecutive numbers."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] + 1 == number:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs


def pes(numbers: Iterable[int]) -> str:
    """``PE 3``, or ``PEs 0-4, 7``."""
    runs = runs_of(numbers)
    count = sum(last - first + 1 for first, last in runs)
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:MOST_RUNS]]
    more = f", ... ({count} in all)" if len(runs) > MOST_RUNS else ""
    return f"PE{'' if count == 1 else 's'} {', '.join(shown)}{more}" if runs else "no PE"


def team(handle: int, layout: Layout) -> str:
    if handle in (WORLD_HANDLE, CONTROL_HANDLE):
        return "TEAM_WORLD"
    return f"{'TEAM_SHARED' if handle == SHARED_HANDLE else f'team {handle}'} ({pes(layout.pes)})"


def awaited(handle: int, layout: Layout, late: Iterable[int]) -> str:
    """What a member waits for in a collective."""
    return f"on {team(handle, layout)}, for {pes(late)}"


def by_pe(accounts: Iterable[tuple[int, str]]) -> str:
    """One indented entry for each distinct account, headed by the PEs that gave it."""
    alike: dict[str, list[int]] = {}
    for pe, account in accounts:
        alike.setdefault(account, []).append(pe)
    entries = [f"  {pes(group)}: {account}" for account, group in alike.items()]
    if len(entries) > MOST_ACCOUNTS:
        entries[MOST_ACCOUNTS:] = [f"  ... and {len(entries) - MOST_ACCOUNTS} more"]
    return "\n".join(entries)


def pack_account(account: str, site: tuple[str, int], limit: int) -> bytes:
    place = f"{site[0]}\0{site[1]}\0".encode(errors="replace")[-limit // 2 :]
    return (place + account.encode(errors="replace"))[:limit]


def mismatch(pe: int, call: str, handle: int, layout: Layout, accounts: Sequence[bytes]) -> str:
    def unpack(packed: bytes) -> str:
        file, line, account = packed.decode(errors="replace").split("\0", 2)
        return f"{account}\n      at {sites.quote(file, int(line))}"

    return (
        f"PE {pe}: {call}: the members of {team(handle, layout)} did not all make the same call\n"
        f"{by_pe(zip(layout.pes, map(unpack, accounts), strict=True))}\n"
        "Every member must make the same collective calls, in the same order, with matching arguments."
    )

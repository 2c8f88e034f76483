"""Time every public call of the host and device APIs on its smallest input, and every command. Slowest first."""

import contextlib
import inspect
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import peers

# Calls that make something are timed with the call that undoes it.
PAIRS = {
    **{name: f"shmem.free(shmem.{name}(3))" for name in ("empty", "zeros", "ones", "new_array", "alloc", "array")},
    "full": "shmem.del_array(shmem.full(3, 7))",
    "realloc": "shmem.free(shmem.realloc(shmem.empty(3), 30))",
    "new_signal": "shmem.del_signal(shmem.new_signal())",
    "new_lock": "shmem.del_lock(shmem.new_lock())",
    "set_lock": "shmem.set_lock(lock); shmem.clear_lock(lock)",
    "test_lock": "shmem.test_lock(lock) or shmem.clear_lock(lock)",
    "Team.split_strided": "Team.split_strided(0, 1).destroy()",
    "Team.split": "Team.split(0).destroy()",
    "Team.split_2d": "[team.destroy() for team in Team.split_2d(2)]",
    "Team.create_ctx": "Team.create_ctx().destroy()",
}
UNDOING = ("free", "del_", "clear_lock", "destroy", "create", "init", "finalize", "global_exit")
HELLO = "from pyshmem import shmem; shmem.barrier_all()"
COMMANDS = [
    "--help",
    "teams -n 16384 2d:128 strided:0,2,2",
    "learn",
    "doctor",
    "run -n 2 hello.py",
    "run -n 2 --check --trace run.json hello.py",
    "view run.json",
]


def statements(names: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for owner in ("shmem", "device", "Team", "Ctx"):
        thing = names[owner]
        for name in getattr(thing, "__all__", None) or dir(thing):
            label, call = name if owner == "shmem" else f"{owner}.{name}", getattr(thing, name)
            # The two APIs share most of their functions.
            repeated = owner == "device" and call is getattr(names["shmem"], name, None)
            if label in PAIRS:
                yield f"{label}, and undoing it", PAIRS[label]
            elif inspect.isroutine(call) and not name.startswith(("_", *UNDOING)) and not repeated:
                needed = [key for key, p in inspect.signature(call).parameters.items() if p.default is p.empty]
                wide = "collective over ``team``" in call.__doc__.lower()
                operands = [f"wide_{key}" if wide and key in ("target", "source") else key for key in needed]
                yield label, f"{owner}.{name}({', '.join(operands)})"


def job() -> None:
    from pyshmem import device, shmem

    word, zero = shmem.zeros(1, int), shmem.zeros(1, int)
    names = {"shmem": shmem, "device": device, "Team": shmem.TEAM_WORLD, "Ctx": shmem.Ctx.create()}
    names |= dict.fromkeys(["target", "source", "addr", "mem"], word) | {"ivar": zero, "ivars": zero}
    names |= dict.fromkeys(["value", "cond", "root", "team", "src_team", "src_pe", "dest_team"], 0)
    names |= {"pe": 1 - shmem.my_pe(), "pes": [0], "values": zero, "fetch": np.zeros(1, int), "op": "add"}
    names |= {"cmp": shmem.CMP_GE, "sigop": shmem.SIGNAL_ADD, "signal": shmem.new_signal(), "lock": shmem.new_lock()}
    names |= {"wide_target": shmem.zeros(4, int), "wide_source": shmem.zeros(2, int)}
    times = {}
    for label, statement in statements(names):
        shmem.barrier_all()
        times[label] = statistics.median(timeit.repeat(statement, number=2000, globals=names)) / 2000 * 1e6
    if shmem.my_pe() == 0:
        ranked = sorted(times.items(), key=lambda item: -item[1])
        peers.print_table(["Call", "microseconds"], [[label, f"{time:.3g}"] for label, time in ranked])


def main() -> None:
    print("### Every call, 2 PEs\n")
    print(peers.output("pyshmem", 2, [__file__, "job"]))
    rows = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("hello.py").write_text(HELLO)
        for words in COMMANDS:
            argv = [sys.executable, "-m", "pyshmem", *words.split()]
            times = timeit.repeat(lambda argv=argv: subprocess.run(argv, check=True, capture_output=True), number=1)
            rows.append([f"`pyshmem {words}`", f"{statistics.median(times):.2f}"])
    peers.print_table(["Command", "seconds"], rows)


if __name__ == "__main__":
    job() if sys.argv[1:] else main()

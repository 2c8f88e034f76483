"""Run the runtime a few times in the template, as a job of one PE.

CPython rewrites a function's code as it learns how that runs, and fills caches. If that is done before the fork, the
PEs share those pages, and each takes a third less memory.
"""

from __future__ import annotations

from pyshmem import shmem
from pyshmem.faults import reports
from pyshmem.runtime import lifecycle
from pyshmem.runtime.settings import Settings
from pyshmem.sim import preloading
from pyshmem.sim.forked_pe import ForkedPe
from pyshmem.sim.jobs import Function, Job
from pyshmem.sim.run_state import RunState
from pyshmem.sim.scheduler import Scheduler

SEEDS = (None, None, 0) * 6


def common_calls() -> list[int]:
    row, _ = shmem.TEAM_WORLD.split_2d(1)
    words = shmem.zeros(2, int)
    for step in range(3):
        shmem.p(words[:1], step, 0)
        shmem.barrier_all()
        shmem.sum_reduce(words[1:], words[:1], team=row)
    return [int(words[1])]


def warm_up() -> None:
    job = Job(Function(b"", "warm_up", ()), (), 1, 1, Settings(heap_size=1 << 20), "")
    for seed in SEEDS:
        run = RunState(job._replace(seed=seed), (common_calls, (), []), 1 << 30)
        pe = ForkedPe(run, 0)
        pe.prepare()
        pe.run_to_end(at_exit=lambda: None)
        run.close()
    # A PE that had to free the last of these objects would write to all their pages.
    reports.show = reports.print_failure
    Scheduler.current, lifecycle.has_run, lifecycle.new_session = None, False, preloading.refuse_session

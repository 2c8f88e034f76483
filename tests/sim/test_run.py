"""sim.run: results, failures and limits."""

import itertools
import multiprocessing
import os
import random
import signal
import sys
import threading
import time

import numpy as np
import pytest

from pyshmem import shmem, sim
from pyshmem.errors import DeadlockError, JobTimeoutError, MismatchError, PeerFailedError, RaceError, UsageError


def rows_and_ring(width):
    me, n = shmem.my_pe(), shmem.n_pes()
    row, column = shmem.TEAM_WORLD.split_2d(width)
    inbox, total = shmem.zeros(1, int), shmem.zeros(1, int)
    shmem.p(inbox, me * me, (me + 1) % n)
    shmem.barrier_all()
    shmem.sum_reduce(total, inbox, team=row)
    return int(total[0]), column.pes


@pytest.mark.parametrize(("n_pes", "seed"), [(1, None), (7, None), (7, 3), (101, 5)])
def test_results_come_in_pe_order(n_pes, seed):
    width = min(40, n_pes // 2 + 1)
    rows = [range(pe - pe % width, min(pe - pe % width + width, n_pes)) for pe in range(n_pes)]
    expected = [
        (sum(((pe - 1) % n_pes) ** 2 for pe in row), tuple(range(me % width, n_pes, width)))
        for me, row in enumerate(rows)
    ]
    assert sim.run(rows_and_ring, n_pes, width, seed=seed, timeout=100) == expected


@pytest.mark.parametrize("odd_one", [0, 31, 32, 69])
def test_every_member_of_a_large_team_sees_a_mismatch(odd_one):
    def allocate():
        with pytest.raises(MismatchError, match=f"PE {odd_one}: zeros"):
            shmem.zeros(1 + (shmem.my_pe() == odd_one))
        return shmem.zeros(3).size

    assert sim.run(allocate, 70, seed=odd_one, timeout=100) == [3] * 70


def test_one_seed_gives_one_run(capsys, tmp_path):
    def tickets():
        counter, lock = shmem.zeros(1, int), shmem.new_lock()
        drawn = []
        for _ in range(3):
            drawn.append(shmem.atomic_fetch_inc(counter, 0))
            with lock:
                print(shmem.my_pe(), drawn[-1])
        return drawn, random.random(), np.random.random(), hash("text")

    def run(seed, **options):
        return sim.run(tickets, 3, seed=seed, timeout=100, **options), capsys.readouterr().out

    first = run(4)
    assert first == run(4) == run(4, check=True) == run(4, trace=tmp_path / "run.json")
    assert len({run(seed)[1] for seed in range(4)}) > 1
    assert len({result[1] for result in first[0]} | {result[2] for result in first[0]}) == 6


def test_with_no_seed_the_pes_take_turns_in_order(capsys):
    def talk():
        print("a", shmem.my_pe(), end=" ")
        shmem.barrier_all()
        print("b", shmem.my_pe(), end=" ")

    sim.run(talk, 3)
    assert capsys.readouterr().out == "a 0 a 1 a 2 b 0 b 1 b 2 "


def test_nodes():
    def reach():
        array = shmem.full(1, shmem.my_pe())
        seen = [int(view[0]) for pe in range(5) if (view := shmem.ptr(array, pe)) is not None]
        return shmem.TEAM_SHARED.pes, seen, shmem.g(array, 4)

    nodes = [(0, 1), (0, 1), (2, 3), (2, 3), (4,)]
    assert sim.run(reach, 5, pes_per_node=2) == [(node, list(node), 4) for node in nodes]


def test_a_failure_has_its_type_pe_seed_and_steps():
    def fail(divisor):
        shmem.barrier_all()
        shmem.p(shmem.zeros(1), 1 / (shmem.my_pe() - divisor), 0)
        shmem.barrier_all()

    with pytest.raises(ZeroDivisionError) as caught:
        sim.run(fail, 3, 2, seed=9, pes_per_node=2)
    assert (caught.value.pe, caught.value.seed) == (2, 9)
    assert "sim.run(fail, 3, 2, seed=9, pes_per_node=2)" in caught.value.__notes__[0]
    assert "PE 2: zeros" in caught.value.__notes__[0]
    assert "shmem.p(shmem.zeros(1)" in caught.value.__notes__[0]


def deadlock():
    flag = shmem.zeros(1, int)
    shmem.my_pe() == 1 and shmem.wait_until(flag, "==", 7)
    shmem.my_pe() == 2 and shmem.barrier_all()


def raises_before_finally():
    try:
        shmem.barrier_all()
        {0: 0, 2: 0}[shmem.my_pe()]
        shmem.barrier_all()
    finally:
        shmem.finalize()


def refused_on_one_pe():
    array = shmem.zeros(4)
    shmem.sum_reduce(array, array, size=-1 if shmem.my_pe() == 2 else 4)


def second_thread():
    flag = shmem.zeros(1, int)
    thread = threading.Thread(target=shmem.atomic_set, args=(flag, 1, 0))
    thread.start()
    thread.join()
    shmem.my_pe() == 0 and shmem.wait_until(flag, "==", 1)


def uses_mpi():
    from mpi4py import MPI

    return MPI.COMM_WORLD.size


def crashes():
    shmem.barrier_all()
    shmem.my_pe() == 1 and os.kill(os.getpid(), signal.SIGSEGV)
    shmem.barrier_all()


def computes_after_a_failure():
    assert shmem.my_pe() > 0
    for _ in range(100_000):
        time.sleep(0.01)


def races():
    shmem.p(shmem.zeros(1), shmem.my_pe(), 0)


@pytest.mark.parametrize(
    ("program", "kind", "text"),
    [
        (
            deadlock,
            DeadlockError,
            r"PE 0: has exited\n  PE 1: waits in wait_until for a value == 7.*\n.*\n  PE 2: waits in barr",
        ),
        (raises_before_finally, KeyError, "1"),
        (refused_on_one_pe, UsageError, "PE 2: sum_reduce: size=-1"),
        (second_thread, UsageError, "one thread on each PE"),
        (uses_mpi, ImportError, "mpi4py cannot be used in the simulator"),
        (crashes, PeerFailedError, r"PE 1 crashed. Fatal Python error: Segmentation fault(.|\n)* in crashes"),
        (lambda: shmem.my_pe() == 1 and os._exit(0), PeerFailedError, "PE 1 ended with status 0"),
        (lambda: shmem.my_pe() == 1 and sys.exit(3), PeerFailedError, r"PE 1 called sys.exit\(3\)"),
        (lambda: shmem.my_pe() == 1 and shmem.global_exit(4), PeerFailedError, "status 4"),
        (computes_after_a_failure, AssertionError, "assert 0 > 0"),
        (races, RaceError, "Race on"),
    ],
)
@pytest.mark.parametrize("seed", [None, 1])
def test_failures(program, kind, text, seed):
    with pytest.raises(kind, match=text) as caught:
        sim.run(program, 3, seed=seed, check=True, timeout=100)
    assert caught.value.seed == seed


def test_a_failure_ends_a_pe_that_makes_no_more_calls():
    with pytest.raises(ZeroDivisionError):
        sim.run(lambda: [1 / shmem.my_pe() for _ in itertools.repeat(0) if shmem.my_pe() == 0], 2, timeout=100)


def test_a_time_limit_says_where_each_pe_is():
    def slow():
        shmem.my_pe() == 1 and time.sleep(1000)
        shmem.barrier_all()

    with pytest.raises(JobTimeoutError, match=r"PEs 0, 2: waits in barrier_all(.|\n)*PE 1: is running\n.*time.sleep"):
        sim.run(slow, 3, timeout=1)


def spin(flag):
    spins = 0
    while flag[0] == 0:
        spins += 1


def spin_and_sleep(flag):
    while not flag.any():
        time.sleep(0.001)


def poll(ready):
    def loop(flag):
        while not ready(flag):
            pass

    return loop


POLLS = {
    "test": poll(lambda flag: shmem.test(flag, "!=", 0)),
    "g": poll(lambda flag: shmem.g(flag, shmem.my_pe())),
    "signal_fetch": poll(shmem.signal_fetch),
    "compare_swap": poll(lambda flag: shmem.atomic_compare_swap(flag, 1, 1, shmem.my_pe())),
    "wait": lambda flag: shmem.wait_until(flag, "!=", 0),
    "spin": spin,
    "sleep": spin_and_sleep,
}


@pytest.mark.parametrize("seed", [None, 2, "predict"])
@pytest.mark.parametrize("store", [False, True])
def test_polling_loops_end(seed, store):
    def relay():
        me = shmem.my_pe()
        for await_flag in POLLS.values():
            flag = shmem.new_signal()
            if me < 2:
                await_flag(flag)
            if me and store:
                shmem.ptr(flag, me - 1)[0] = 1
            elif me:
                shmem.signal_set(flag, 1, me - 1)
        return int(flag[0])

    if seed == "predict":
        assert sim.predict(relay, 3, network=sim.Network(1e-6, 1e9, pes_per_node=3), timeout=60).results == [1, 1, 0]
    else:
        assert sim.run(relay, 3, seed=seed, timeout=60) == [1, 1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["test", "g", "spin", "sleep"])
def test_polling_in_vain_is_a_deadlock(way):
    def stuck():
        flag = shmem.new_signal()
        POLLS[way](flag) if shmem.my_pe() else shmem.barrier_all()

    with pytest.raises(
        DeadlockError, match=r"polled in vain\n  PE 0: waits in barrier_all(.|\n)*PEs? 1.*: (polls|is about)"
    ):
        sim.run(stuck, 3, timeout=60)


def test_a_loop_that_computes_is_not_taken_for_a_poll():
    def compute():
        array, counter, tickets = shmem.ones(1000), shmem.zeros(1, int), []
        for _ in range(2):
            total = step = 0
            while step < 250_000:
                total += array[step % 1000]
                step += 1
            tickets.append(shmem.atomic_fetch_inc(counter, 0))
        return tickets

    assert sim.run(compute, 3, seed=1) == sim.run(compute, 3, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [None, 3])
def test_a_long_computation_between_polls_is_no_deadlock(seed):
    def request_and_reply():
        flag, me = shmem.new_signal(), shmem.my_pe()
        me and shmem.signal_set(flag, 1, 0)
        POLLS["test"](flag)
        if me == 0:
            end = time.monotonic() + 8.5
            any(time.monotonic() > end for _ in itertools.count())
            shmem.signal_set(flag, 1, 1)

    assert sim.run(request_and_reply, 2, seed=seed, timeout=60) == [None, None]


def test_a_mismatch_is_reported_while_others_go_on():
    def rows():
        row, counter = shmem.TEAM_WORLD.split_2d(2)[0], shmem.zeros(1, int)
        while shmem.my_pe() > 1:
            shmem.atomic_inc(counter, 3)
        row.barrier() if shmem.my_pe() else row.sync()

    with pytest.raises(MismatchError):
        sim.run(rows, 4, seed=1, timeout=60)


def test_a_pes_child_processes_are_waited_for(tmp_path):
    def start():
        def write():
            time.sleep(0.3)
            (tmp_path / str(shmem.my_pe())).touch()

        multiprocessing.get_context("fork").Process(target=write).start()

    sim.run(start, 2, timeout=60)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1"]


def test_finalize_and_start_again():
    def twice():
        first = shmem.full(9, 5)
        shmem.TEAM_WORLD.split_2d(2)
        shmem.barrier_all()
        del first
        shmem.finalize()
        shmem.init()
        total = shmem.zeros(9, int)
        total += shmem.my_pe()
        shmem.sum_reduce(total, total)
        return int(total[8])

    assert sim.run(twice, 3, seed=1, check=True) == [3, 3, 3]


def test_each_pe_imports_the_programs_own_modules_afresh(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    module = tmp_path / "allocates_on_import.py"
    for factor in (10, 200):
        module.write_text(f"from pyshmem import shmem\nOWN = shmem.full(1, {factor} * shmem.my_pe())\n")
        assert sim.run(lambda: shmem.g(__import__("allocates_on_import").OWN, 2), 3) == [2 * factor] * 3


def test_a_file_that_is_left_open_is_not_lost(tmp_path):
    def write():
        import gzip

        sys.kept = gzip.open(tmp_path / f"{shmem.my_pe()}.gz", "wt")  # noqa: SIM115
        sys.kept.write(f"from {shmem.my_pe()}")

    import gzip

    sim.run(write, 2)
    assert gzip.decompress((tmp_path / "1.gz").read_bytes()) == b"from 1"


@pytest.mark.parametrize(
    ("arguments", "options", "kind", "text"),
    [
        ((3, 2), {}, TypeError, "fn must be a function"),
        ((print, 0), {}, UsageError, "n_pes=0"),
        ((print, 16385), {}, UsageError, "1 to 16384"),
        ((print, 2.0), {}, TypeError, "n_pes must be an integer"),
        ((print, 2), {"seed": "a"}, TypeError, "seed must be an integer"),
        ((print, 2), {"pes_per_node": 0}, UsageError, "pes_per_node=0"),
        ((print, 2), {"timeout": -1}, UsageError, "above 0"),
        ((print, 2), {"trace": "/nowhere/run.json"}, UsageError, "nowhere"),
    ],
)
def test_bad_arguments(arguments, options, kind, text):
    with pytest.raises(kind, match=text):
        sim.run(*arguments, **options)


def test_too_many_pes_are_refused_at_once():
    from pyshmem.sim.template import check_limits

    with pytest.raises(UsageError, match=r"4096 simulated PEs need .* use at most 307 PEs"):
        check_limits(4096, memory=1 << 30, processes=30_000)
    with pytest.raises(UsageError, match="room for 36.*ulimit -u"):
        check_limits(90, memory=1 << 30, processes=36)


@pytest.mark.parametrize("content", ["my notes", '{"traceEvents": [], "otherData": {}, "mine": 1}'])
def test_a_file_that_is_no_trace_of_ours_is_left_alone(tmp_path, content):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(UsageError, match="would be overwritten"):
        sim.run(shmem.my_pe, 3, trace=tmp_path / "run.json")
    assert (tmp_path / "run.json").read_text() == content


def test_a_pe_that_is_killed_by_a_signal_with_no_name():
    with pytest.raises(PeerFailedError, match=f"PE 0 was killed by signal {signal.SIGRTMIN + 5}"):
        sim.run(lambda: os.kill(os.getpid(), signal.SIGRTMIN + 5), 1)


def test_a_function_with_no_module_and_a_huge_argument():
    exec("def fail(number):\n    raise KeyError(number.bit_length())", names := {})
    with pytest.raises(KeyError, match="20001"):
        sim.run(names["fail"], 1, 1 << 20_000)


def test_each_pe_keeps_its_own_cores():
    cores = os.sched_getaffinity(0)

    def narrow_pe_1():
        if shmem.my_pe() == 1:
            os.sched_setaffinity(0, {max(cores)})
        for _ in range(5):
            shmem.barrier_all()
        return os.sched_getaffinity(0)

    assert sim.run(narrow_pe_1, 3) == [cores, {max(cores)}, cores]

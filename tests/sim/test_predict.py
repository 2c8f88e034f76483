"""sim.predict: each rule of the model against arithmetic, and the report."""

import json
import linecache
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from pyshmem import device, shmem, sim
from pyshmem.errors import DeadlockError, UsageError

LATENCY, BANDWIDTH, BYTES = 5e-6, 1e9, 12_000
SENDING, WORD = BYTES / BANDWIDTH, 8 / BANDWIDTH
NETWORK = sim.Network(LATENCY, BANDWIDTH)
NODES = replace(NETWORK, pes_per_node=2, node_latency=1e-6, node_bandwidth=4e9)
SET, ADD = shmem.SIGNAL.SET, shmem.SIGNAL.ADD


def near(seconds):
    return pytest.approx(seconds, rel=1e-6, abs=1e-12)


def with_arrays(program):
    data, signal = shmem.zeros((shmem.n_pes(), BYTES), np.uint8), shmem.new_signal()
    return program(shmem.my_pe(), data, np.full(BYTES, shmem.my_pe() + 1, np.uint8), signal)


def predict(program, n_pes, network=NETWORK, **options):
    """Also gives the time after the two allocations, and checks that both accounts of the total add up."""
    prediction = sim.predict(with_arrays, n_pes, program, network=network, timeout=100, **options)
    assert sum(prediction.spent.values()) == near(prediction.seconds)
    assert sum(seconds for _, seconds in prediction.critical_lines) == near(prediction.seconds)
    latency = network.node_latency if 1 < n_pes <= network.pes_per_node else network.latency
    return prediction, prediction.seconds - 2 * math.ceil(math.log2(n_pes)) * (latency + network.overhead)


def critical_lines(prediction):
    return {linecache.getline(*site).strip(): seconds for site, seconds in prediction.critical_lines}


CASES = {}


def takes(seconds, n_pes=2, network=NETWORK):
    def add(program):
        CASES[program.__name__] = program, n_pes, network, seconds
        return program

    return add


@takes(2 * LATENCY + 200 / BANDWIDTH, 3)
def a_gather_is_one_round_trip_for_each_peer_and_they_overlap(me, data, mine, signal):
    if me == 0:
        shmem.gather(data, range(0, 400, 2), [1, 2] * 100)


@takes(2 * LATENCY + 200 / BANDWIDTH, 3)
def a_scatter_is_one_transfer_for_each_peer(me, data, mine, signal):
    if me == 0:
        shmem.scatter(data, range(0, 400, 2), 1, [1, 2] * 100, "add")
        shmem.quiet()


@takes(6 * (SENDING + LATENCY))
def ping_pong(me, data, mine, signal):
    for trip in range(3):
        shmem.signal_wait_until(signal, "==", trip + me)
        shmem.put_signal(data[0], mine, 1 - me, signal, 1, ADD)
    shmem.signal_wait_until(signal, "==", 3)
    assert data[0, -1] == 2 - me


@takes(4 * (2 * LATENCY + SENDING), n_pes=5)
def chain_of_gets(me, data, mine, signal):
    for pe in range(1, 5) if me == 0 else ():
        shmem.get(mine, data[0], pe)


@takes(4 * (SENDING + LATENCY), n_pes=5)
def ring(me, data, mine, signal):
    data[me] = mine
    for step in range(4):
        shmem.put_signal(data[me - step], data[me - step], (me + 1) % 5, signal, 1, ADD)
        shmem.signal_wait_until(signal, ">", step)
    assert data[:, 0].tolist() == [1, 2, 3, 4, 5]


@takes(6 * SENDING + LATENCY, n_pes=7)
def incast(me, data, mine, signal):
    if me:
        shmem.put_signal(data[me], mine, 0, signal, me, SET)
    else:
        # Transfers that are issued at one moment go in PE order.
        assert [shmem.signal_wait_until(signal, ">", pe) for pe in range(6)] == [1, 2, 3, 4, 5, 6]


@takes(SENDING + 2 * LATENCY)
def compute_hidden_by_a_put(me, data, mine, signal):
    shmem.put_nbi(data[0], mine, 1 - me)
    sim.compute(SENDING)
    shmem.quiet()


@takes(1e-3)
def put_and_get_hidden_by_compute(me, data, mine, signal):
    shmem.put_nbi(data[0], mine, 1 - me)
    shmem.get_nbi(np.empty_like(mine), data[1], 1 - me)
    sim.compute(1e-3)
    shmem.quiet()


@takes(SENDING + 1e-3)
def blocking_put_returns_when_its_bytes_have_left(me, data, mine, signal):
    shmem.put(data[0], mine, 1 - me)
    sim.compute(1e-3)


@takes(3 * SENDING + 2 * LATENCY, n_pes=4)
def gets_overlap_their_latencies(me, data, mine, signal):
    if me == 0:
        for pe in (1, 2, 3):
            shmem.get_nbi(data[pe], data[0], pe)
        shmem.quiet()


@takes(SENDING + WORD + LATENCY)
def fence_waits_for_nothing(me, data, mine, signal):
    shmem.put_nbi(data[0], mine, 1 - me)
    shmem.fence()
    shmem.signal_set(signal, 1, 1 - me)
    shmem.signal_wait_until(signal, "==", 1)


@takes(SENDING + WORD + 2 * LATENCY)
def fetch_stays_behind_a_fence(me, data, mine, signal):
    if me == 0:
        shmem.put_signal_nbi(data[0], mine, 1, signal, 7, SET)
        shmem.fence()
        assert shmem.atomic_fetch(signal, 1) == 7


@takes(3 * (2 * LATENCY + WORD))
def fetching_atomics_are_round_trips(me, data, mine, signal):
    assert [shmem.atomic_fetch_add(signal, 2, 1 - me) for _ in range(3)] == [0, 2, 4]


@takes(4 * WORD + 2 * LATENCY)
def other_atomics_are_not(me, data, mine, signal):
    fetched = np.ones(1, signal.dtype)
    shmem.atomic_add(signal, 1, 1 - me)
    shmem.atomic_add(signal, 1, 1 - me)
    shmem.atomic_add(signal, 1, 1 - me)
    shmem.atomic_fetch_nbi(fetched, signal, 1 - me)
    shmem.quiet()
    assert fetched[0] == 3


@takes(1e-3)
def quiet_is_for_one_context(me, data, mine, signal):
    context = shmem.Ctx.create()
    shmem.put_nbi(data[0], mine, 1 - me, ctx=context)
    shmem.quiet()
    sim.compute(1e-3)
    context.destroy()


@takes(1e-3 + WORD + LATENCY)
def failed_test_advances_to_the_next_event(me, data, mine, signal):
    if me:
        sim.compute(1e-3)
        shmem.signal_set(signal, 1, 0)
    while me == 0 and not shmem.test(signal, "==", 1):
        pass


@takes(1e-3 + WORD + LATENCY)
def loop_on_plain_memory(me, data, mine, signal):
    if me:
        sim.compute(1e-3)
        shmem.signal_set(signal, 1, 0)
    while me == 0 and signal.item() == 0:
        shmem.quiet()


@takes(1 + 2 * (WORD + LATENCY))
def loops_that_read_the_own_heap(me, data, mine, signal):
    if me:
        sim.compute(1)
        shmem.signal_set(signal, 1, 0)
        while not shmem.g(signal, 1):
            pass
    else:
        while not shmem.signal_fetch(signal):
            pass
        shmem.signal_set(signal, 1, 1)


@takes(1.5)
def own_heap_is_free(me, data, mine, signal):
    if me:
        sim.compute(1)
        return
    shmem.put(data[0], mine, 0)
    shmem.quiet()
    # So many reads of different words are no polling loop.
    assert sum(int(shmem.g(data[0, index : index + 1], 0)) for index in range(6000)) == 6000
    sim.compute(1.5)


@takes(SENDING + 3 * LATENCY)
def barrier_is_a_quiet_first(me, data, mine, signal):
    shmem.put_nbi(data[0], mine, 1 - me)
    shmem.barrier_all()


@takes(2e-3 + 2 * LATENCY, n_pes=3)
def collective_counts_from_the_last_entry(me, data, mine, signal):
    sim.compute(1e-3 * (2 - me))
    shmem.sync_all()


@takes(3 * 2e-5 + 2 * SENDING + 4 * LATENCY, network=replace(NETWORK, overhead=2e-5))
def overhead_comes_first(me, data, mine, signal):
    if me == 0:
        shmem.put_nbi(data[0], mine, 1)
        shmem.put_nbi(data[1], mine, 1)
        shmem.quiet()
        shmem.get(mine, data[0], 1)


@takes(2 * 1e-6 + SENDING / 4, n_pes=4, network=NODES)
def within_a_node(me, data, mine, signal):
    assert shmem.TEAM_SHARED.n_pes() == 2 and shmem.ptr(data, me ^ 2) is None
    shmem.get(mine, data[0], me ^ 1)


@takes(SENDING + 2 * LATENCY, n_pes=4, network=NODES)
def node_has_links_of_its_own(me, data, mine, signal):
    shmem.put_nbi(data[0], mine, me ^ 1)
    shmem.put_nbi(data[1], mine, me ^ 2)
    shmem.quiet()


@takes(1e-6 + SENDING / 4, n_pes=4, network=NODES)
def collective_within_a_node(me, data, mine, signal):
    shmem.broadcast(data[0], data[1], 0, team=shmem.TEAM_SHARED)


@takes(1e-3, network=NODES)
def store_through_ptr_is_seen_at_once(me, data, mine, signal):
    if me:
        shmem.ptr(signal, 0)[...] = 1
    else:
        shmem.signal_wait_until(signal, "==", 1)
    sim.compute(1e-3)


def add_collective(name, steps, nbytes, call, n_pes=5):
    CASES[name] = lambda me, data, mine, signal: call(data), n_pes, NETWORK, steps * LATENCY + nbytes / BANDWIDTH


add_collective("barrier_of_4", 2, 0, lambda data: shmem.barrier_all(), n_pes=4)
add_collective("allocate_and_free", 6, 0, lambda data: shmem.free(shmem.zeros(1)))
add_collective("split", 3, 0, lambda data: bool(shmem.TEAM_WORLD.split_strided(0, 2, 2)))
add_collective("broadcast", 3, 3 * 1000, lambda data: shmem.broadcast(data[0], data[1], 2, size=1000))
add_collective("fcollect", 4, 4 * 1000, lambda data: shmem.fcollect(data[0], data[1], size=1000))
add_collective("collect", 4, 800, lambda data: shmem.collect(data[0], data[1], size=100 * shmem.my_pe()))
add_collective("alltoall", 4, 4 * 1000, lambda data: shmem.alltoall(data[0], data[1], size=1000))
add_collective("scan", 3, 3 * BYTES, lambda data: shmem.sum_inscan(data[0], data[1]))
add_collective("reduce_scatter", 4, 4 * 2000, lambda data: shmem.reduce_scatter(data[0], data[1], size=2000))
add_collective("small_reduction", 3, 3 * BYTES, lambda data: shmem.sum_reduce(data[0], data[1]))
add_collective("large_reduction", 8, 8 / 5 * 2 * BYTES, lambda data: shmem.sum_reduce(data[:2], data[2:4]))


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_arithmetic(name):
    program, n_pes, network, seconds = CASES[name]
    assert predict(program, n_pes, network)[1] == near(seconds)


def test_a_lock_lets_one_pe_compute_at_a_time():
    def take_turns(me, data, mine, signal):
        with shmem.new_lock():
            sim.compute(1e-3)

    # Two of the three releases are round trips, and the first to ask is the lock's home.
    assert predict(take_turns, 3)[1] == pytest.approx(2 * LATENCY + 3e-3 + 2 * 2 * LATENCY, rel=1e-4)


def test_a_remote_poll_ends_even_on_a_network_that_costs_nothing():
    def poll(me, data, mine, signal):
        sim.compute(me * 1e-3)
        shmem.signal_set(signal, 1, me)
        while not shmem.atomic_fetch(signal, 1):
            pass

    assert predict(poll, 2, sim.Network(0, math.inf))[1] == near(1e-3)


@pytest.mark.slow
def test_calls_in_a_kernel_cost_the_same():
    import numba

    @numba.njit
    def swap(inbox, mine, signal):
        device.put_signal(inbox, mine, 1 - device.my_pe(), signal, 1, device.SIGNAL_SET)
        device.signal_wait_until(signal, "==", 1)

    prediction, seconds = predict(lambda me, data, mine, signal: swap(data[0], mine, signal), 2)
    assert seconds == near(SENDING + LATENCY)
    assert next(iter(critical_lines(prediction))).startswith("device.put_signal(")


def test_the_report():
    def program(me, data, mine, signal):
        if me == 2:
            sim.compute(1e-4)
            shmem.put_nbi(data[0], mine, 1)
            shmem.signal_set(signal, 1, 1)
        if me == 1:
            shmem.signal_wait_until(signal, "==", 1)
            sim.compute(3e-5)
            shmem.get(mine, data[0], 0)
        return me * me

    prediction, _ = predict(program, 3)
    assert (prediction.results, prediction.slowest_pe) == ([0, 1, 4], 1)
    waiting = 1e-4 + SENDING + WORD + LATENCY
    assert prediction.spent == near({"latency": 6 * LATENCY, "bandwidth": SENDING, "compute": 3e-5, "wait": waiting})
    assert prediction.busiest_link == ("PE 1's incoming link", near(2 * SENDING + WORD))
    # The signal queues behind the put, whose line takes the blame.
    assert list(critical_lines(prediction).items())[:5] == [
        ("sim.compute(1e-4)", near(1e-4)),
        ("sim.compute(3e-5)", near(3e-5)),
        ("shmem.get(mine, data[0], 0)", near(2 * LATENCY + SENDING)),
        ("data, signal = shmem.zeros((shmem.n_pes(), BYTES), np.uint8), shmem.new_signal()", near(4 * LATENCY)),
        ("shmem.put_nbi(data[0], mine, 1)", near(SENDING)),
    ]
    lines = [" ".join(line.split()) for line in str(prediction).splitlines()]
    assert lines[0] == "Predicted time: 189 µs. This is a model, not a measurement."
    assert {"30 µs 16% on latency", "117 µs 62% waiting", "24.01 µs 13% PE 1's incoming link"} < set(lines)
    assert lines[-6].startswith("100 µs 53%") and lines[-6].endswith(": sim.compute(1e-4)")


def test_the_answer_is_always_the_same():
    def contend(me, data, mine, signal):
        random, lock, tickets = np.random.default_rng(me), shmem.new_lock(), []
        for _ in range(12):
            sim.compute(random.random() * 1e-5)
            shmem.put_nbi(data[me], mine[: random.integers(BYTES)], random.integers(5))
            shmem.get_nbi(np.empty_like(mine), data[0], random.integers(5))
            shmem.test(signal, "<", 0)
            with lock:
                tickets.append(int(shmem.atomic_fetch_inc(signal, 0)))
        shmem.barrier_all()
        return tickets

    first, second = (predict(contend, 5, NODES)[0] for _ in range(2))
    assert (first.seconds, first.results, str(first)) == (second.seconds, second.results, str(second))
    assert sorted(sum(first.results, [])) == list(range(60))


def test_the_clock_runs_on_through_a_second_init():
    def twice():
        sim.compute(1e-3 * shmem.my_pe())
        shmem.finalize()
        shmem.init()
        sim.compute(2e-3)

    prediction = sim.predict(twice, 2, network=sim.Network(0, 1e9), timeout=100)
    assert critical_lines(prediction) == near({"sim.compute(2e-3)": 2e-3, "sim.compute(1e-3 * shmem.my_pe())": 1e-3})


def test_failures_are_raised():
    with pytest.raises(DeadlockError):
        predict(lambda me, data, mine, signal: shmem.signal_wait_until(signal, "==", me), 2)
    with pytest.raises(UsageError, match="modelled time has passed its limit"):
        sim.predict(sim.compute, 2, 1e300, network=NETWORK, timeout=100)


def test_compute_does_nothing_elsewhere():
    assert sim.compute(1e6) is None
    assert sim.run(sim.compute, 2, 1e300, timeout=100) == [None, None]
    for seconds, error in ((-1, UsageError), (math.nan, UsageError), (math.inf, UsageError), ("1ms", TypeError)):
        with pytest.raises(error, match="sim.compute: seconds"):
            sim.compute(seconds)


def test_the_command(tmp_path):
    (tmp_path / "app.py").write_text("from pyshmem import shmem, sim\nsim.compute(1e-3)\nshmem.barrier_all()\n")

    def command(network):
        words = [sys.executable, "-m", "pyshmem", "sim", "-n", "3", "--network", network, "app.py"]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=100)

    done = command("latency=5 µs, bandwidth=400Gb/s")
    assert (done.returncode, done.stdout) == (0, "")
    assert "Predicted time: 1.01 ms" in done.stderr and "app.py:3: shmem.barrier_all()" in done.stderr
    refused = command("latency=soon,bandwidth=1GB/s")
    assert refused.returncode and "latency='soon'" in refused.stderr and "Traceback" not in refused.stderr


def test_the_trace_is_in_modelled_time(tmp_path):
    def program(me, data, mine, signal):
        if me == 0:
            sim.compute(1e-4)
            shmem.put_signal(data[0], mine, 1, signal, 1, SET)
        else:
            shmem.signal_wait_until(signal, "==", 1)
            shmem.get_nbi(mine, data[1], 0)
            shmem.quiet()

    prediction, _ = predict(program, 2, trace=tmp_path / "run.json")
    assert prediction.seconds == predict(program, 2)[0].seconds
    document = json.loads((tmp_path / "run.json").read_text())
    assert document["otherData"]["prediction"] == {"network": "latency 5 µs, 1 GB/s"}
    calls = {
        entry["name"]: (entry["pid"], entry["ts"], entry["dur"], entry["args"].get("landed"))
        for entry in document["traceEvents"]
        if entry["ph"] == "X"
    }
    # In microseconds. The allocations end at 10, and a transfer takes 12 to leave and 5 to fly.
    assert calls["compute"] == (0, 10, 100, None)
    assert calls["put_signal"] == (0, 110, 12, 127)
    assert calls["signal_wait_until"] == (1, 10, 117, None)
    assert calls["get_nbi"] == (1, 127, 0, 149)
    assert calls["quiet"] == (1, 127, 22, None)
    path = [(entry["pid"], entry["args"]) for entry in document["traceEvents"] if entry["name"] == "critical_path"]
    assert [(pe, part["cost"], part["ts"], part["dur"], part.get("peer")) for pe, part in path[2:]] == [
        (0, "compute", 10, 100, None),
        (0, "bandwidth", 110, 12, None),
        (0, "latency", 122, 5, 1),
        (1, "latency", 127, 5, 0),
        (0, "bandwidth", 132, 12, None),
        (0, "latency", 144, 5, 1),
    ]


def test_a_failed_prediction_leaves_a_trace(tmp_path):
    def fail(me, data, mine, signal):
        sim.compute(1e-4 * me)
        shmem.signal_wait_until(signal, "==", 1 // (2 - me))

    with pytest.raises(ZeroDivisionError):
        predict(fail, 3, trace=tmp_path / "run.json")
    entries = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    assert [(entry["pid"], entry["dur"]) for entry in entries if entry["name"] == "compute"] == [(1, 100), (2, 200)]

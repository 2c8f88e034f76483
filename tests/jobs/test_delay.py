"""Under --delay a program that lacks a fence or a quiet goes wrong, and its repaired twin does not."""

import json

import pytest

PROGRAM = """
    import json, sys
    import numpy as np
    from pyshmem import shmem

    me = shmem.my_pe()

    def flag_after_data(data, flag, repaired):
        if me == 0:
            shmem.put(data, [7, 7], 1)
            repaired and shmem.fence()
            shmem.atomic_set(flag, 1, 1)
        elif me == 1:
            shmem.wait_until(flag, "eq", 1)
            return data[0] == 7

    def flag_after_scatter(data, flag, repaired):
        if me == 0:
            shmem.scatter(data, [1, 0], 7, 1)
            repaired and shmem.fence()
            shmem.scatter(flag, [0], 1, 1, "add")
        elif me == 1:
            shmem.wait_until(flag, "eq", 1)
            return data[0] == 7

    def two_chunks_one_counter(data, flag, repaired):
        if me == 0:
            shmem.put_signal_nbi(data[:1], [7], 1, flag, 1, "add")
            repaired and shmem.fence()
            shmem.put_signal_nbi(data[1:], [7], 1, flag, 1, "add")
        elif me == 1:
            shmem.signal_wait_until(flag, "ge", 1)
            return data[0] == 7

    def one_then_two(data, flag, repaired):
        if me == 0:
            shmem.atomic_set(flag, 1, 1)
            repaired and shmem.fence()
            shmem.atomic_set(flag, 2, 1)
        shmem.barrier_all()
        return flag[0] == 2 if me == 1 else None

    def fence_is_for_one_target(data, flag, repaired):
        if me == 0:
            shmem.put(data, [7, 7], 2)
            shmem.quiet() if repaired else shmem.fence()
            shmem.atomic_set(flag, 1, 1)
        elif me == 1:
            shmem.wait_until(flag, "eq", 1)
            return shmem.g(data[:1], 2) == 7

    def sync_completes_nothing(data, flag, repaired):
        shmem.put(data, [7, 7], (me + 1) % 3)
        shmem.barrier_all() if repaired else shmem.sync_all()
        arrived = data[0] == 7
        shmem.sync_all()
        return arrived

    def fence_does_not_order_gets(data, flag, repaired):
        copy = np.full(2, 7)
        shmem.get_nbi(copy, data, (me + 1) % 3)
        shmem.quiet() if repaired else shmem.fence()
        return copy[0] == 0

    def source_changed_too_soon(data, flag, repaired):
        source = np.full(2, 7)
        shmem.put_nbi(data, source, (me + 1) % 3)
        repaired and shmem.quiet()
        source[:] = 8
        shmem.barrier_all()
        return data[0] == 7

    def quiet_is_for_one_context(data, flag, repaired):
        with shmem.Ctx.create() as ctx:
            shmem.put(data, [7, 7], me, ctx=ctx)
            shmem.quiet(ctx if repaired else None)
            return data[0] == 7

    cases = [case for case in list(globals().values()) if callable(case)]
    results = {}
    for case in cases:
        for repaired in (False, True):
            for _ in range(4):
                data, flag = shmem.zeros(2, int), shmem.new_signal()
                if (right := case(data, flag, repaired)) is not None:
                    results.setdefault(case.__name__, [[], []])[repaired].append(bool(right))
                shmem.barrier_all()

    # A fence orders stores too: through a view taken before it or after it, and to this PE's own array.
    for peer, early in ((me, True), ((me + 1) % 3, False), ((me + 2) % 3, True)):
        word = shmem.zeros(1, int)
        view = (word if peer == me else shmem.ptr(word, peer)) if early else None
        shmem.p(word, 1, peer)
        shmem.fence()
        if (view := view if early else shmem.ptr(word, peer)) is None:
            shmem.p(word, 2, peer)
        else:
            view[0] = 2
        shmem.barrier_all()
        assert word[0] == 2

    # Polling in any way, with no call that completes the put before it, must still end.
    polls = [lambda: flag[0], lambda: shmem.g(flag, me), lambda: shmem.signal_fetch(flag)]
    for poll in (*polls, lambda: shmem.test(flag, "ne", 0)):
        flag = shmem.new_signal()
        shmem.signal_set(flag, 1, (me + 1) % 3)
        while not poll():
            pass
    if me == 1:
        print(json.dumps(results))
"""


@pytest.mark.parametrize("settings", [{"delay": 0}, pytest.param({"delay": 5, "nodes": 2}, marks=pytest.mark.slow)])
def test_wrong_programs_go_wrong_and_right_ones_do_not(job, settings):
    done = job(3, PROGRAM, **settings)
    assert (done.returncode, done.stderr) == (0, "")
    results = json.loads(done.stdout)
    assert len(results) == 9
    assert {case: (all(broken), all(repaired)) for case, (broken, repaired) in results.items()} == dict.fromkeys(
        results, (False, True)
    )


def test_a_seed_fixes_the_order(job):
    program = """
        from pyshmem import shmem

        words = shmem.zeros(12, int)
        for word in range(12):
            for value in range(9):
                shmem.p(words[word : word + 1], value, 1 - shmem.my_pe())
        shmem.barrier_all()
        print(shmem.my_pe(), words)
    """
    first, again, other = (sorted(job(2, program, delay=seed).stdout.splitlines()) for seed in (1, 1, 2))
    assert len(first) == 2
    assert first == again != other


def test_a_barrier_that_is_interrupted_before_it_posts_can_be_made_again(job):
    program = """
        from pyshmem import shmem
        from pyshmem.delivery.delay import Delay

        def interrupt(*arguments):
            Delay.quiet = quiet
            raise KeyboardInterrupt

        word = shmem.zeros(1, int)
        shmem.p(word, 10 + shmem.my_pe(), (shmem.my_pe() + 1) % 3)
        quiet, Delay.quiet = Delay.quiet, interrupt
        try:
            shmem.barrier_all()
        except KeyboardInterrupt:
            shmem.barrier_all()
            print(shmem.my_pe(), word[0])
    """
    done = job(3, program, delay=1)
    assert (sorted(done.stdout.splitlines()), done.stderr) == (["0 12", "1 10", "2 11"], "")

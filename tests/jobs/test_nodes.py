"""What is particular to a job on several nodes. tests/jobs/test_ranks.py runs the whole API on them."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pyshmem.launch import mpirun

HERE = Path(__file__).parent / "nodes"
CHECKS = HERE / "checks.py"
slow = pytest.mark.slow
IS_OPEN_MPI_5 = mpirun.library().name.startswith("Open MPI v5")


def succeeds(done):
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return sorted(done.stdout.splitlines())


@pytest.mark.parametrize("nodes", ["001", pytest.param("01", marks=slow), pytest.param("00112", marks=slow)])
def test_on_pretend_nodes(job, nodes):
    assert succeeds(job(len(nodes), CHECKS, nodes, nodes=len(set(nodes)), timeout=100)) == ["passed"]


def test_non_blocking_calls_and_other_contexts_do_not_wait_for_the_target(job):
    program = """
        import os, pathlib, signal, sys
        import numpy as np
        from pyshmem import shmem

        me = shmem.my_pe()
        process, flag, word = shmem.full(1, os.getpid()), shmem.new_signal(), shmem.full(1, 10 + me)
        inbox, outbox = shmem.zeros(1 << 18), shmem.full(1 << 18, me + 1.0)
        if me == 0:
            target, got, old, ctx = shmem.g(process, 1), np.zeros(1 << 18), np.zeros(1, int), shmem.Ctx.create()
            # In Open MPI 5 an atomic operation takes a lock on its target, and a flush waits for every target.
            if open_mpi_5 := sys.argv[1] == "True":
                shmem.atomic_fetch_add_nbi(old, word, 1, 1, ctx=ctx)
                ctx.quiet()
            os.kill(target, signal.SIGSTOP)
            tasks = list(pathlib.Path(f"/proc/{target}").glob("task/*/status"))
            while any("stopped" not in task.read_text() for task in tasks):
                pass
            shmem.put_nbi(inbox[:9], outbox[:9], 1, ctx=ctx)
            if not open_mpi_5:
                shmem.atomic_fetch_add_nbi(old, word, 1, 1, ctx=ctx)
                shmem.p(word, 0, 2)
                shmem.quiet()
            shmem.get_nbi(got, outbox, 1, ctx=ctx)
            shmem.put_signal_nbi(inbox[9:], outbox[9:], 1, flag, 1, "set", ctx=ctx)
            os.kill(target, signal.SIGCONT)
            ctx.quiet()
            print(set(got.tolist()), old[0])
        elif me == 1:
            shmem.signal_wait_until(flag, "eq", 1)
            print(set(inbox[9:].tolist()))
        """
    assert succeeds(job(3, program, IS_OPEN_MPI_5, nodes=3, timeout=30)) == ["{1.0}", "{2.0} 11"]


def test_a_job_outlives_rounds_that_were_cut_short(job):
    program = """
        import pytest
        from pyshmem import shmem
        from pyshmem.errors import MismatchError, PeerFailedError
        from pyshmem.runtime import recovery

        me, n = shmem.my_pe(), shmem.n_pes()
        source, target = shmem.full(9000, me + 1), shmem.zeros(9000, int)
        with pytest.raises(MismatchError, match=r"(?s)size=9000.*PE 2: sum_reduce.size=8000"):
            shmem.sum_reduce(target, source, 8000 if me == 2 else 9000)
        assert not target.any()
        for size in (700, 9000):
            if me != 1:
                with pytest.raises(PeerFailedError, match="PE 1 failed with KeyError"):
                    shmem.sum_reduce(target, source, size)
            recovery.checkpoint(KeyError() if me == 1 else None)
            source += 1
            shmem.sum_reduce(target, source, size)
            print(set(target[:size].tolist()))
        """
    assert succeeds(job(3, program, nodes=2, timeout=60)) == ["{12}"] * 3 + ["{9}"] * 3


def test_a_new_team_gets_no_message_of_an_interrupted_one(job):
    program = """
        import contextlib, signal
        from pyshmem import shmem

        me, source, target = shmem.my_pe(), shmem.zeros(2000), shmem.zeros(2000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for size in (1, 2000):
            with contextlib.suppress(KeyboardInterrupt), shmem.TEAM_WORLD.split(0) as team:
                shmem.broadcast(target, source, 0, size, team)
                source[:] = -1
                if me:
                    raise KeyboardInterrupt
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                shmem.broadcast(target, source, 0, size, team)
            with shmem.TEAM_WORLD.split(0) as team:
                for turn in range(4):
                    source[:] = turn + me
                    shmem.broadcast(target, source, 0, size, team)
                    assert (target[:size] == turn).all()
        print("passed")
        """
    assert succeeds(job(3, program, nodes=2, timeout=60)) == ["passed"] * 3


def test_daemon_threads_may_still_be_communicating_at_exit(job):
    program = """
        import contextlib, threading, time
        import numpy as np
        from pyshmem import shmem
        from pyshmem.errors import UsageError

        other, array, word = 1 - shmem.my_pe(), shmem.zeros(1 << 16), shmem.zeros(1, int)
        private = np.zeros(1 << 16)

        def repeat(call, *arguments):
            with contextlib.suppress(UsageError):
                while True:
                    call(*arguments, other)

        for work in [
            (shmem.put, array[:1], private[:1]),
            (shmem.put, array, private),
            (shmem.put, array[:64:2], private[:32]),
            (shmem.get, private, array),
            (shmem.atomic_fetch_inc, word),
        ]:
            threading.Thread(target=repeat, args=work, daemon=True).start()
        time.sleep(0.1)
        print("done")
        """
    assert succeeds(job(2, program, nodes=2, limit=60)) == ["done"] * 2


ENDINGS = {
    "failure": ("1 / 0", {}, 1, ["PE 2 failed", "ZeroDivisionError"]),
    "exit": ("shmem.global_exit(7)", {}, 7, []),
    "deadlock": (
        "shmem.wait_until(flag, 'eq', 1)",
        {},
        1,
        ["deadlock", "PEs 0-1: waits in barrier_all on TEAM_WORLD, for PE 2", "PE 2: waits in wait_until"],
    ),
    "timeout": (
        "sum(itertools.repeat(0))",
        {"timeout": 3},
        1,
        ["still running after 3 s", "PEs 0-1: waits in barrier_all", "PE 2: does not answer"],
    ),
}


def ending(name):
    return f"""
import itertools
from pyshmem import shmem

flag = shmem.zeros(1, int)
if shmem.my_pe() == 2:
    {ENDINGS[name][0]}
shmem.barrier_all()
print("went on")
"""


def check_ending(name, done):
    _, _, status, phrases = ENDINGS[name]
    assert (done.returncode, "went on" in done.stdout) == (status, False), done.stderr
    assert [done.stderr.count(phrase) for phrase in phrases] == [1] * len(phrases), done.stderr


def test_a_job_that_cannot_go_on_says_why_and_ends(job):
    with ThreadPoolExecutor(len(ENDINGS)) as pool:
        jobs = {name: pool.submit(job, 3, ending(name), nodes=2, **ENDINGS[name][1]) for name in ENDINGS}
    for name, future in jobs.items():
        check_ending(name, future.result())


@slow
def test_a_team_too_large_for_one_step(job):
    program = """
        import numpy as np
        from pyshmem import shmem

        me = shmem.my_pe()
        source, target = shmem.full(20, me), shmem.zeros(200, int)
        for size in (8, 9, 16, 17, 19):
            if team := shmem.TEAM_WORLD.split_strided(18, -1, size):
                shmem.collect(target, source, me, team)
                expected = np.repeat(team.pes, team.pes)
                assert (target[: expected.size] == expected).all()
        ufuncs = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum, "xor": np.bitwise_xor}
        ufuncs |= {"and": np.bitwise_and, "or": np.bitwise_or}
        for dtype, count in (("i1", 5000), ("i4", 1000), ("u4", 1000), ("i8", 70_000), ("u8", 1000)):
            limits, array = np.iinfo(dtype), shmem.empty(2 * count, dtype)[::2]
            rows = np.random.default_rng(1).integers(limits.min, limits.max, (19, count), dtype) | 1
            for op, ufunc in ufuncs.items():
                array[:] = rows[me]
                shmem.reduce(array, array, op)
                assert (array == ufunc.reduce(rows, dtype=dtype)).all(), (dtype, op)
        print("passed")
        """
    assert succeeds(job(19, program, nodes=19, limit=300)) == ["passed"] * 19


@slow
def test_sizes_past_31_bits_need_no_scratch_that_grows(job):
    program = """
        import resource
        from pyshmem import shmem

        me, size = shmem.my_pe(), 2**31 + 16
        if shmem.heap_info().size < size + 2**20:
            print("too small")
            raise SystemExit
        array = shmem.full(size, me + 1, "u1")
        array[-1] = 10 * (me + 1)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        shmem.sum_reduce(array, array)
        array += me
        shmem.broadcast(array, array, 1)
        if me == 0:
            array += 1
            shmem.put(array, array, 1)
        shmem.barrier_all()
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        print(array[:-1].min(), array[:-1].max(), array[-1], grown < 64 << 10)
        """
    lines = succeeds(job(2, program, nodes=2, limit=300))
    if "too small" in lines:
        pytest.skip("needs a machine with 6 GiB")
    assert lines == ["5 5 32 True"] * 2


@pytest.mark.parametrize("end", [pytest.param("MPI.Finalize()", marks=slow), "pass"])
def test_the_program_may_start_mpi_itself(job, end):
    program = f"""
        from mpi4py import MPI
        from pyshmem import shmem

        own = shmem.full(1, shmem.my_pe())
        for _ in range(20):
            assert MPI.COMM_WORLD.allgather(shmem.atomic_fetch(own, 1 - shmem.my_pe())) == [1, 0]
        print("passed")
        {end}
        """
    assert succeeds(job(2, program, nodes=2)) == ["passed"] * 2


def test_mpi_without_threads_is_refused(job):
    program = "from mpi4py import MPI\nfrom pyshmem import shmem"
    done = job(2, program, nodes=2, env={"MPI4PY_RC_THREAD_LEVEL": "single"})
    assert done.returncode == 1
    assert done.stderr.count("needs MPI_THREAD_SERIALIZED or more. Import shmem before mpi4py.MPI") == 1


def test_a_window_with_a_separate_copy_is_refused(job):
    # No MPI at hand has that model, so the constant that stands for the right one is changed instead.
    program = "from mpi4py import MPI\nMPI.WIN_UNIFIED = MPI.WIN_SEPARATE\nfrom pyshmem import shmem"
    done = job(2, program, nodes=2, limit=60)
    assert (done.returncode, done.stderr.count("use an MPI with the unified memory model")) == (1, 1), done.stderr


@pytest.fixture(scope="module")
def on_two_hosts(tmp_path_factory):
    """Runs Python on PEs that alternate between two hosts, each with its own name, /dev/shm and network stack."""
    apart = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    apart.append(HERE / "two_hosts.sh")
    try:
        trial = subprocess.run(
            [*apart, HERE / "login.sh", "10.0.0.1", "true"], capture_output=True, text=True, timeout=60
        )
    except FileNotFoundError as error:
        pytest.skip(f"cannot make hosts from namespaces here: {error}")
    if trial.returncode:
        pytest.skip(f"cannot make hosts from namespaces here: {trial.stderr.strip()}")
    if mpirun.launcher().family == mpirun.OPEN_MPI:
        options = ["--host", "10.0.0.1:2,10.0.0.2:2", "--map-by", "node", "--mca", "plm_rsh_agent", HERE / "login.sh"]
        # A daemon that detached itself would end its host's PID namespace.
        options += ["--leave-session-attached", "--mca", "mpi_yield_when_idle", "1"]
        if IS_OPEN_MPI_5:
            # Its UCX component prints an error wherever it is not chosen.
            options += ["--mca", "osc", "sm,rdma"]
    else:
        options = ["-hosts", "10.0.0.1,10.0.0.2", "-launcher", "ssh", "-launcher-exec", HERE / "login.sh"]
        options += ["-localhost", "10.0.0.254"]

    def run(n_pes, *arguments, limit=200, **settings):
        command = mpirun.command(n_pes, [sys.executable, *arguments], options=options, **settings)
        environment = command.environment | {"PY_COLORS": "0", "TMPDIR": str(tmp_path_factory.mktemp("hosts"))}
        done = subprocess.run([*apart, *command.argv], env=environment, capture_output=True, text=True, timeout=limit)
        # Open MPI's launcher says this when its child, on a busy machine, has made the same call first.
        done.stderr = re.sub(r".*plm:.sh: Warning: setpgid.*\n", "", done.stderr)
        return done

    return run


def test_over_tcp_on_two_hosts(on_two_hosts, tmp_path):
    app = tmp_path / "app.py"
    app.write_text(
        "import os, pathlib, runpy, socket\n"
        f"me = runpy.run_path({str(CHECKS)!r})['ME']\n"
        "received = int(pathlib.Path('/sys/class/net/eth0/statistics/rx_bytes').read_text())\n"
        "print(me, socket.gethostname(), received > 20 << 20)\n"
    )
    lines = succeeds(on_two_hosts(3, app, "010", timeout=150))
    assert lines == ["0 host1 True", "1 host2 True", "2 host1 True", "passed"]


@slow
@pytest.mark.parametrize("name", ENDINGS)
def test_endings_on_two_hosts(on_two_hosts, tmp_path, name):
    app = tmp_path / "app.py"
    app.write_text(ending(name))
    check_ending(name, on_two_hosts(3, app, **ENDINGS[name][1]))


@slow
def test_the_api_on_two_hosts(on_two_hosts):
    files = [HERE.parents[1] / "ranks" / f"test_{name}.py" for name in ("rma", "atomics", "collectives", "waiting")]
    done = on_two_hosts(3, "-m", "pytest", "--with-mpi", "-q", "-p", "no:cacheprovider", *files, limit=900)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-20_000:] + done.stderr
    assert " passed" in done.stdout

"""``pyshmem sim``, and what is left when it ends."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

LOCKS = """
    from pyshmem import shmem

    locks = [shmem.new_lock(), shmem.new_lock()]
    print("PE", shmem.my_pe())
    with locks[shmem.my_pe()], locks[1 - shmem.my_pe()]:
        pass
"""


def test_a_script_is_run_as_python_would_and_needs_no_mpi(simulate, tmp_path):
    (tmp_path / "beside.py").write_text("FACTOR = 7")
    source = """
        import atexit, sys
        import beside
        from pyshmem import shmem

        me = shmem.my_pe()
        atexit.register(print, "bye", me)
        print(__name__, sys.argv, me * beside.FACTOR, shmem.TEAM_SHARED.pes, repr(sys.stdin.read()))
        shmem.barrier_all()
    """
    environment = os.environ | {"MPI4PY_LIBMPI": "no-such-library.so"}
    done = simulate("-n", 3, "--pes-per-node", 2, "app.py", "-n", "a b", source=source, input="in", env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "__main__ ['app.py', '-n', 'a b'] 0 (0, 1) 'in'",
        "__main__ ['app.py', '-n', 'a b'] 7 (0, 1) ''",
        "__main__ ['app.py', '-n', 'a b'] 14 (2,) ''",
        *(f"bye {pe}" for pe in range(3)),
    ]


def test_a_failure_gives_the_command_that_replays_it(simulate):
    assert simulate("-n", 2, "app.py", source=LOCKS).returncode == 0
    found = simulate("-n", 2, "--explore", 200, "app.py")
    assert found.returncode == 1
    assert "deadlock: no PE can go on" in found.stderr and "The last steps" in found.stderr
    replayed = simulate(*shlex.split(found.stderr.partition("To replay it: pyshmem sim")[2]))
    assert (replayed.returncode, replayed.stdout) == (1, found.stdout)
    assert found.stderr.endswith(replayed.stderr)


def test_the_readmes_bug_is_found_and_fixed(simulate, tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    source, shown = re.search(r"(?s)```py\n(# tickets.py.*?)```.*?```text\n(.*?)```", readme).groups()
    (tmp_path / "tickets.py").write_text(source)
    found = simulate("-n", 2, "--explore", 100, "tickets.py")
    assert re.search(".*".join(map(re.escape, shown.split("  ...\n"))), found.stderr, re.DOTALL), found.stderr
    (tmp_path / "tickets.py").write_text(re.sub("shmem.atomic_set.*", "shmem.atomic_inc(sold, 0)", source))
    assert "100 schedules passed, with 1 distinct outcome\n" in simulate("-n", 2, "--explore", 100, "tickets.py").stdout


def test_outcomes_are_what_each_pe_prints(simulate):
    source = "from pyshmem import shmem; print(shmem.atomic_fetch_inc(shmem.zeros(1, int), 0))"
    done = simulate("-n", 2, "--explore", 20, "app.py", source=source)
    assert (done.returncode, done.stderr) == (0, "")
    assert "20 schedules passed, with 2 distinct outcomes" in done.stdout
    assert "['0', '1']" in done.stdout and "['1', '0']" in done.stdout


@pytest.mark.parametrize(
    ("options", "line", "status", "text"),
    [
        ([], "raise SystemExit(3)", 3, "PE 1 exited with status 3"),
        ([], "1 / 0", 1, 'PE 1 failed:\nTraceback (most recent call last):\n  File "app.py", line 3'),
        (["--network", "infiniband", "--seed", "1"], "pass", 2, "neither --seed nor --explore"),
        (["--explore", "0"], "pass", 2, "schedules=0 is out of range"),
    ],
)
def test_exit_statuses(simulate, options, line, status, text):
    source = f"from pyshmem import shmem\nif shmem.my_pe() == 1:\n    {line}\nshmem.barrier_all()"
    done = simulate("-n", 3, *options, "app.py", source=source)
    assert (done.returncode, done.stderr.count(text)) == (status, 1), done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_command(tmp_path, number):
    source = """if True:
        import os, subprocess
        from pyshmem import shmem
        print(os.getpid(), os.getppid(), subprocess.Popen(["sleep", "100"]).pid)
        while True:
            shmem.barrier_all()
    """
    (tmp_path / "app.py").write_text(source)
    command = [sys.executable, "-m", "pyshmem", "sim", "-n", "3", "app.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        pids = {pid for _ in range(3) for pid in process.stdout.readline().split()}
        process.send_signal(number)
        assert process.wait(60) == (130 if number == signal.SIGINT else -number)
    assert len(pids) == 7

    def is_alive(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 30
    while any(map(is_alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_alive, pids))


def test_a_cached_kernel_is_compiled_once(simulate):
    source = """
        import numba
        from pyshmem import device, shmem

        @numba.njit(cache=True)
        def pass_on(inbox):
            me = device.my_pe()
            device.p(inbox, 3 * me, (me + 1) % device.n_pes())
            device.barrier_all()
            return inbox[0]

        print(pass_on(shmem.zeros(1, int)), sum(pass_on.stats.cache_misses.values()))
    """
    done = simulate("-n", 5, "app.py", source=source)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == ["12 1", "0 0", "3 0", "6 0", "9 0"]


def test_a_script_knows_its_file_from_any_folder(simulate, tmp_path):
    done = simulate("-n", 1, "app.py", source="import os; os.chdir('/'); print(__file__)")
    assert done.stdout == f"{tmp_path / 'app.py'}\n"


def test_the_replay_of_a_timeout_has_the_limit(simulate):
    done = simulate("-n", 1, "--timeout", 0.3, "app.py", source="while True: pass")
    assert done.stderr.endswith("To replay it: pyshmem sim -n 1 --timeout 0.3 app.py\n")


def test_a_caller_with_many_open_files():
    program = """
import os, resource
from pyshmem import sim
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
files = [os.dup(2) for _ in range(1100)]
print(sim.run(lambda: 7, 3))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("[7, 7, 7]\n", "")

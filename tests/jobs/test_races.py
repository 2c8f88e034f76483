"""The race checker on real PEs: the corpus in tests/races, and how a checked job ends."""

import ast
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

CORPUS = Path(__file__).parents[1] / "races"
ANYWHERE = ("completion", "signals", "atomics", "team_calls", "arrays")
RUNS = {
    "plain": ((*ANYWHERE, "pointers"), {}),
}


def checked(n_pes, *arguments, **variables):
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    environment = {**os.environ, "PYSHMEM_CHECK": "1", "PYSHMEM_TIMEOUT": "100", **variables}
    command = [mpiexec, "-n", str(n_pes), sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@functools.cache
def corpus_job(run):
    topics, variables = RUNS[run]
    return checked(3, CORPUS / "corpus.py", *topics, **variables)


def reports(run):
    job = corpus_job(run)
    assert (job.returncode, job.stderr) == (0, "")
    return json.loads(job.stdout)


def pairs(topic):
    """Each program's name, its marked lines as a report quotes them, and the remedy that it expects."""
    path = CORPUS / f"{topic}.py"
    source = path.read_text()
    for function in ast.parse(source).body:
        if isinstance(function, ast.FunctionDef) and ast.unparse(function.args) == "me, fixed":
            marked = {
                f"{path}:{number}: {line.strip()}"
                for number, line in enumerate(source.splitlines(), 1)
                if line.endswith(f"# race: {function.name}")
                or (line.endswith("# race") and function.lineno <= number <= function.end_lineno)
            }
            yield f"{topic}.{function.name}", marked, ast.get_docstring(function)


CASES = [(run, *pair) for run, (topics, _) in RUNS.items() for topic in topics for pair in pairs(topic)]


@pytest.mark.parametrize("run, name, marked, remedy", CASES, ids=[f"{run}-{name}" for run, name, *_ in CASES])
def test_only_the_racy_twin_is_reported(run, name, marked, remedy):
    racy, fixed = reports(run)[name]
    assert fixed == ""
    assert racy.startswith("the checker found 1 race\n")
    assert set(re.findall(r"^    (.*)", racy, re.MULTILINE)) == marked
    assert remedy in racy.partition("Fix: ")[2]


def run_racy(tmp_path, ending):
    program = tmp_path / "app.py"
    start = """\
        from pyshmem import shmem
        grid, flag = shmem.zeros((4, 6)), shmem.zeros(1, int)
        edge = shmem.zeros((4, 6))
        for step in range(3):
            if shmem.my_pe() == 2:
                shmem.put(edge[1:, 2], grid[1:, 0], 1)
                shmem.quiet()
            edge[:3].sum()
        """
    program.write_text(textwrap.dedent(start) + ending)
    job = checked(3, program)
    assert job.returncode != 0
    assert job.stderr.count("Race on edge[1:3, 2] on PE 1\n") == job.stderr.count("Race on") == 1
    assert f"  PE 2 writes it with put\n    {program}:6: shmem.put(edge[1:, 2], grid[1:, 0], 1)\n" in job.stderr
    assert f"  PE 1 reads it\n    {program}:8: edge[:3].sum()\n" in job.stderr
    return job


def test_a_race_fails_a_job_that_runs_to_its_end(tmp_path):
    assert run_racy(tmp_path, "print(end='.')").stdout.startswith("...")


def test_races_are_shown_beside_a_deadlock(tmp_path):
    assert "DeadlockError" in run_racy(tmp_path, "shmem.wait_until(flag, 'eq', 1)").stderr


def test_races_are_shown_when_a_pe_fails_in_a_barrier_that_ships_logs(tmp_path):
    ending = """\
        from pyshmem.check.checker import Checker
        if shmem.my_pe() == 1:
            Checker.ship = lambda *_: 1 / 0 if step == 12 else None
        for step in range(40):
            shmem.sync_all()
        """
    assert "ZeroDivisionError" in run_racy(tmp_path, textwrap.dedent(ending)).stderr


def test_a_correct_program_with_threads_and_mpi4py_is_clean(tmp_path):
    program = """\
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        from mpi4py import MPI
        from pyshmem import shmem

        me = shmem.my_pe()
        teams = [shmem.TEAM_WORLD, shmem.TEAM_WORLD.split_strided(0, 1, 3), None]
        data, count = shmem.zeros((3, 4)), shmem.zeros(1, int)

        def work(lane):
            for step in range(100):
                shmem.atomic_fetch_inc(count, step % 3)
                if team := teams[lane]:
                    data[lane, 0] = step + me
                    team.sync()
                    shmem.fcollect(data[lane, 1:], data[lane, :1], team=team)
                    assert data[lane, 1:].tolist() == [step, step + 1, step + 2]

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))
        shmem.barrier_all()
        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, count)
        assert count[0] == 900
        """
    job = checked(3, "-c", textwrap.dedent(program))
    assert (job.returncode, job.stderr) == (0, "")

"""The ``pyshmem`` command, and ``pyshmem run``."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pyshmem.launch import cli, mpirun, processes

PYSHMEM = Path(sys.executable).with_name("pyshmem")

APP = """\
import os, sys
from pyshmem import shmem
me = shmem.my_pe()
print(me, shmem.n_pes(), sys.argv[1:], os.environ.get("PYSHMEM_DELAY"), len(os.sched_getaffinity(0)))
print(end="warning ", file=sys.stderr, flush=True)
shmem.barrier_all()
print(me, end="\\n" * (me > 0), file=sys.stderr, flush=True)
shmem.finalize()
sys.exit(7 * (me == 1))
"""


def pyshmem(*words, **options):
    return subprocess.run([PYSHMEM, *words], capture_output=True, text=True, timeout=120, **options)


def test_run_passes_on_arguments_settings_output_and_status(tmp_path):
    (tmp_path / "my app.py").write_text(APP)
    theirs = ["-n", "9", "--check", "two words", "$HOME;", ":", ""]
    done = pyshmem("run", "-n", "3", "--prefix", "--delay", "-5", "my app.py", *theirs, cwd=tmp_path)
    cores = len(os.sched_getaffinity(0))
    assert sorted(done.stdout.splitlines()) == [f"[{pe}] {pe} 3 {theirs} -5 {cores}" for pe in range(3)]
    assert sorted(done.stderr.splitlines()) == [f"[{pe}] warning {pe}" for pe in range(3)]
    assert done.returncode == 7


def test_run_a_module_that_reads_input(tmp_path):
    (tmp_path / "echo.py").write_text("import sys\nprint(sys.argv[1:], input())")
    done = pyshmem("run", "-n", "1", "-m", "echo", "-m", "--", "x", cwd=tmp_path, input="typed\n")
    assert (done.returncode, done.stdout, done.stderr) == (0, "['-m', '--', 'x'] typed\n", "")


@pytest.mark.slow
def test_nodes_with_a_program_that_starts_mpi_itself(tmp_path):
    (tmp_path / "app.py").write_text("from mpi4py import MPI\nfrom pyshmem import shmem\nprint(shmem.TEAM_SHARED.pes)")
    done = pyshmem("run", "-n", "2", "--nodes", "2", "app.py", cwd=tmp_path)
    assert (done.returncode, sorted(done.stdout.split()), done.stderr) == (0, ["(0,)", "(1,)"], "")


def test_any_bytes_pass_until_the_reader_has_had_enough(tmp_path):
    source = "import sys\nwhile True: sys.stdout.buffer.write(bytes(range(256)))"
    (app := tmp_path / "app.py").write_text(source)
    with subprocess.Popen([PYSHMEM, "run", "-n", "1", app], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        assert command.stdout.read(1 << 18) == bytes(range(256)) * 1024
        command.stdout.close()
        assert command.communicate(timeout=60)[1] == b""
    assert command.returncode == 128 + signal.SIGPIPE


def test_a_dry_run_prints_a_command_that_works(tmp_path):
    (tmp_path / "my app.py").write_text("import os; print(os.environ['PYSHMEM_NODES'])")
    line = pyshmem("run", "-n", "2", "--nodes", "2", "--dry-run", "my app.py", cwd=tmp_path).stdout
    done = subprocess.run(shlex.split(line), cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert "".join(done.stdout.split()) == "22"


@pytest.mark.parametrize(
    ("number", "send"),
    [
        pytest.param(signal.SIGINT, os.killpg, id="ctrl-c"),
        pytest.param(signal.SIGTERM, os.kill, id="kill", marks=pytest.mark.slow),
    ],
)
def test_a_signal_ends_the_job(tmp_path, number, send):
    (app := tmp_path / "app.py").write_text("import os, time, pyshmem.shmem\nprint(os.getpid())\ntime.sleep(200)")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    with subprocess.Popen([PYSHMEM, "run", "-n", "2", app], process_group=0, text=True, **pipes) as command:
        pids = [int(command.stdout.readline()) for _ in range(2)]
        send(command.pid, number)
        _, errors = command.communicate(timeout=60)
    assert command.returncode == 128 + number
    assert errors.count("Traceback") <= 1
    assert not [pid for pid in pids if os.path.lexists(f"/proc/{pid}/fd/0")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run -n 2", "nothing to run"),
        ("run -n 2 -m", "nothing to run"),
        ("run -n 2 missing.py", "no file 'missing.py'; for a module, use -m"),
        ("run -n 2 python app.py", "leave it out"),
        ("run -n 0 -m this", "'0' is not a number of PEs"),
        ("run -n 16385 -m this", "a job has 1 to 16384"),
        ("run -m this", "required: -n"),
        ("run -n 2 --timeout soon -m this", "'soon' is not valid; give seconds"),
        ("fly", "invalid choice: 'fly'"),
    ],
)
def test_a_mistake_is_named_once(capsys, words, message):
    with pytest.raises(SystemExit) as ending:
        sys.exit(cli.main(words.split()))
    assert ending.value.code == 2
    assert capsys.readouterr().err.count(message) == 1


@pytest.mark.parametrize("words", [[], *([name, "--help"] for name in cli.SUBCOMMANDS)], ids=" ".join)
def test_help(capsys, words):
    with pytest.raises(SystemExit) as ending:
        cli.main(words)
    assert ending.value.code == 0
    assert capsys.readouterr().out.startswith(" ".join(["usage: pyshmem", *words[:1]]))


def test_the_command_loads_only_what_it_uses():
    argv = [sys.executable, "-X", "importtime", "-m", "pyshmem", "run", "-n", "2", "--dry-run", "-m", "this"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=60, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "mpi4py" in loaded
    assert not loaded & {"numpy", "rich", "cloudpickle", "mpi4py.MPI"}


def test_a_new_job_inherits_the_users_options_but_not_the_callers_rank(monkeypatch):
    stale = {"PMI_FD", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_MCA_orte_hnp_uri", "SLURM_STEP_NUM_TASKS"}
    kept = {"OMPI_MCA_btl", "OMPI_MCA_btl_vader_single_copy_mechanism", "PMIX_MCA_gds", "MPIR_CVAR_NOLOCAL"}
    for name in stale | kept:
        monkeypatch.setenv(name, "own")
    environment = mpirun.command(2, ["true"]).environment
    assert {name for name in stale | kept if environment.get(name) == "own"} == kept


READS = """\
import sys, time
from pyshmem import shmem
time.sleep(0.3)
try:
    print(shmem.my_pe(), sum(map(int, [input(), *sys.stdin])))
except EOFError:
    print(shmem.my_pe(), "EOF")
"""


def test_pe_0_reads_all_of_a_large_input_and_the_others_none(tmp_path):
    (tmp_path / "app.py").write_text(READS)
    argv = [sys.executable, "-m", "pyshmem", "run", "-n", "3", tmp_path / "app.py"]
    numbers = "".join(f"{number}\n" for number in range(200_000))
    done = subprocess.run(argv, input=numbers, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(done.stdout.splitlines()) == [f"0 {sum(range(200_000))}", "1 EOF", "2 EOF"]


@pytest.mark.slow
def test_input_ends_on_pe_1_under_a_plain_launcher():
    flags = ["--oversubscribe"] if mpirun.launcher().family == mpirun.OPEN_MPI else []
    argv = [mpirun.launcher().path, *flags, "-n", "2", sys.executable, "-c", READS]
    environment = os.environ | mpirun.OPEN_MPI_DEFAULTS
    done = subprocess.run(argv, input="4\n5\n", env=environment, capture_output=True, text=True, timeout=60)
    assert sorted(done.stdout.splitlines()) == ["0 9", "1 EOF"]


def test_open_mpis_boilerplate_is_dropped_even_if_it_comes_in_pieces():
    rule, shown = "-" * 74 + "\n", []
    sink = processes.WithoutBoilerplate(shown.append)
    own = [rule, "the program's own table\n", rule, "its last line\n"]
    notice = [
        rule,
        "prterun detected that one or more processes exited with non-zero status,\n",
        "Exit code: 1\n",
        rule,
    ]
    for piece in (*own, *notice, rule):
        sink(piece)
    sink.flush()
    assert "".join(shown) == "".join([*own, rule])

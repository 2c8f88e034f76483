"""``launch.cluster`` and the tour, in a real Jupyter kernel."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import nbformat
import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

from pyshmem import launch
from pyshmem.errors import UsageError

TOUR = Path(__file__).parents[2] / "examples" / "tour.ipynb"
slow = pytest.mark.slow


class Cell(NamedTuple):
    error: str | None
    report: str
    text: str
    displays: list


class Notebook:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(cwd=folder, env=os.environ | {"TMPDIR": str(folder)})
        self.folder = folder

    def __call__(self, source, interrupt_at=None, interrupts=1):
        """``interrupt_at`` is the text after which the stop button is pressed."""
        texts, displays = [], []

        def collect(message):
            nonlocal interrupt_at
            content = message["content"]
            texts.append(content.get("text", ""))
            displays.extend([content["data"]] if "data" in content else [])
            if interrupt_at and interrupt_at in "".join(texts):
                interrupt_at = None
                for turn in range(interrupts):
                    time.sleep(4 * turn)
                    self.manager.interrupt_kernel()

        options = {"output_hook": collect, "timeout": 120, "stop_on_error": False, "allow_stdin": False}
        reply = self.client.execute_interactive(textwrap.dedent(source).strip(), **options)["content"]
        # A slow PE's lines come after those of a later one.
        lines = sorted("".join(texts).splitlines(keepends=True), key=lambda line: line[:3] if line[0] == "[" else "")
        return Cell(reply.get("ename"), "\n".join(reply.get("traceback", [])), "".join(lines), displays)

    def passes(self, source):
        cell = self(source)
        assert cell.error is None, cell.report
        return cell

    def px(self, source, **options):
        return self(f"%%px\n{textwrap.dedent(source).strip()}", **options)

    def start_cluster(self, options=""):
        self.passes(f"from pyshmem import launch; rc = launch.cluster(3, {options})")
        self.passes("%px from pyshmem import shmem; import time; me = shmem.my_pe(); kept = shmem.array([10 * me])")

    def still_works(self):
        cell = self.px("print(shmem.g(kept, (me + 1) % 3)); shmem.barrier_all()")
        assert cell == (None, "", "[0] 10\n[1] 20\n[2] 0\n", [])

    def processes(self):
        return psutil.Process(self.manager.provisioner.pid).children(recursive=True)


@contextlib.contextmanager
def opened(folder):
    notebook = Notebook(folder)
    try:
        yield notebook
    finally:
        notebook.client.stop_channels()
        notebook.manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("notebook")) as notebook:
        notebook.start_cluster("check=True")
        yield notebook


@pytest.fixture
def notebook(shared):
    """After each test's cells, the next must work."""
    yield shared
    shared.still_works()


@pytest.fixture
def fresh(tmp_path):
    with opened(tmp_path) as notebook:
        yield notebook


def all_end(processes):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        with contextlib.suppress(psutil.NoSuchProcess):
            if not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes):
                return True
        time.sleep(0.1)
    return False


def test_an_exception_is_shown_once_and_the_cell_keeps_what_all_allocated(notebook):
    cell = notebook.px("""
        early = shmem.array([me])
        team = shmem.TEAM_WORLD.split_strided(0, 2)
        share = {0: 1, 2: 3}[me]
        late = shmem.zeros(4)
        """)
    assert (cell.error, cell.text) == ("KeyError", "")
    assert re.match(
        r'pyshmem: PE 1 failed:\nTraceback.*\n  File "<ipython-cell-\d+>", line 3.*\n    share = ', cell.report
    )
    cell = notebook.px("shmem.sum_reduce(early, early); print(early[0], team and team.n_pes(), 'late' in globals())")
    assert cell.text == "[0] 3 2 False\n[1] 3 TEAM_INVALID False\n[2] 3 2 False\n"


@slow
@pytest.mark.parametrize(
    ("source", "error", "report"),
    [
        ("shmem.zeros(4 + (me == 2))", "MismatchError", r"PEs 0-1: .*\n.*cell-\d+>:1: shmem.zeros"),
        ("if me: shmem.barrier_all()", "DeadlockError", r"PE 0: has reached the end of the cell\n  PEs 1-2: waits in"),
        ("shmem.wait_until(kept, 'eq', -1)", "DeadlockError", r"PE 2: waits in wait_until .* holds 20"),
        ("box = shmem.zeros(1)\nshmem.p(box, me, 0)", "RaceError", r"(?s)box.*cell-\d+>:2: shmem.p\(box, me, 0\)"),
        ("if me == 2: 1 / 0\nwhile me: pass\ntime.sleep(999)", "ZeroDivisionError", "PE 2 failed"),
        ("def broken(:", "RemoteError", "(?s)def broken.*SyntaxError"),
        ("if me == 1: raise SystemExit(3)\nshmem.barrier_all()", "ShmemError", r"PE 1 called sys.exit\(3\)"),
        ("class Own(Exception): pass\nif me: raise Own('mine')", "Own", "(?s)PE 1 failed.*Own: mine"),
        ("lock = shmem.new_lock(); shmem.set_lock(lock); 1 / 0", "ZeroDivisionError", "division by zero"),
    ],
)
def test_a_failure_fails_only_its_cell(notebook, source, error, report):
    cell = notebook.px(source)
    assert cell.error == error, cell.report
    assert re.search(report, cell.report), cell.report
    assert "ipyparallel" not in cell.report and "IPython" not in cell.report


@slow
def test_a_thread_of_the_cells_own_holds_the_verdict_back(notebook):
    cell = notebook.px("""
        import threading
        flag = shmem.zeros(1, int)
        threading.Timer(3, shmem.atomic_set, (flag, 1, me)).start()
        shmem.wait_until(flag, "eq", 1)
        """)
    assert cell.error is None, cell.report


@slow
def test_a_cell_that_only_polls_gets_the_notice_and_can_be_interrupted(notebook):
    cell = notebook.px(
        "while me == 1 and not shmem.test(kept, 'eq', -1): time.sleep(0.01)", interrupt_at="cannot be proved"
    )
    assert cell.error == "KeyboardInterrupt"
    assert "PE 1: polls" in cell.text
    assert "PE 1 failed" in cell.report


@slow
def test_an_interrupt_reaches_pes_that_compute_sleep_and_wait(notebook):
    source = "print('go')\nwhile me == 0: pass\nif me == 1: time.sleep(999)\nshmem.barrier_all()"
    assert notebook.px(source, interrupt_at="[2] go").error == "KeyboardInterrupt"


@slow
@pytest.mark.parametrize("source", ["%%px --targets 0:2\nran = 1", "rc[1].execute('ran = 1')"])
def test_a_cell_for_some_pes_is_refused(notebook, source):
    cell = notebook(source)
    assert cell.error == "UsageError"
    assert re.match(r"pyshmem: UsageError: this cell is aimed at only (PEs 0-1|PE 1), but all 3", cell.report)
    assert notebook.passes('print(rc[:].apply_sync(eval, \'"ran" in __import__("__main__").__dict__\'))').text == (
        "[False, False, False]\n"
    )


@slow
def test_values_are_pushed_and_pulled_and_queued_cells_outlive_a_failure(notebook):
    assert notebook.passes("rc[:]['x'] = 5; print(rc[2]['kept'], rc[:]['me'])").text == "[20] [0, 1, 2]\n"
    notebook.passes("%%px --noblock\ntime.sleep(1); 1 / (me - 1)")
    notebook.passes("%%px --noblock\nx += me; shmem.barrier_all()")
    assert notebook.px("print(x)").text == "[0] 5\n[1] 6\n[2] 7\n"


@slow
def test_a_pasted_program_may_init_and_finalize(notebook):
    assert notebook.px("shmem.init(); a = shmem.zeros(1); shmem.finalize()").error is None


@slow
def test_a_kernel_is_defined_in_one_cell_and_called_in_the_next(notebook):
    source = """
        import numba
        from pyshmem import device

        @numba.njit
        def fetch(array):
            return device.g(array, (device.my_pe() + 1) % 3)
        """
    assert notebook.px(source).error is None
    assert notebook.px("print(fetch(kept))").text == "[0] 10\n[1] 20\n[2] 0\n"


@slow
def test_a_breakpoint_or_input_does_not_hang(notebook):
    cell = notebook.px("if me == 1: breakpoint()\nshmem.barrier_all()\ninput()")
    assert "PE 1 has no terminal" in cell.text
    assert cell.error == "StdinNotImplementedError"


@slow
def test_what_the_pes_display_alike_is_shown_once(notebook):
    cell = notebook.px("shmem.TEAM_WORLD.split_strided(2, -2)")
    assert cell.text == "PEs 0, 2:\nPE 1:\n"
    assert "<th>world PE</th><td>2</td><td>0</td>" in cell.displays[0]["text/html"]
    assert cell.displays[1:] == [{"text/plain": "TEAM_INVALID"}]


@slow
def test_the_controller_and_the_engines_listen_only_on_loopback(notebook):
    """The launcher has ports of its own, as in any job, and MPICH's lets the PEs inherit one."""
    ours, launchers = set(), set()
    for process in notebook.processes():
        listening = {each.laddr for each in process.net_connections() if each.status == "LISTEN"}
        (ours if process.name().startswith("python") else launchers).update(listening)
    assert {address.ip for address in ours - launchers} == {"127.0.0.1"}


@slow
def test_an_ordinary_cell_explains_that_it_is_one_pe(notebook):
    cell = notebook("from pyshmem import shmem; a = shmem.zeros(1); shmem.put(a, a + 1, 1)")
    assert cell.error == "UsageError"
    assert "job of one PE" in cell.text and "launch.cluster(4)" in cell.text
    assert "job of one PE" in cell.report and "%%px" in cell.report


@slow
@pytest.mark.parametrize("how", ["shutdown", "kill"])
def test_stopping_the_kernel_leaves_nothing(fresh, how):
    fresh.start_cluster()
    processes = fresh.processes()
    assert len(processes) > 3 and list(fresh.folder.glob("pyshmem-*"))
    fresh.passes("%%px --noblock\nwhile True: pass")
    if how == "kill":
        os.kill(fresh.manager.provisioner.pid, signal.SIGKILL)
    else:
        fresh.client.shutdown()
    assert all_end(processes)
    assert not list(fresh.folder.glob("pyshmem-*"))


@slow
def test_a_cluster_ends_with_a_crash_a_second_interrupt_or_the_next_cluster(fresh):
    fresh.start_cluster()
    cell = fresh.px("import ctypes\nif me == 1: ctypes.string_at(0)")
    assert cell.error == "PeerFailedError"
    assert "launch.cluster" in cell.report and "Segmentation fault" in cell.report
    assert fresh.px("1").error == "PeerFailedError"

    fresh.start_cluster()
    assert "ended with status 7" in fresh.px("if me == 2: shmem.global_exit(7)").report

    fresh.start_cluster()
    fresh.passes("rc.close()")
    assert "ended with status 0" in fresh.px("1").report

    fresh.start_cluster("trace='trace.json', nodes=2")
    assert fresh.px("if me: shmem.barrier_all()").error == "DeadlockError"
    fresh.still_works()
    processes = fresh.processes()
    fresh.start_cluster("delay=1")
    assert all_end(processes)
    assert "barrier_all" in (fresh.folder / "trace.json").read_text()

    processes = fresh.processes()
    cell = fresh.px("print('go', flush=True); time.sleep(0.1); sum(range(10**15))", interrupt_at="go", interrupts=2)
    assert "interrupted twice" in cell.report
    assert all_end(processes)


@pytest.mark.parametrize(("arguments", "error"), [({"n_pes": 0}, UsageError), ({"n_pes": "2"}, TypeError)])
def test_bad_arguments_start_nothing(arguments, error):
    with pytest.raises(error, match="launch.cluster: n_pes"):
        launch.cluster(**arguments)


@slow
def test_the_tour(tmp_path):
    """A cell's metadata has what its output must contain, and the error that it is there to show."""
    tour = nbformat.read(TOUR, as_version=4)
    NotebookClient(tour, timeout=180, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in (cell for cell in tour.cells if cell.cell_type == "code"):
        expected = cell.metadata.get("pyshmem", {})
        assert [each.ename for each in cell.outputs if each.output_type == "error"] == expected.get("raises", [])
        parts = [
            [each.get("text", ""), *each.get("traceback", []), *each.get("data", {}).values()] for each in cell.outputs
        ]
        shown = "".join(part for output in parts for part in output)
        assert all(text in shown for text in expected.get("shows", [])), shown


@slow
def test_a_cluster_outlives_the_thread_that_started_it():
    program = """
import time
from concurrent.futures import ThreadPoolExecutor
from pyshmem import launch
with ThreadPoolExecutor() as threads:
    client = threads.submit(launch.cluster, 3).result()
time.sleep(1)
print(client[:].apply_sync(lambda: __import__("pyshmem.shmem").shmem.my_pe()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.stdout == "[0, 1, 2]\n", done.stderr

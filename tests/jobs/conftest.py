import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pyshmem.launch import mpirun, processes


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    """``job(n_pes, program, *arguments)`` runs a job and gives its ``CompletedProcess``, with text output.

    ``program`` is a path, an option of Python's such as ``"-m"``, or source text, which is saved as ``app.py``.
    ``limit`` is the seconds after which the test gives up. ``env`` adds variables, and other keywords are settings:
    ``check``, ``delay``, ``nodes``, ``trace``, ``timeout`` and ``heap_size``. Threads may run jobs at once.
    """
    folders = tmp_path_factory.mktemp("jobs")

    def run(n_pes, program, *arguments, limit=120, env=(), cwd=None, **settings):
        if isinstance(program, str) and not program.startswith("-"):
            source, program = textwrap.dedent(program), Path(tempfile.mkdtemp(dir=folders), "app.py")
            program.write_text(source)
        command = mpirun.command(n_pes, [sys.executable, program, *arguments], **settings)
        # Open MPI gives each PE a terminal, on which pytest would use colours.
        command.environment.update(env, PY_COLORS="0")
        out, err = [], []
        with processes.started(command, cwd=cwd, **processes.PIPED) as launcher:
            try:
                status = processes.relay(launcher, out.append, err.append, limit)
            except subprocess.TimeoutExpired:
                pytest.fail(f"the job was still running after {limit} s\n{''.join(out + err)}", pytrace=False)
        return subprocess.CompletedProcess(command.argv, status, "".join(out), "".join(err))

    return run


@pytest.fixture(scope="module")
def marked_jobs(request, job):
    """Most of a failing job's time is waiting, so a module's jobs run several at once."""
    marks = {item: item.get_closest_marker("job") for item in request.session.items if item.path == request.path}
    with ThreadPoolExecutor(4) as pool:
        yield {item: pool.submit(job, *mark.args, **mark.kwargs) for item, mark in marks.items() if mark}
        pool.shutdown(cancel_futures=True)


@pytest.fixture
def done(request, marked_jobs):
    """The outcome of the job that the test's ``job`` mark describes, with the ``job`` fixture's arguments."""
    return marked_jobs[request.node].result()

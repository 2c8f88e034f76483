"""``pyshmem doctor``, on this machine and with one thing broken at a time."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from pyshmem.launch import cli, mpirun
from pyshmem.launch.cli import doctor


def examine(**variables):
    argv = [sys.executable, "-m", "pyshmem", "doctor"]
    done = subprocess.run(argv, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert done.stderr == ""
    return done.returncode, done.stdout


def test_a_sound_machine():
    status, report = examine()
    assert status == 0, report
    assert "2 PEs put, synchronised and reduced" in report
    assert mpirun.launcher().path in report


def test_no_library_and_a_bad_setting():
    status, report = examine(MPI4PY_LIBMPI="/no/libmpi.so", PYSHMEM_TIMEOUT="soon")
    assert (status, report.count("PROBLEM"), report.count("or unset it")) == (1, 2, 2)
    assert "MPI4PY_LIBMPI=/no/libmpi.so cannot be loaded" in report
    assert "PYSHMEM_TIMEOUT='soon' is not valid" in report


def test_no_matching_launcher(monkeypatch, capsys):
    monkeypatch.setattr(mpirun, "NAMES", ())
    monkeypatch.setattr(mpirun, "launcher", mpirun.launcher.__wrapped__)
    assert cli.main(["doctor"]) == 1
    assert "pip install mpich" in capsys.readouterr().out


def test_another_mpis_mpirun_on_the_path(monkeypatch, tmp_path):
    right = mpirun.launcher().path
    version = "HYDRA build details" if mpirun.library().family == mpirun.OPEN_MPI else "mpirun (Open MPI) 5.0.3"
    (tmp_path / "mpirun").write_text(f"#!/bin/sh\necho '{version}'\n")
    (tmp_path / "mpirun").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    finding = doctor.check_plain_mpirun()
    assert "does not match" in finding.text and right in finding.remedy


def test_a_small_machine(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1 << 20))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})
    assert "--shm-size" in doctor.check_memory().remedy
    assert "take turns" in doctor.check_cores().remedy


@pytest.mark.slow
def test_an_mpi_that_cannot_start():
    status, report = examine(OMPI_MCA_pml="none_such", MPIR_CVAR_CH4_NETMOD="none_such")
    assert status == 1
    assert "2 PEs ended with status" in report and "Unset any" in report


def test_an_mpirun_that_cannot_start(tmp_path, monkeypatch):
    (tmp_path / "mpirun").write_text("#!/no/such/python\n")
    (tmp_path / "mpirun").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "(broken) does not match" in str(doctor.check_plain_mpirun())

"""These tests run on every PE of a job. tests/jobs/test_ranks.py starts the jobs."""

import numpy as np
import pytest


def pytest_ignore_collect(config):
    return None if config.getoption("--with-mpi") else True


@pytest.fixture
def symmetric():
    """Makes symmetric copies of arrays, and frees them after the test."""
    from pyshmem import shmem

    made = []

    def make(values, dtype=None):
        made.append(shmem.array(np.asarray(values, dtype)))
        return made[-1]

    yield make
    for array in made:
        shmem.free(array)

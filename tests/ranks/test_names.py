import inspect

import pytest

from pyshmem import shmem

pytestmark = pytest.mark.mpi


def test_every_call_says_what_is_symmetric_and_whether_it_is_collective():
    owners = [(shmem, shmem.__all__), *((kind, vars(kind)) for kind in (shmem.Team, shmem.Ctx, shmem.Lock))]
    members = [getattr(owner, name) for owner, names in owners for name in names if not name.startswith("_")]
    calls = list(filter(inspect.isroutine, members))
    assert len(calls) > 120
    vague = [call.__name__ for call in calls if not all(w in call.__doc__.lower() for w in ("symmetric", "collective"))]
    assert vague == []


def test_each_enum_member_has_a_flat_name():
    for enum in (shmem.AMO, shmem.CMP, shmem.CTX, shmem.MALLOC, shmem.OP, shmem.SIGNAL, shmem.THREAD):
        assert all(getattr(shmem, f"{enum.__name__}_{member.name}") is member for member in enum)


def test_library_information():
    assert shmem.info_get_version() == (shmem.MAJOR_VERSION, shmem.MINOR_VERSION) == (1, 6)
    assert shmem.info_get_name() == shmem.VENDOR_STRING
    assert shmem.pcontrol(0) is None


def test_an_inner_finalize_leaves_the_runtime_running(symmetric):
    array = symmetric([shmem.my_pe()])
    shmem.init()
    assert shmem.init_thread(shmem.THREAD_FUNNELED) >= shmem.THREAD_FUNNELED
    shmem.finalize()
    shmem.finalize()
    assert shmem.query_initialized()
    assert shmem.g(array, 0) == 0

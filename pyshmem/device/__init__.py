"""The device API. The same calls work from Python and inside ``@numba.njit``; teams are integer handles."""

from pyshmem.bounds import MAX_PES, MAX_TEAMS
from pyshmem.collectives.calls import barrier_all
from pyshmem.collectives.ops import OP, OP_AND, OP_MAX, OP_MIN, OP_OR, OP_PROD, OP_SUM, OP_XOR
from pyshmem.device.collectives import (
    alltoall,
    and_reduce,
    broadcast,
    fcollect,
    max_reduce,
    min_reduce,
    or_reduce,
    prod_reduce,
    reduce,
    sum_reduce,
    xor_reduce,
)
from pyshmem.device.team_handles import (
    TEAM_INVALID,
    TEAM_WORLD,
    barrier,
    sync,
    team_my_pe,
    team_n_pes,
    team_pe_mapping,
    team_pool,
    team_translate_pe,
)
from pyshmem.onesided.atomics import (
    atomic_add,
    atomic_and,
    atomic_compare_swap,
    atomic_compare_swap_nbi,
    atomic_fetch,
    atomic_fetch_add,
    atomic_fetch_add_nbi,
    atomic_fetch_and,
    atomic_fetch_and_nbi,
    atomic_fetch_inc,
    atomic_fetch_inc_nbi,
    atomic_fetch_nbi,
    atomic_fetch_op,
    atomic_fetch_op_nbi,
    atomic_fetch_or,
    atomic_fetch_or_nbi,
    atomic_fetch_xor,
    atomic_fetch_xor_nbi,
    atomic_inc,
    atomic_op,
    atomic_or,
    atomic_set,
    atomic_swap,
    atomic_swap_nbi,
    atomic_xor,
)
from pyshmem.onesided.constants import (
    AMO,
    AMO_ADD,
    AMO_AND,
    AMO_INC,
    AMO_OR,
    AMO_SET,
    AMO_XOR,
    CMP,
    CMP_EQ,
    CMP_GE,
    CMP_GT,
    CMP_LE,
    CMP_LT,
    CMP_NE,
    SIGNAL,
    SIGNAL_ADD,
    SIGNAL_SET,
)
from pyshmem.onesided.indexed import gather, scatter
from pyshmem.onesided.ordering import fence, quiet
from pyshmem.onesided.point_to_point import (
    test,
    test_all,
    test_all_vector,
    test_any,
    test_any_vector,
    test_some,
    test_some_vector,
    wait_until,
    wait_until_all,
    wait_until_all_vector,
    wait_until_any,
    wait_until_any_vector,
    wait_until_some,
    wait_until_some_vector,
)
from pyshmem.onesided.queries import my_pe, n_pes, ptr
from pyshmem.onesided.rma import g, get, get_nbi, iget, iput, p, put, put_nbi
from pyshmem.onesided.signals import put_signal, put_signal_nbi, signal_add, signal_fetch, signal_set, signal_wait_until

__all__ = [
    "atomic_set", "atomic_inc", "atomic_add", "atomic_and", "atomic_or", "atomic_xor", "atomic_op", "atomic_fetch",
    "atomic_swap", "atomic_compare_swap", "atomic_fetch_inc", "atomic_fetch_add", "atomic_fetch_and",
    "atomic_fetch_or", "atomic_fetch_xor", "atomic_fetch_op", "atomic_fetch_nbi", "atomic_swap_nbi",
    "atomic_compare_swap_nbi", "atomic_fetch_inc_nbi", "atomic_fetch_add_nbi", "atomic_fetch_and_nbi",
    "atomic_fetch_or_nbi", "atomic_fetch_xor_nbi", "atomic_fetch_op_nbi", "AMO", "AMO_SET", "AMO_INC", "AMO_ADD",
    "AMO_AND", "AMO_OR", "AMO_XOR", "CMP", "CMP_EQ", "CMP_NE", "CMP_GT", "CMP_LE", "CMP_LT", "CMP_GE", "SIGNAL",
    "SIGNAL_SET", "SIGNAL_ADD", "put_signal", "put_signal_nbi", "signal_set", "signal_add", "signal_fetch",
    "signal_wait_until", "barrier_all", "fence", "quiet", "my_pe", "n_pes", "ptr", "put", "get", "put_nbi", "get_nbi",
    "p", "g", "wait_until", "test", "MAX_PES", "MAX_TEAMS", "TEAM_WORLD", "TEAM_INVALID", "team_my_pe", "team_n_pes",
    "team_pe_mapping", "team_translate_pe", "team_pool", "barrier", "sync", "iput", "iget",
    "test_all", "test_all_vector", "test_any", "test_any_vector", "test_some", "test_some_vector",
    "wait_until_all", "wait_until_all_vector", "wait_until_any", "wait_until_any_vector", "wait_until_some",
    "wait_until_some_vector", "broadcast", "fcollect", "alltoall", "reduce", "and_reduce", "or_reduce", "xor_reduce",
    "max_reduce", "min_reduce", "sum_reduce", "prod_reduce", "OP", "OP_AND", "OP_OR", "OP_XOR", "OP_MAX", "OP_MIN",
    "OP_SUM", "OP_PROD", "gather", "scatter",
]  # fmt: skip

# One member's view of a large collective across nodes.
from libc.stdint cimport int64_t
from pyshmem.collectives.records cimport Call
from pyshmem.core.records cimport Size
from pyshmem.transport.records cimport Handle

# For each member: how many bytes go to it or come from it, and where they are.
cdef struct Table:
    int* sizes
    int* places

cdef struct Bulk:
    Call* call
    Handle comm
    Handle request
    Handle op  # MPI's own operator, or 0 if the reduction is ours to do
    Handle datatype
    int64_t since
    char* outgoing
    char* incoming
    Table sent
    Table received
    Size* starts  # the first item of each member's part, and the end of the last one's

from libc.stdint cimport uint64_t
from pyshmem.core.route cimport Route
from pyshmem.core.structs cimport Name, Size
from pyshmem.core.team_structs cimport Group

cdef struct Job:
    bint started
    bint ready      # started, and no alarm waits to be raised
    bint routed     # there is a route: an event log, delayed delivery or a network
    bint needs_progress  # a route holds operations back or serves peers, so a waiter must keep calling it
    bint spanning   # the job has several nodes
    bint observed   # the event log is on, or the simulator
    bint simulated  # a scheduler runs one PE at a time
    bint oversubscribed  # this node's PEs outnumber its cores
    int pes_per_core  # rounded up
    bint broken     # a wait was abandoned
    int pe
    int n_pes
    int first_reachable  # ptr reaches no PE outside these two, even if its heap is mapped
    int last_reachable
    uint64_t failed_polls
    uint64_t updates  # stores to any heap, and rounds
    char* heap
    Size heap_size
    char** heaps    # by world number; NULL for a PE on another node
    char** direct   # as heaps, or all NULL if puts and gets must take the route
    int (*cross_nodes)(Group* group, Name call) except -1 nogil  # the network's round, once this PE has posted

cdef Job job
cdef Route route
cdef Route transport
cdef object observer
cdef object starter
cdef object supervisor
cdef object scheduler

cdef char* reachable_heap(int pe) except? NULL nogil
cdef int prepare(Name call) except -1 with gil
cdef object refusal(Name call, object text)
cdef int begin(Name call) except -1 with gil
cdef int log_collective(object event) except -1
cdef str announce(Name call)

# The plain structures that the core passes around.
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

# The name of an API call, for messages. From a kernel it ends in " (file:line)".
ctypedef const char* Name
ctypedef Py_ssize_t Size

cdef enum:
    MAX_DIMS = 64
    GRANULE_BITS = 6
    WORTH_RELEASING_GIL = 131072  # bytes
    MAX_PES = 16384
    MAX_TEAMS = 2048
    # A group past the pool, with the world's members. Leaving the job waits here, apart from the program's collectives.
    CONTROL = 2048
    # How many large collectives a team across nodes remembers.
    FAMILIAR = 16

cdef struct Group

cdef struct Job:
    bint started
    bint ready      # started, and no alarm waits to be raised
    bint routed     # there is a route: an event log, delayed delivery or a network
    bint tended     # a route holds operations back or serves peers, so a waiter must keep calling it
    bint spanning   # the job has several nodes
    bint observed
    bint crowded    # this node's PEs outnumber its cores
    bint thronged   # so far that waiters sleep, and do not yield
    int crowd       # PEs for each core, rounded up
    bint broken     # a wait was abandoned
    int pe
    int n_pes
    char* heap
    Size heap_size
    char** heaps    # by world number; NULL for a PE on another node
    char** direct   # as heaps, and NULL too where puts and gets must take the route
    int (*cross_nodes)(Group* group, Name call) except -1 nogil  # the network's round, once this PE has posted

# Items in flat C order. Dimensions are merged where they can be, and none has length 1.
cdef struct Span:
    char* data
    PyObject* owner  # borrowed; NULL if nothing keeps the memory alive after the call
    Size itemsize
    Size count       # may be fewer than shape holds
    int ndim         # 0 if contiguous
    Size shape[MAX_DIMS]
    Size strides[MAX_DIMS]

cdef struct Cursor:
    char* at
    Size step
    Size left
    Size index[MAX_DIMS]

cdef enum Direction:
    PUT, GET

cdef struct Extent:
    char* low
    char* high

cdef struct Destination:
    int64_t ctx
    int pe

cdef enum AtomicOp:
    SET, FETCH, SWAP, COMPARE_SWAP, ADD, AND, OR, XOR

cdef enum Kind:
    SIGNED, UNSIGNED, FLOAT, BFLOAT, OTHER

cdef struct Atomic:
    AtomicOp op
    Kind kind
    int size
    bint fetches
    Size offset
    uint64_t value
    uint64_t cond

cdef enum Comparison:
    EQ = 1, NE, GT, LE, LT, GE

cdef enum Quorum:
    ALL, ANY, SOME

# A condition on words of this PE's heap.
cdef struct Watch:
    Span* words
    bint is_signed
    Comparison cmp
    Quorum quorum
    uint64_t* operands
    Size operand_step  # 0 if one operand serves every word
    char* excluded     # or NULL
    Size* found        # for ANY and SOME, the indices that met the condition
    Size n_found
    Size cursor
    uint64_t seen

ctypedef int (*Ready)(void* subject) except -1 nogil
ctypedef object (*Describe)(void* subject)

cdef struct Waiter:
    Ready ready
    Describe describe
    void* subject
    uint32_t* bell
    Name call
    int64_t since
    int64_t wakes

ctypedef int (*Unchecked)(Waiter* waiter, int64_t duration) noexcept nogil

cdef enum:
    INLINE_BYTES = 48
    BODY_BYTES = 8192

# One cache line. A payload that does not fit goes to the mailbox's body.
cdef struct Head:
    uint64_t epoch
    uint64_t stamp  # the call's signature, above 16 bits of payload length
    char payload[INLINE_BYTES]

cdef struct Mailbox:
    Head* head
    char* body

# A team as the collectives see it.
cdef struct Group:
    int handle
    int me
    int size
    int arrived
    bint live
    bint busy
    bint remote    # some member is on another node
    bint tabled    # pe_mapping has been filled
    uint64_t generation
    uint64_t epoch
    Size capacity  # the largest payload
    Size staging   # the largest payload that is faster than working on the peers' arrays
    int* members
    Mailbox* mailboxes  # every member's for even epochs, then every member's for odd ones
    Mailbox own[2]
    uint32_t* bell
    uint64_t familiar[FAMILIAR]  # signatures
    Size remembered  # how many have ever been put there
    int withdrawn    # the kind of the messages that this member sent before it saw a mismatch, or 0

# What a member brings to a split. Its abandoned slots follow, and then the bitmap of its used ones.
cdef struct Offer:
    uint64_t last_epoch
    int64_t color
    int64_t key
    uint16_t has_color
    uint16_t aside_below  # the member has set aside its free slots below this one
    uint16_t n_abandoned
    uint16_t used_bytes

# A team as the device API shows it.
cdef struct TeamRecord:
    int32_t mype
    int32_t start
    int32_t stride
    int32_t size
    int32_t team_idx
    int32_t pe_mapping[2 * MAX_PES]

# A team's mailboxes, and its slot in the pool.
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from pyshmem.bounds cimport MAX_PES, MAX_TEAMS
from pyshmem.core.structs cimport Size

cdef enum:
    INLINE_BYTES = 48
    BODY_BYTES = 8192
    # For each slot and each PE of the node: two heads and an Arrivals, far enough apart not to be prefetched together.
    LINE_PAIR = 128
    BODY_STRIDE = BODY_BYTES + 64
    BITMAP_BYTES = MAX_TEAMS // 8  # a bit for each slot

# One cache line. A payload that does not fit goes to the mailbox's body.
cdef struct Head:
    uint64_t epoch
    uint64_t stamp  # the call's signature, above 16 bits of payload length
    char payload[INLINE_BYTES]

cdef struct Mailbox:
    Head* head
    char* body

# What the members of a team share, beside their mailboxes. Each field is there twice: for even and for odd epochs.
cdef struct Arrivals:
    uint32_t futex[2]
    uint64_t checked[2]  # the epoch, above Group.differs, above 15 bits of Group.arrived

# A team as the collectives see it.
cdef struct Group:
    int handle
    int me
    int size
    int arrived
    bint live
    bint busy
    bint remote    # some member is on another node
    bint differs   # the members that have arrived do not all have one signature
    bint has_pe_mapping    # pe_mapping has been filled
    uint64_t generation
    uint64_t epoch
    Size capacity  # the largest payload
    Size staging   # the largest payload that is faster than working on the peers' arrays
    int* members
    char* heads    # the slot's mailboxes in shared memory: two heads and two bodies for each PE of the node
    char* bodies
    Mailbox* mailboxes  # if remote, they are here instead: where each member's last post was received
    Mailbox own[2]
    Arrivals* arrivals
    void* memory   # what was allocated for the fields above

# What a member brings to a split. Its abandoned slots follow, and then the bitmap of its used ones.
cdef struct Offer:
    uint64_t last_epoch
    int64_t color
    int64_t key
    uint16_t has_color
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

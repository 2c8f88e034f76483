cimport cython
from libc.stdint cimport uint64_t
from pyshmem.core.team_structs cimport Group, Mailbox
from pyshmem.core.structs cimport Name, Size

cdef uint64_t mix(uint64_t signature, uint64_t fact) noexcept nogil
cdef uint64_t checksum(Name text) noexcept nogil
cdef int refuse_entry(Group* group, Name call) except -1 with gil
cdef int enter(Group* group, Name call) except -1 nogil
cdef char* outbox(Group* group, Size nbytes) noexcept nogil
cdef Mailbox posted(Group* group, int member) noexcept nogil
cdef char* inbox(Group* group, int member) noexcept nogil
cdef bytes inbox_bytes(Group* group, int member)
cdef int all_arrived(void* subject) except -1 nogil
cdef object describe(void* subject)
cdef int bare_round(Group* group, uint64_t signature, Size nbytes, Name call) except -1 nogil
cdef int exchange(Group* group, uint64_t signature, Size nbytes, Name call) except -1 nogil
cdef object mismatch(Group* group, Name call, object account)
cdef int refuse(Group* group, Name call, object error) except -1
cdef int log_round(Group* group, Name call, Name kind) except -1 with gil
cdef int disagree(Group* group, Name call) except -1 with gil
cdef int synchronize(Group* group, bint complete, Name call) except -1 nogil

@cython.final
cdef class CollectiveScope:
    cdef Group* group
    cdef readonly str call
    cdef bint posted

    cdef int quiet(self) except -1
    cdef int confirm(self, uint64_t signature, object facts, Size nbytes) except -1
    cdef int record(self, Name kind) except -1

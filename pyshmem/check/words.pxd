cimport cython
from libc.stdint cimport int64_t, uint64_t
from pyshmem.check.accesses cimport Access, Index
from pyshmem.check.vector_clocks cimport Clock, Moment
from pyshmem.check.ordering cimport Ordering, Timeline
from pyshmem.core.structs cimport Size
from pyshmem.events.records cimport Record

cdef enum Effect:
    SETS, ADDS, SETS_BITS, UNKNOWN

@cython.final
@cython.no_gc
cdef class Update:
    cdef Access access
    cdef Clock clock
    cdef Effect effect
    cdef uint64_t bits

@cython.final
@cython.no_gc
cdef class KnownValue:
    cdef bint is_known
    cdef uint64_t bits
    cdef Update last, last_set
    cdef Size taken
    cdef list undecided

    cdef int apply(self, Update update, Ordering ordering) except -1

@cython.final
@cython.no_gc
cdef class Word:
    cdef Access place
    cdef KnownValue settled
    cdef list updates
    cdef dict known_values

    cdef int add(self, Access* write, Record* record) except -1
    cdef bint has_arrived(self, Update update, Ordering ordering, Moment* moment) except -1
    cdef KnownValue known_to(self, Ordering ordering, Timeline timeline)
    cdef bint take_next(self, KnownValue known, Ordering ordering, Timeline timeline) except -1

@cython.final
cdef class Words:
    cdef Index index
    cdef list words

    cdef Word at(self, Record* record)
    cdef int follow(self, Record* record, Index writes) except -1
    cdef int write(self, Access* write, Record* record, object pattern) except -1
    cdef int allocate(self, Record* record) except -1
    cdef Size forget(self, Ordering ordering, Moment* floor) except -1
    cdef int drop_idle(self) except -1

cdef Access place_of(int owner, int64_t offset, int64_t extent) noexcept

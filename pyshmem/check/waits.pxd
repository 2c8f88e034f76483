cimport cython
from libc.stdint cimport int64_t, uint64_t
from pyshmem.check.ordering cimport Ordering, Timeline
from pyshmem.check.words cimport KnownValue, Update, Word
from pyshmem.core.structs cimport Size
from pyshmem.events.records cimport Record

cdef enum:
    MOST_UNDECIDED = 64  # older updates than these count as seen, which bounds the cost of a wait
    SPARE = 6            # how many updates are weighed beyond those that are enough to end the wait

@cython.final
cdef class Waits:
    cdef Ordering ordering
    cdef Timeline timeline
    cdef Word word
    cdef KnownValue known
    cdef int comparison, size
    cdef bint is_signed
    cdef uint64_t operand, value
    cdef list candidates
    cdef int64_t weights[MOST_UNDECIDED]
    cdef int64_t stamps[MOST_UNDECIDED]
    cdef int64_t total

    cdef int see_needed(self, Timeline timeline, Word word, Record* record, bint exact) except -1
    cdef int see_all(self, Timeline timeline, Word word) except -1
    cdef bint meets(self, uint64_t bits) noexcept
    cdef bint is_issued(self, Update update) noexcept
    cdef int see(self, Update update) except -1
    cdef int take_all(self) except -1
    cdef Size take_enough(self) except -1
    cdef bint weigh(self, Size count) except -1
    cdef bint weigh_sets(self, Size count) except -1
    cdef bint weigh_adds(self, Size count) except -1
    cdef int see_possible(self, uint64_t change, int64_t sign) except -1
    cdef int see_certain(self, int64_t need) except -1
    cdef int64_t certain_stamp(self, int64_t need) noexcept

cimport cython
from libc.stdint cimport int64_t
from pyshmem.check.accesses cimport Access
from pyshmem.check.vector_clocks cimport Moment
from pyshmem.check.conflicts cimport Conflicts
from pyshmem.check.ordering cimport Ordering, Timeline
from pyshmem.check.words cimport Words
from pyshmem.events.records cimport Record

@cython.final
cdef class Member:
    cdef Timeline timeline
    cdef int64_t entered, returned
    cdef bytearray buffers
    cdef bint has_source, in_place

@cython.final
cdef class Collectives:
    cdef Ordering ordering
    cdef Conflicts conflicts
    cdef Words words
    cdef list memberships
    cdef dict entered
    cdef bint strict

    cdef int enter(self, Timeline timeline, Record* record) except -1
    cdef bint add_buffer(self, Timeline timeline, Access* access) except -1
    cdef int leave(self, Timeline timeline, Record* record) except -1
    cdef int use_buffers(self, Member member, Moment* target_open, bint reads) except -1

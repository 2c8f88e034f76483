cimport cython
from libc.stdint cimport uint64_t
from pyshmem.core.structs cimport Direction, Kind, Size

cdef enum:
    # An access that misses the cache holds up those behind it, so each line is asked for so many elements early.
    AHEAD = 32
    # Atomic updates are prepared so many at a time.
    BATCH = 64

# Elements that lie here and there in the heaps of this node, and their values in the caller's memory.
cdef struct Places:
    Size count
    Size* pes
    Size pe_step     # 0 if all are on one PE, or else 1
    Size* offsets
    Size nbytes      # of each
    char* values
    Size value_step  # in bytes; 0 if one value serves them all
    bint prefetches  # they are spread too widely to be in the cache

@cython.final
cdef class Selection:
    cdef readonly Size pe
    cdef readonly Size count
    cdef readonly Size itemsize
    cdef readonly int op  # SET for plain stores, and for loads
    cdef Kind kind
    cdef Size* offsets
    cdef char* values
    cdef object memory

    cdef Places places(self) noexcept
    cdef Selection part(self, Size first, Size count)
    cdef Selection empty_like(self)
    cpdef Selection distinct(self)

cdef Selection new_selection(Size count, Size itemsize, int op, Kind kind)
cdef void read_values(Places* places, Size first, Size count, uint64_t* bits) noexcept nogil
cdef void copy(Direction way, Places* places) noexcept nogil
cdef void write(Places* places, int op, Kind kind) noexcept nogil

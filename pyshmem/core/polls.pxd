from libc.stdint cimport uint64_t
from pyshmem.core.structs cimport Size

cdef int let_others_in() except -1 with gil
cdef int after_any_read() except -1 nogil
cdef int after_get(int pe, Size offset, char* data, Size itemsize, unsigned pause_every) except -1 nogil
cdef int after_read(int pe, Size offset, uint64_t value, unsigned pause_every) except -1 nogil

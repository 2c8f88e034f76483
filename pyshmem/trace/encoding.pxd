from libc.stdint cimport int64_t
from pyshmem.trace.records cimport Move

cdef char* write(char* out, const char* text) noexcept
cdef char* write_microseconds(char* out, const char* before, int64_t nanoseconds) noexcept
cdef char* write_move(char* out, Move* move) noexcept
cdef char* write_wait(char* out, object words) except NULL
cdef str details(object event)

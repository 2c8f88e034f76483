from numpy cimport ndarray
from pyshmem.core.structs cimport Name, Operand, Size

cdef enum:
    # Indices are read so many at a time, into buffers that stay in cache.
    BLOCK = 512

cdef Size* numbers_in(ndarray array) noexcept
cdef int check_integers(Operand* numbers, Name call, Name argument) except -1 nogil
cdef int check_pes(Operand* pes, Size size, Size count, Name counted, Name call) except -1 nogil
cdef int refuse_count(Size given, Size count, Name counted, Name call, Name argument) except -1 with gil
cdef Size* read_block(Operand* numbers, Size first, Size count, Size limit, Size* buffer, Name call, Name argument) except NULL nogil
cdef void one_number(Operand* operand, Size* number) noexcept nogil
cdef object read_numbers(object given, Operand* operand, Name call, Name argument)
cdef object read_pes(object given, Operand* operand, Size* number, Name call)

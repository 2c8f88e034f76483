from libc.stdint cimport uint64_t
from pyshmem.core.records cimport Name, Size, Span, Watch

cdef uint64_t value_at(Watch* watch, Size index) noexcept nogil
cdef bint included(Watch* watch, Size index) noexcept nogil
cdef bint holds(Watch* watch, Size index) noexcept nogil
cdef int met(void* subject) except -1 nogil
cdef object as_int(Watch* watch, uint64_t bits)
cdef object describe(void* subject)
cdef int report(Watch* watch, Name call) except -1 with gil
cdef void on_word(Watch* watch, Span* word, bint is_signed, int cmp, uint64_t* operand) noexcept nogil
cdef int look(Watch* watch, bint blocking, Name call) except -1 nogil

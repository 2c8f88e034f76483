cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from pyshmem.core.structs cimport Atomic, AtomicOp, Destination, Element, Name, Size, Span

@cython.final
cdef class Amo:
    cdef Atomic atomic
    cdef public object result

cdef uint64_t load(char* word, int size) noexcept nogil
cdef int64_t sign_extended(uint64_t bits, int size) noexcept nogil
cdef uint64_t widened(char* word, Element* element) noexcept nogil
cdef void store(char* place, int size, uint64_t bits) noexcept nogil
cdef uint64_t swap_if(char* word, int size, uint64_t expected, uint64_t value) noexcept nogil
cdef uint64_t combine(Atomic* atomic, uint64_t old) noexcept nogil
cdef uint64_t identity(Atomic* atomic) noexcept nogil
cdef void combine_each(Atomic atomic, uint64_t* totals, Size* slots, uint64_t* values, Size count) noexcept nogil
cdef uint64_t perform(Atomic* atomic, char* heap) noexcept nogil
cdef void perform_each(Atomic atomic, char** words, uint64_t* values, Size count) noexcept nogil
cdef Amo amo_of(Atomic* atomic)
cdef int route_atomic(Destination to, Atomic* atomic, uint64_t* old, Span* result, Name call) except -1 with gil
cdef uint32_t internal_atomic(AtomicOp op, int pe, Size offset, uint32_t value, uint32_t cond) except? 0xFFFFFFFF nogil
cdef int atomic(Destination to, Atomic* atomic, uint64_t* old, Span* result, Name call) except -1 nogil

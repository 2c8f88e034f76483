cimport cython
from numpy cimport ndarray
from pyshmem.core.records cimport Span

@cython.final
cdef class Region:
    cdef Span span
    cdef readonly object owner

cdef Region region(Span* span)
cdef void describe(ndarray array, Span* span) noexcept

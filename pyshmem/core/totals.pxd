from pyshmem.core.indexed_structs cimport Indexed

cdef bint has_many_repeats(Indexed* whole) noexcept nogil
cdef int update_by_totals(Indexed* whole) except -1 nogil

from pyshmem.core.structs cimport Span
from pyshmem.kernels.structs cimport Tiling

cdef int choose_tiling(Span* layouts, Py_ssize_t itemsize, Tiling* tiling) except -1 nogil
cdef tuple variant_of(Tiling* tiling)
cdef int run_tiling(Tiling* tiling, Span* layouts) except -1 nogil

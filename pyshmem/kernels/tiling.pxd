from pyshmem.kernels.structs cimport Layout, Tiling

cdef int choose_tiling(Layout* layouts, Py_ssize_t itemsize, bint fresh_out, Tiling* tiling) except -1 nogil
cdef tuple variant_of(Tiling* tiling)
cdef int find_kernel(Tiling* tiling) except -1 nogil

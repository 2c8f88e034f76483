from pyshmem.kernels.structs cimport View

# jit.py calls this by address.
cdef int transpose_views(View* src, View* perm, View* out) except -1 nogil

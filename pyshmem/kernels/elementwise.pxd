from numpy cimport npy_intp

from pyshmem.kernels.structs cimport View

# jit.py calls these by address.
cdef int sign_views(View* src, View* out, npy_intp element, npy_intp limited, npy_intp count) except -1 nogil
cdef int power_views(
    View* base, View* exponent, View* out, npy_intp element, npy_intp limited, npy_intp count, npy_intp precise
) except -1 nogil

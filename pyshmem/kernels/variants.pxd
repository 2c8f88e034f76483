from pyshmem.core.structs cimport Size

from pyshmem.kernels.structs cimport MapJob, View

cdef int prepare_sign(MapJob* job, Size element) except -1 nogil
cdef int prepare_power(MapJob* job, Size element, bint precise) except -1 nogil

# jit.py calls these by address.
cdef int sign_views(View* src, View* out, Size element, Size limited, Size count) except -1 nogil
cdef int power_views(
    View* base, View* exponent, View* out, Size element, Size limited, Size count, Size precise
) except -1 nogil

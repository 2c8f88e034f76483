from pyshmem.kernels.structs cimport MapJob

cdef void run_map(MapJob* job, bint stream) noexcept nogil

from pyshmem.kernels.structs cimport MapJob

cdef void run_map(MapJob* job) noexcept nogil

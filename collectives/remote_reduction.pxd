from pyshmem.collectives.remote_records cimport Bulk

cdef int choose_exact(Bulk* bulk, object MPI) except -1
cdef int reduce(Bulk* bulk) except -1 nogil

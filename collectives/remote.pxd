from pyshmem.collectives.records cimport Call

cdef int run(Call* call, list counts) except -1

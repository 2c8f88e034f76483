from pyshmem.core.records cimport Describe, Name, Ready

cdef int attend(Ready ready, Describe describe, void* subject, Name call) except -1 nogil

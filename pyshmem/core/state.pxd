from pyshmem.core.records cimport Job, Name

cdef Job job
cdef object route
cdef object transport
cdef object observer
cdef object gate
cdef object supervisor

cdef int prepare(Name call) except -1 with gil
cdef object refusal(Name call, object text)
cdef int begin(Name call) except -1 with gil
cdef str announce(Name call)

from pyshmem.core.regions cimport Region
from pyshmem.core.structs cimport Span
from pyshmem.events.log cimport Log
from pyshmem.events.records cimport Record

cdef int append_bytes(Log log, Record* record, Span* span) except -1
cdef int append_buffer(Log log, Record* call, Region region, int flags) except -1

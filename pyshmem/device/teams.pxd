from pyshmem.core.records cimport Group, Name

cdef Group* group_with(object team, Name call) except NULL

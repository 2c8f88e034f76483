from pyshmem.core.records cimport Group, Name

cdef object peer_view(object target, object pe, Group* group, Name call)

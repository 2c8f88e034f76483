from numpy cimport ndarray
from pyshmem.core.records cimport Atomic, AtomicOp, Name

cdef ndarray locate(Atomic* atomic, AtomicOp op, object target, Name call, Name argument)

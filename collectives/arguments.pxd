from numpy cimport ndarray
from pyshmem.collectives.records cimport Call

cdef ndarray parse(Call* call, object target, object source, object size, object first, object second)
cdef str account(Call* call, ndarray source)

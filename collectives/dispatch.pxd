from pyshmem.collectives.records cimport Pattern
from pyshmem.core.records cimport Name

cdef object run(Pattern pattern, object target, object source, object size, object team, object first, object second, Name name)

from pyshmem.collectives.remote_records cimport Bulk
from pyshmem.core.records cimport Size

cdef void fold(Bulk* bulk, char* own, Size items, Size into) noexcept nogil
cdef void scan(Bulk* bulk, char* own, Size items, Size into) noexcept nogil

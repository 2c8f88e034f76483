from pyshmem.core.collective_structs cimport Call
from pyshmem.core.structs cimport Name, Operand, Size
from pyshmem.core.team_structs cimport Group

cdef Size MOST_ITEMS

cdef int check(Call* call, Operand* target, Operand* source, Size* size) except -1 nogil
cdef Size even_share(Group* group, Size count, Name name) except -1 nogil
cdef int report_mismatch(Call* call) except -1 with gil

from pyshmem.core.structs cimport Name, Operand

cdef int gather(Operand* source, Operand* indices, Operand* pes, Operand* out, Name call) except -1 nogil
cdef int scatter(Operand* target, Operand* indices, Operand* values, Operand* pes, int op, Name call) except -1 nogil

from libc.stdint cimport uint64_t
from pyshmem.core.structs cimport Direction, Name, Operand, Size

# A gather or a scatter.
cdef struct Indexed:
    Direction way
    int op           # SET unless the scatter is atomic
    Operand* remote
    Operand* indices
    Operand* pes
    Operand* local   # the gather's `out`, or the scatter's `values`
    Name call
    char* packed     # the local elements, side by side
    Size step        # from one of them to the next; 0 if one value serves all
    uint64_t place   # stands for the elements that have been located, to tell a poll from other reads

# The operands of one-sided calls.
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t

# The name of an API call, for messages. From a kernel it ends in " (file:line)".
ctypedef const char* Name
ctypedef Py_ssize_t Size

cdef enum:
    MAX_DIMS = 64
    GRANULE_BITS = 6
    WORTH_RELEASING_GIL = 131072  # bytes
    KEEP_GIL_BELOW = 16384  # elements, of a call that works on each
    LARGEST_POLL = 1024  # bytes; a larger get is taken for work
    # A loop that polls pauses once in so many reads: often if each is slow anyway, or may be for a lock.
    READS_BETWEEN_PAUSES = 256
    READS_BETWEEN_SIGNALS = 4096

cdef enum Kind:
    SIGNED, UNSIGNED, FLOAT, BFLOAT, OTHER

# Bytes of an item that belong to its dtype. A list of these ends with one of no bytes.
cdef struct Field:
    Size offset
    Size nbytes

# A dtype, in a form that needs no GIL. device/lowering.py builds these too, and the two structs below.
cdef struct Element:
    uint64_t fingerprint  # equal for equal dtypes, on every PE
    Size itemsize
    Kind kind
    int number            # NumPy's type number; -1 if the dtype is byte-swapped or is not NumPy's own
    const char* name
    Field* fields         # NULL unless the items have gaps, as those of points[["x", "z"]] do where y is

# Items in flat C order. Dimensions are merged where they can be, and those of length 1 are dropped.
cdef struct Span:
    char* data
    PyObject* owner  # borrowed; NULL if nothing keeps the memory alive after the call
    Size itemsize
    Size count       # may be fewer than shape holds
    Field* fields    # the bytes of each item that may be written; NULL if all may
    int ndim         # 0 if contiguous, which items with gaps never are
    Size shape[MAX_DIMS]
    Size strides[MAX_DIMS]

cdef struct Cursor:
    char* at
    Size step
    Size left
    Size index[MAX_DIMS]

cdef enum Direction:
    PUT, GET

cdef struct Extent:
    char* low
    char* high

# An array as the program gave it, from Python or from a kernel.
cdef struct Operand:
    Element* element
    Size rank        # the array's own number of dimensions
    Size* lengths    # and its shape, if it has two or more
    Extent block     # its allocation; NULL if only the address can tell
    bint freed       # that allocation has been freed
    bint writable
    bint scalar      # a number, given where an array may stand
    Span span

cdef struct Destination:
    int64_t ctx
    int pe

cdef enum AtomicOp:
    SET, FETCH, SWAP, COMPARE_SWAP, ADD, AND, OR, XOR,
    MIN, MAX  # only a scatter has these two

cdef struct Atomic:
    AtomicOp op
    Kind kind
    int size
    bint fetches
    Size offset
    uint64_t value
    uint64_t cond

cdef enum Comparison:
    EQ = 1, NE, GT, LE, LT, GE

cdef enum Quorum:
    ALL, ANY, SOME

# A condition on words of this PE's heap.
cdef struct Condition:
    Operand* words
    bint is_signed
    Comparison cmp
    Quorum quorum
    uint64_t value     # what every word is compared with,
    Operand* values    # unless there is a value for each
    Operand* status    # not 0 for a word that is left out; or NULL
    Size* found        # the indices that met the condition: one for ANY, and for SOME memory that the caller frees
    Size first_found
    Size n_found
    Size cursor
    uint64_t seen


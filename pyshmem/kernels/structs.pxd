from cpython.object cimport PyObject, PyTypeObject
from numpy cimport dtype, ndarray
from pyshmem.core.structs cimport Size

cdef extern from "numpy/arrayobject.h":
    enum: NPY_ITEM_REFCOUNT
    PyTypeObject PyArray_Type
    # Both steal a reference to the dtype.
    ndarray PyArray_NewFromDescr(PyTypeObject*, dtype, int, Size*, Size*, void*, int, PyObject*)
    ndarray PyArray_NewLikeArray(ndarray, int, PyObject*, int)

cdef extern from *:
    int leading_zeros "__builtin_clzll"(unsigned long long) nogil

# An operand, from Python or from @njit. jit.py fills the fields up to `number`, in this order.
cdef struct View:
    char* data
    Size* shape
    Size* strides
    Size ndim
    Size itemsize
    Size is_scalar
    double number
    Size size
    bint dense

ctypedef void (*MapKernel)(char* first, char* second, char* out, Size count, Size stream) noexcept nogil

cdef struct MapJob:
    MapKernel kernel
    View* operands[3]
    Size count
    bint limited
    bint fresh_out
    char scalar[8]

# One axis of a copy: its length, and its strides in the source and in the result.
cdef struct Axis:
    Size length
    Size src
    Size out

# codegen/transpose.py reads these fields in this order.
cdef struct Geometry:
    Axis batches
    Axis rows
    Axis columns
    Size cell
    Size tile_rows
    Size tile_columns

ctypedef void (*TransposeKernel)(char* src, char* out, Geometry* geometry) noexcept nogil

cdef enum Method:
    SQUARE, NARROW, SHORT, TINY, SINGLE, DOUBLE, SPILLED, LONG, STREAMED

cdef struct Tiling:
    Size repeats  # the product of the axes that the geometry has no place for
    Geometry geometry
    Method method
    Size piece
    Size block_rows
    Size block_columns
    Size stage_rows
    Size stage_columns

cdef struct Platform:
    Size vector_bytes
    Size l1_bytes
    Size l2_bytes
    Size stream_from_bytes

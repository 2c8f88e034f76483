from cpython.object cimport PyObject, PyTypeObject
from numpy cimport dtype, ndarray, npy_intp

cdef extern from "numpy/arrayobject.h":
    enum: NPY_ITEM_REFCOUNT
    PyTypeObject PyArray_Type
    # Both steal a reference to the dtype.
    ndarray PyArray_NewFromDescr(PyTypeObject*, dtype, int, npy_intp*, npy_intp*, void*, int, PyObject*)
    ndarray PyArray_NewLikeArray(ndarray, int, PyObject*, int)

cdef extern from *:
    int leading_zeros "__builtin_clzll"(unsigned long long) nogil

cdef enum:
    MOST_AXES = 64
    KEEP_GIL_BELOW = 16384  # elements; on fewer, letting go of it costs more than other threads gain

# An operand, from Python or from @njit. jit.py fills the fields up to `number`, in this order.
cdef struct View:
    char* data
    npy_intp* shape
    npy_intp* strides
    npy_intp ndim
    npy_intp itemsize
    npy_intp is_scalar
    double number
    npy_intp size
    bint dense

# A view's axes, free to be reordered and merged. While it is walked, `data` is the element at `index`.
cdef struct Layout:
    char* data
    npy_intp ndim
    npy_intp shape[MOST_AXES]
    npy_intp strides[MOST_AXES]
    npy_intp index[MOST_AXES]

ctypedef void (*MapKernel)(char* first, char* second, char* out, npy_intp count, npy_intp stream) noexcept nogil

cdef struct MapJob:
    MapKernel kernel
    View* operands[3]
    npy_intp count
    bint limited
    bint fresh_out
    char scalar[8]

# One axis of a copy: its length, and its strides in the source and in the result.
cdef struct Axis:
    npy_intp length
    npy_intp src
    npy_intp out

# codegen/transpose.py reads these fields in this order.
cdef struct Geometry:
    Axis batches
    Axis rows
    Axis columns
    npy_intp cell
    npy_intp tile_rows
    npy_intp tile_columns

ctypedef void (*TransposeKernel)(char* src, char* out, Geometry* geometry) noexcept nogil

cdef enum Method:
    SQUARE, NARROW, SHORT, TINY, SINGLE, DOUBLE, SPILLED, LONG, STREAMED

cdef struct Tiling:
    Axis outer
    Geometry geometry
    Method method
    npy_intp piece
    npy_intp block_rows
    npy_intp block_columns
    npy_intp stage_rows
    npy_intp stage_columns

cdef struct Platform:
    npy_intp vector_bytes
    npy_intp l1_bytes
    npy_intp l2_bytes
    npy_intp stream_from_bytes

from numpy cimport ndarray

from pyshmem.core.structs cimport Name, Size, Span
from pyshmem.kernels.structs cimport Platform, View

cdef int read_platform() except -1 nogil
cdef Platform* platform() noexcept nogil
cdef void measure(View* view) noexcept nogil
cdef object as_numpy(object operand, Name call, Name name)
cdef int describe(object array, View* view, str call, str name) except -1
cdef int describe_out(object out, object dtype, View* view, str call) except -1
cdef ndarray new_array(object dtype, Size ndim, Size* shape)
cdef tuple shape_of(View* view)
cdef bint same_shape(View* first, View* second) noexcept nogil
cdef int overlap(View* first, View* second, Size count) except -1 nogil
cdef bint may_be_on_chip(object operand) except -1
cdef int note_access(object array, bint write, object count) except -1
cdef void lay_out(View* view, Span* layout) noexcept nogil

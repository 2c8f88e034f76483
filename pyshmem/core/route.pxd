cdef class Route:
    cdef public object onward

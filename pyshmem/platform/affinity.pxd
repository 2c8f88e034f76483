cdef void bind_to_our_core(int process) noexcept nogil
cdef void unbind() noexcept nogil

from libc.stdint cimport int64_t, uint32_t
from pyshmem.core.records cimport Describe, Name, Ready, Waiter

cdef int64_t now() noexcept nogil
cdef int64_t scaled(int64_t time) noexcept nogil
cdef void ring(uint32_t* bell) noexcept nogil
cdef int idle() except -1 with gil
cdef int doze(Waiter* waiter, int64_t waited) except -1 nogil
cdef void lost_core(int64_t time) noexcept nogil
cdef int linger(Waiter* waiter, int64_t duration) except -1 nogil
cdef int hand_over(Waiter* waiter) except -1 with gil
cdef int wait(Ready ready, Describe describe, void* subject, uint32_t* bell, Name call) except -1 nogil
cdef int drain() except -1 with gil
cdef int wait_for_word(Ready ready, Describe describe, void* subject, uint32_t* bell, Name call) except -1 nogil
cdef int poll_failed() except -1 nogil
cdef int ask(void* subject) except -1 nogil
cdef object tell(void* subject)

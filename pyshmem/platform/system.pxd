# What the core needs from the compiler, Python and Linux.
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

cdef extern from * nogil:
    enum:
        RELAXED "__ATOMIC_RELAXED"
        ACQUIRE "__ATOMIC_ACQUIRE"
        RELEASE "__ATOMIC_RELEASE"
        SEQ_CST "__ATOMIC_SEQ_CST"

    void thread_fence "__atomic_thread_fence"(int order)

    uint8_t load8 "__atomic_load_n"(uint8_t* word, int order)
    uint16_t load16 "__atomic_load_n"(uint16_t* word, int order)
    uint32_t load32 "__atomic_load_n"(uint32_t* word, int order)
    uint64_t load64 "__atomic_load_n"(uint64_t* word, int order)
    void store64 "__atomic_store_n"(uint64_t* word, uint64_t value, int order)

    uint32_t swap32 "__atomic_exchange_n"(uint32_t* word, uint32_t value, int order)
    uint64_t swap64 "__atomic_exchange_n"(uint64_t* word, uint64_t value, int order)
    uint32_t add32 "__atomic_fetch_add"(uint32_t* word, uint32_t value, int order)
    uint64_t add64 "__atomic_fetch_add"(uint64_t* word, uint64_t value, int order)
    uint64_t xor64 "__atomic_fetch_xor"(uint64_t* word, uint64_t value, int order)
    uint32_t or32 "__atomic_fetch_or"(uint32_t* word, uint32_t value, int order)

    uint16_t swap_if16 "__sync_val_compare_and_swap"(uint16_t* word, uint16_t expected, uint16_t value)
    uint32_t swap_if32 "__sync_val_compare_and_swap"(uint32_t* word, uint32_t expected, uint32_t value)
    uint64_t swap_if64 "__sync_val_compare_and_swap"(uint64_t* word, uint64_t expected, uint64_t value)

cdef extern from "Python.h" nogil:
    ctypedef struct PyThreadState
    int PyGILState_Check()
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState* state)
    ctypedef struct PyFrameObject:
        pass
    PyFrameObject* PyEval_GetFrame()
    int PyFrame_GetLasti(PyFrameObject* frame)
    void* PyThreadState_GetDict()
    int Py_AtExit(void (*handler)() noexcept nogil)

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_mutexattr_t:
        pass
    int PTHREAD_MUTEX_RECURSIVE
    int pthread_mutexattr_init(pthread_mutexattr_t* attributes)
    int pthread_mutexattr_settype(pthread_mutexattr_t* attributes, int kind)
    int pthread_mutex_init(pthread_mutex_t* mutex, pthread_mutexattr_t* attributes)
    int pthread_mutex_lock(pthread_mutex_t* mutex)
    int pthread_mutex_trylock(pthread_mutex_t* mutex)
    int pthread_mutex_unlock(pthread_mutex_t* mutex)

cdef extern from "<fcntl.h>" nogil:
    int FALLOC_FL_KEEP_SIZE
    int FALLOC_FL_PUNCH_HOLE
    int fallocate(int descriptor, int mode, long start, long length)

cdef extern from "<sys/prctl.h>" nogil:
    int PR_SET_PDEATHSIG
    int prctl(int option, long value)

cdef extern from "<sched.h>" nogil:
    ctypedef struct cpu_set_t:
        pass
    void CPU_ZERO(cpu_set_t* cores)
    void CPU_SET(int core, cpu_set_t* cores)
    int sched_getcpu()
    int sched_getaffinity(int process, size_t size, cpu_set_t* cores)
    int sched_setaffinity(int process, size_t size, cpu_set_t* cores)
    int sched_yield()

cdef extern from "<unistd.h>" nogil:
    long syscall(long number, ...)

cdef extern from "<sys/syscall.h>":
    long SYS_futex
    long SYS_memfd_create

cdef extern from "<linux/memfd.h>":
    int MFD_CLOEXEC

cdef extern from "<linux/futex.h>":
    int FUTEX_WAIT
    int FUTEX_WAKE

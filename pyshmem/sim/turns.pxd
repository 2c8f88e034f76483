from libc.stdint cimport int32_t, int64_t, uint32_t

# What all PEs know of one.
cdef struct Slot:
    int64_t key          # when it next has something to do, if it is in the queue
    int64_t resume       # when its program goes on; NEVER while it sleeps
    int64_t wake_delay
    int64_t woken_by     # the waker's `cause`
    uint32_t* futex      # what it sleeps on, or NULL
    int32_t next_sleeper # 1 more than the next PE on the same futex, or 0
    int32_t position     # in the queue, or -1
    uint32_t has_turn    # a real futex
    int32_t interrupted
    int32_t process      # 0 until it first waits for its turn
    int32_t is_bound     # to the core of the PE that passed it the turn

cdef struct Shared:
    int64_t now
    int64_t cause
    int64_t switches
    int32_t running
    int32_t n_ready
    uint32_t pollers     # a futex, on which PEs sleep after a failed poll

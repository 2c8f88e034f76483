"""Makes every kind of call, then a race, then a deadlock. On 5 PEs with --check, it wrote trace_v1.json."""

from pyshmem import shmem

me, n = shmem.my_pe(), shmem.n_pes()
right = (me + 1) % n
grid = shmem.zeros((4, 6))
counter = shmem.zeros(1, "int64")
ready = shmem.new_signal()
lock = shmem.new_lock()
scratch = shmem.empty(100, "float32")
shmem.free(scratch)
row, column = shmem.TEAM_WORLD.split_2d(3)
backwards = row.split_strided(row.n_pes() - 1, -1)

shmem.put_signal(grid[0, : me + 1], grid[1, : me + 1], right, ready, 1, shmem.SIGNAL_SET)
shmem.signal_wait_until(ready, "==", 1)
shmem.barrier_all()
shmem.get(grid[:, 5], grid[:, 2], (me + 2) % n)
shmem.atomic_fetch_add(counter, -3, 0)
shmem.fence()
shmem.set_lock(lock)
shmem.clear_lock(lock)
shmem.TEAM_SHARED.sync()
shmem.barrier_all()
shmem.broadcast(counter, counter, 1, team=row)

if me in (1, 2):
    shmem.put(grid[3, 0:2], [me, me], 4)  # </script><b id="injected">both</b> write & nothing orders them
if me == 3:
    shmem.signal_wait_until(ready, "==", 2)
shmem.barrier_all()

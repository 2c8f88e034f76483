"""A user's program, which must pass ``mypy --strict`` against the installed package, and run."""

from typing import assert_type

import numpy as np

from pyshmem import device, kernels, launch, shmem, tensor
from pyshmem.errors import UsageError
from pyshmem.teams import Layout


def rows(team: shmem.Team) -> tuple[int, ...]:
    row, _ = team.split_2d(2)
    return row.pes


def elsewhere() -> list[int]:
    return launch.run(shmem.my_pe, 2)


me = assert_type(shmem.my_pe(), int)
values = shmem.full(4, me - 1, np.float32)
total = shmem.zeros(4, np.float32)
with shmem.TEAM_WORLD.split_strided(0, 1) as team, team.create_ctx() as ctx, shmem.Lock():
    shmem.get(np.empty(4, np.float32), values, 0, ctx=ctx)
    assert assert_type(device.team_n_pes(team.handle), int) == shmem.n_pes()
shmem.reduce(total, values, shmem.OP.MAX, team=shmem.TEAM_WORLD)
assert kernels.sign(total)[0] == 1
assert rows(shmem.TEAM_WORLD) == Layout.world(shmem.n_pes()).at(me).split_2d(2)[0].pes
assert tensor.location_of(total) == tensor.Location.gm
try:
    shmem.put(values, values, "next")  # type: ignore[arg-type]
except (TypeError, UsageError) as error:
    assert "pe must be an integer" in str(error)

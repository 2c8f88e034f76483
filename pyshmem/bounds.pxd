# cpdef makes them attributes of the module too, so that C and Python have one definition.
cpdef enum:
    MAX_PES = 16384
    MAX_TEAMS = 2048
    WORLD_HANDLE = 0
    SHARED_HANDLE = 1
    # A group past the pool, with the world's members. Leaving the job waits here, apart from the program's collectives.
    CONTROL_HANDLE = MAX_TEAMS

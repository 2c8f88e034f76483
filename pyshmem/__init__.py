"""A SHMEM runtime emulator. Importing this package starts nothing; see ``pyshmem.shmem``."""

__version__ = "0.2.1"
__all__ = ["rc"]


class Rc:
    """Start-up options. Set them before importing ``pyshmem.shmem``, as attributes or by calling ``rc``."""

    initialize: bool = True
    """Start without an explicit ``shmem.init()``."""
    threads: bool = True
    """Start at ``thread_level``; if false, at ``"single"``."""
    thread_level: str = "multiple"
    """One of ``"single"``, ``"funneled"``, ``"serialized"`` and ``"multiple"``."""
    finalize: bool | None = None
    """Accepted, as in shmem4py. MPI makes every PE wait at exit anyway, so a running runtime is always finalized."""

    def __init__(self, **options: object) -> None:
        self(**options)

    def __call__(self, **options: object) -> None:
        known = Rc.__annotations__
        if unknown := sorted(options.keys() - known):
            raise TypeError(f"pyshmem.rc has no option {unknown[0]!r}; it has {', '.join(known)}")
        vars(self).update(options)

    def __setattr__(self, name: str, value: object) -> None:
        self(**{name: value})

    def __repr__(self) -> str:
        return "<pyshmem.rc>"


rc = Rc()

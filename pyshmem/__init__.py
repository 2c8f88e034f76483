"""A SHMEM runtime emulator. Importing this package starts nothing; see ``pyshmem.shmem``."""

from dataclasses import dataclass, fields

__version__ = "0.1.0"
__all__ = ["rc"]


@dataclass(slots=True)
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

    def __call__(self, **options: object) -> None:
        known = [field.name for field in fields(self)]
        if unknown := sorted(options.keys() - known):
            raise TypeError(f"pyshmem.rc has no option {unknown[0]!r}; it has {', '.join(known)}")
        for name, value in options.items():
            setattr(self, name, value)


rc = Rc()

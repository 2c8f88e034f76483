"""The calls that involve only their caller. ``pyshmem.shmem`` and ``pyshmem.device`` both export them."""

# It installs the hooks through which the first call starts the runtime.
import pyshmem.runtime.lifecycle  # noqa: F401

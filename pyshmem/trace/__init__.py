"""Read the file that ``--trace`` writes, and show it. Importing this starts no MPI."""

from pyshmem.trace.reader import Record, Trace, load

__all__ = ["Record", "Trace", "load"]

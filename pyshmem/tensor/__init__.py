"""NumPy arrays in the memories of an emulated chip, and that chip's element types. Needs no MPI."""

from pyshmem.tensor.casts import cast
from pyshmem.tensor.chips import Location
from pyshmem.tensor.copies import copy
from pyshmem.tensor.element_types import ElementType, element_type_of
from pyshmem.tensor.memory import configure, empty, location_of, scope

__all__ = ["ElementType", "Location", "cast", "configure", "copy", "element_type_of", "empty", "location_of", "scope"]

"""What NumPy's functions and array methods do to their arguments. One that is not listed reads all but ``out``."""

from __future__ import annotations

import inspect
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

METHODS = (
    *("argmax", "argmin", "argpartition", "argsort", "astype", "byteswap", "choose", "compress", "conj", "conjugate"),
    *("copy", "cumprod", "cumsum", "dot", "dump", "dumps", "fill", "flatten", "item", "nonzero", "partition", "put"),
    *("ravel", "repeat", "reshape", "round", "searchsorted", "sort", "take", "tobytes", "tofile", "tolist"),
    *("__bool__", "__complex__", "__contains__", "__copy__", "__deepcopy__", "__float__", "__format__", "__index__"),
    *("__int__", "__reduce__", "__reduce_ex__", "__repr__", "__str__"),
)
"""The methods that may use an array's contents. Operators and reductions arrive as ufuncs."""

LOOK_ONLY = {
    *(np.shape, np.ndim, np.size, np.empty_like, np.zeros_like, np.ones_like, np.full_like, np.result_type),
    *(np.can_cast, np.common_type, np.iscomplexobj, np.isrealobj, np.shares_memory, np.may_share_memory),
    *(np.diag_indices_from, np.tril_indices_from, np.triu_indices_from, np.einsum_path),
}


class Parameter(NamedTuple):
    name: str = ""
    position: int | None = None

    def find(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return args[self.position] if self.position is not None and self.position < len(args) else kwargs.get(self.name)

    def replace(self, args: tuple[Any, ...], kwargs: dict[str, Any], value: Any) -> tuple[Any, Any]:
        """The arguments with another value for this one, if it was given."""
        if self.position is not None and self.position < len(args):
            return (*args[: self.position], value, *args[self.position + 1 :]), kwargs
        return args, {**kwargs, self.name: value} if self.name in kwargs else kwargs


class Usage(NamedTuple):
    subject: Parameter = Parameter()
    """The array that it stores into, or picks from."""
    values: Parameter = Parameter()
    """What it stores, if only into some items."""
    picks: bool = False
    """Whether it reads only the items that it returns."""
    out: Parameter = Parameter("out")
    looks_only: bool = False


_FIRST = Parameter("a", 0)
SPECIAL: dict[Any, Usage] = {
    np.copyto: Usage(Parameter("dst", 0), Parameter("src", 1)),
    np.put: Usage(_FIRST, Parameter("v", 2)),
    np.putmask: Usage(_FIRST, Parameter("values", 2)),
    np.place: Usage(Parameter("arr", 0), Parameter("vals", 2)),
    np.put_along_axis: Usage(Parameter("arr", 0), Parameter("values", 2)),
    np.fill_diagonal: Usage(_FIRST, Parameter("val", 1)),
    np.ndarray.put: Usage(_FIRST, Parameter("values", 2)),
    np.ndarray.fill: Usage(_FIRST),
    np.ndarray.sort: Usage(_FIRST),
    np.ndarray.partition: Usage(_FIRST),
    np.take: Usage(_FIRST, picks=True, out=Parameter("out", 3)),
    np.take_along_axis: Usage(Parameter("arr", 0), picks=True),
    np.compress: Usage(Parameter("a", 1), picks=True, out=Parameter("out", 3)),
    np.extract: Usage(Parameter("arr", 1), picks=True),
    np.delete: Usage(Parameter("arr", 0), picks=True),
    np.ndarray.take: Usage(_FIRST, picks=True, out=Parameter("out", 3)),
    np.ndarray.compress: Usage(_FIRST, picks=True, out=Parameter("out", 3)),
    np.ndarray.item: Usage(_FIRST, picks=True),
}


@cache
def usage(function: Any) -> Usage:
    if function in SPECIAL:
        return SPECIAL[function]
    position = None
    # Not every compiled function has a signature.
    with suppress(ValueError):
        parameters = inspect.signature(function).parameters
        if "out" in parameters and parameters["out"].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD:
            position = list(parameters).index("out")
    return Usage(out=Parameter("out", position), looks_only=function in LOOK_ONLY)

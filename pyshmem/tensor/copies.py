"""Copies between memories, along the chip's paths."""

import numpy as np

from pyshmem.errors import UsageError
from pyshmem.tensor.arguments import require_writeable
from pyshmem.tensor.chips import CHIPS, Chip, Location
from pyshmem.tensor.element_types import type_name
from pyshmem.tensor.memory import current_chip, live_location


def _no_path(chip: Chip, source: Location, target: Location) -> str:
    parts = [
        f"tensor.copy: chip {chip.arch} has no path from {source} to {target}",
        f"{source} copies to {', '.join(chip.paths[source]) or 'no other memory'}",
    ]
    if source is target is Location.gm:
        parts.append("within gm, use `dst[...] = src`")
    elif route := chip.route(source, target):
        parts.append(f"copy in steps: {' -> '.join(route)}")
    else:
        parts.append("no chain of copies leads there, so use NumPy indexing to stand in for the chip's compute units")
    parts += [f"chip {arch} has this path" for arch, other in CHIPS.items() if target in other.paths[source]]
    return "; ".join(parts)


def copy(dst: np.ndarray, src: np.ndarray) -> None:
    """Copy ``src`` to ``dst``, if the chip has a path between their memories.

    The two have one element type and one shape, except that a 1-D array pairs with any of its size, in C order.
    """
    target, source = live_location(dst, "tensor.copy", "dst"), live_location(src, "tensor.copy", "src")
    chip = current_chip()
    if target not in chip.paths[source]:
        raise UsageError(_no_path(chip, source, target))
    if dst.dtype != src.dtype:
        raise UsageError(
            f"tensor.copy: dst is {type_name(dst.dtype)} but src is {type_name(src.dtype)}; "
            "a copy keeps the element type, so convert with tensor.cast first"
        )
    require_writeable(dst, "tensor.copy", "dst")
    if dst.shape != src.shape:
        if dst.size != src.size or min(dst.ndim, src.ndim) > 1:
            raise UsageError(
                f"tensor.copy: dst has shape {dst.shape} but src has shape {src.shape}; "
                "slice or reshape them to one shape, as in `tile[:n]` for a short last tile"
            )
        # Only the flat side is sure to reshape without a hidden copy.
        dst, src = (dst.reshape(src.shape), src) if dst.ndim <= 1 else (dst, src.reshape(dst.shape))
    np.copyto(dst, src)

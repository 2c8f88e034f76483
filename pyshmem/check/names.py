"""What a program calls an array: the target of the assignment that holds the allocating call."""

from __future__ import annotations

import ast
import linecache
import sys
from functools import lru_cache
from itertools import islice
from types import CodeType
from typing import Any

from pyshmem.check.events import Allocation
from pyshmem.core.sites import user_frame

Position = tuple[int | None, int | None]
"""The line and the column at which a call ends."""


def call_end() -> Position:
    """Of the program's call in progress."""
    frame = user_frame(sys._getframe())
    return _end_of(frame.f_code, frame.f_lasti)


def array_name(allocation: Allocation) -> str | None:
    return _assigned_calls(allocation.site[0]).get(allocation.call_end)


@lru_cache(maxsize=1024)
def _end_of(code: CodeType, instruction: int) -> Position:
    _, line, _, column = next(islice(code.co_positions(), instruction // 2, None))
    return line, column


@lru_cache(maxsize=64)
def _assigned_calls(file: str) -> dict[Position, str]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return {}
    names: dict[Position, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            for name, value in zip(_parts(target), _parts(node.value), strict=False):
                if isinstance(value, ast.Call) and isinstance(target, ast.Tuple) == isinstance(node.value, ast.Tuple):
                    names[value.end_lineno, value.end_col_offset] = ast.unparse(name)
    return names


def _parts(node: Any) -> list[Any]:
    return node.elts if isinstance(node, ast.Tuple) else [node]

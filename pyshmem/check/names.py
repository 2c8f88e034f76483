"""What a program calls an array: the target of the assignment that holds the allocating call."""

from __future__ import annotations

import ast
import linecache
from functools import lru_cache
from itertools import islice
from types import CodeType

Position = tuple[int | None, int | None]
"""The line and the column at which a call ends."""


@lru_cache(maxsize=1024)
def call_end(code: CodeType, instruction: int) -> Position:
    _, line, _, column = next(islice(code.co_positions(), instruction // 2, None))
    return line, column


def array_name(file: str, end: Position) -> str | None:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            pairs: list[tuple[ast.expr, ast.expr | None]] = [(target, node.value)]
            if isinstance(target, ast.Tuple):
                values = node.value.elts if isinstance(node.value, ast.Tuple) else []
                pairs = list(zip(target.elts, values, strict=False))
            for name, value in pairs:
                if isinstance(value, ast.Call) and (value.end_lineno, value.end_col_offset) == end:
                    return ast.unparse(name)
    return None

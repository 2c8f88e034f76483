"""Time the kernels beside a plain copy, NumPy and PyTorch, on one thread, and print a Markdown table.

Usage: python benchmarks/kernels.py [WORD ...]   (only the rows whose label has every word)
"""

import importlib.util
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pyshmem import kernels
from pyshmem.kernels import PowerAlgo

torch: Any = importlib.import_module("torch") if importlib.util.find_spec("torch") else None

SIZES = {"1 Ki": 1 << 10, "64 Ki": 1 << 16, "8 Mi": 1 << 23}
ROUNDS = 9
SAMPLE_SECONDS = 0.005
COPY_GOAL = 1.2
PAGE_BYTES = 4096
ERROR_SAMPLE = 1 << 16
TRANSPOSES = [
    ("float32", (32, 32), (1, 0)),
    ("float32", (256, 256), (1, 0)),
    ("float32", (8, 1024, 1024), (0, 2, 1)),
    ("float32", (7, 1001, 1203), (0, 2, 1)),
    ("float32", (3, 129, 171), (0, 2, 1)),
    ("float32", (1 << 21, 3), (1, 0)),
    ("float32", (3, 1 << 21), (1, 0)),
    ("float32", (7001, 3, 3), (0, 2, 1)),
    ("float16", (8, 1024, 1024), (0, 2, 1)),
    ("int8", (8, 1024, 1024), (0, 2, 1)),
    ("int8", (21_845, 3), (1, 0)),
    ("float64", (8, 1024, 1024), (0, 2, 1)),
    ("float64", (20, 400_000), (1, 0)),
    ("int8", (1001, 9, 11), (0, 2, 1)),
    ("float32", (16, 16, 4), (1, 0, 2)),
    ("float32", (64, 64, 16), (1, 0, 2)),
    ("float32", (20, 13, 250), (1, 0, 2)),
    ("float32", (1024, 1024, 3), (1, 0, 2)),
    ("float32", (201, 163, 257), (1, 0, 2)),
    ("float16", (8, 1024, 16, 64), (0, 2, 1, 3)),
]
VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "contiguous": lambda flat: flat[: flat.size // 2],
    "every other": lambda flat: flat[::2],
    "Fortran order": lambda flat: flat[: flat.size // 2].reshape(256, -1).T,
    "half of each row": lambda flat: flat.reshape(256, -1)[:, : flat.size // 512],
}

rng = np.random.default_rng(0)


@dataclass
class Row:
    size: int
    calls: dict[str, Callable[[], Any]]
    """By column. PyTorch is left out where it is not installed."""
    goal: float = 2
    errors: dict[str, float] = field(default_factory=dict)


def as_torch(operand: Any) -> Any:
    if not isinstance(operand, np.ndarray):
        return operand
    return torch.from_numpy(operand.view(f"i{operand.itemsize}")).view(getattr(torch, operand.dtype.name))


def random_array(size: int, dtype: str, low: int, high: int, view: str = "contiguous") -> np.ndarray:
    period = min(2 * size, 1 << 18)
    return VIEWS[view](np.resize(rng.uniform(low, high, period).astype(dtype), 2 * size))


def plain_copy(array: np.ndarray, allocate: bool) -> Callable[[], Any]:
    if allocate:
        return partial(array.copy, "K")
    # At some distances between its arrays memcpy is ten times slower, which would flatter us; whole pages are safe.
    room = np.ones(array.nbytes + PAGE_BYTES, np.uint8)
    start = (array.ctypes.data - room.ctypes.data) % PAGE_BYTES
    order: Any = "F" if array.flags.f_contiguous else "C"
    return partial(np.copyto, np.ndarray(array.shape, array.dtype, room, start, order=order), array)


def elementwise_row(name: str, operands: list[Any], allocate: bool, **options: Any) -> Row:
    array = next(operand for operand in operands if isinstance(operand, np.ndarray))
    out = None if allocate else np.ones_like(array)
    calls = {
        "ours": partial(getattr(kernels, name), *operands, out, **options),
        "copy": plain_copy(array, allocate),
        "NumPy": partial(getattr(np, name), *operands, out),
    }
    if torch:
        peer = torch.pow if name == "power" else torch.sign
        calls["PyTorch"] = partial(peer, *map(as_torch, operands), out=as_torch(out))
    return Row(array.size, calls)


def sign_row(dtype: str, size: int, view: str = "contiguous", allocate: bool = False) -> Row:
    return elementwise_row("sign", [random_array(size, dtype, -9, 9, view)], allocate)


def worst_ulps(result: Any, exact: np.ndarray, dtype: np.dtype) -> float:
    wide = result.double().numpy() if torch and torch.is_tensor(result) else result.astype(np.float64)
    ulp = np.abs(np.spacing(exact.astype(dtype)).astype(np.float64))
    return float(np.max(np.abs(wide.flat[: exact.size] - exact) / ulp))


def power_row(
    dtype: str, size: int, form: str = "x ** y", precise: bool = False, view: str = "contiguous", allocate: bool = False
) -> Row:
    is_float = "float" in dtype
    x = random_array(size, dtype, -9 if not is_float or form.startswith("±") else 0, 9, view)
    y = random_array(size, dtype, -3 if is_float else 0, 3 if is_float else 12, view)
    x[np.abs(x) < 0.1] = 1
    named = {"x": x, "±x": x, "y": y, "round(y)": np.rint(y)}
    operands = [named[word] if word in named else float(word) for word in form.split(" ** ")]
    row = elementwise_row("power", operands, allocate, **({"algo": PowerAlgo.DOUBLE_FLOAT_TECH} if precise else {}))
    row.goal = 1 if precise else 2
    if is_float:
        base, exponent = (np.broadcast_to(operand, x.shape).flat[:ERROR_SAMPLE] for operand in operands)
        exact = base.astype(np.float64) ** exponent.astype(np.float64)
        row.errors = {name: worst_ulps(call(), exact, x.dtype) for name, call in row.calls.items() if name != "copy"}
    return row


def transpose_row(
    dtype: str, shape: tuple[int, ...], perm: tuple[int, ...], allocate: bool = False, view: str = "contiguous"
) -> Row:
    src = random_array(int(np.prod(shape)), dtype, -9, 9, view).reshape(shape)
    permuted = src.transpose(perm)
    out = None if allocate else permuted.copy()
    # The peers' permuted views are made beforehand, in their favour.
    calls = {
        "ours": partial(kernels.transpose, src, perm, out),
        "copy": plain_copy(src, allocate),
        "NumPy": permuted.copy if out is None else partial(np.copyto, out, permuted),
    }
    if torch:
        calls["PyTorch"] = (
            as_torch(permuted).contiguous if allocate else partial(as_torch(out).copy_, as_torch(permuted))
        )
    return Row(src.size, calls, goal=5 if (dtype, shape, allocate) == ("float32", (8, 1024, 1024), False) else 2)


def rows() -> Iterator[tuple[str, Callable[[], Row]]]:
    for dtype in ("float32", "float16", "bfloat16", "int8"):
        for label, size in SIZES.items():
            yield f"sign {dtype} {label}", partial(sign_row, dtype, size)
    for size in (1001, 65_521, 1_000_003):
        yield f"sign float32 {size}", partial(sign_row, "float32", size)
    for label, size in SIZES.items():
        yield f"sign float32 {label}, no out", partial(sign_row, "float32", size, allocate=True)
    for view in list(VIEWS)[1:]:
        yield f"sign float32 64 Ki, {view}", partial(sign_row, "float32", 1 << 16, view)
        yield f"power float32 64 Ki, {view}", partial(power_row, "float32", 1 << 16, view=view)
        yield (
            f"transpose float32 (256, 256) by 10, {view}",
            partial(transpose_row, "float32", (256, 256), (1, 0), view=view),
        )
    for label, size in SIZES.items():
        for dtype in ("float32", "float16", "int32"):
            yield f"power {dtype} {label}", partial(power_row, dtype, size)
        yield f"power float32 {label}, precise", partial(power_row, "float32", size, precise=True)
    for size in (5003, 1_000_003):
        yield f"power float32 {size}", partial(power_row, "float32", size)
    for dtype in ("bfloat16", "int8"):
        yield f"power {dtype} 64 Ki", partial(power_row, dtype, 1 << 16)
    for form in ("x ** 2", "x ** 0.5", "x ** 1.75", "1.75 ** y", "±x ** round(y)"):
        yield f"power float32 64 Ki, `{form}`", partial(power_row, "float32", 1 << 16, form)
    yield "power float32 1001, no out", partial(power_row, "float32", 1001, allocate=True)
    for dtype, shape, perm in TRANSPOSES:
        yield f"transpose {dtype} {shape} by {''.join(map(str, perm))}", partial(transpose_row, dtype, shape, perm)
    for shape in ((1, 33, 31), (8, 1024, 1024)):
        yield f"transpose float32 {shape} by 021, no out", partial(transpose_row, "float32", shape, (0, 2, 1), True)


def median_times(row: Row) -> dict[str, float]:
    """Nanoseconds per element. The contenders take turns, so that a noisy moment hits them alike."""
    timers = {name: timeit.Timer(call) for name, call in row.calls.items()}
    repeats = {name: max(1, int(SAMPLE_SECONDS / min(timer.repeat(2, 1)))) for name, timer in timers.items()}
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(ROUNDS):
        for name, timer in timers.items():
            samples[name].append(timer.timeit(repeats[name]) / repeats[name])
    return {name: statistics.median(seconds) / row.size * 1e9 for name, seconds in samples.items()}


def cells(row: Row) -> list[str]:
    times = median_times(row)
    speedup = min(times[peer] for peer in ("NumPy", "PyTorch") if peer in times) / times["ours"]
    beside_copy = times["ours"] / times["copy"]
    met = speedup >= row.goal or (row.goal <= 2 and beside_copy <= COPY_GOAL)
    return [
        *(f"{times[name]:.3f}" if name in times else "absent" for name in ("ours", "copy", "NumPy", "PyTorch")),
        f"{speedup:.1f}x",
        f"{beside_copy:.2f}x",
        f"{'met' if met else '**missed**'} ({row.goal:g}x)",
        " / ".join(f"{error:.2f}" for error in row.errors.values()),
    ]


def main(words: list[str]) -> None:
    if torch:
        torch.set_num_threads(1)
    print(
        f"Median nanoseconds per element, on one thread. The goal is the given multiple of the faster peer's speed; "
        f"{COPY_GOAL}x a copy's time also meets a goal up to 2x. Errors: worst of the first {ERROR_SAMPLE} results.\n"
    )
    titles = ["Kernel", "Ours", "Copy", "NumPy", "PyTorch", "Peer / ours", "Ours / copy", "Goal"]
    titles.append("Error in ulp: ours / NumPy / PyTorch")
    print("|", " | ".join(titles), "|\n|---" + "|--:" * (len(titles) - 1) + "|")
    for label, build in rows():
        if all(word in label for word in words):
            print("|", " | ".join([label, *cells(build())]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

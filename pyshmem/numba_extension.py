"""Numba's entry point. Every Numba program in the environment runs it, so it loads only what the program uses."""

import importlib
import sys

from numba.core import event

# Once a program has imported the first module, its kernels need the second.
SUPPORT = {"pyshmem.onesided": "pyshmem.device.jit", "pyshmem.kernels": "pyshmem.kernels.jit"}


def load_support() -> None:
    for used, support in SUPPORT.items():
        if used in sys.modules:
            importlib.import_module(support)


class BeforeCompiling(event.Listener):
    """Numba takes its compiler lock before each compilation and cache load, and pyshmem may be new since the last."""

    def on_start(self, event: event.Event) -> None:
        load_support()

    def on_end(self, event: event.Event) -> None:
        pass


def init() -> None:
    load_support()
    event.register("numba:compiler_lock", BeforeCompiling())

"""What a caller and its new PEs send each other: a function, and then results or an exception."""

from __future__ import annotations

import contextlib
import io
import linecache
import marshal
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from pyshmem.errors import ShmemError, UsageError
from pyshmem.platform.pytest_terminal import has_rewritten_asserts

TASK, FAILURE, CRASH = "task", "failure", ".crash"
JOB_BOUND = {"Team": "a team", "Ctx": "a context", "Lock": "a lock", "Block": "a symmetric array"}

# cloudpickle has one list of the modules that travel by value.
registering = threading.Lock()


def job_bound(value: object) -> str | None:
    """What ``value`` is, if it has a meaning only inside the job that made it."""
    if "pyshmem.shmem" not in sys.modules:
        return None
    import numpy as np

    while isinstance(value, np.ndarray | memoryview):
        value = value.base if isinstance(value, np.ndarray) else value.obj
    return JOB_BOUND.get(type(value).__name__) if type(value).__module__.startswith("pyshmem.") else None


def predefined_name(value: object) -> str | None:
    names = ("TEAM_WORLD", "TEAM_SHARED", "TEAM_INVALID", "CTX_DEFAULT", "CTX_INVALID")
    return next((name for name in names if getattr(sys.modules["pyshmem.shmem"], name) is value), None)


def predefined(name: str) -> Any:
    from pyshmem import shmem

    return getattr(shmem, name)


def importable(module: ModuleType) -> bool:
    """Whether a new process would get this very module by its name."""
    top = module.__name__.partition(".")[0]
    if top in sys.stdlib_module_names or top == "pyshmem":
        return True
    # A test module goes as pytest has compiled it, with asserts that explain themselves. Installed plugins are
    # compiled that way too.
    if has_rewritten_asserts(module) and "-packages/" not in str(module.__file__):
        return False
    found = next(filter(None, (finder.find_spec(top, None) for finder in sys.meta_path)), None)
    return found is not None and found.origin == getattr(sys.modules.get(top), "__file__", None)


class TaskPickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, caller: str) -> None:
        super().__init__(file)
        self.caller = caller
        self.imports: list[str] = []
        """The modules that the PEs will import."""
        self.classes: list[type] = []
        """Those that travel by value."""
        self.files: set[str] = set()
        self.seen = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
        self.registered: list[ModuleType] = []

    def reducer_override(self, value: Any) -> Any:
        if kind := job_bound(value):
            if name := predefined_name(value):
                return predefined, (name,)
            raise UsageError(
                f"{self.caller}: the function or its arguments hold {kind}, which belongs to the calling process and "
                "means nothing to the new PEs; make it inside the function"
                + (", or pass a copy of its values" if "array" in kind else "")
            )
        if isinstance(value, CodeType):
            self.files.add(value.co_filename)
            # cloudpickle drops the file's name, which tracebacks and reports need.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, ModuleType):
            self.consider(value.__name__)
        elif isinstance(value, FunctionType | type):
            self.consider(value.__module__)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            self.classes.append(value)
        return reduced

    def consider(self, name: str) -> None:
        if name not in self.seen and (module := sys.modules.get(name)):
            self.seen.add(name)
            if importable(module):
                self.imports.append(name)
            else:
                cloudpickle.register_pickle_by_value(module)
                self.registered.append(module)


def pack_task(
    function: Callable[..., Any], arguments: Sequence[Any], caller: str
) -> tuple[bytes, list[type], list[str]]:
    """The task, the classes that travel in it, and the modules that it imports. Errors name ``caller``."""
    if not callable(function):
        raise TypeError(f"{caller}: fn must be a function, not {type(function).__name__}; write {caller}(fn, n_pes)")
    with registering:
        pickler = TaskPickler(file := io.BytesIO(), caller)
        try:
            pickler.dump((function, arguments))
            # A notebook's cells are in no file, and reports quote source lines.
            sources = {name: linecache.getlines(name) for name in pickler.files if not os.path.exists(name)}
            pickler.dump((pickler.classes, sources))
        except (TypeError, pickle.PicklingError) as error:
            raise TypeError(
                f"{caller}: the function or its arguments hold something that cannot be sent to the PEs: {error}; "
                "make it inside the function"
            ) from None
        finally:
            for module in pickler.registered:
                cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue(), pickler.classes, pickler.imports


def unpack_task(file: io.BufferedReader) -> tuple[Callable[..., Any], Sequence[Any], list[type]]:
    unpickler = pickle.Unpickler(file)
    function, arguments = unpickler.load()
    classes, sources = unpickler.load()
    linecache.cache.update({name: (0, None, lines, name) for name, lines in sources.items() if lines})
    return function, arguments, classes


class ReplyPickler(cloudpickle.Pickler):
    """The caller's classes go back by number: unpickling a copy would overwrite the methods of the original."""

    def __init__(self, file: io.BytesIO, classes: list[type], caller: str) -> None:
        super().__init__(file)
        self.caller = caller
        self.numbers = {id(kind): number for number, kind in enumerate(classes)}

    def persistent_id(self, value: object) -> int | None:
        return self.numbers.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if kind := job_bound(value):
            import numpy as np

            if isinstance(value, np.ndarray):
                return np.array(value).__reduce__()
            if name := predefined_name(value):
                return predefined, (name,)
            if not isinstance(value, memoryview):
                raise UsageError(
                    f"{self.caller}: the function returned {kind}, which ends with the job; return its facts"
                )
        return super().reducer_override(value)


class ReplyUnpickler(pickle.Unpickler):
    def __init__(self, packed: bytes, classes: list[type]) -> None:
        super().__init__(io.BytesIO(packed))
        self.classes = classes

    def persistent_load(self, number: int) -> type:
        return self.classes[number]


def pack_reply(value: object, classes: list[type], caller: str = "run") -> bytes:
    ReplyPickler(file := io.BytesIO(), classes, caller).dump(value)
    return file.getvalue()


def deliver(path: Path, packed: bytes) -> None:
    """The file appears whole or not at all, as a PE may be killed at any time."""
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(packed)
    draft.replace(path)


class RemoteTraceback(Exception):
    """Stands as the cause of a PE's exception, to show where on that PE it was raised."""


class Failure(NamedTuple):
    pe: int
    packed: bytes
    traceback: str

    @classmethod
    def of(cls, error: BaseException, pe: int, classes: list[type]) -> Failure:
        text = "".join(traceback.format_exception(error)) if error.__traceback__ else ""
        # Many exceptions do not survive pickling, as their constructors do not take their own ``args``.
        kind = type(error)
        for form in (error, Unconstructed(kind, error.args, vars(error)), Unconstructed(kind, (str(error),), {})):
            with contextlib.suppress(Exception):
                packed = pack_reply(form, classes)
                copy = ReplyUnpickler(packed, classes).load()
                if form is not error or str(copy) == str(error):
                    return cls(pe, packed, text)
        return cls(pe, pack_reply(ShmemError(traceback.format_exception_only(error)[0].strip()), classes), text)

    def error(self, classes: list[type]) -> BaseException:
        error = ReplyUnpickler(self.packed, classes).load()
        vars(error)["pe"] = self.pe
        if self.traceback:
            error.__cause__ = RemoteTraceback(f"on PE {self.pe}\n{self.traceback.rstrip()}")
        return error


class Unconstructed(NamedTuple):
    """Unpickles as an exception whose constructor has not been called."""

    kind: type[BaseException]
    arguments: tuple[Any, ...]
    attributes: dict[str, Any]

    def __reduce__(self) -> Any:
        return blank, (self.kind,), {**self.attributes, "args": self.arguments}


def blank(kind: type[BaseException]) -> BaseException:
    return kind.__new__(kind)

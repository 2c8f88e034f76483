"""Compile every module that imports ``cython``; all metadata is in setup.cfg."""

import gc
import os
import re
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOTS = ("pyshmem", "collectives", "launch")
LINKS = Path("build/links")
MOSTLY_OBJECTS = (
    "pyshmem/shmem/",
    "pyshmem/runtime/",
    "pyshmem/teams.py",
    "pyshmem/platform/",
    "pyshmem/core/refusals.py",
)
DIRECTIVES = {
    "language_level": 3,
    "cdivision": True,
    "infer_types": True,
    "c_string_type": "str",
    "c_string_encoding": "utf8",
    "auto_pickle": False,
    # The interpreter has a faster way to call built-in functions than Cython's own function objects.
    "binding": False,
    "embedsignature": True,
    "embedsignature.format": "clinic",
}


def dotted(path: Path) -> str:
    return ".".join(path.parts if path.parts[0] == "pyshmem" else ("pyshmem", *path.parts))


def optimisation(path: Path) -> list[str]:
    """Code that works on Python objects spends its time in the interpreter, and -O1 compiles it twice as fast."""
    return ["-O1"] if path.as_posix().startswith(MOSTLY_OBJECTS) else ["-O2", "-ftree-vectorize"]


# cimport and mypy know nothing of package_dir, so they look for these two folders through links.
(LINKS / "pyshmem").mkdir(parents=True, exist_ok=True)
for root in ROOTS[1:]:
    (LINKS / "pyshmem" / root).unlink(missing_ok=True)
    (LINKS / "pyshmem" / root).symlink_to(f"../../../{root}")

sources = sorted(path for root in ROOTS for path in Path(root).rglob("*.py"))
extensions = [
    Extension(
        dotted(path.with_suffix("")),
        [str(path)],
        include_dirs=[numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), ("CYTHON_CLINE_IN_TRACEBACK", "0")],
        extra_compile_args=[*optimisation(path), "-g0", "-fno-plt", "-w"],
    )
    for path in sources
    if re.search(r"^(import|from) cython\b", path.read_text(encoding="utf-8"), re.MULTILINE)
]


def drop_if_stale(source: Path) -> None:
    """Cython does not see that ``from cython.cimports.package import module`` reads that module's .pxd."""
    generated = Path("build/cython", source.with_suffix(".c"))
    found = re.findall(r"^from cython.cimports.(pyshmem\S*) import ([\w, ]+)", source.read_text("utf-8"), re.MULTILINE)
    names = [f"{package}.{name}".replace(".", "/") + ".pxd" for package, names in found for name in names.split(", ")]
    read = [path for name in names for path in (Path(name), LINKS / name) if path.exists()]
    if generated.exists() and any(path.stat().st_mtime > generated.stat().st_mtime for path in read):
        generated.unlink()


# Cython spends half of its time in the garbage collector, and has little garbage.
gc.set_threshold(1_000_000)


class Compile(build_ext):
    """Runs Cython only when the modules are built, and not each time that pip asks for the metadata."""

    def build_extensions(self) -> None:
        for extension in self.extensions:
            drop_if_stale(Path(extension.sources[0]))
        translated = cythonize(
            self.extensions,
            build_dir="build/cython",
            include_path=[".", str(LINKS)],
            compiler_directives=DIRECTIVES,
            nthreads=os.cpu_count(),
        )
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
        self.parallel = os.cpu_count()
        super().build_extensions()


# Cython's worker processes may import this file.
if __name__ == "__main__":
    setup(
        packages=[dotted(path.parent) for path in sources if path.name == "__init__.py"],
        ext_modules=extensions,
        cmdclass={"build_ext": Compile},
    )

"""Imports point down the table in docs/architecture.md. Lazy imports and cimports count too."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
SOURCES = [
    path
    for top in ("pyshmem", "collectives", "launch")
    for kind in ("py", "pxd")
    for path in ROOT.glob(f"{top}/**/*.{kind}")
]
# From the top down. The packages of one layer may use each other, unless they are in APART.
LAYERS = [
    "__main__ numba_extension",
    "launch",
    "sim",
    "tasks",
    "shmem device kernels tensor",
    "collectives onesided",
    "runtime",
    "faults",
    "network delivery targets",
    "check trace",
    "events",
    "core",
    "platform",
    "teams team_tables",
    "bounds",
    "errors __init__",
]
APART = [{"check", "trace"}, {"network", "delivery"}]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer.split()}


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts if parts[0] == "pyshmem" else ("pyshmem", *parts)).removesuffix(".__init__")


MODULES = {module_of(path) for path in SOURCES}


def package_of(module):
    return (*module.split("."), "__init__")[1]


def imports(path, for_types=True):
    tree = ast.parse(
        re.sub(r"\bcimport\b", "import", "\n".join(re.findall(r"(?m)^(?:from|cimport) .*", path.read_text())))
        if path.suffix == ".pxd"
        else path.read_text()
    )
    if not for_types:
        tree.body = [
            node for node in tree.body if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
        ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            origin = node.module.removeprefix("cython.cimports.")
            names = (
                f"{origin}.{alias.name}" if f"{origin}.{alias.name}" in MODULES else origin for alias in node.names
            )
            yield from (name for name in names if name in MODULES)


def test_imports_point_down():
    edges = {(module_of(path), target) for path in SOURCES for target in imports(path)}
    assert ("pyshmem.core.transfer", "pyshmem.core.wait") in edges, "a cimport"
    assert ("pyshmem.runtime.session", "pyshmem.network.transport") in edges, "a lazy import"
    upward = [
        f"{module} imports {target}"
        for module, target in sorted(edges)
        if DEPTH[package_of(target)] < DEPTH[package_of(module)] or {package_of(module), package_of(target)} in APART
    ]
    assert upward == []


def test_no_import_is_part_of_a_cycle():
    graph = {module: set() for module in MODULES}
    for path in SOURCES:
        if path.suffix == ".py":
            graph[module_of(path)] |= set(imports(path, for_types=False)) - {module_of(path)}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_the_architecture_page_has_the_same_layers():
    rows = re.findall(
        r"(?m)^\| (`.*?) \|",
        (ROOT / "docs/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0],
    )
    documented = [[package_of(f"pyshmem.{name}") for name in re.findall(r"`(?:pyshmem/)?(\w+)", row)] for row in rows]
    assert documented == [layer.replace(" __init__", "").split() for layer in LAYERS[1:]]


def test_linux_and_private_names_stay_in_the_platform_package():
    pattern = re.compile(
        r"""["']/(proc|sys)/|sched_getaffinity|prctl|memfd|fcntl|SYS_futex|\b(sys|threading|atexit)\._(?!getframe)[a-z]"""
    )
    found = {
        f"{path.relative_to(ROOT)}: {match[0]}"
        for path in SOURCES
        if "platform" not in path.parts[len(ROOT.parts) :]
        for match in pattern.finditer(path.read_text())
    }
    assert found == set()

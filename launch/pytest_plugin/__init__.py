"""pytest's entry point. Every project in the environment loads it, so it waits until the tests import the runtime."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

NAME = "pyshmem-barriers"


def register(config: pytest.Config) -> Any:
    """The plugin proper, if the project uses pyshmem."""
    barriers = config.pluginmanager.get_plugin(NAME)
    if barriers is None and ("pyshmem.runtime.lifecycle" in sys.modules or "PYSHMEM_LAUNCHED" in os.environ):
        from pyshmem.launch.pytest_plugin.phase_barriers import PhaseBarriers

        config.pluginmanager.register(barriers := PhaseBarriers(config), NAME)
    return barriers


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    register(session.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    report = yield
    if isinstance(collector, pytest.Module) and (barriers := register(collector.config)):
        barriers.after_import(report)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
    if (barriers := register(item.config)) and call.excinfo:
        barriers.trim(call)
    report = yield
    if barriers:
        barriers.after_phase(report, call)
    return report

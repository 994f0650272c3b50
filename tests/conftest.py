"""Fixtures for the end-to-end tests."""

import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import pytest
import pytest_asyncio

from tests.loopback.process import Process
from tests.loopback.stage import Stage, staged


@pytest.fixture
async def offline(tmp_path: Path) -> AsyncIterator[Stage]:
    """A stage of the test's own, with no process started."""
    async with staged(tmp_path) as stage:
        yield stage


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared(tmp_path_factory: pytest.TempPathFactory) -> AsyncIterator[tuple[Stage, Process]]:
    async with staged(tmp_path_factory.mktemp("shared")) as stage, stage.familiar.running() as process:
        yield stage, process


@pytest.fixture
def process(shared: tuple[Stage, Process]) -> Iterator[Process]:
    """The one `familiar run` that tests share. They must be marked `asyncio(loop_scope="session")`."""
    _, process = shared
    start = len(process.stderr)
    yield process
    sys.stderr.write(process.stderr[start:])  # pytest shows it if the test failed
    assert process.returncode is None


@pytest.fixture
def stage(shared: tuple[Stage, Process], process: Process) -> Stage:
    """The shared process's stage, with its settings and scripts as new."""
    stage, _ = shared
    stage.configure()
    stage.reset()
    return stage

import contextlib

import pytest

from api.wiring import open_service
from tests.support.meters import bench_from


@pytest.fixture
def bench(simulate, tmp_path):
    """A service on a simulator. `file` changes the bench file, and `settings` its meter."""
    with contextlib.ExitStack() as stack:

        def start(file=None, settings=None, **options):
            simulator = simulate(**options)
            meter = {"meter": {"url": simulator.url} | (settings or {})}
            config = bench_from(simulator.bench_file() | meter | (file or {}))
            return stack.enter_context(open_service(tmp_path / "data", config)), simulator

        yield start

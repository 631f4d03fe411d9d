import contextlib

import pytest

from api.wiring import open_service
from rig.models.bench import BenchConfig


@pytest.fixture
def bench(simulate, tmp_path):
    """A service on a simulator. `file` changes keys of the bench file."""
    with contextlib.ExitStack() as stack:

        def start(file=None, **options):
            simulator = simulate(**options)
            config = BenchConfig.model_validate(simulator.bench_file() | (file or {}))
            return stack.enter_context(open_service(tmp_path / "data", config)), simulator

        yield start

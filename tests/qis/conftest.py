"""The vendor's own QIS. It broadcasts, so it runs only where `make test-qis` has shut it in."""

import contextlib

import pytest

from drivers.meters.quarch import qis_server
from drivers.meters.quarch.qis_client import QisClient
from rig.errors import Refused
from tests.conftest import missing
from tests.support.isolated import is_isolated


@pytest.fixture(autouse=True)
def isolated():
    if not is_isolated():
        missing(
            "needs a network namespace: run `make test-qis` where `unshare --net` and `ip` work"
        )
    try:
        qis_server.installed()
    except Refused as error:
        missing(str(error))


@pytest.fixture
def qis(tmp_path):
    """A new one each time, as QIS keeps what it learnt of a module."""
    process = qis_server.start(tmp_path / "qis", 9722)
    try:
        with contextlib.closing(QisClient("127.0.0.1", 9722)) as client:
            yield client
    finally:
        process.kill()
        process.wait()

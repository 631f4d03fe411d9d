"""pytest finds this by itself, so it loads nothing heavy until a fixture is used."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

import rig

if TYPE_CHECKING:
    from rig import Connection, Recording

pytest.register_assert_rewrite("rig.kinds.conformance")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("powerrig")
    group.addoption("--rig-url", help="A running `rig serve`; else $RIG_URL.")
    group.addoption("--rig-bench", help="A bench file. Default: the simulated bench.")
    group.addoption("--rig-data", help="Where runs are kept; else $RIG_DATA, else yours.")


@pytest.fixture(scope="session")
def rig_bench(pytestconfig: pytest.Config) -> Iterator[Connection]:
    """The power bench, as `rig.connect` gives it."""
    url, bench, data = (pytestconfig.getoption(f"rig_{it}") for it in ("url", "bench", "data"))
    with rig.connect(url, bench=bench, data=data) as connection:
        yield connection


@pytest.fixture
def rig_recording(rig_bench: Connection, request: pytest.FixtureRequest) -> Iterator[Recording]:
    """A recording of this test. Its run's id goes into pytest's JUnit XML."""
    with rig_bench.record(" ".join(request.node.name.split())[:200]) as recording:
        request.node.user_properties.append(("powerrig_run", recording.id))
        yield recording

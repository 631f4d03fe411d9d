"""pytest finds this by itself, so it loads nothing heavy until a fixture is used."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

import rig

if TYPE_CHECKING:
    from rig import Connection, Recording, Run

_LISTED = pytest.StashKey[set[str]]()

pytest.register_assert_rewrite("rig.kinds.conformance")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("powerrig")
    group.addoption("--rig-url", help="A running `rig serve`; else $RIG_URL.")
    group.addoption("--rig-bench", help="A bench file. Default: the simulated bench.")
    group.addoption("--rig-data", help="Where runs are kept; else $RIG_DATA, else yours.")
    group.addoption("--rig-meta", action="append", help="KEY=VALUE, for every run of the session.")


@pytest.fixture(scope="session")
def rig_bench(pytestconfig: pytest.Config) -> Iterator[Connection]:
    """The power bench, as `rig.connect` gives it."""
    from rig.models.meta import meta_from

    meta = meta_from(pytestconfig.getoption("rig_meta"))
    url, bench, data = (pytestconfig.getoption(f"rig_{it}") for it in ("url", "bench", "data"))
    with rig.connect(url, bench=bench, data=data) as connection:
        connection.meta = meta
        yield connection


@pytest.fixture
def rig_recording(rig_bench: Connection, request: pytest.FixtureRequest) -> Iterator[Recording]:
    """A recording of this test."""
    with rig_bench.record(" ".join(request.node.name.split())[:200]) as recording:
        yield recording


@pytest.fixture(autouse=True)
def _rig_properties(request: pytest.FixtureRequest) -> Iterator[None]:
    """Puts the id and the figures of each new run into pytest's JUnit XML, pass or fail."""
    bench = request.getfixturevalue("rig_bench") if "rig_bench" in request.fixturenames else None
    yield
    listed = request.config.stash.setdefault(_LISTED, set())
    for run_id in dict.fromkeys(bench.started) if bench else ():
        if bench and run_id not in listed:
            listed.add(run_id)
            with contextlib.suppress(rig.RigError):  # the test may have deleted it
                request.node.user_properties += _properties(bench.get(run_id))


def _properties(run: Run) -> Iterator[tuple[str, object]]:
    from rig.figures.table import FIGURES

    yield "powerrig_run", run.id
    yield "powerrig_simulated", str(run.simulated).lower()
    for label, segment in run.labelled_segments():
        for key, found in segment.figures.items():
            if FIGURES[key].shown_in != "details" and found.value is not None:
                yield f"{label}: {key}", found.value

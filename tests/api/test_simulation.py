"""A sequence's `simulation`, in a service that has no bench file."""

import pytest

import rig as powerrig
from tests.support.runs import idle_step


def asking_for(profile):
    return {
        "parameters": {"label": "real"},
        "simulation": {"profile": profile, "parameters": {"label": "simulated"}},
        "steps": [idle_step() | {"name": "${label}"}],
    }


@pytest.mark.suites
def test_each_run_gets_the_drive_that_it_asks_for(rig):
    api = rig.serve()
    written = [asking_for("enterprise-nvme"), {"steps": [idle_step() | {"name": "plain"}]}]
    queued = [api.post("/runs", json={"sequence": it}).json()["id"] for it in written]
    with powerrig.connect(api.url) as bench:
        runs = [*map(bench.wait, queued), bench.run(written[0])]
    assert [(run.drive.kind, run.segments[0].name) for run in runs] == [
        ("nvme", "simulated"), ("sata", "plain"), ("nvme", "simulated"),
    ]  # fmt: skip
    assert sorted(runs[0].segments[0].power.rails) == ["12V", "3V3"]
    refusal = api.post("/runs", json={"sequence": asking_for("enterprise")})
    assert (refusal.status_code, "enterprise-nvme" in refusal.text) == (422, True)

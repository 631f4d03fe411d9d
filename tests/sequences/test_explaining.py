"""Periods, lone I/Os and inrush on the simulator, against its own log."""

import json

import numpy as np
import pytest

from drivers.sim.profile import load_profile
from rig.models.events import EventRequest, Stretch
from tests.support.runs import ended, idle_step, start

pytestmark = pytest.mark.drives


def profile(tmp_path, **changes):
    content = load_profile("client-sata").model_dump(mode="json") | changes
    (path := tmp_path / "drive.yaml").write_text(json.dumps(content))
    return str(path)


def test_a_thinned_run_explains_its_housekeeping_and_keeps_its_worst_spike(bench, tmp_path):
    chore = {"watts": 0.7, "every": "410ms", "lasts": "13ms"}
    service, simulator = bench(profile=profile(tmp_path, housekeeping=chore))
    steps = idle_step(condition="active", duration="4s"), {"power_up": {"off": "300ms"}}
    run = ended(service, start(service, *steps, keep="125ms"))
    idle, started = service.runs.explain(run.id, Stretch()).segments
    times_s = [it["at_s"] for it in simulator.truth().events["housekeeping"]]
    (bursts,) = idle.periodic
    assert bursts.period_s == pytest.approx(np.median(np.diff(times_s)), rel=0.01)
    assert (bursts.energy_j, bursts.duration_s) == pytest.approx((0.7 * 0.013, 0.013), rel=0.05)
    assert idle.percentiles["p99"].value == pytest.approx(0.62 + 0.7, rel=0.01)
    assert run.segments[0].figures["burst_energy"].value == bursts.energy_j

    inrush_w, rail = simulator.truth().column("power", "watts").max(), started.inrush.rails["5V"]
    assert (rail.peak_a, 5 * rail.charge_c) == pytest.approx(
        (inrush_w / 5, started.inrush.energy_j), rel=0.01
    )
    assert 0.5 < rail.rise_a_per_s * rail.rise_s / rail.peak_a <= 1
    (spike,) = service.runs.events(run.id, EventRequest(above="4W")).events
    assert (spike.duration_s, spike.energy_j) == pytest.approx((2e-4, 2e-4 * inrush_w), rel=0.05)
    assert service.runs.view(run.id, spike.start_s - 0.001, spike.end_s + 0.001, 1000).exact
    assert service.runs.verify([], False, lambda _: None).damage == []


def test_a_lone_io_costs_what_the_profile_says(bench, tmp_path):
    read = {"service": "3ms", "channel_mb_per_s": 100, "active_w": 0.9, "channel_w": 0.4}
    write = {"service": "5ms", "channel_mb_per_s": 20, "active_w": 1.7, "channel_w": 0.6}
    changes = {"read": read, "write": write, "linger": "12ms", "background": None}
    service, _ = bench(profile=profile(tmp_path, **changes))
    step = {"single_ios": {"condition": "active", "block_size": "64k", "count": 15}}
    asleep = {"single_ios": {"condition": "slumber", "count": 5}}
    run = ended(
        service, start(service, step | {"matrix": {"operation": ["read", "write"]}}, asleep)
    )
    *awake, woken = service.runs.explain(run.id, Stretch()).segments
    for found, way, service_s in zip(awake, (read, write), (0.00366, 0.00828), strict=True):
        joules = way["active_w"] * (service_s + 0.012) + way["channel_w"] * service_s
        assert (found.per_io.energy_j, found.per_io.floor_w) == pytest.approx(
            (joules, 0.62), rel=0.05
        )
        assert found.per_io.low < found.per_io.energy_j < found.per_io.high
        assert found.per_io.busy_s == pytest.approx(0.012, abs=0.008)
    assert woken.per_io.floor_w == pytest.approx(0.045, rel=0.05)
    assert woken.per_io.energy_j > 2 * awake[0].per_io.energy_j

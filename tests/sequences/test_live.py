"""Live readings, between runs and during them."""

import pytest

from rig.models.requests import RecordingRequest
from tests.support.command import wait_for
from tests.support.runs import ended

pytestmark = pytest.mark.instruments


def reading(service, is_wanted=lambda live: True):
    return wait_for(lambda: (live := service.live.reading()).mean_w and is_wanted(live) and live)


@pytest.mark.parametrize("meter", ["hd", "dp800"])
def test_the_meter_streams_only_while_it_is_watched_and_gives_way_to_a_run(bench, tmp_path, meter):
    service, _ = bench(meter=meter)
    live = reading(service)
    assert (live.mean_w, live.rails["5V"].mean_v) == pytest.approx((0.62, 5), rel=0.01)
    assert (live.simulated, live.run_id, live.polled) == (True, None, meter == "dp800")
    run = service.recordings.start(RecordingRequest(duration="2s"))
    assert reading(service, lambda it: it.run_id).view.edges_s[0] > live.view.edges_s[0]
    run = ended(service, run)
    assert (run.state, run.capture.end_s) == ("finished", pytest.approx(2))
    reading(service, lambda it: not it.run_id)
    wait_for(lambda: not list((tmp_path / "data" / "scratch").iterdir()))
    assert [it.id for it in service.runs.newest(9)] == [run.id]


def test_a_limit_holds_while_the_bench_is_only_watched(bench):
    service, _ = bench({"limits": {"power": "100mW"}})
    assert "outputs were cut" in wait_for(lambda: service.live.reading().error)
    assert service.state().power.on is False
    assert service.live.reading().error
    assert "above the limit" in service.state().trip


def test_a_meter_that_falls_silent_gives_no_stale_figure(bench):
    service, _ = bench(fault="silence@1")
    reading(service)
    assert wait_for(lambda: (live := service.live.reading()).mean_w is None and live).rails == {}

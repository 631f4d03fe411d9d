"""The `review` suite and its report, against the simulator's truth."""

import csv

import numpy as np
import pytest

from rig.models.reports import ReportSpec
from rig.reports.content import compose
from rig.storage.store import Store
from tests.support.language import LIBRARY
from tests.support.runs import changed_profile, ended, io_step, start

pytestmark = [pytest.mark.suites, pytest.mark.timeout(300)]


def report_of(run, tmp_path, **fields):
    content = compose(
        Store(tmp_path / "data"), ReportSpec.model_validate({"runs": [run.id]} | fields)
    )
    return content, {chart.id: chart for chart in content.charts}


def test_the_reports_answers_are_the_drives_true_ones(bench, fio, tmp_path):
    service, simulator = bench(profile="client-sata")
    thinned = {
        "duration": "1100ms",
        "idle_duration": "1s",
        "heat_duration": "2s",
        "copy_size": "16MiB",
    }
    sequence = LIBRARY.load("review", {"scale": "quick", "speeds": "5 MB/s,2000 MB/s"} | thinned)
    run = ended(service, service.sequences.start(sequence), 280)
    assert (run.state, run.error) == ("finished", None)
    truth, (content, charts) = simulator.truth(), report_of(run, tmp_path)

    def true_w(segment):
        return truth.mean_w(truth.host_s(segment.start_s), truth.host_s(segment.end_s))

    def bar(name):
        return charts[name].rows[0][1]

    opening = [it for it in content.charts if it.section == "Summary"]
    assert (len(opening), content.charts[:10]) == (10, opening)
    weights = {1: 0.75, 2: 0.2, 4: 0.05}
    loads = [it for it in run.segments if it.test.sweep == "depths"]
    typical_w = sum(weights.get(it.test.io.depth, 0) * true_w(it) for it in loads) / 4
    assert bar("power-under-a-typical-load") == pytest.approx(typical_w, rel=0.005)
    assert bar("idle-in-a-laptop") == pytest.approx(45, rel=0.02)
    assert bar("idle-in-a-desktop") == pytest.approx(620, rel=0.01)
    assert bar("maximum-power") == max(
        it.power.peak_w["1s"] or 0 for it in run.segments if it.role != "preparation"
    )
    slow, fast = (row[2:4] for row in charts["power-at-fixed-speeds"].rows)
    paced = [true_w(it) for it in run.segments if it.name.endswith("at 5 MB/s")]
    assert (slow, fast) == (pytest.approx(paced, rel=0.005), ["cannot reach it"] * 2)

    copy = next(it for it in run.segments if it.copy_job)
    copy_j = true_w(copy) * (length_s := copy.end_s - copy.start_s)
    assert bar("energy-for-a-copy-of-16-78-mb") == pytest.approx(copy_j, rel=0.005)
    wake_j = run.segment_named("slumber").figures["wake_energy"].value
    day_j = 0.045 * 8 * 3600 + 2000 * wake_j + (copy_j - 0.045 * length_s) * 20e9 / 2**24
    assert bar("a-laptop-s-day") == pytest.approx(day_j / 3600, rel=0.02)
    asleep = report_of(run, tmp_path, day={"length": "10h", "wakeups": 0, "copied": 0})[1]
    assert asleep["a-laptop-s-day"].rows[0][1] == pytest.approx(0.45, rel=0.02)
    crowded = report_of(run, tmp_path, day={"length": "1min", "copied": "500GB"})[1]
    assert not isinstance(crowded["a-laptop-s-day"].rows[0][1], float)
    assert "10 hours" in asleep["a-laptop-s-day"].subtitle


def test_a_copy_counts_the_work_that_follows_its_last_write(bench, rig, tmp_path):
    """This drive works on at 2 W more, for three times as long as it was written to."""
    background = {"watts": 2, "share": 3, "longest": "20s"}
    service, simulator = bench(profile=changed_profile(rig, "client-sata", background=background))
    run = ended(service, start(service, {"copy": {"size": "32MiB", "quiet": "1s"}}))
    (copy,), truth = run.segments, simulator.truth()
    end_s = truth.host_s(copy.end_s)
    assert end_s - truth.done_s[-1] == pytest.approx(copy.copy_job.after_s, abs=0.05)
    assert truth.mean_w(end_s - 0.1, end_s - 0.02) == pytest.approx(2.62, rel=0.01)
    assert truth.mean_w(end_s + 0.02, end_s + 0.5) == pytest.approx(0.62, rel=0.01)
    assert "named window" not in " ".join(report_of(run, tmp_path)[0].method)


def test_heat_is_charted_with_the_time_to_throttle(bench, rig, tmp_path):
    """The drive is slowed, so that its speed halves when it throttles however busy the host is."""
    heat = {"c_per_w": 40, "time": "8s", "throttle_c": 70}
    write = {"service": "10ms", "channel_mb_per_s": 100, "active_w": 5, "channel_w": 0}
    service, simulator = bench(profile=changed_profile(rig, "honest-nvme", heat=heat, write=write))
    run = ended(service, start(service, io_step(read="0%", duration="5s") | {"summary": "heat"}))
    (segment,), (result,), truth = run.segments, run.results, simulator.truth()
    first_slow = np.flatnonzero(np.convolve(truth.done_s - truth.arrived_s > 0.018, [1] * 5) == 5)[
        0
    ]
    found = segment.figures["throttle_time"]
    true_s = truth.arrived_s[first_slow - 4] - truth.host_s(segment.start_s)
    assert found.low - 0.1 < true_s < found.high + 0.1
    chart = report_of(run, tmp_path)[1]["heat-under-a-sustained-load"]
    assert chart.columns[1:5] == ["time (s)", "temperature (°C)", "speed (MB/s)", "power (W)"]
    assert 70 <= max(row[2] or 0 for row in chart.rows) <= result.figures["hottest_c"]
    assert chart.series[0].label.endswith(f"throttled after {found.text}")


def test_a_replay_has_one_speed_and_runs_again_from_its_archive(rig):
    lines = [f"{at * 20_000} /dev/x read {at * 65_536} 65536" for at in range(40)]
    trace = rig.write("t.iolog", "\n".join(["fio version 3 iolog", *lines]))
    run = rig.json("run", rig.write("s.yaml", {"steps": [{"replay": {"file": "t.iolog"}}]}))
    rig("report", run["id"], "-o", "out")
    for name, key in (("data-rate", "throughput"), ("data-per-watt", "throughput_per_watt")):
        (chart,) = (rig.folder / "out/charts").glob(f"*{name}.csv")
        charted = list(csv.reader(chart.read_text("utf-8-sig").splitlines()))[1][1]
        assert float(charted) == pytest.approx(run["segments"][0]["figures"][key]["value"])

    rig("export", run["id"], "-o", "run.zip", "--format", "archive")
    trace.unlink()
    rig("import", "run.zip", "--data", "other")
    again = rig.write("again.yaml", rig("show", run["id"], "--sequence", "--data", "other").stdout)
    assert rig.json("run", again, "--data", "other")["segments"][0]["io"]["ios"] == 40

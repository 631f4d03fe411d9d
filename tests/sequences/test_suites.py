"""The shipped suites, thinned further, on simulated drives whose behaviour is known."""

import json

import pytest

from drivers.sim.profile import load_profile
from rig.models.reports import ReportSpec
from rig.reports.content import compose
from rig.storage.store import Store
from tests.support.language import LIBRARY
from tests.support.runs import ended

pytestmark = [pytest.mark.suites, pytest.mark.timeout(300)]


@pytest.fixture
def run_suite(bench, fio):
    def run(name, profile, **parameters):
        service, simulator = bench(profile=profile)
        sequence = LIBRARY.load(name, {"scale": "quick"} | parameters)
        run = ended(service, service.sequences.start(sequence), 280)
        assert (run.state, run.error, run.simulated) == ("finished", None, True)
        return run, simulator.truth()

    return run


def figures(run, kind):
    return [result.figures for result in run.results if result.kind == kind]


def reported(run, tmp_path):
    charts = compose(Store(tmp_path / "data"), ReportSpec(runs=[run.id])).charts
    assert all(chart.is_simulated for chart in charts)
    return {chart.title: chart for chart in charts}


def test_enterprise_finds_the_knee_and_the_act_limit(run_suite, tmp_path):
    """The drive is slowed, so that a busy host cannot be the limit."""
    profile = load_profile("enterprise-nvme").model_dump(mode="json", exclude_none=True)
    for way in ("read", "write"):
        profile[way]["service"] = "20ms"
    profile |= {
        "channels": 4,
        "steady_state": None,
        "small_reads": {"service": "50us", "most_per_s": 200},
    }
    (path := tmp_path / "slow.yaml").write_text(json.dumps(profile))
    thinned = {
        "span": "2MiB",
        "block_sizes": "4k",
        "depths": "2,8,16",
        "mixed_depths": 8,
        "reads": "70%",
    }
    act = {
        "act_start": 0.3,
        "act_step": "50%",
        "act_lowest": 0.01,
        "act_latency_scale": 64,
        "act_duration": "2s",
    }
    run, truth = run_suite("enterprise", str(path), **thinned, **act)
    knees = figures(run, "knee")
    assert [knee["depth"] >= 8 for knee in knees] == [True] * 4
    assert 0.5 < knees[0]["best_iops"] / (4 / 0.02) < 1.15
    (score,) = figures(run, "act")
    assert (0.03 < score["score"] < 0.1, score["act_like"]) == (True, True)  # 200 a second is 0.1x
    assert score["score_per_w"] == score["score"] / score["mean_w"]
    assert sum("conditioning" in segment.name for segment in run.segments) == 4
    mixed = run.segment_named("4k random 70/30 mix QD8")
    for side in (mixed.io.read, mixed.io.write):
        assert side.latency_us.keys() >= {"mean", "p99", "p99.99", "max"}
    assert (len(figures(run, "headline")), truth.written("scheduler")[0]) == (3, "none")
    charts = reported(run, tmp_path)
    assert charts["peak 4k random read: speed"].rows[0][1] == knees[0]["iops"]
    assert charts["4k random 70/30 mix QD8: average power"].rows[0][1] == mixed.power.mean_w
    assert len(charts["4k random read by queue depth"].rows) == 3


def test_client_finds_the_cache_the_drop_the_recovery_and_the_wear(run_suite, tmp_path):
    profile = load_profile("client-nvme").model_dump(mode="json", exclude_none=True)
    profile["write"]["service"], profile["background"] = "12ms", None
    profile["cache"] |= {"size": "8MiB", "drain_mb_per_s": 0.001}
    profile |= {"steady_state": {"after": "512KiB", "speed": 0.4}, "endurance": "1GB"}
    (path := tmp_path / "slow.yaml").write_text(json.dumps(profile))
    cached, _ = run_suite("client", str(path), only="cache", span="16MiB")
    (cache,) = figures(cached, "write_cache")
    assert cache["cache_bytes"] == pytest.approx(8 * 1024**2, rel=0.25)
    assert 0.2 < cache["after_mb_per_s"] / cache["before_mb_per_s"] < 0.75
    (wear,) = figures(cached, "wear")
    assert wear["endurance_min_bytes"] < 1e9 < (wear["endurance_max_bytes"] or 2e9)
    path.write_text(json.dumps(profile | {"cache": None}))
    thinned = {
        "span": "4MiB",
        "random_span": "1MiB",
        "depths": 3,
        "block_sizes": "4k",
        "spares": "25%",
    }
    times = {
        "duration": "300ms",
        "random_duration": "300ms",
        "torture_duration": "4s",
        "consistency_duration": "3s",
    }
    run, truth = run_suite("client", str(path), **thinned, **times)
    (steady,), (recovery,) = figures(run, "consistency"), figures(run, "recovery")
    assert 0.2 < steady["steady_iops"] / steady["early_iops"] < 0.75
    assert recovery["before_mb_per_s"] < 0.7 * recovery["after_mb_per_s"]
    spared = run.segment_named("consistency, 25% spare")
    is_its = (truth.done_s > truth.host_s(spared.start_s)) & (
        truth.done_s < truth.host_s(spared.end_s)
    )
    assert 2.5 * 1024**2 < truth.column("io", "offset")[is_its].max() < 3 * 1024**2
    assert [step.name for step in run.unsupported] == ["replay"]


def test_power_caps_says_what_changed_and_whether_the_cap_held(run_suite):
    thinned = {"suite.duration": "500ms", "suite.span": "4MiB", "caps": "25W,7.5W"}
    run, _ = run_suite("power-caps", "enterprise-nvme", **thinned)
    idle, *loads = figures(run, "change")
    assert idle["mean_w_change"] == pytest.approx(0, abs=0.001)
    assert [(it["cap_w"], it["cap_held"], it["mean_w_change"] < 0) for it in loads] == [
        (7, True, True)
    ] * 4


@pytest.mark.parametrize(
    ("name", "parameters", "outcomes"),
    [
        (
            "ocp-power",
            {"peak_limit": "6W", "idle_duration": "1s", "depth": 2, "power_cap": "PS0"},
            ["fail"] + ["fail", "pass"] * 5,
        ),
        (
            "datasheet",
            {"rated_idle": "5.4W", "rated_write": "5W", "queue_depth": 2},
            ["marginal", "fail", "fail"],
        ),
    ],
)
def test_suites_with_limits(bench, name, parameters, outcomes):
    service, _ = bench(profile="enterprise-nvme")
    sequence = LIBRARY.load(
        name, {"scale": "quick", "duration": "1.2s", "span": "1MiB"} | parameters
    )
    busy_host = sequence.model_copy(
        update={"accept_warnings": ["edges", "threads_apart", "few_ios", "host_cpu"]}
    )
    run = ended(service, service.sequences.start(busy_host))
    assert [check.outcome for check in run.checks] == outcomes


def test_the_declared_power_limits_only_the_sustained_power(run_suite):
    run, _ = run_suite(
        "ocp-power",
        "enterprise-nvme",
        power_cap="8W",
        duration="1.2s",
        idle_duration="1s",
        span="4MiB",
    )
    assert [check.figure for check in run.checks] == ["mean_power"] + ["peak_1s"] * 5
    assert all(check.value <= check.max < 8.01 for check in run.checks[1:])
    assert max(it.power.peak_w["100us"] for it in run.segments) > 8


def test_ocp_power_plans_every_working_state(bench):
    service, _ = bench(profile="honest-nvme")
    plan = service.sequences.plan(LIBRARY.load("ocp-power", {}))
    for state in ("PS0", "PS1", "PS2"):
        assert sum(state in it.name for it in plan.steps) == 1 + 5


def test_margining_measures_at_each_voltage(run_suite):
    run, _ = run_suite("margining", "enterprise-nvme", duration="300ms", span="1MiB")
    volts = [it.power.rails[rail].mean_v for it in run.segments[2:] for rail in ("12V", "3V3")]
    assert volts == pytest.approx([12, 3.3, 11.4, 3.135, 12.6, 3.465], abs=0.02)
    assert len(figures(run, "change")) == 2

"""Limits, baselines and JUnit XML."""

from xml.etree import ElementTree

import pytest

import rig
from rig.models.finding import Finding
from tests.support.figures import concluded, segment
from tests.support.reviews import woken
from tests.support.runs import io_step


def limited(limits, *segments, sequence=None, **fields):
    return concluded(
        {"steps": [io_step(read="50%") | {"limits": limits}]} | (sequence or {}),
        *segments,
        **fields,
    )


@pytest.mark.parametrize(
    ("figure", "limit", "outcome"),
    [
        ("mean_power", {"max": "4W"}, "pass"),
        ("mean_power", {"max": "3999mW"}, "fail"),
        ("mean_power", {"max": "4.2W", "marginal": "5%"}, "marginal"),
        ("mean_power", {"max": "4.3W", "marginal": "5%"}, "pass"),
        ("mean_power", {"max": "3.9W", "tolerance": "5%"}, "marginal"),
        ("mean_power", {"max": "3.8W", "tolerance": "5%"}, "fail"),
        ("mean_power", {"min": "4.1W", "max": "9W"}, "fail"),
        ("mean_power", {"max": "declared"}, "unusable"),
        ("iops", {"min": "0.999 kIOPS"}, "pass"),
        ("iops", {"min": 960, "marginal": "5%"}, "marginal"),
        ("throughput", {"min": "4 MiB/s"}, "fail"),
        ("write_latency_p99", {"max": "0.71ms"}, "pass"),
        ("latency_p99", {"max": "690us"}, "fail"),
        ("iops_per_watt", {"min": "251 IOPS/W"}, "fail"),
        ("read_latency_max", {"max": "1s"}, "unusable"),
        ("peak_1s", {"max": "99W"}, "unusable"),
        ("temperature", {"max": "70 °C"}, "unusable"),
    ],
)
def test_each_outcome_at_its_edge(figure, limit, outcome):
    run = limited({figure: limit}, segment(mean_w=4, iops=1000))
    assert ([check.outcome for check in run.checks], run.verdict) == ([outcome], outcome)


def test_doubt_makes_a_limit_unusable_whichever_side_the_figure_is_on():
    for most in ("1W", "9W"):
        limits = {"mean_power": {"max": most}}
        (check,) = limited(limits, segment(findings=[Finding("gaps", "It lacks samples.")])).checks
        assert (check.outcome, check.detail) == ("unusable", "It lacks samples. [gaps]")
    assert (
        limited(limits, segment(), findings=[Finding("clock", "It slipped.")]).verdict == "unusable"
    )
    assert limited(limits, segment(mean_w=None)).verdict == "unusable"
    assert limited(limits).checks[0].detail == "It was not measured."
    assert limited(limits, segment(), state="cancelled").verdict == "unusable"
    assert limited({"peak_sample": {"max": "10W"}}, segment(), period_s=1e-3).verdict == "unusable"


def test_the_drives_own_faults_and_accepted_warnings_leave_a_limit_usable():
    limits, hot = {"mean_power": {"max": "1W"}}, segment()
    hot.add_finding("throttled", "It throttled.")
    assert limited(limits, hot).verdict == "fail"
    accepting = {"accept_warnings": ["polled"]}
    assert (
        limited(
            limits, segment(findings=[Finding("polled", "9 readings.")]), sequence=accepting
        ).verdict
        == "fail"
    )


def test_declared_is_the_power_state_in_force():
    capped = segment(cap={"state": 1, "max_w": 3.2, "held": False})
    (check,) = limited({"mean_power": {"max": "130% of declared"}}, capped).checks
    assert (check.outcome, check.max) == ("pass", pytest.approx(4.16))


def test_a_baseline_catches_what_got_worse_or_went_missing():
    steps = {"steps": [io_step(), io_step()]}
    baseline = concluded(steps, segment(4, 1000), segment(2, test={"kind": "other"}))

    def outcomes(tolerance, *segments, **fields):
        run = rig.compare(concluded(steps, *segments, **fields), baseline, tolerance)
        figure = "iops" if "iops" in tolerance else "mean_power"
        return [check.outcome for check in run.checks if check.figure == figure]

    assert outcomes("5%", segment(4.19), segment(2.11, test={"kind": "other"})) == ["pass", "fail"]
    assert outcomes({"iops": "10%"}, segment(9, 899)) == ["fail", "unusable"]
    assert outcomes({"iops": "10%"}, segment(9, 2000))[0] == "pass"
    assert outcomes("5%", segment(4), simulated=True)[0] == "unusable"
    other = {"kind": "sata", "model": "Other", "capacity_bytes": 1}
    assert outcomes("5%", segment(4), drive=other)[0] == "unusable"
    with pytest.raises(AssertionError, match=r"fail: step: mean_power: 5\.000 .*\+25\.0"):
        rig.assert_passes(concluded(steps, segment(5)), baseline)
    with pytest.raises(AssertionError, match="no limits"):
        rig.assert_passes(baseline)


def test_junit_parts_failures_from_errors_and_keeps_names_as_text():
    limits = {"mean_power": {"max": "1W"}, "iops": {"min": 1}, "peak_1s": {"max": "1W"}}
    run = limited(limits, segment(name="<b>&\x01"), simulated=True)
    (suite,) = ElementTree.fromstring(rig.junit_xml(run))
    assert suite.attrib == {"name": "run (simulated)", "tests": "4", "failures": "1", "errors": "1"}
    assert suite.find("testcase[failure]").get("name") == "<b>&?: mean_power"
    assert suite.find("testcase[error]").get("name").endswith("peak_1s")


@pytest.mark.parametrize(
    ("measured_s", "most", "given_s", "outcome"),
    [
        (-0.005, "10ms", None, "unusable"),
        (-0.0008, "0.5ms", 0, "marginal"),
        (-0.0008, "1.1ms", 0, "pass"),
        (0.008, "8.5ms", 0.008, "marginal"),
        (0.008, "6ms", 0.008, "fail"),
    ],
)
def test_a_wake_latency_is_never_negative_and_is_judged_with_its_uncertainty(
    measured_s, most, given_s, outcome
):
    step = {"idle": {"duration": "1s", "wakes": 9, "condition": "slumber"}}
    run = concluded(
        {"steps": [step | {"limits": {"wake_latency": {"max": most}}}]},
        woken(measured_s, uncertainty_s=0.001, count=9),
    )
    assert run.model_dump()["segments"][0]["idle"]["wake"]["latency_s"] == given_s
    assert run.verdict == outcome

"""The gate's verdicts, on runs made from plain numbers."""

import random
from xml.etree import ElementTree

import pytest

import rig
from rig.figures.scatter import student_t
from rig.models.drive import DriveIdentity
from rig.models.finding import Finding
from rig.models.run import RailFigures, Run
from rig.models.test_id import TestId
from tests.support import reviews
from tests.support.figures import concluded, rated, segment
from tests.support.reviews import READ, charts_of
from tests.support.runs import io_step


def load(watts=4.0, iops=1000, name="reads", scatter_w=0.001, step=0, **written):
    made = rated(reviews.load(iops, watts, speeds=[iops] * 8, **written), "A", 0, 0.02, scatter_w)
    made.name, made.step = name, step
    return made


def idle(watts=0.03, wakeups=20, floor_w=0.005):
    made = rated(reviews.idle("slumber", watts), gain=0.02, scatter_w=1e-5)
    made.name, made.end_s, made.step = "idle", 60, 1
    made.idle.wakeups_per_min, made.idle.wakeups_scatter_per_min = wakeups, 0.5
    made.idle.floor_w = floor_w
    return made


def at_margin(percent, watts, made=None):
    made, volts = made or load(watts), 5 * (1 + percent / 100)
    made.name, made.point = f"{made.name}, margin {percent}%", {"margin": f"{percent}%"}
    made.power.rails, made.power.errors = {"5V": RailFigures(mean_v=volts)}, None
    made.settings = {"supply_5V": f"{volts:g} V"}
    return made


def window(watts, seconds, **meta):
    made = segment(watts, name="copy", kind="window", test=TestId.of_window("copy"), meta=meta)
    made.io = made.efficiency = None
    made.end_s = made.power.end_s = seconds
    made.power.energy_j = watts * seconds
    return rated(made, gain=0.02)


def run_of(*segments, firmware="1.0", **fields):
    drive = DriveIdentity(kind="nvme", model="A1", firmware=firmware, capacity_bytes=1)
    base = {"name": "run", "kind": "sequence", "state": "finished", "drive": drive}
    return Run(**base | fields, segments=list(segments))


def recording_of(*windows):
    return run_of(*windows, kind="recording")


def outcomes(run, baseline, *more, **options):
    checks = rig.compare(run, baseline, *more, **options).checks
    return {(it.name, it.figure): it.outcome for it in checks}


def failing(run, baseline, *more):
    return {key for key, outcome in outcomes(run, baseline, *more).items() if outcome == "fail"}


def five_runs():
    return [run_of(load(4 + it / 500), idle()) for it in (-2, -1, 0, 1, 2)]


@pytest.mark.parametrize(
    ("freedom", "tail", "in_tables"),
    [
        (1, 0.025, 12.706),
        (4, 0.025, 2.776),
        (4, 0.001, 7.173),
        (8, 0.005, 3.355),
        (120, 0.025, 1.98),
    ],
)
def test_students_t_is_that_of_the_tables(freedom, tail, in_tables):
    assert student_t(freedom, tail) == pytest.approx(in_tables, abs=0.001)


def test_tests_are_paired_by_their_supply_and_not_by_order():
    baseline = run_of(*(at_margin(it, 4 + it / 10) for it in (0, -5, 5, -10)))
    run = rig.compare(run_of(at_margin(-10, 3), at_margin(10, 4)), baseline)
    found = {it.name: it.outcome for it in run.checks if it.figure == "mean_power"}
    assert found == {f"reads, margin {it}%": "unusable" for it in (0, -5, 5)} | {
        "reads, margin -10%": "pass"
    }
    assert "lacks reads, margin 10%" in run.gate.summary
    assert {it.segment for it in rig.diff(baseline, run).rows} == {"reads, margin -10%"}


def test_a_report_pairs_any_kind_of_test_by_its_supply(store):
    def start(percent, watts):
        made = at_margin(percent, watts, segment(watts, test={"kind": "up", "title": "up"}))
        made.io = made.efficiency = None
        return made

    runs = [
        reviews.measured(store, "A", start(0, 1), start(-10, 2)),
        reviews.measured(store, "B", start(-10, 3), start(10, 4)),
    ]
    charts = [it for it in charts_of(store, *runs).values() if it.title.endswith("average power")]
    assert {it.test: sorted(row[1] for row in it.rows) for it in charts} == {
        "up": [1],
        "up, supply -10%": [2, 3],
        "up, supply +10%": [4],
    }


def test_steps_that_differ_only_in_a_setting_or_in_metadata_are_not_mixed_up():
    short, long = (lambda watts, span=span: load(watts, span=span) for span in ("1MiB", "1GiB"))
    assert rig.compare(run_of(long(5), short(3)), run_of(short(3), long(5))).verdict == "pass"
    baseline = recording_of(window(1, 1, size="1G", build="a"), window(2, 1, size="2G", build="a"))
    run = recording_of(window(2, 1, size="2G", build="b"), window(1, 1, size="4G", build="b"))
    found = outcomes(run, baseline)
    assert [found[f"copy, size {it}", "mean_power"] for it in ("1G", "2G")] == ["unusable", "pass"]


def test_less_work_fails_and_more_power_for_as_much_more_work_does_not():
    baseline = run_of(load(4, 1203))
    slower = rig.compare(run_of(load(2.6, 535)), baseline)
    assert slower.verdict == "fail"
    assert "- Reads: the speed fell from 1,203 to 535 IOPS, and power fell" in slower.gate.summary
    assert rig.compare(run_of(load(4.4, 1400)), baseline).verdict == "marginal"
    assert rig.compare(run_of(load(4.4, 1250)), baseline).verdict == "fail"
    assert rig.compare(run_of(load(4.4, 1400)), baseline, "mean_power=5%").verdict == "fail"


def test_a_job_that_draws_less_because_it_is_slower_fails_on_its_energy():
    baseline = recording_of(window(4, 10))
    assert failing(recording_of(window(3, 20)), baseline) == {("copy", "energy")}
    assert failing(recording_of(window(4, 12)), baseline) == set()


def test_a_range_saved_on_a_sequence_is_no_test_of_its_baseline():
    found = outcomes(run_of(load()), run_of(load(), window(4, 10)))
    assert found == {("reads", "mean_power"): "pass", ("reads", "iops"): "pass"}


def test_other_conditions_never_pass_unless_they_are_accepted():
    baseline, other = run_of(load()), load()
    other.io.engine.name = "builtin"
    (check, _) = rig.compare(run_of(other), baseline).checks
    assert (check.outcome, "engine builtin" in check.detail) == ("unusable", True)
    accepted = rig.compare(run_of(other), baseline, accept=["other_conditions"])
    assert (accepted.verdict, "engine builtin" in accepted.gate.summary) == ("pass", True)

    low, found_low = at_margin(-10, 4), at_margin(-10, 4)
    found_low.settings = {}
    for made, words in ((low, "supply -10%, not nominal"), (found_low, "4.50 V, not 5.00 V")):
        run = rig.compare(run_of(made), run_of(at_margin(0, 4)))
        assert (run.verdict, words in run.gate.summary) == ("unusable", True)
    longer = rig.compare(run_of(load(duration="2min")), baseline)
    assert (longer.verdict, "duration 120 s, not 60 s" in longer.gate.summary) == ("pass", True)


def test_a_baseline_that_cannot_be_trusted_is_refused():
    doubtful = idle()
    doubtful.findings = [Finding("unsettled", "It had not settled.")]
    (behind := load()).add_finding("rate_short", "It fell behind.")
    for baseline, why in [
        ([run_of(load()), run_of(behind)], "others kept up"),
        (run_of(doubtful), r"idle: It had not settled. \[unsettled\]"),
        (run_of(idle(), state="cancelled"), "its state is cancelled"),
        ([run_of(idle(), load()), run_of(idle())], "it lacks reads"),
        ([run_of(idle()), run_of(idle(), firmware="2.0")], "firmware is 2.0"),
        ([run_of(idle(), meta={"build": it}) for it in ("1.9", "1.10")], "build is 1.10, not 1.9"),
        ([run_of(idle()), run_of(idle(), simulated=True)], "simulated"),
        ([once := run_of(idle()), once], "named twice"),
    ]:
        with pytest.raises(rig.BadInput, match=why):
            rig.compare(run_of(idle(0.09)), baseline)
    assert rig.compare(run_of(idle(0.09)), run_of(doubtful), accept="unsettled").verdict == "fail"


def test_a_range_that_was_saved_on_a_sequence_is_no_part_of_a_baseline():
    saved = load().model_copy(update={"name": "my range", "kind": "window", "step": None})
    saved.test = saved.test.model_copy(update={"kind": "window", "io": None})
    assert rig.compare(run_of(idle()), run_of(idle(), saved)).verdict == "pass"


def test_several_runs_fail_one_percent_and_one_run_five():
    run = run_of(load(4.06), idle())
    assert failing(run, five_runs()) == {("reads", "mean_power")}
    assert failing(run, five_runs()[2]) == set()
    assert failing(run_of(load(4.035), idle()), five_runs()) == set()
    noisy = [run_of(load(4 + it / 25), idle()) for it in (-2, -1, 0, 1, 2)]
    passed = rig.compare(run, noisy)
    # Four checks share 5%, and t is 3.495 for 1.25% with 4 degrees of freedom.
    expected_w = 3.495 * 0.06325 * (1 + 1 / 5) ** 0.5
    assert passed.checks[0].detectable == pytest.approx(expected_w, rel=0.01)
    assert (passed.verdict, "6.1% in power" in passed.gate.summary) == ("pass", True)


def test_a_noisy_run_cannot_hide_a_change_in_its_own_error():
    run = run_of(load(4.4, scatter_w=1), idle())
    assert outcomes(run, five_runs())["reads", "mean_power"] == "unusable"


def test_repeats_are_compared_as_groups_and_runs_count_once():
    def repeated(*watts):
        made = [load(it) for it in watts]
        for number, each in enumerate(made, 1):
            each.repetition = number
        return run_of(*made)

    assert outcomes(repeated(4.3, 3.7, 4), repeated(3.7, 4, 4.3))["reads", "mean_power"] == "pass"
    days = [repeated(*[watts] * 10) for watts in (3.9, 4, 4.1)]
    assert rig.compare(repeated(*[4.15] * 10), days).verdict == "pass"


@pytest.mark.parametrize("tests", [1, 8])
def test_chance_fails_one_gate_in_twenty_however_many_figures_it_has(tests):
    dice = random.Random(tests)

    def noisy():
        made = (load(dice.gauss(4, 0.2), dice.gauss(1000, 50), f"s{it}") for it in range(tests))
        return run_of(*made)

    pool = [noisy() for _ in range(80)]
    draws = (dice.sample(pool, 6) for _ in range(100 // tests + 25))
    verdicts = [rig.compare(run, baseline).verdict for run, *baseline in draws]
    # So few draws scatter widely. With no allowance for 16 figures, over half would fail.
    assert sum(it in ("fail", "unusable") for it in verdicts) <= 0.15 * len(verdicts)


def test_a_failure_says_what_changed():
    run = run_of(load(), idle(0.0849, 60), simulated=True, meta={"build": "1.10"})
    summary = rig.compare(run, run_of(load(), idle(), simulated=True)).gate.summary
    heading, line, *_ = summary.splitlines()
    assert "SIMULATED, firmware 1.0, build=1.10" in heading
    assert line == "- Idle +183%: wake-ups rose from 20 to 60 a minute, and the floor is the same."


@pytest.mark.parametrize(
    ("tolerance", "failures"),
    [
        (None, {("reads", "mean_power"), ("idle", "mean_power"), ("idle", "wakeups")}),
        ("50%", set()),
        (["5mW", "wakeups=off"], {("reads", "mean_power")}),
        (["idle=5 mW", "reads=11%"], {("idle", "wakeups")}),
        ({"mean_power": "20%", "Idle:wakeups": "8/min"}, set()),
        (["50%", "idle:mean_power=3mW"], {("idle", "mean_power")}),
        (["off", "floor_power=1%"], {("idle", "floor_power")}),
    ],
)
def test_tolerances_for_one_step_or_all(tolerance, failures):
    assert failing(run_of(load(4.4), idle(0.034, 27, 0.006)), five_runs(), tolerance) == failures


@pytest.mark.parametrize(
    ("tolerance", "advice"),
    [
        ("ready_time=5%", "baseline has no ready_time"),
        ("idle:iops=5%", "no iops there"),
        ("peak_10s=5%", "has no peak_10s"),
        ("iop=5%", "Did you mean 'iops'"),
        ("writes:iops=5%", "no step"),
        ("5", "no unit"),
        ("-5%", "0% or more"),
        ("iops=5mW", "I/O rate"),
        ("5ms", "No gated figure has that unit"),
        (["iops=5%", "iops=6%"], "for one thing"),
        ("off", "no figure to compare"),
    ],
)
def test_a_tolerance_that_would_check_nothing_is_refused(tolerance, advice):
    with pytest.raises(rig.BadInput, match=advice):
        rig.compare(five_runs()[0], five_runs(), tolerance)


def test_a_new_gate_replaces_the_last_and_keeps_the_limits():
    limited = concluded({"steps": [io_step() | {"limits": {"iops": {"min": 1}}}]}, load(4.4))
    baseline = concluded({"steps": [io_step()]}, load())
    failed = rig.compare(limited, baseline)
    assert len(list(ElementTree.fromstring(rig.junit_xml(failed)).iter("failure"))) == 1
    again = rig.compare(failed, baseline, "20%")
    assert (again.verdict, [it.baseline for it in again.checks]) == ("pass", [None, 4, 1000])


def test_repeats_give_the_worst_and_the_spread_of_each_figure():
    made = [load(watts, iops, step=None) for watts, iops in ((4, 900), (5, 1000), (6, 1100))]
    (spread,) = concluded({"steps": [io_step() | {"repeat": 3}]}, *made).results
    keys = "iops_worst", "iops_deviation", "mean_power_worst", "energy_min", "iops_per_watt_worst"
    assert [spread.figures[it] for it in keys] == pytest.approx([900, 100, 6, 4, 1.1 / 6])
    assert ["iops", "10.0%"] in [[row[0], row[3]] for row in spread.table]


def test_a_repeat_is_found_by_its_printed_name():
    run = run_of(
        *(segment(name="power-up", repetition=it) for it in (1, 2)), window(1, 1), window(2, 1)
    )
    assert [run.segment_named(it) for it in ("power-up #2", "copy #1")] == run.segments[1:3]
    with pytest.raises(rig.BadInput, match="'power-up #1' or 'power-up #2'"):
        run.segment_named("power-up")


def test_a_report_tells_builds_apart(store):
    builds = {"1.1": 4, "1.10": 5}
    runs = [
        reviews.measured(store, "A", reviews.load(1000, watts), meta={"build": build})
        for build, watts in builds.items()
    ]
    assert len(charts_of(store, *runs)[f"{READ}-average-power"].rows) == 1
    rows = charts_of(store, *runs, by="build")[f"{READ}-average-power"].rows
    assert {row[0]: row[1] for row in rows} == {f"A (build {k})": it for k, it in builds.items()}
    with pytest.raises(rig.BadInput, match="Did you mean 'build'"):
        charts_of(store, *runs, by="biuld")

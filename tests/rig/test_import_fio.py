"""Past fio runs and new windows, laid over stored traces."""

import json
import subprocess
import time
from datetime import UTC, datetime

import pytest

from rig.errors import BadInput, Refused
from rig.importers.options import ImportOptions
from rig.importers.reanalysis import analyse_again
from tests.support.past_runs import UNIX_START_S, fio_result, ramp


@pytest.mark.parametrize(
    ("options", "uncertainty_s"),
    [
        ({"offset": "3"}, 0.512),
        ({"offset": "3.000s"}, 0.0125),
        ({"offset": "3", "uncertainty": "5ms"}, 0.017),
        ({"start": "2023-11-14T23:13:20+01:00"}, 1.112),
        ({"start": f"{UNIX_START_S}.000"}, 0.113),
    ],
)
def test_a_join_is_as_uncertain_as_what_placed_it(load, options, uncertainty_s):
    job = load(ramp(8), fio=fio_result(), **options).segments[1]
    assert (job.name, job.kind, job.start_s, job.end_s) == ("reads", "workload", 3, 5)
    assert (job.power.mean_w, job.io.iops, job.io.mb_per_s) == pytest.approx((3.995, 1000, 4.096))
    assert job.efficiency.kiops_per_w == pytest.approx(1 / 3.995)
    assert job.io.latency_us == {"mean": 900, "p99": 2000, "max": 4000}
    assert job.sync.uncertainty_s == pytest.approx(uncertainty_s)
    assert any("uncertain" in it for it in job.warnings) == (uncertainty_s > 0.02)


@pytest.mark.parametrize(
    ("fio", "options", "expected"),
    [
        (fio_result(), {}, "does not say when it began"),
        (fio_result(), {"start": "2023-11-14T22:13:20"}, "with its zone"),
        (fio_result(), {"start": "2023-11-14T22:13:20+01:00"}, "falls at 3,603.000"),
        (fio_result(), {"offset": "7.00"}, "covers 0 to 8.000 s"),
        (fio_result(error=5), {"offset": "3"}, "failed with error 5"),
        (fio_result()[:-9], {"offset": "3"}, "no whole fio result"),
        (fio_result(read={"io_bytes": 1}), {"offset": "3"}, "not as fio writes it"),
        (None, {"offset": "3"}, "--fio"),
    ],
    ids=range(8),
)
def test_a_join_that_makes_no_sense_is_refused(load, store, fio, options, expected):
    with pytest.raises(BadInput, match=expected):
        load(ramp(8), fio=fio, **options)
    assert store.catalog.newest(1, 0) == []


def test_real_results_of_every_version(load, samples):
    """Speeds are held against fio's `bw`, which we do not read."""
    paths = sorted((samples / "storage").glob("fio-*.json"))
    assert len(paths) >= 6
    for path in paths:
        segments = load(ramp(3000, 0.5), fio=path, offset="10").segments[1:]
        jobs = json.loads("{" + path.read_text().partition("{")[2])["jobs"]
        assert segments[0].start_s == 10
        assert len(segments) == len({job["groupid"] for job in jobs})
        for group, segment in enumerate(segments):
            sides = [it[way] for it in jobs for way in ("read", "write") if it["groupid"] == group]
            kib_per_s = sum(side["bw"] for side in sides)
            assert segment.io.mb_per_s == pytest.approx(kib_per_s * 1024 / 1e6, rel=2e-3)
            assert segment.io.iops == pytest.approx(sum(it["iops"] for it in sides), rel=2e-3)
            assert 10 < segment.io.latency_us["mean"] < 1e6


def test_real_output_with_more_than_one_result_in_it(load, samples):
    def join(name):
        return load(ramp(100), fio=samples / "storage" / name, offset="1").segments[1]

    assert any("signal" in it for it in join("own-fio-3.33-sigint.txt").warnings)
    text = (samples / "storage" / "own-fio-3.33-status-interval.txt").read_text()
    last = json.loads(text[text.rindex("\n{\n") :])["jobs"][0]
    iops = last["read"]["iops"] + last["write"]["iops"]
    assert join("own-fio-3.33-status-interval.txt").io.iops == pytest.approx(iops)
    with pytest.raises(BadInput, match="error 42"):
        join("fio-3.13-leading-error.txt")


@pytest.mark.parametrize("engine", ["fio", "new_fio"])
def test_the_stated_uncertainty_covers_where_fio_really_ran(load, request, tmp_path, engine):
    """fio's log of each I/O, on the wall clock, is the truth."""
    program = request.getfixturevalue(engine)._program
    (tmp_path / "job.fio").write_text(
        "[global]\nioengine=null\nsize=1g\nthinktime=1ms\ntime_based\nruntime=600ms\n"
        "log_unix_epoch=1\n[first]\nwrite_lat_log=first\n"
        "[second]\nstonewall\nwrite_lat_log=second\n"
    )
    start = datetime.fromtimestamp(start_s := int(time.time()), UTC).isoformat()
    output = subprocess.check_output([program, "--output-format=json", "job.fio"], cwd=tmp_path)
    run = load(ramp(30), fio=output, start=start, uncertainty="50ms")
    assert [it.name for it in run.segments] == ["all", "first", "second"]
    for segment in run.segments[1:]:
        (log,) = tmp_path.glob(f"{segment.name}_lat.*.log")
        times_s = [int(it.partition(",")[0]) / 1e3 - start_s for it in log.read_text().splitlines()]
        edges_s = pytest.approx((times_s[0], times_s[-1]), abs=segment.sync.uncertainty_s)
        assert (segment.start_s, segment.end_s) == edges_s


def test_a_stored_run_takes_new_windows_and_keeps_the_old(load, store):
    run = load(ramp(8), "a=1:2")
    again = analyse_again(store, run.id[:8], ImportOptions.parse(["a=2:3", "b=4:6"]), None)
    assert [(it.name, round(it.power.mean_w, 3), it.superseded) for it in again.segments] == [
        ("all", 3.995, False),
        ("a", 1.495, True),
        ("a", 2.495, False),
        ("b", 4.995, False),
    ]
    with pytest.raises(BadInput, match="--window c: "):
        analyse_again(store, run.id, ImportOptions.parse(["b=0:1", "c=9:10"]), None)
    assert store.catalog.get(run.id) == again


def test_a_new_window_never_replaces_what_a_run_came_with(load, store):
    run = load("Time (s),Power (W),Annotation\n0,1,load\n1,2,\n")
    with pytest.raises(Refused, match="its own segment"):
        analyse_again(store, run.id, ImportOptions.parse(["load=0:1"]), None)


def test_a_run_through_the_page_cache_has_no_work_per_watt(load):
    cached = fio_result().replace('"direct": "1"', '"direct": "0"')
    job = load(ramp(8), fio=cached, offset="3").segments[1]
    assert (job.io.iops, job.io.cached, job.efficiency) == (pytest.approx(1000), True, None)

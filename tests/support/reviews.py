"""Stored runs of several drives, made from plain numbers."""

import math

from rig.analysis.step_results import consistency, knee
from rig.models.actions import Idle, Workload
from rig.models.drive import DriveIdentity
from rig.models.finding import Finding
from rig.models.idle import IdleFigures, WakeFigures
from rig.models.reports import ReportSpec
from rig.models.run import Capture, MeterIdentity, Run, Source
from rig.reports.content import compose
from tests.support.figures import segment

READ = "4k-random-read-qd1"  # how the charts of the default load begin


def spec_of(*runs, **fields):
    return ReportSpec.model_validate({"runs": [run.id for run in runs]} | fields)


def charts_of(store, *runs, **fields):
    return {chart.id: chart for chart in compose(store, spec_of(*runs, **fields)).charts}


def load(iops, mean_w, sweep=None, cap=None, speeds=None, warnings=(), tag=None, **written):
    """By default 4k random reads at QD1."""
    base = {"pattern": "random", "block_size": "4k", "read": "100%", "duration": "60s"}
    workload = Workload.model_validate(base | written)
    made = segment(
        mean_w,
        iops,
        speeds,
        [mean_w] * len(speeds or []),
        name=workload.title,
        test=workload.test_id.changed(tag=tag, sweep=sweep),
        role="sweep" if sweep else "test",
        parameters=workload.model_dump(by_alias=False),
        cap=cap and {"state": cap[0], "max_w": cap[1], "held": True},
        findings=[Finding("throttled", text) for text in warnings],
    )
    made.io.mb_per_s = made.io.iops * workload.block_bytes / 1e6
    made.io.latency_us = {"mean": 1e6 / iops, "p99.99": 3e6 / iops}
    made.efficiency.mb_per_s_per_w = made.io.mb_per_s / mean_w
    return made


def idle(condition, mean_w):
    """With no watts, it was not reached."""
    empty = ["bound_w", "bound_from", "floor_w", "wakeups_per_min", "fall_asleep_s"]
    figures = dict.fromkeys([*empty, "foreign_commands"]) | {"levels": [], "evidence": []}
    figures |= {"resolution_s": 1, "settled": True, "waited_s": 1, "references_w": {}, "text": ""}
    figures |= {"condition": condition, "label": condition or "idle", "mean_w": mean_w}
    figures = IdleFigures(**figures, verdict="reached" if mean_w else "not reached")
    fields = {"io": None, "efficiency": None, "test": Idle(condition=condition, duration=1).test_id}
    return segment(mean_w or 0.9, name=figures.label, kind="idle", idle=figures, **fields)


def woken(latency_s, uncertainty_s, count):
    asleep = idle("slumber", 0.05)
    asleep.idle.wake = WakeFigures(
        count=count,
        latency_s=latency_s,
        latency_uncertainty_s=uncertainty_s,
        awake_latency_s=0.001,
        exit_energy_j=0,
        energy_j=None,
    )
    return asleep


def measured(store, model, *segments, serial=None, meter="HD", period_s=4e-6, **fields):
    """It has no trace."""
    drive = DriveIdentity(kind="nvme", model=model, serial=serial or f"SN{model}", capacity_bytes=0)
    capture = Capture(folder="meter-0", period_s=period_s, keep="full", channels=[])
    source = Source(name="meter", meter=MeterIdentity(url="", model=meter), captures=[capture])
    base = {"name": "review", "kind": "sequence", "state": "finished", "period_s": period_s}
    run = Run(**base | fields, drive=drive, sources=[source], segments=list(segments))
    if sweep := {it.parameters["queue_depth"]: it for it in segments if it.test.sweep == "sweep"}:
        run.results.append(knee("peak", "knee", sweep))
    run.results += [consistency(it.name, it) for it in segments if it.test.tag == "consistency"]
    store.catalog.save(run)
    return run


def whole_review(store, model, speed, watts, **fields):
    """One of each kind of test."""
    wobble = [speed * (3 if at < 10 else 1 + math.sin(at) / 10) for at in range(50)]
    return measured(
        store,
        model,
        load(speed, watts),
        *(
            load(speed * min(depth, 8), watts + depth / 10, "sweep", queue_depth=depth)
            for depth in (2, 4, 8, 16)
        ),
        *(load(speed / kib, watts, "sizes", block_size=f"{kib}k") for kib in (2, 8, 32, 128)),
        *(
            load(speed * (1 + it / 100), watts, "mixed", read=f"{it}%", queue_depth=32)
            for it in (0, 30, 70, 100)
        ),
        load(speed, watts, tag="consistency", speeds=wobble, read="0%", queue_depth=64),
        idle("slumber", watts / 100),
        **fields,
    )

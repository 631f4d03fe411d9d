"""A run's segments and results as readings: one test's figures, and how they were come by."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from rig.figures.limits import scoring_trial
from rig.language.naming import DEPTH_KEYS, point_label
from rig.models.actions import Workload
from rig.models.drive import CONDITION_TITLES
from rig.models.outcomes import Result
from rig.models.rails import NOMINAL_VOLTS
from rig.models.run import Run, Segment
from rig.reports.titles import is_idle_title
from rig.units import format_bytes, format_seconds, parse_volts, rough_duration

Values = dict[str, float | None]

WHOLE_TRACE = "whole trace"

_SWEEP_TAGS = {"sweep", "sizes", "mixed"}
_NOT_TESTS = "precondition", "erase", "trim", "supply", "zero", "act"
_IN_TITLES = {
    *DEPTH_KEYS, "pattern", "block_size", "read", "rate", "condition", "spare", "compressible",
    "power_state", "power_cap",
}  # fmt: skip
_CAP_IN_NAME = re.compile(r", (PS\d+|[\d.]+ ?W cap)")
_LARGE_BLOCK_BYTES = 65_536
_SUPPLY_TOLERANCE = 0.03  # leads drop a little


@dataclass
class Reading:
    test: str
    run: Run
    values: Values
    charted: list[str]  # the metrics that get bars
    segment: Segment | None = None
    cap: str = ""
    missing: str = ""  # why it has no value
    remark: str = ""
    warnings: list[str] = field(default_factory=list)
    method: dict[str, str] = field(default_factory=dict)
    is_featured: bool = True  # else it is only a point of a curve, unless somebody asks for it
    is_headline: bool = False
    is_summary: bool = False  # drawn from a result, and no point of any curve
    sweep: str = ""
    entered_on: str | None = None

    @property
    def origin(self) -> str:
        if self.run.kind == "entered":
            return "entered"
        return "simulated" if self.run.simulated else "measured"

    @property
    def date(self) -> str:
        if self.run.kind == "entered":
            return self.entered_on or ""
        captured_at = self.run.capture.started_at if self.run.capture else None
        if self.run.kind == "import" and not captured_at:
            return ""
        return (captured_at or self.run.created_at).date().isoformat()


def run_readings(run: Run) -> list[Reading]:
    """A test may come twice, as a headline and as a point of a sweep."""
    by_id = {segment.id: segment for segment in run.current_segments}
    results = [it for it in run.results if by_id.keys() >= set(it.segments)]
    headlines = {key for it in results if it.kind == "headline" for key in it.segments}
    summed = {
        key
        for it in results
        if it.kind in ("knee", "consistency", "write_cache", "recovery")
        for key in it.segments
    }
    readings = []
    for segment in by_id.values():
        if segment.phase in (None, "steps") and not segment.test_key.startswith(_NOT_TESTS):
            reading = _of_segment(run, segment)
            reading.is_headline = segment.id in headlines
            is_aside = (
                reading.sweep or segment.id in summed or segment.test_key.endswith("#torture")
            )
            reading.is_featured = reading.is_headline or not is_aside
            readings.append(reading)
    readings = _with_repeats_merged(readings)
    for result in results:
        readings += _of_result(run, result, [by_id[key] for key in result.segments])
    for step in run.unsupported:
        if title := CONDITION_TITLES.get(step.test_key.removeprefix("idle/")):  # type: ignore[call-overload]
            lacking = Reading(title, run, {"idle_mw": None}, [], missing="unsupported")
            readings.append(replace(lacking, warnings=[step.reason], is_featured=False))
    return readings


def _of_segment(run: Run, segment: Segment) -> Reading:
    power, cap = segment.power, segment.cap
    values: Values = {"mean_w": power.mean_w, "peak_w": power.peak_w.get("sample")}
    reading = Reading(_title(segment), run, values, ["mean_w", "peak_w", "energy_j"], segment)
    values["energy_j"] = power.energy_j
    reading.cap = (
        "" if not cap else f"PS{cap.state}" + (f", {cap.max_w:g} W cap" if cap.max_w else "")
    )
    reading.warnings = list(dict.fromkeys(segment.warnings + run.doubts))
    reading.method = _method(run, segment)
    reading.sweep = tag if (tag := segment.test_key.partition("#")[2]) in _SWEEP_TAGS else ""
    if power.mean_w is None:
        reading.missing = "out of range" if power.overloaded else "no samples"
    if idle := segment.idle:
        reading.values = {"idle_mw": None if idle.mean_w is None else idle.mean_w * 1e3}
        if wake := idle.wake:
            under_s = wake.latency_under_s
            latency_s = wake.latency_s if under_s is None else None
            reading.values["wake_us"] = latency_s and latency_s * 1e6
            if under_s is not None:
                reading.warnings.append(
                    f"Its wake latency is too short to measure: under {under_s * 1e3:.2g} ms."
                )
        reading.charted = list(reading.values)
        if not power.overloaded:
            reading.missing = "not reached" if idle.mean_w is None else ""
        bound = f"± {idle.bound_w * 1e3:.2g}" if idle.bound_w else ""
        state = idle.label if idle.label != reading.test else ""
        state = f"{state} ({idle.verdict})".strip() if idle.verdict == "ambiguous" else state
        parts = [idle.text if idle.text.startswith("<") else bound, state]
        reading.remark = "" if reading.missing else ", ".join(filter(None, parts))
    elif segment.kind == "window" and is_idle_title(reading.test):
        reading.values = {"idle_mw": None if power.mean_w is None else power.mean_w * 1e3}
        reading.charted = ["idle_mw"]
        reading.warnings.append("This is a named window of a trace. The drive's state is unproved.")
    elif up := segment.power_up:
        reading.values = {"peak_w": up.inrush_w, "ready_s": up.ready_s, "energy_j": up.energy_j}
        reading.charted = list(reading.values)
    elif segment.io:
        _add_io(reading, segment)
    return reading


def _add_io(reading: Reading, segment: Segment) -> None:
    io, values, mean_w = segment.io, reading.values, segment.power.mean_w
    assert io
    values |= {"iops": io.iops, "mb_per_s": io.mb_per_s}
    values |= dict(segment.efficiency or {"kiops_per_w": None, "mb_per_s_per_w": None})
    values |= {f"latency_{name}": it for name, it in io.latency_us.items() if name != "p50"}
    is_small = io.mb_per_s * 1e6 < 0.99 * _LARGE_BLOCK_BYTES * io.iops
    by_count = is_small and segment.parameters.get("pattern") != "sequential"
    speed = (
        ["iops", "mean_w", "kiops_per_w"] if by_count else ["mb_per_s", "mean_w", "mb_per_s_per_w"]
    )
    reading.charted = [*speed, "peak_w", "latency_mean", "latency_p99.99", "energy_j"]
    if replay := segment.replay:
        values |= {"mb_per_s": replay.data_rate_mb_per_s, "latency_mean": replay.service_time_us}
        for name in ("iops", "kiops_per_w", "mb_per_s_per_w"):  # its pauses are in those
            del values[name]
        reading.charted = ["mb_per_s", "mean_w", "latency_mean", "energy_j"]
    elif "duration" in reading.method:  # in a fixed time, joules only repeat the watts
        del values["energy_j"]
        values["j_per_gb"] = None if io.cached else mean_w and mean_w / io.mb_per_s * 1e3
        reading.charted[-1] = "j_per_gb"


def _title(segment: Segment) -> str:
    key, _, tag = segment.test_key.partition("#")
    if key.startswith("workload/") and "block_bytes" in segment.parameters:
        plain: dict[str, Any] = {"power_state": None, "power_cap_w": None}
        plain |= {"duration_s": math.inf} if "/pass" in key else {}
        title = Workload.model_construct(**segment.parameters | plain).title
    elif segment.idle:
        title = CONDITION_TITLES[segment.idle.condition] if segment.idle.condition else "idle"
    else:
        return WHOLE_TRACE if key == "window/all" else _CAP_IN_NAME.sub("", segment.name)
    point = {k: it for k, it in segment.point.items() if k not in _IN_TITLES and str(it) not in tag}
    extras = [tag if tag not in _SWEEP_TAGS else "", point_label(point)]
    set_v = {rail: segment.settings.get(f"supply_{rail}") for rail in segment.power.rails}
    supply = _off_nominal({rail: parse_volts(it) for rail, it in set_v.items() if it}, 0.001)
    is_unnamed = supply.lstrip("+") not in " ".join(extras)
    return ", ".join(filter(None, [title, *extras, f"supply {supply}" * is_unnamed]))


def _off_nominal(volts: dict[str, float], tolerance: float) -> str:
    """Like `-5%`, and empty at nominal."""
    shares = (it / NOMINAL_VOLTS[rail] - 1 for rail, it in volts.items() if rail in NOMINAL_VOLTS)
    step = 1 if tolerance < 0.01 else 0
    found = (f"{round(it * 100, step):+g}%" for it in shares if abs(it) > tolerance)
    return " and ".join(dict.fromkeys(found))


def _method(run: Run, segment: Segment) -> dict[str, str]:
    """What must agree before two figures can be compared."""
    source, parameters = run.sources[0], segment.parameters
    capture = next((it for it in source.captures[::-1] if it.start_s <= segment.start_s), None)
    method = {"meter": (source.meter and source.meter.model) or "an imported file"}
    if capture:
        method["peak sampling"] = format_seconds(capture.period_s) + ", polled" * capture.polled
    is_timed = segment.kind != "window" and "/pass" not in segment.test_key and not segment.replay
    if is_timed and (seconds := parameters.get("duration_s")):
        method["duration"] = rough_duration(float(f"{seconds:.2g}"))
    elif segment.kind == "window" or (segment.io and segment.added):
        method["duration"] = rough_duration(float(f"{segment.end_s - segment.start_s:.2g}"))
    if read_v := {
        name: it.mean_v for name, it in segment.power.rails.items() if it.used and it.mean_v
    }:
        method["supply"] = _off_nominal(read_v, _SUPPLY_TOLERANCE) or "nominal"
    if segment.idle:
        method["policy"] = ", ".join(f"{k} {it}" for k, it in segment.settings.items()) or "unknown"
    if io := segment.io:
        span_bytes, threads = parameters.get("span_bytes"), parameters.get("threads")
        method["engine"] = f"{io.engine.name} with {io.engine.io_engine}"
        method["span"] = format_bytes(span_bytes) if span_bytes else "the whole target"
        method["conditioning"] = segment.drive_condition or "none"
        method["ramp"] = rough_duration(ramp_s) if (ramp_s := parameters.get("ramp_s")) else "none"
        method["host CPU"] = run.system.cpu if run.system else "unknown"
        if threads and threads * (depth := parameters["queue_depth"]) > 1:
            ways = ["threads"] * (threads > 1) + ["a queue"] * (depth > 1)
            method["depth made by"] = " and ".join(ways)
        if segment.added:
            method |= {"span": "an unknown span", "conditioning": "unknown", "ramp": "unknown"}
    return method


def _with_repeats_merged(readings: list[Reading]) -> list[Reading]:
    """Repeats give their mean. Other steps that share a title are told apart."""
    repeats: dict[object, list[Reading]] = defaultdict(list)
    for number, reading in enumerate(readings):
        assert reading.segment
        is_repeat = reading.segment.repetition is not None
        key = reading.test, reading.cap, reading.sweep, reading.segment.name
        repeats[key if is_repeat else number].append(reading)
    merged, taken = [], set()
    for same in repeats.values():
        first = same[0] if len(same) == 1 else _mean_of(same)
        assert first.segment
        name = _CAP_IN_NAME.sub("", first.segment.name)
        own = first.test if name in first.test else f"{first.test}, {name}"
        titles = (first.test, own, *(f"{own} ({n})" for n in range(2, len(readings) + 2)))
        first.test = next(it for it in titles if (it, first.cap, first.sweep) not in taken)
        taken.add((first.test, first.cap, first.sweep))
        merged.append(first)
    return merged


def _mean_of(repeats: list[Reading]) -> Reading:
    values: Values = {}
    for metric in repeats[0].values:
        each = [it for reading in repeats if (it := reading.values.get(metric)) is not None]
        rule = max if metric in ("peak_w", "latency_max") else statistics.mean
        values[metric] = rule(each) if len(each) == len(repeats) else None
    return replace(
        repeats[0],
        values=values,
        missing=next((it.missing for it in repeats if it.missing), ""),
        remark=", ".join(filter(None, [repeats[0].remark, f"{len(repeats)} repeats"])),
        warnings=list(dict.fromkeys(text for it in repeats for text in it.warnings)),
    )


def _of_result(run: Run, result: Result, segments: list[Segment]) -> Iterator[Reading]:
    figures, name = result.figures, _CAP_IN_NAME.sub("", result.name)

    def summary(segment: Segment, test: str, **values: float | None) -> Reading:
        reading = replace(_of_segment(run, segment), test=test, sweep="", is_summary=True)
        reading.warnings = list(dict.fromkeys(result.warnings + reading.warnings))
        return replace(reading, values=values, charted=list(values)) if values else reading

    if result.kind == "knee":
        point = next(it for it in segments if it.io and it.io.iops == figures["iops"])
        title = re.sub(r" QD\d+", "", _title(point))
        yield replace(summary(point, f"peak {title}"), remark=f"QD{figures['depth']:g}")
    elif result.kind == "act":
        trial = scoring_trial(segments) or segments[-1]
        reading = summary(
            trial, name, **{k: figures[k] for k in ("score", "mean_w", "score_per_w")}
        )
        reading.method["latency limits"] = f"from {trial.parameters.get('latency_scale', 1)} ms"
        reading.missing = "" if figures["score"] else "no load passed"
        yield replace(reading, remark="ACT-like" if figures["act_like"] else "")
    elif result.kind == "consistency":
        steady = {"iops": "steady_iops", "mean_w": "steady_w", "kiops_per_w": "steady_kiops_per_w"}
        title = _title(segments[0]).removesuffix(", consistency") + ", steady state"
        yield summary(segments[0], title, **{key: figures[it] for key, it in steady.items()})
    elif result.kind == "write_cache":
        size_gb = figures["cache_bytes"] and figures["cache_bytes"] / 1e9
        yield replace(
            summary(segments[0], name, cache_gb=size_gb), missing="no drop seen" * (not size_gb)
        )
        for when, words in (("before", "inside it"), ("after", "past it"))[: 1 + bool(size_gb)]:
            speed, watts = figures[f"{when}_mb_per_s"], figures[f"{when}_w"]
            yield summary(segments[0], f"{name}, {words}", mb_per_s=speed, mean_w=watts)
    elif result.kind == "recovery":
        for segment, when in zip(segments, ("fresh", "before", "after"), strict=True):
            speed, watts = figures[f"{when}_mb_per_s"], figures[f"{when}_w"]
            yield summary(segment, f"{name}, {when}", mb_per_s=speed, mean_w=watts)

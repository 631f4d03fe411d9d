"""Turning a run's segments and results into readings: one test's figures, and their method."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rig.analysis.conditions import method_of, supply_text
from rig.analysis.pairing import IN_TEST_ID, varying_meta
from rig.analysis.step_results import cache_stages, steady_intervals
from rig.figures.difference import over_repeats
from rig.figures.figure import FigureValue, Withheld
from rig.figures.limits import scoring_trial
from rig.figures.stretch import stretch_figures
from rig.figures.uncertainty import Estimate, Term
from rig.language.naming import point_label
from rig.models.finding import Finding
from rig.models.outcomes import Result, ResultKind
from rig.models.run import Run, Segment
from rig.models.test_id import IoPattern
from rig.reports.metrics import METRICS
from rig.reports.typed_titles import is_idle_title, typed_workload
from rig.units import format_quantity, parse_iops

WHOLE_TRACE = "whole trace"

_SUMMED_UP = "knee", "consistency", "write_cache", "recovery", "heat"
_UNREPORTED_ROLES = "preparation", "trial", "zero"
_LARGE_BLOCK_BYTES = 65_536
_UNPROVED = Finding(
    "report.window", "This is a named window of a trace. The drive's state is unproved."
)


@dataclass
class Reading:
    io: IoPattern | None
    words: str  # the test's title or, with `io`, the rest of it
    run: Run
    values: dict[str, FigureValue]
    charted: list[str] = field(default_factory=list)  # the figures that get bars
    segment: Segment | None = None
    cap: str = ""
    missing: str = ""  # why it has no value
    remark: str = ""
    findings: list[Finding] = field(default_factory=list)
    method: dict[str, str] = field(default_factory=dict)
    is_featured: bool = True  # else it is only a point of a curve, unless somebody asks for it
    is_headline: bool = False
    is_unsupported: bool = False
    summary_of: ResultKind | None = None  # set if it is drawn from a result, and is on no curve
    summed_test: str = ""  # the title of what that result is about
    sweep: str = ""
    repeats: int = 1
    entered_on: str | None = None
    name: str = ""  # what its step, on any of the drives, was called

    @property
    def test(self) -> str:
        return f"{self.name} ({self.settings_title})" if self.name else self.settings_title

    @property
    def settings_title(self) -> str:
        return self.io.title() + self.words if self.io else self.words

    @property
    def paced_mb_per_s(self) -> float | None:
        rate = self.segment.parameters.get("rate") if self.segment else None
        if not (rate and self.io) or self.summary_of:
            return None
        return float(f"{parse_iops(rate, self.io.block_bytes) * self.io.block_bytes / 1e6:.6g}")

    @property
    def is_too_slow(self) -> bool:
        return not self.summary_of and any(it.code == "rate_short" for it in self.findings)

    @property
    def is_window(self) -> bool:
        return self.segment is not None and self.segment.test.kind == "window"

    def number(self, key: str) -> float | None:
        return self.values[key].value if key in self.values else None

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
    summed = {key for it in results if it.kind in _SUMMED_UP for key in it.segments}
    readings, varying = [], varying_meta(run.current_segments)
    for segment in by_id.values():
        if segment.phase in (None, "steps") and segment.role not in _UNREPORTED_ROLES:
            reading = segment_reading(run, segment)
            reading.words += "".join(f", {k} {it}" for k, it in varying[segment.id].items())
            reading.is_headline = segment.id in headlines
            is_aside = segment.role in ("sweep", "support") or segment.id in summed
            reading.is_featured = reading.is_headline or not is_aside
            readings.append(reading)
    readings = _with_repeats_merged(readings)
    for result in results:
        readings += _of_result(run, result, [by_id[key] for key in result.segments])
    for step in (it for it in run.unsupported if it.test.kind == "idle"):
        lacking = Reading(None, step.test.title, run, values_from(idle_power=None))
        lacking.missing, lacking.findings = (
            "unsupported",
            [Finding("report.unsupported", step.reason)],
        )
        readings.append(replace(lacking, is_featured=False, is_unsupported=True))
    return readings


def values_from(**numbers: float | None) -> dict[str, FigureValue]:
    lacking = Withheld("The result has none.")
    return {
        key: METRICS[key].value_from(lacking if it is None else it) for key, it in numbers.items()
    }


def segment_reading(run: Run, segment: Segment) -> Reading:
    values = {key: it for key, it in segment.figures.items() if METRICS[key].shown_in != "details"}
    io, words = _title(segment)
    reading = Reading(io, words, run, values, segment=segment, method=method_of(run, segment))
    reading.findings, reading.sweep = segment.findings + run.doubts, segment.test.sweep or ""
    if reading.method.pop("policy", None) and segment.idle and not segment.idle.condition:
        reading.method["power saving"] = _power_saving(segment.settings)
    if cap := segment.cap:
        declares_watts = cap.state is not None and cap.max_w
        reading.cap = f"{cap.label}, {cap.max_w:g} W cap" if declares_watts else cap.label
    if segment.power.mean_w is None:
        reading.missing = "out of range" if segment.power.overloaded else "no samples"
    no_bars: set[str] = set()
    is_named_idle = reading.is_window and is_idle_title(reading.test)
    if segment.idle or is_named_idle:
        values["idle_power"] = values.pop("mean_power")
        no_bars = {"peak_sample", "energy"}
    if idle := segment.idle:
        if idle.verdict == "not reached":
            reading.missing = reading.missing or "not reached"
        elif idle.verdict == "ambiguous":
            reading.remark = f"{idle.label} (ambiguous)"
    elif is_named_idle:
        reading.findings.append(_UNPROVED)
    elif segment.single_ios:
        no_bars = {"mean_power", "peak_sample", "energy"}
    elif segment.copy_job or segment.power_up:
        no_bars = {"mean_power"}
        if segment.copy_job:
            reading.remark = f"in {format_quantity(segment.end_s - segment.start_s, 's', 3)}"
    elif segment.io:
        no_bars = _io_without_bars(segment, is_timed="duration" in reading.method)
    charted = (key for key, figure in METRICS.items() if figure.shown_in == "charts")
    if not reading.missing:  # else an empty bar says why
        no_bars |= {key for key, found in values.items() if found.withheld}
    reading.charted = [key for key in charted if key in values and key not in no_bars]
    return reading


def _power_saving(settings: dict[str, str]) -> str:
    is_on = {
        "on the SATA link": settings.get("link_policy", "max_performance") != "max_performance",
        "by APST": settings.get("apst_latency_us", "0") != "0",
        "in L1": settings.get("l1_aspm") == "1",
        "in L1.2": settings.get("l1_2_aspm") == "1",
    }
    if not settings.keys() & {"link_policy", "apst_latency_us", "l1_aspm"}:
        return "unknown"
    return " and ".join(words for words, is_so in is_on.items() if is_so) or "off"


def _io_without_bars(segment: Segment, is_timed: bool) -> set[str]:
    by_count, by_bytes = {"iops", "iops_per_watt"}, {"throughput", "throughput_per_watt"}
    if segment.replay:
        return by_count | {"energy_per_gb", "peak_sample", "latency_p99.99"}
    assert segment.io
    is_small = segment.io.mb_per_s * 1e6 < 0.99 * _LARGE_BLOCK_BYTES * segment.io.iops
    is_sequential = segment.test.io and segment.test.io.pattern == "sequential"
    speeds = by_bytes if is_small and not is_sequential else by_count
    # In a fixed time, joules only repeat the watts.
    return speeds | {"energy" if is_timed else "energy_per_gb"}


def _title(segment: Segment, implied_tag: str = "") -> tuple[IoPattern | None, str]:
    test = segment.test
    if segment.role == "whole":
        return None, WHOLE_TRACE
    if test.kind == "window":
        return typed_workload(test.title)
    if test.io or segment.idle:
        tag, title = test.tag or "", test.title
        point = {
            k: it for k, it in segment.point.items() if k not in IN_TEST_ID and str(it) not in tag
        }
        extras = [tag, point_label(point)]
    else:
        title, extras = test.name or test.title, [test.part or ""]
    if (supply := supply_text(segment)).lstrip("+") not in " ".join([title, *extras]):
        extras.append(f"supply {supply}")
    extras = [it for it in extras if it]
    return test.io, title if extras == [implied_tag] else ", ".join([title, *extras])


def _with_repeats_merged(readings: list[Reading]) -> list[Reading]:
    """Merges repeats into their mean, and renames other steps that share a title."""
    repeats: dict[object, list[Reading]] = defaultdict(list)
    for number, reading in enumerate(readings):
        assert reading.segment
        is_repeat = reading.segment.repetition is not None or reading.is_window
        key = reading.test, reading.cap, reading.sweep, reading.segment.name
        repeats[key if is_repeat else number].append(reading)
    merged, taken = [], set()
    for same in repeats.values():
        first = same[0] if len(same) == 1 else _mean_of(same)
        assert first.segment
        name = first.segment.test.name or ""
        own = first.words if name in first.test else f"{first.words}, {name}"
        choices = (first.words, own, *(f"{own} ({n})" for n in range(2, len(readings) + 2)))
        renamed = (replace(first, words=words) for words in choices)
        first = next(it for it in renamed if (it.test, it.cap, it.sweep) not in taken)
        taken.add((first.test, first.cap, first.sweep))
        merged.append(first)
    return merged


def _mean_of(repeats: list[Reading]) -> Reading:
    first = repeats[0]
    values = {key: _combined(key, [it.values.get(key) for it in repeats]) for key in first.values}
    return replace(
        first,
        values=values,
        missing=next((it.missing for it in repeats if it.missing), ""),
        findings=[finding for it in repeats for finding in it.findings],
        repeats=len(repeats),
    )


def _combined(key: str, each: list[FigureValue | None]) -> FigureValue:
    figure, known = METRICS[key], [it.estimate for it in each if it and it.estimate]
    if len(known) < len(each):
        return figure.value_from(Withheld("Not every repeat has it."))
    if figure.category == "peak" or key == "latency_max":
        highest = max(known, key=lambda it: it.value)
        return figure.value_from(replace(highest, repeats=tuple(known)))
    return figure.value_from(over_repeats(known))


def _of_result(run: Run, result: Result, segments: list[Segment]) -> Iterator[Reading]:
    figures = result.figures

    def summary(
        segment: Segment, title: str, values: dict[str, FigureValue] | None = None
    ) -> Reading:
        reading = replace(segment_reading(run, segment), io=None, words=title, sweep="")
        reading.summary_of, reading.findings = result.kind, result.findings + reading.findings
        if values:
            reading.values, reading.charted = values, list(values)
        return reading

    def own(segment: Segment, *keys: str) -> dict[str, FigureValue]:
        found = segment.figures
        return {key: found[key] for key in keys}

    if result.kind == "knee":
        point = next(it for it in segments if it.io and it.io.iops == figures["iops"])
        io, words = _title(point)
        assert io
        title = f"peak {io.title(depth=False)}{words}"
        yield replace(summary(point, title), remark=f"QD{figures['depth']:g}")
    elif result.kind == "act":
        trial = scoring_trial(segments) or segments[-1]
        keys = "act_score", "mean_power", "act_score_per_watt"
        values = own(trial, *keys) if figures["score"] else values_from(**dict.fromkeys(keys))
        reading = summary(trial, result.test_name or result.name, values)
        reading.method["latency limits"] = f"from {trial.parameters.get('latency_scale', 1)} ms"
        reading.missing = "" if figures["score"] else "no load passed"
        yield replace(reading, remark="ACT-like" if figures["act_like"] else "")
    elif result.kind == "consistency":
        title = Reading(*_title(segments[0], implied_tag="consistency"), run, {}).test
        values = stretch_figures(
            segments[0],
            steady_intervals(segments[0]),
            iops=figures["steady_iops"],
            mean_power=figures["steady_w"],
            iops_per_watt=figures["steady_kiops_per_w"],
        )
        yield replace(summary(segments[0], f"{title}, steady state", values), summed_test=title)
    elif result.kind == "write_cache":
        name = segments[0].test.name or segments[0].test.full_title
        size = summary(segments[0], name, {"cache_size": _cache_size(segments[0], result)})
        yield replace(size, missing="" if figures["cache_bytes"] else "no drop seen")
        where = {"before": "inside it", "after": "past it"}
        for when, values in cache_stages(segments[0], figures).items():
            yield summary(segments[0], f"{name}, {where[when]}", values)
    elif result.kind == "recovery":
        name = result.test_name or result.name
        for segment, when in zip(segments, ("fresh", "before", "after"), strict=True):
            yield summary(segment, f"{name}, {when}", own(segment, "throughput", "mean_power"))


def _cache_size(segment: Segment, result: Result) -> FigureValue:
    """The drop in speed is placed to within one interval of the series."""
    assert segment.io
    if not (size_bytes := result.figures["cache_bytes"]):
        return values_from(cache_size=None)["cache_size"]
    interval_gb = (result.figures["before_mb_per_s"] or 0) * segment.io.series.interval_s / 1e3
    size = Estimate(size_bytes / 1e9, (Term("sync", interval_gb, "limit"),))
    return METRICS["cache_size"].value_from(size)

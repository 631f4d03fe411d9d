"""Readings that answer a reader's first questions, whatever kind of drive and suite gave them."""

from collections.abc import Iterator
from dataclasses import replace

from rig.analysis import review
from rig.figures.figure import FigureValue, Withheld
from rig.figures.table import FIGURES
from rig.models.drive import CONDITION_TITLES
from rig.models.finding import Finding
from rig.models.review import Day
from rig.models.run import Run, Segment
from rig.reports.metrics import METRICS
from rig.reports.readings import Reading, segment_reading

LAPTOP_IDLE, DESKTOP_IDLE = "laptop idle", "desktop idle"
TYPICAL_LOAD, ANY_TEST, DAY = "typical load", "any test", "a laptop's day"
IDLE_TITLES: dict[review.Computer, str] = {"laptop": LAPTOP_IDLE, "desktop": DESKTOP_IDLE}
ANSWERS = LAPTOP_IDLE, DESKTOP_IDLE, TYPICAL_LOAD, ANY_TEST, DAY


def answers(run: Run, readings: list[Reading], day: Day | None) -> Iterator[Reading]:
    """`readings` are the run's own, with their repeats merged."""
    plain = [it for it in readings if it.segment and not it.summary_of]
    for cap in dict.fromkeys(it.cap for it in plain):
        own = {it.segment.id: it for it in plain if it.segment and it.cap == cap}
        segments = [it.segment for it in own.values() if it.segment]
        yield from _idles(own, segments)
        labels = {it.cap and it.cap.label for it in segments}
        every = [it for it in run.current_segments if (it.cap and it.cap.label) in labels]
        if any(it.io for it in segments) and (top := review.highest("peak_1s", every)):
            found = FIGURES["peak_1s"].of(top)
            assert found
            reading = _answer(segment_reading(run, top), ANY_TEST, max_power=found)
            yield replace(
                reading, remark=top.test.name or top.test.full_title, method=_of_meter(reading)
            )
    by_id = {it.id: it for it in run.current_segments}
    for result in (it for it in run.results if by_id.keys() >= set(it.segments)):
        if result.kind == "typical_load":
            yield typical_reading(run, [by_id[key] for key in result.segments])
    if day and any(it.kind == "day" for it in run.results) and plain:
        yield _day(run, plain[0], day)


def typical_reading(run: Run, loads: list[Segment]) -> Reading:
    reading = _answer(segment_reading(run, loads[0]), TYPICAL_LOAD, **review.typical_load(loads))
    reading.findings = [finding for it in loads for finding in it.findings] + run.doubts
    reading.method.pop("depth made by", None)
    return reading


def _idles(readings: dict[str, Reading], segments: list[Segment]) -> Iterator[Reading]:
    for computer, title in IDLE_TITLES.items():
        if not ((segment := review.idle_in(computer, segments)) and segment.idle):
            continue
        source, conditions = readings[segment.id], review.IDLE_CONDITIONS[computer]
        deeper = conditions[: conditions.index(segment.idle.condition or "active")]
        missed = [
            Finding(
                "report.not_reached", f"{CONDITION_TITLES[condition]} was tried, and not reached."
            )
            for it in segments
            if it.idle and (condition := it.idle.condition) and condition in deeper
        ]
        yield replace(
            source,
            words=title,
            summary_of="answer",
            remark="" if source.missing else segment.idle.label,
            findings=[*source.findings, *missed],
            is_featured=False,
            is_unsupported=bool(source.missing),  # so that a run on a better host counts
        )


def _day(run: Run, like: Reading, day: Day) -> Reading:
    found = review.laptop_day(run.current_segments, day)
    value = METRICS["day_energy"].value_from(found if isinstance(found, Withheld) else found.total)
    reading = _answer(like, DAY, day_energy=value)
    used = [] if isinstance(found, Withheld) else found.segments
    reading.findings = [finding for it in used for finding in it.findings] + run.doubts
    return replace(reading, method=_of_meter(reading), remark="", missing="")


def _answer(like: Reading, title: str, **values: FigureValue) -> Reading:
    return replace(
        like,
        io=None,
        words=title,
        values=values,
        charted=list(values),
        summary_of="answer",
        sweep="",
        is_featured=False,
        is_headline=False,
    )


def _of_meter(reading: Reading) -> dict[str, str]:
    return {key: it for key, it in reading.method.items() if key in ("meter", "supply")}

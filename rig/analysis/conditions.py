"""How a figure was measured: the things that must agree before two can be compared."""

from typing import NamedTuple

from rig.figures.figure import Basis, Figure
from rig.figures.table import FIGURES
from rig.models.rails import NOMINAL_VOLTS
from rig.models.run import Run, Segment, Source
from rig.units import format_bytes, format_seconds, parse_volts, rough_duration

_SUPPLY_TOLERANCE = 0.03  # leads drop a little
_SAME_VOLTAGE = 0.025  # two meters may each be off by 1%
_IN_METHOD = "duration_s", "span_bytes", "ramp_s", "engine", "threads", "queue_depth"
# A difference in any other part of the method spoils every figure.
_SPOILS = {
    **dict.fromkeys(["meter", "duration", "ramp", "host CPU"], Basis.NOTHING),
    "peak sampling": Basis.PEAKS,
}


class Difference(NamedTuple):
    aspect: str
    first: str
    second: str
    basis: Basis
    is_fixed_time: bool = False

    def spoils(self, figure: Figure) -> bool:
        return bool(figure.rests_on & self.basis) or (self.is_fixed_time and figure.key == "energy")


def differences(first: tuple[Run, Segment], second: tuple[Run, Segment]) -> list[Difference]:
    (_, ours), (_, theirs) = first, second
    was, now = (
        method_of(run, it) | {"power state": it.cap.label if it.cap else "as found"}
        for run, it in (first, second)
    )
    if supply_text(ours) != supply_text(theirs):
        was["supply"], now["supply"] = (supply_text(it) or "nominal" for it in (ours, theirs))
    else:
        was["supply"], now["supply"] = _other_voltages(ours, theirs)
    is_timed = ours.kind != "window" and not ours.is_one_job
    found = [
        Difference(
            it, was[it], now[it], _SPOILS.get(it, Basis.EVERYTHING), is_timed and it == "duration"
        )
        for it in was
        if it in now and was[it] != now[it]
    ]
    if _are_unrated_meters(ours, theirs):
        found.append(Difference("meter", "that one", "of unknown accuracy", Basis.POWER))
    return found + [
        Difference(key, str(value), str(theirs.parameters[key]), Basis.NOTHING)
        for key, value in ours.parameters.items()
        if key not in _IN_METHOD and theirs.parameters.get(key, value) != value
    ]


def _other_voltages(ours: Segment, theirs: Segment) -> tuple[str, str]:
    """Returns the first rail's two readings that differ by more than meters and leads explain."""
    for name, rail in ours.power.rails.items():
        other = theirs.power.rails.get(name)
        was_v, now_v = rail.used and rail.mean_v, other and other.mean_v
        if was_v and now_v and abs(now_v / was_v - 1) > _SAME_VOLTAGE:
            return f"{was_v:.2f} V", f"{now_v:.2f} V"
    return "", ""


def _are_unrated_meters(ours: Segment, theirs: Segment) -> bool:
    """Nothing then limits how far two meters disagree."""
    meters = {it.power.errors and it.power.errors.meter for it in (ours, theirs)}
    if len(meters) < 2 or None in meters:
        return False
    means = (FIGURES["mean_power"].of(it) for it in (ours, theirs))
    return any(it and "meter" in it.unknown for it in means)


def supply_text(segment: Segment) -> str:
    """Says how the run had set the rails, like `-5%` or `12V -5%`. At nominal it is empty."""
    offsets = {}
    for rail in (name for name, it in segment.power.rails.items() if it.used):
        offsets[rail] = set_to = segment.settings.get(f"supply_{rail}", "")
        if set_to and rail in NOMINAL_VOLTS:
            offsets[rail] = off_nominal({rail: parse_volts(set_to)}, 0.001)
    if len(set(offsets.values())) == 1:
        return next(iter(offsets.values()))
    return " and ".join(f"{rail} {offset}" for rail, offset in offsets.items() if offset)


def off_nominal(volts: dict[str, float], tolerance: float) -> str:
    """Returns how far the rails are from nominal, like `-5%`. At nominal it is empty."""
    shares = (it / NOMINAL_VOLTS[rail] - 1 for rail, it in volts.items() if rail in NOMINAL_VOLTS)
    step = 1 if tolerance < 0.01 else 0
    found = (f"{round(it * 100, step):+g}%" for it in shares if abs(it) > tolerance)
    return " and ".join(dict.fromkeys(found))


def method_of(run: Run, segment: Segment) -> dict[str, str]:
    source, parameters = next(iter(run.sources), Source(name="")), segment.parameters
    capture = next((it for it in source.captures[::-1] if it.start_s <= segment.start_s), None)
    method = {"meter": (source.meter and source.meter.model) or "an imported file"}
    if capture:
        period = format_seconds(capture.period_s)
        method["peak sampling"] = f"{period}, polled" if capture.polled else period
    seconds = parameters.get("duration_s")
    if segment.kind != "window" and seconds and "pass" not in segment.test.settings:
        method["duration"] = rough_duration(float(f"{seconds:.2g}"))
    elif not segment.is_one_job and (segment.kind == "window" or (segment.io and segment.added)):
        method["duration"] = rough_duration(float(f"{segment.end_s - segment.start_s:.2g}"))
    read_v = {name: it.mean_v for name, it in segment.power.rails.items() if it.used and it.mean_v}
    if read_v:
        method["supply"] = off_nominal(read_v, _SUPPLY_TOLERANCE) or "nominal"
    if segment.idle:
        supply = {f"supply_{rail}" for rail in segment.power.rails}
        policy = (f"{key} {it}" for key, it in segment.settings.items() if key not in supply)
        method["policy"] = ", ".join(policy) or "unknown"
    if io := segment.io:
        span_bytes, threads = parameters.get("span_bytes"), parameters.get("threads")
        method["engine"] = f"{io.engine.name} with {io.engine.io_engine}"
        whole = "the whole target" if "span_bytes" in parameters else "a span of its own"
        method["span"] = format_bytes(span_bytes) if span_bytes else whole
        method["conditioning"] = segment.drive_condition or "none"
        method["ramp"] = rough_duration(ramp_s) if (ramp_s := parameters.get("ramp_s")) else "none"
        method["host CPU"] = run.system.cpu if run.system else "unknown"
        if threads and threads * (depth := parameters.get("queue_depth", 1)) > 1:
            ways = {"threads": threads, "a queue": depth}
            method["depth made by"] = " and ".join(way for way in ways if ways[way] > 1)
        if segment.added:
            method |= {"span": "an unknown span", "conditioning": "unknown", "ramp": "unknown"}
    return method

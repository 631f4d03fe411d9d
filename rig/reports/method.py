"""How a figure was measured: the things that must agree before two can be compared."""

from rig.models.rails import NOMINAL_VOLTS
from rig.models.run import Run, Segment
from rig.units import format_bytes, format_seconds, rough_duration

_SUPPLY_TOLERANCE = 0.03  # leads drop a little


def off_nominal(volts: dict[str, float], tolerance: float) -> str:
    """Returns how far the rails are from nominal, like `-5%`. At nominal it is empty."""
    shares = (it / NOMINAL_VOLTS[rail] - 1 for rail, it in volts.items() if rail in NOMINAL_VOLTS)
    step = 1 if tolerance < 0.01 else 0
    found = (f"{round(it * 100, step):+g}%" for it in shares if abs(it) > tolerance)
    return " and ".join(dict.fromkeys(found))


def method_of(run: Run, segment: Segment) -> dict[str, str]:
    source, parameters = run.sources[0], segment.parameters
    capture = next((it for it in source.captures[::-1] if it.start_s <= segment.start_s), None)
    method = {"meter": (source.meter and source.meter.model) or "an imported file"}
    if capture:
        period = format_seconds(capture.period_s)
        method["peak sampling"] = f"{period}, polled" if capture.polled else period
    seconds = parameters.get("duration_s")
    if segment.kind != "window" and seconds and "pass" not in segment.test.settings:
        method["duration"] = rough_duration(float(f"{seconds:.2g}"))
    elif segment.kind == "window" or (segment.io and segment.added):
        method["duration"] = rough_duration(float(f"{segment.end_s - segment.start_s:.2g}"))
    read_v = {name: it.mean_v for name, it in segment.power.rails.items() if it.used and it.mean_v}
    if read_v:
        method["supply"] = off_nominal(read_v, _SUPPLY_TOLERANCE) or "nominal"
    if segment.idle:
        method["policy"] = ", ".join(f"{k} {it}" for k, it in segment.settings.items()) or "unknown"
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

"""What SMART and a power cap say about a step."""

from collections.abc import Iterator

from rig.figures.meter_error import level_as_read
from rig.models.drive import Health, PowerCap, Smart, Temperature
from rig.models.finding import Finding
from rig.models.run import PowerFigures, Segment


def health_from(readings: list[Smart], temperatures: list[Temperature]) -> Health:
    """The first reading is from before the step, and the last from after it."""
    before, after = readings[0], readings[-1]
    throttled = has_throttled(readings)
    return Health(before=before, after=after, temperatures=temperatures, throttled=throttled)


def has_throttled(readings: list[Smart]) -> bool | None:
    """Since the first reading. Returns None if the drive has no way to say."""
    first, last = readings[0].throttle_count, readings[-1].throttle_count
    if first is None or last is None:
        return None
    return last > first or any(it.hot for it in readings)


def judged_cap(cap: PowerCap, power: PowerFigures) -> PowerCap:
    """It is not known whether a cap held if the power is over it by less than the meter's error."""
    held = None
    if (highest_w := _sustained_w(power)) is not None and cap.max_w is not None:
        excess_w = highest_w - cap.max_w
        if not 0 < excess_w <= level_as_read(power, highest_w).half_width:
            held = excess_w <= 0
    return cap.model_copy(update={"held": held})


def check_health(segment: Segment) -> Iterator[Finding]:
    if (cap := segment.cap) and cap.held is False:
        bound = f"the {cap.max_w:g} W that it declares for power state {cap.state}"
        if cap.state is None:
            bound = f"its {cap.label}"
        yield Finding(
            "over_cap", f"The drive drew {_sustained_w(segment.power):.3f} W, over {bound}."
        )
    if (health := segment.health) is None:
        return
    if health.throttled:
        hottest_c = health.hottest_c or 0
        yield Finding(
            "throttled",
            f"The drive was throttling or over its warning temperature (up to {hottest_c:g} "
            "°C), which changes its speed and its power. Give it more air.",
        )
    if health.after.healthy is False:
        yield Finding("failing", "SMART says that the drive is failing. See `health`.")
    if (new := (health.after.media_errors or 0) - (health.before.media_errors or 0)) > 0:
        yield Finding("failing", f"SMART counted {new} new media errors during the step.")


def _sustained_w(power: PowerFigures) -> float | None:
    return power.peak_w["1s"] or power.mean_w

"""A review's answers, each drawn from several segments. docs/review-a-drive.md defines them."""

import functools
import operator
from collections.abc import Iterable
from typing import Literal, NamedTuple

from rig.analysis.step_results import Figures, figure_text, result
from rig.figures.figure import FigureValue, Withheld
from rig.figures.table import FIGURES
from rig.figures.uncertainty import Estimate
from rig.figures.whole_drive import DAY_ENERGY
from rig.models.drive import IdleCondition
from rig.models.outcomes import Result
from rig.models.review import Day
from rig.models.run import Segment
from rig.units import rough_duration

Computer = Literal["desktop", "laptop"]

DEPTH_WEIGHTS = {1: 0.75, 2: 0.2, 4: 0.05}
IDLE_CONDITIONS: dict[Computer, list[IdleCondition]] = {
    "desktop": ["apst", "active"],
    "laptop": ["apst-l1.2", "devsleep", "apst-l1", "slumber"],
}
"""The deepest comes first."""

_SECONDS_AN_HOUR = 3600


class DayEnergy(NamedTuple):
    parts_wh: dict[str, Estimate]
    segments: list[Segment]

    @property
    def total(self) -> Estimate:
        return _total(self.parts_wh.values())


def idle_in(computer: Computer, segments: list[Segment]) -> Segment | None:
    """Returns the deepest of the computer's idle conditions that was reached, or else tried."""
    tried = [
        it
        for condition in IDLE_CONDITIONS[computer]
        for it in segments
        if it.idle and it.idle.condition == condition
    ]
    reached = (it for it in tried if it.idle and it.idle.verdict != "not reached")
    return next(reached, next(iter(tried), None))


def weighted_loads(segments: list[Segment]) -> list[tuple[Segment, float]]:
    """Returns loads with weights that add up to 1. If none is at a low depth, all count alike."""
    loads = [(it, it.test.io.depth) for it in segments if it.io and it.test.io]
    weights = [(it, DEPTH_WEIGHTS[depth]) for it, depth in loads if depth in DEPTH_WEIGHTS]
    weights = weights or [(it, 1.0) for it, _ in loads]
    return [(it, weight / sum(each for _, each in weights)) for it, weight in weights]


def typical_load(segments: list[Segment]) -> dict[str, FigureValue]:
    found: dict[str, Estimate | Withheld] = {}
    for key in ("mean_power", "throughput"):
        each = [(_estimate(it, key), weight) for it, weight in weighted_loads(segments)]
        known = [estimate * weight for estimate, weight in each if estimate]
        is_whole = known and len(known) == len(each)
        found[key] = _total(known) if is_whole else Withheld("Not every load has it.")
    watts, speed = found.values()
    found["throughput_per_watt"] = Withheld("Not every load has it.")
    if isinstance(watts, Estimate) and isinstance(speed, Estimate) and watts.value > 0:
        found["throughput_per_watt"] = speed / watts
    return {key: FIGURES[key].value_from(it) for key, it in found.items()}


def highest(key: str, segments: Iterable[Segment]) -> Segment | None:
    """A test whose power was out of the meter's range may have been the highest, so it wins."""
    tests = [it for it in segments if it.role not in ("preparation", "zero")]
    having = [(it, found.value) for it in tests if (found := _estimate(it, key))]
    overloaded = next((it for it in tests if it.power.overloaded), None)
    return overloaded or max(having, key=lambda pair: pair[1], default=(None, 0))[0]


def laptop_day(segments: list[Segment], day: Day) -> DayEnergy | Withheld:
    asleep = idle_in("laptop", segments)
    if not (asleep and (sleep_w := _estimate(asleep, "mean_power"))):
        return Withheld("The drive reached no laptop's sleep state.")
    parts_j, used = {"sleep": sleep_w * day.length_s}, [asleep]
    busy_s = 0.0
    if day.wakeups:
        if not (wake_j := _estimate(asleep, "wake_energy")):
            return Withheld("The energy of a wake-up is not known.")
        parts_j["wakeups"] = wake_j * day.wakeups
        busy_s += (
            latency.value * day.wakeups if (latency := _estimate(asleep, "wake_latency")) else 0
        )
    if day.copied_bytes:
        copy = next((it for it in segments if it.copy_job), None)
        if not (copy and copy.copy_job and (copy_j := _estimate(copy, "energy"))):
            return Withheld("The energy of a copy is not known.")
        above_sleep_j = copy_j - sleep_w * (copy.end_s - copy.start_s)
        parts_j["work"] = above_sleep_j * (day.copied_bytes / copy.copy_job.copied_bytes)
        busy_s += (copy.end_s - copy.start_s) * day.copied_bytes / copy.copy_job.copied_bytes
        used.append(copy)
    if busy_s > day.length_s:
        needed = rough_duration(round(busy_s))
        return Withheld(f"The day is too short, as its work takes this drive {needed}.")
    return DayEnergy({name: it * (1 / _SECONDS_AN_HOUR) for name, it in parts_j.items()}, used)


def typical_result(name: str, segments: list[Segment]) -> Result:
    watts, speed, efficiency = typical_load(segments).values()
    figures: Figures = {"mean_w": watts.value, "mb_per_s": speed.value}
    figures["mb_per_s_per_w"] = efficiency.value
    text = f"{speed.text} for {watts.text}, which is {efficiency.text}"
    used = [segment for segment, _ in weighted_loads(segments)]
    return result("typical_load", name or "typical load", "run", used, figures, text)


def highest_result(segments: list[Segment]) -> Result | None:
    found = {key: it for key in ("peak_1s", "peak_sample") if (it := highest(key, segments))}
    words = {"peak_1s": "over 1 s", "peak_sample": "in one sample"}
    text = "; ".join(
        f"{figure_text(it, key)} {words[key]}, in {it.name}" for key, it in found.items()
    )
    figures: Figures = {f"{key}_w": it.figures[key].value for key, it in found.items()}
    used = list({it.id: it for it in found.values()}.values())
    return result("highest_power", "maximum power", "run", used, figures, text) if used else None


def day_result(segments: list[Segment], day: Day) -> Result:
    figures: Figures = {**day.model_dump(by_alias=False), "energy_wh": None}
    if isinstance(found := laptop_day(segments, day), Withheld):
        return result("day", "a laptop's day", "run", [], figures, f"no figure. {found.reason}")
    figures |= {f"{name}_wh": it.value for name, it in found.parts_wh.items()}
    figures["energy_wh"] = found.total.value
    parts = {"sleep": "asleep", "wakeups": "waking", "work": "copying"}
    shares = ", ".join(
        f"{it.value / found.total.value:.0%} {parts[name]}" for name, it in found.parts_wh.items()
    )
    text = f"{DAY_ENERGY.value_from(found.total).text} for {day.text} ({shares})"
    return result("day", "a laptop's day", "run", found.segments, figures, text)


def day_of(found: Result) -> Day:
    return Day.model_validate(
        {field.alias or name: found.figures[name] for name, field in Day.model_fields.items()}
    )


def heat_result(segment: Segment) -> Result:
    health, found = segment.health, segment.figures
    throttle = found.get("throttle_time")
    figures: Figures = {"throttle_s": throttle.value if throttle else None}
    figures |= {"hottest_c": health.hottest_c if health else None}
    figures |= {"throttled": health.throttled if health else None}
    text = "the drive gave no temperature"
    if health and health.hottest_c is not None:
        text = f"up to {health.hottest_c:g} °C; {throttling_text(segment)}"
    return result("heat", segment.name, segment.test_key, [segment], figures, text)


def throttling_text(segment: Segment) -> str:
    if throttle := FIGURES["throttle_time"].of(segment):
        return f"throttled after {throttle.text}"
    if segment.health is None or segment.health.throttled is None:
        return "does not report throttling"
    if segment.health.throttled:
        return "throttled"
    return f"did not throttle in {rough_duration(round(segment.end_s - segment.start_s))}"


def _estimate(segment: Segment, key: str) -> Estimate | None:
    return found.estimate if (found := FIGURES[key].of(segment)) else None


def _total(estimates: Iterable[Estimate]) -> Estimate:
    return functools.reduce(operator.add, estimates)

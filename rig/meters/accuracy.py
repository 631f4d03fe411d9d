"""All that is known of a meter's errors: its rating, its zero and its resistor calibrations."""

import datetime
import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from rig.models.accuracy import Accuracy, LoadCalibration
from rig.models.base import Model
from rig.models.bench import BenchConfig
from rig.models.finding import Finding
from rig.models.run import MeterIdentity, Run

BENCH_FILE = "bench file"
CALIBRATION_LIFE = datetime.timedelta(days=365)

_RATINGS = Path(__file__).with_name("accuracy.yaml")


class RailZero(NamedTuple):
    offset_a: float  # what it reads with no load, before calibration
    uncertainty_a: float
    noise_a: float
    origin: str  # the zero run's id, or the bench file


class MeterKnowledge(Model):
    rating: Accuracy | None = None
    rail_ratings: dict[str, Accuracy] = {}
    is_vendors: bool = True  # then the rating is of readings that have had no calibration
    zeros: dict[str, RailZero] = {}
    loads: dict[str, list[LoadCalibration]] = {}
    findings: list[Finding] = []


def vendor_rating(meter: MeterIdentity | None) -> Accuracy | None:
    identity = f"{meter.model} {meter.key}" if meter else ""
    return next((rating for pattern, rating in _ratings() if pattern.search(identity)), None)


def knowledge_of(
    meter: MeterIdentity, bench: BenchConfig, zero_runs: Iterable[Run] = ()
) -> MeterKnowledge:
    """`zero_runs` are the newest first. A meter's own zero goes before the bench file's."""
    known = MeterKnowledge(
        rating=bench.accuracy or vendor_rating(meter), is_vendors=bench.accuracy is None
    )
    for name, rail in bench.rails.items():
        if rail.accuracy:
            known.rail_ratings[name] = rail.accuracy
        if (written := rail.calibration) is None:
            continue
        if written.current_uncertainty_a is not None:
            found = written.current_uncertainty_a, written.current_noise_a or 0
            known.zeros[name] = RailZero(-written.current_offset_a, *found, BENCH_FILE)
        for load in written.loads:
            if problem := _why_unusable(load, meter):
                text = f"The {name} rail's calibration of {load.date} is not used, as {problem}."
                known.findings.append(Finding("stale_calibration", f"{text} Run `rig calibrate`."))
            else:
                known.loads.setdefault(name, []).append(load)
    for run in reversed(list(zero_runs)):
        if (theirs := run.sources[0].meter) and theirs.key == meter.key:
            known.zeros |= zeros_from(run)
    return known


def zeros_from(zero_run: Run) -> dict[str, RailZero]:
    found = zero_run.segments[0].zero or {}
    return {
        rail: RailZero(zero.offset_a, zero.uncertainty_a or 0, zero.noise_a or 0, zero_run.id)
        for rail, zero in found.items()
        if zero.offset_a is not None
    }


def _why_unusable(load: LoadCalibration, meter: MeterIdentity) -> str | None:
    if load.meter != meter.key:
        return "it is of another meter"
    age = datetime.date.today() - load.date
    return "it is over a year old" if age > CALIBRATION_LIFE else None


@functools.cache
def _ratings() -> list[tuple[re.Pattern[str], Accuracy]]:
    entries = YAML(typ="safe").load(_RATINGS)
    return [(re.compile(it.pop("identity"), re.I), Accuracy.model_validate(it)) for it in entries]

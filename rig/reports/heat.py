"""Temperature, speed and power on one time axis."""

from collections.abc import Iterator

from rig.analysis.review import throttling_text
from rig.exports.cells import Cell
from rig.models.run import Segment
from rig.reports.chart import Axis, AxisName, Chart
from rig.reports.comparisons import ChartBuilder
from rig.reports.entries import ComparedDrives
from rig.reports.readings import Reading

_FEWEST_READINGS, _MOST_ROWS = 3, 200


def heat_charts(compared: ComparedDrives) -> Iterator[Chart]:
    """Charts each test that is about heat, and then any other in which a drive throttled."""
    for is_wanted in (_is_heat_test, _has_throttled):
        for test in compared.tests:
            pairs = [pair for pair in compared.on(test) if _has_temperatures(pair[1])]
            readings = [reading for _, reading in pairs]
            is_drawn = is_wanted is _has_throttled and any(map(_is_heat_test, readings))
            if is_drawn or not any(map(is_wanted, readings)):
                continue
            builder = ChartBuilder(
                pairs, ["mean_power", "throughput"], ["throttled", "smart_stalls"]
            )
            for entry, reading in pairs:
                assert reading.segment
                series = builder.add(
                    entry, reading, [[*it, reading.origin] for it in _rows(reading.segment)]
                )
                series.label += f": {throttling_text(reading.segment)}"
            columns = ["time (s)", "temperature (°C)", "speed (MB/s)", "power (W)", "origin"]
            axes: dict[AxisName, Axis] = {
                "x": Axis(1),
                "y": Axis(2, from_zero=False),
                "y2": Axis(3),
                "y3": Axis(4),
            }
            subtitle = [
                "The drive's own temperature, its speed and its power",
                readings[0].settings_title,
            ]
            title = "heat under a sustained load" if is_wanted is _is_heat_test else f"{test}: heat"
            yield builder.chart("stack", "Heat", test, title, subtitle, columns, axes)


def _has_temperatures(reading: Reading) -> bool:
    segment = reading.segment
    if not (segment and segment.io and segment.health) or reading.summary_of:
        return False
    return len(segment.health.temperatures) >= _FEWEST_READINGS


def _is_heat_test(reading: Reading) -> bool:
    assert reading.segment
    return any(
        it.kind == "heat" and reading.segment.id in it.segments for it in reading.run.results
    )


def _has_throttled(reading: Reading) -> bool:
    return bool(reading.segment and reading.segment.health and reading.segment.health.throttled)


def _rows(segment: Segment) -> list[list[Cell]]:
    """Has a row for each stretch of I/O, and one for each reading of the temperature."""
    assert segment.io and segment.health
    io, series, rows = segment.io, segment.io.series, list[list[Cell]]()
    each = -(-len(series.read_iops) // _MOST_ROWS)
    for first in range(0, len(series.read_iops), each):
        part = series.part(slice(first, first + each))
        count, watts = len(part.read_iops), [it for it in part.mean_w if it is not None]
        mb_per_s = (sum(part.read_iops) + sum(part.write_iops)) / count * io.mb_per_s / io.iops
        mean_w = sum(watts) / len(watts) if watts else None
        rows.append([(first + count / 2) * series.interval_s, None, mb_per_s, mean_w])
    inside = (
        it for it in segment.health.temperatures if segment.start_s <= it.time_s <= segment.end_s
    )
    rows += ([it.time_s - segment.start_s, it.celsius, None, None] for it in inside)
    return sorted(rows, key=lambda row: float(row[0] or 0))

"""Power at fixed speeds."""

from collections import Counter

from rig.exports.cells import Cell
from rig.reports.chart import Axis, AxisName, Chart
from rig.reports.comparisons import ChartBuilder
from rig.reports.entries import ComparedDrives
from rig.reports.readings import Reading

_WAYS = {100: "reading", 0: "writing"}


def paced_chart(compared: ComparedDrives) -> Chart | None:
    """Draws the reads and writes of the one pattern that was tried at the most speeds."""

    def family(reading: Reading) -> str | None:
        io = reading.io
        return (
            io.title(mix=False)
            if io and reading.paced_mb_per_s and io.read_percent in _WAYS
            else None
        )

    every = [(entry, it) for entry in compared.entries for it in entry.readings.values()]
    families = Counter(filter(None, (family(reading) for _, reading in every)))
    title = max(families, key=families.__getitem__, default=None)
    pairs = [pair for pair in every if title and family(pair[1]) == title]
    speeds = sorted({it.paced_mb_per_s or 0 for _, it in pairs})
    if len(speeds) < 2:
        return None
    ways = [way for way in _WAYS if any(it.io and it.io.read_percent == way for _, it in pairs)]
    builder = ChartBuilder(pairs, ["mean_power"], left_out=["rate_short"])
    for entry in (it for it in compared.entries if any(it is own for own, _ in pairs)):
        own = {
            (it.paced_mb_per_s, it.io.read_percent): it for e, it in pairs if e is entry and it.io
        }
        first = next(iter(own.values()))
        rows: list[list[Cell]] = [
            [speed, *(_watts(own.get((speed, way))) for way in ways), first.origin]
            for speed in speeds
        ]
        short: dict[str, list[str]] = {}
        for way in ways:
            missed = [speed for speed in speeds if (it := own.get((speed, way))) and it.is_too_slow]
            if missed:
                short.setdefault(f"{missed[0]:,.4g} MB/s", []).append(_WAYS[way])
        series = builder.add(entry, first, rows)
        for speed, failing in short.items():
            series.label += f", cannot reach {speed}" + (
                "" if len(failing) == len(ways) else f" {failing[0]}"
            )
    columns = ["speed (MB/s)", *(f"power while {_WAYS[way]} (W)" for way in ways), "origin"]
    axes: dict[AxisName, Axis] = {
        "x": Axis(1, is_log=True, ticks={it: f"{it:,.4g}" for it in speeds})
    }
    names: list[AxisName] = ["y", "y2"]
    axes |= {name: Axis(2 + at) for at, name in enumerate(names[: len(ways)])}
    subtitle = ["W, lower is better", f"{title}, held to each speed"]
    return builder.chart(
        "lines", "Curves", "power at fixed speeds", "power at fixed speeds", subtitle, columns, axes
    )


def _watts(reading: Reading | None) -> Cell:
    if reading is None:
        return None
    return "cannot reach it" if reading.is_too_slow else reading.number("mean_power")

"""The test system and the method, from what was run."""

from collections.abc import Iterable, Iterator

from rig.exports.cells import Cell
from rig.models.reports import ReportSpec
from rig.models.run import Run
from rig.reports.comparisons import Table
from rig.reports.entries import ComparedDrives
from rig.reports.readings import Reading
from rig.units import format_seconds, rough_bytes


def drives_table(spec: ReportSpec, runs: dict[str, Run]) -> Table:
    rows: list[list[Cell]] = []
    for drive in spec.drives:
        found = [it for run_id in drive.runs if (it := runs[run_id].drive)]
        links = (it.link for it in found if it.link)
        rows.append(
            [
                drive.name,
                rough_bytes(drive.capacity_bytes) if drive.capacity_bytes else "",
                f"{drive.rated_power_w:g} W" if drive.rated_power_w else "",
                _listed(it.model for it in found),
                _listed(it.firmware for it in found),
                _listed(it.serial for it in found),
                _listed(f"{it.speed} x{it.width}" if it.width else it.speed for it in links),
                _listed(drive.tags),
                _listed(run_id[:8] for run_id in drive.runs),
            ]
        )
    columns = ["drive", "capacity", "rated power", "model", "firmware", "serial number", "link"]
    return _without_empty_columns(Table("Drives", [*columns, "tags", "runs"], rows, []))


def system_table(runs: dict[str, Run]) -> Table:
    """Runs on the same system share a row."""
    systems: dict[tuple[str, ...], list[str]] = {}
    for run in (it for it in runs.values() if it.capture):
        meter, system, host = run.sources[0].meter, run.system, (run.bench or {}).get("host")
        engines = (it.io.engine for it in run.segments if it.io)
        rails = (
            name for it in run.segments[:1] for name, rail in it.power.rails.items() if rail.used
        )
        facts = (
            _listed([meter.model, meter.serial]) if meter else "an imported file",
            format_seconds(run.period_s or 0),
            _listed(rails),
            f"{system.cpu}, {system.cpu_count} CPUs, {system.memory_bytes / 2**30:.0f} GiB"
            if system
            else "",
            f"{system.os}, Linux {system.kernel}" if system else "",
            str(host["url"]) if host else "",
            _listed(f"{engine.name} {engine.version} ({engine.io_engine})" for engine in engines),
            run.software.get("powerrig", ""),
        )
        name = f"{run.id[:8]} (simulated)" if run.simulated else run.id[:8]
        systems.setdefault(facts, []).append(name)
    columns = ["meter", "sampling", "rails", "computer", "system", "host", "I/O engine", "powerrig"]
    rows: list[list[Cell]] = [[*facts, _listed(names)] for facts, names in systems.items()]
    return _without_empty_columns(Table("Test system", [*columns, "runs"], rows, []))


def method_note(compared: ComparedDrives, readings: list[Reading]) -> list[str]:
    return [*_method(readings), *compared.choices]


def _method(readings: list[Reading]) -> Iterator[str]:
    def ways(aspect: str, among: list[Reading]) -> str:
        *most, last = dict.fromkeys(filter(None, (it.method.get(aspect) for it in among))) or [""]
        return _listed([_listed(most), last], " or ")

    origins = {reading.origin for reading in readings}
    segments = [it.segment for it in readings if it.segment]
    if "simulated" in origins:
        yield "Figures marked as simulated come from the simulator, and from no physical drive."
    if segments:
        yield (
            f"Power was sampled every {ways('peak sampling', readings)}. It is the sum over the "
            "drive's rails of volts times amps in each sample, or an imported file's own power "
            "column. An average covers the test's whole window, and a peak is its highest sample."
        )
    if loads := [it for it in readings if it.segment and it.segment.io]:
        worst_s = max(it.segment.sync.uncertainty_s for it in loads if it.segment)
        timed = f" Timed tests ran for {lengths}." if (lengths := ways("duration", loads)) else ""
        yield (
            f"I/O came from {ways('engine', loads)}, over {ways('span', loads)}.{timed} "
            f"Conditioning beforehand: {ways('conditioning', loads)}. Each window is the time in "
            f"which the I/O ran, without any ramp, and its edges are known to within "
            f"{format_seconds(float(f'{worst_s:.2g}'))}. Work per watt is speed over average "
            "power. MB is 10^6 bytes, and 4k is 4,096."
        )
    if any(it.summary_of == "knee" for it in readings):
        yield "A peak test is the lowest queue depth that reached 95% of the drive's best."
    if any(it.summary_of == "consistency" for it in readings):
        yield "Steady state is the last fifth of a consistency run."
    if idles := [it for it in readings if it.segment and it.segment.idle]:
        yield (
            f"Idle power was measured for {ways('duration', idles)}, once the trace had "
            "settled, with nothing sent to the drive. A state that the trace shows was not reached "
            "has no figure."
        )
    if any(it.segment and it.segment.kind == "window" for it in readings):
        yield "A named window of a trace is taken at its word: the drive's state in it is unproved."
    if any(reading.repeats > 1 for reading in readings):
        yield "A repeated test gives the mean of its repeats, and the highest of their peaks."
    if "entered" in origins:
        yield (
            "Figures marked as entered were copied from a table, and their method is not "
            "known. Where one is missing, it is worked out from the others if it can be."
        )


def _listed(items: Iterable[str | None], between: str = ", ") -> str:
    return between.join(dict.fromkeys(filter(None, items)))


def _without_empty_columns(table: Table) -> Table:
    kept = [at for at in range(len(table.columns)) if any(row[at] for row in table.rows)]
    rows = [[row[at] for at in kept] for row in table.rows]
    return Table(table.title, [table.columns[at] for at in kept], rows, table.notes)

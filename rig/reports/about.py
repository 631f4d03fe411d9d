"""The test system and the method, from what was run."""

from collections.abc import Iterable, Iterator

from rig.figures.advice import accuracy_sources
from rig.models.reports import ReportDrive, ReportSpec
from rig.models.run import Run, Segment
from rig.reports.answers import DAY, LAPTOP_IDLE
from rig.reports.comparisons import Table
from rig.reports.readings import Reading
from rig.units import format_seconds, rough_bytes


def drives_table(spec: ReportSpec, runs: dict[str, Run]) -> Table:
    return _table("Drives", [drive_facts(it, [runs[key] for key in it.runs]) for it in spec.drives])


def drive_facts(drive: ReportDrive, runs: list[Run]) -> dict[str, str]:
    found = [run.drive for run in runs if run.drive]
    links = (it.link for it in found if it.link)
    return {
        "drive": drive.name,
        "capacity": rough_bytes(drive.capacity_bytes) if drive.capacity_bytes else "",
        "rated power": f"{drive.rated_power_w:g} W" if drive.rated_power_w else "",
        "model": _listed(it.model for it in found),
        "firmware": _listed(it.firmware for it in found),
        "serial number": _listed(it.serial for it in found),
        "link": _listed(f"{it.speed} x{it.width}" if it.width else it.speed for it in links),
        "tags": _listed(drive.tags),
        "runs": _listed(run.id[:8] for run in runs),
    }


def system_table(runs: dict[str, Run]) -> Table:
    """Runs on the same system share a row."""
    systems: dict[tuple[str, ...], dict[str, str]] = {}
    for run in (it for it in runs.values() if it.capture):
        facts = system_facts(run)
        row = systems.setdefault(tuple(facts.values()), facts)
        name = f"{run.id[:8]} (simulated)" if run.simulated else run.id[:8]
        row["runs"] = _listed([row.get("runs"), name])
    return _table("Test system", list(systems.values()))


def system_facts(run: Run) -> dict[str, str]:
    meter, system, host = run.sources[0].meter, run.system, (run.bench or {}).get("host")
    engines = (it.io.engine for it in run.segments if it.io)
    rails = run.segments[0].power.rails if run.segments else {}
    computer = ""
    if system:
        computer = f"{system.cpu}, {system.cpu_count} CPUs, {system.memory_bytes / 2**30:.0f} GiB"
    return {
        "meter": _listed([meter.model, meter.serial]) if meter else "an imported file",
        "sampling": format_seconds(run.period_s or 0),
        "rails": _listed(name for name, rail in rails.items() if rail.used),
        "computer": computer,
        "system": f"{system.os}, Linux {system.kernel}" if system else "",
        "host": str(host["url"]) if host else "",
        "I/O engine": _listed(f"{it.name} {it.version} ({it.io_engine})" for it in engines),
        "powerrig": run.software.get("powerrig", ""),
    }


def method_paragraphs(readings: list[Reading]) -> Iterator[str]:
    def ways(aspect: str, among: list[Reading]) -> str:
        *most, last = dict.fromkeys(filter(None, (it.method.get(aspect) for it in among))) or [""]
        return _listed([_listed(most), last], " or ")

    origins = {reading.origin for reading in readings}
    segments = [it.segment for it in readings if it.segment]
    if "simulated" in origins:
        yield "Figures marked as simulated come from the simulator, and from no physical drive."
    systems = [system_facts(it.run) for it in readings if it.run.system and it.run.capture]
    if hosts := _listed((f"{it['computer']}, with {it['system']}" for it in systems), "; or "):
        yield f"The drives' host was {hosts}."
    if segments:
        yield (
            f"Power was read by {ways('meter', readings)}, every "
            f"{ways('peak sampling', readings)}. It is the sum over the "
            "drive's rails of volts times amps in each sample, or an imported file's own power "
            "column. An average covers the test's whole window, and a peak is its highest sample."
        )
        yield (
            "Each ± is a 95% interval. It combines the meter's accuracy, the figure's own scatter "
            "and the window's edges, as the GUM (JCGM 100) does. " + accuracy(segments)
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
    if any(it.settings_title == LAPTOP_IDLE for it in readings):
        yield (
            "Laptop idle is the deepest sleep that the drive reached: APST with L1.2 or L1 for "
            "NVMe, and DevSleep or slumber for SATA. Desktop idle keeps the link awake, and leaves "
            "an NVMe drive its APST."
        )
    if any(it.settings_title == DAY for it in readings):
        yield (
            "A laptop's day is worked out, and not measured. It is the laptop idle power for the "
            "whole time, plus the energy of each wake-up and the copy's energy for each byte."
        )
    for run in {it.run.id: it.run for it in readings if it.run.state != "finished"}.values():
        yield f"Run {run.id[:8]} did not finish, so some of its tests may be missing."
    if any(it.is_window for it in readings):
        yield "A named window of a trace is taken at its word: the drive's state in it is unproved."
    if any(reading.repeats > 1 for reading in readings):
        yield "A repeated test gives the mean of its repeats, and the highest of their peaks."
    if "entered" in origins:
        yield (
            "Figures marked as entered were copied from a table, and their method is not "
            "known. Where one is missing, it is worked out from the others if it can be."
        )


def accuracy(segments: list[Segment]) -> str:
    sources = "; ".join(accuracy_sources(segments))
    known = f"The meter's accuracy is from {sources}. " if sources else ""
    return f"{known}A ? stands for an error whose size is not known."


def _listed(items: Iterable[str | None], between: str = ", ") -> str:
    return between.join(dict.fromkeys(filter(None, items)))


def _table(title: str, rows: list[dict[str, str]]) -> Table:
    """Leaves out the columns that are empty in every row."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)] if rows else []
    return Table(title, columns, [[row[name] for name in columns] for row in rows], [])

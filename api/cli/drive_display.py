"""What the terminal shows of a drive: its features, its idle figures, its caps and its heat."""

from api.cli.terminal import label, say, table
from rig.figures.idle import level_estimate
from rig.figures.table import FIGURES
from rig.models.bench import TargetReport
from rig.models.drive import DriveIdentity
from rig.models.idle import Level
from rig.models.run import Segment
from rig.models.segment_labels import segment_labels
from rig.units import format_number

_STATE_COLUMNS = "state", "works", "max W", "active W", "idle W", "entry ms", "exit ms"


def print_idle(segments: list[Segment]) -> None:
    idles = [(segment, segment.idle) for segment in segments if segment.idle]
    if not idles:
        return
    print()
    for segment, idle in idles:
        levels = ", ".join(f"{_level(it, segment)} for {it.share:.1%}" for it in idle.levels)
        settings = ", ".join(f"{name}={value}" for name, value in segment.settings.items())
        say(f"{segment.name}: {'; '.join(filter(None, [levels, settings]))}")
        if idle.evidence:
            say(f"  {' '.join(idle.evidence)}")


def print_drive_figures(segments: list[Segment]) -> None:
    caps = [segment.cap for segment in segments if segment.cap and segment.cap.held is not None]
    for state, max_w in dict.fromkeys((cap.state, cap.max_w) for cap in caps):
        helds = [bool(cap.held) for cap in caps if (cap.state, cap.max_w) == (state, max_w)]
        whose = "The power limit" if state is None else f"Power state {state}"
        say(f"{whose}'s {max_w:g} W held in {sum(helds)} of {len(helds)} rows.")
    for segment, name in zip(segments, segment_labels(segments), strict=True):
        if start := segment.power_up:
            amps = ", ".join(f"{amps:.3f} A on {rail}" for rail, amps in start.inrush_a.items())
            say(f"{name}: an inrush of {amps}")


def print_targets(reports: list[TargetReport]) -> None:
    if not reports:
        say("The bench has no target. Add one under `targets` in its file.")
    for report in reports:
        drive = report.drive
        say(f"{report.name}: {', '.join(filter(None, _identity(drive)))}")
        label(drive.simulated)
        if sata := drive.sata:
            has = {"HIPM": sata.hipm, "DIPM": sata.dipm, "DevSleep": sata.devsleep}
            has |= {"frozen": sata.frozen, "password": sata.has_password}
            say(", ".join(f"{name}: {'yes' if is_so else 'no'}" for name, is_so in has.items()))
        if features := drive.nvme or drive.sata:
            say(f"erase methods: {', '.join(features.erase_methods) or 'none'}")
        if (smart := report.smart) and smart.healthy is not None:
            heat = "" if smart.temperature_c is None else f", {smart.temperature_c:g} °C"
            say(f"SMART: {'healthy' if smart.healthy else 'FAILING'}{heat}")
        if drive.nvme:
            rows = (
                [
                    *(str(state.number), "yes" if state.operational else "no"),
                    *map(format_number, [state.max_w, state.active_w, state.idle_w]),
                    *map(_thousandths, [state.entry_s, state.exit_s]),
                ]
                for state in drive.nvme.power_states
            )
            table(_STATE_COLUMNS, rows, text_columns=2)
            has = {
                "power limit": drive.nvme.has_power_limit,
                "own meter": bool(drive.nvme.own_meter),
            }
            say(", ".join(f"{name}: {'yes' if is_so else 'no'}" for name, is_so in has.items()))
        if not report.conditions:
            say("It has no idle conditions, which are for a whole SATA or NVMe drive.")
        for condition, reason in report.conditions.items():
            say(f"{condition}: {f'unsupported. {reason}' if reason else 'can be set'}")
        for warning in report.warnings:
            say(f"warning: {warning}")


def _identity(drive: DriveIdentity) -> list[str | None]:
    link = drive.link
    return [
        drive.model or drive.kind,
        drive.serial and f"serial {drive.serial}",
        drive.firmware and f"firmware {drive.firmware}",
        f"{drive.capacity_bytes / 1e9:.4g} GB",
        f"{drive.sector_bytes}-byte sectors" if drive.sector_bytes else None,
        link.speed + (f" x{link.width}" if link.width else "") if link else None,
        None if drive.numa_node is None else f"NUMA node {drive.numa_node}",
    ]


def _level(level: Level, segment: Segment) -> str:
    if segment.power.mean_w is None:
        return FIGURES["mean_power"].value_from(level.watts).text
    return (
        FIGURES["mean_power"].value_from(level_estimate(segment, level.watts, level.scatter_w)).text
    )


def _thousandths(value: float | None) -> str:
    return format_number(None if value is None else value * 1e3, 3)

"""What the terminal shows of each document."""

import json
import sys
import textwrap
from collections.abc import Sequence

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from rich.console import Console

from api.cli.drive_display import print_drive_figures, print_idle
from api.cli.terminal import duration, label, number, printable, say, table
from rig.models.bench import Diagnosis
from rig.models.power import PowerState
from rig.models.requests import Plan
from rig.models.run import PowerFigures, Run, RunSummary, Segment

_RUN_COLUMNS = (
    "segment", "mean\nW", "peak W\nsample", "peak W\n100 µs", "energy\nJ",
    "IOPS", "MB/s", "kIOPS\n/W", "MB/s\n/W", "sync\n± ms",
)  # fmt: skip


def print_json(content: BaseModel | Sequence[BaseModel]) -> None:
    print(json.dumps(to_jsonable_python(content), indent=2))


def print_run(run: Run) -> None:
    facts = [run.drive.model if run.drive else None]
    if run.period_s:
        facts.append(f"{run.samples:,} samples at {duration(run.period_s)}")
    engines = dict.fromkeys(
        f"{s.io.engine.name} {s.io.engine.version}" for s in run.segments if s.io
    )
    facts += [f"engine {engine}" for engine in engines]
    say(f"{run.name}: {run.state} (run {run.id})")
    say(", ".join(filter(None, facts)))
    label(run.simulated)
    if run.segments:
        table(_RUN_COLUMNS, map(_segment_row, run.segments))
        print_idle(run.segments)
        print_drive_figures(run.segments)
        _print_lines([(segment.name, segment.power) for segment in run.segments])
        _print_zero(run.segments[0])
    for step in run.unsupported:
        say(f"{step.name}: unsupported. {step.reason}")
    for entry in run.log:
        say(f"log: {entry.text}")
    for warning in run.warnings:
        say(f"warning: {warning}")
    for segment in run.segments:
        for warning in segment.warnings:
            say(f"! {segment.name}: {warning}")


def print_runs(runs: list[RunSummary]) -> None:
    rows = (
        [
            run.id[:8],
            f"{run.created_at.astimezone():%Y-%m-%d %H:%M}",
            run.name,
            run.state + (", simulated" if run.simulated else ""),
        ]
        for run in runs
    )
    table(["run", "created", "name", "state"], rows, text_columns=4)


def print_stats(power: PowerFigures) -> None:
    say(f"{power.start_s:g} s to {power.end_s:g} s: {power.samples:,} samples")
    label(power.simulated)
    rows = [["mean W", number(power.mean_w), ""], ["min W", number(power.min_w), ""]]
    for name, peak in power.peaks.items():
        at = f"{peak.start_s:.6f}" if peak else ""
        rows.append([f"peak W, {name}", number(power.peak_w[name]), at])
    table(["figure", "value", "at s"], [*rows, ["energy J", number(power.energy_j), ""]])
    _print_lines([("window", power)])
    for warning in power.warnings:
        say(f"warning: {warning}")


def print_plan(plan: Plan) -> None:
    say(f"{plan.name}: about {plan.planned_s:g} s, and {plan.disk_bytes / 1e6:,.1f} MB of trace")
    label(plan.simulated)
    rows = (
        [s.name, s.engine or "-", (s.target or "") if s.overwrites else "-", f"{s.planned_s:g}"]
        for s in plan.steps
    )
    table(["step", "engine", "overwrites", "seconds"], rows, text_columns=3)
    for step in plan.steps:
        if step.unsupported:
            say(f"{step.name}: unsupported. {step.unsupported}")
        if step.cuts_power:
            say(f"{step.name}: cycles the drive's power.")


def print_power(power: PowerState) -> None:
    state = {True: "on", False: "off", None: "in an unknown state"}[power.on]
    mode = f", in {power.mode or 'an unknown'} mode" if "mode" in power.abilities else ""
    say(f"Outputs are {state}{mode}" if power.abilities else "This meter has no outputs")
    label(power.simulated)
    for warning in power.warnings:
        say(f"warning: {warning}")
    if not power.rails:
        return
    rows = (
        [name, "yes" if r.used else "no", number(r.set_v), f"{r.min_v:g} to {r.max_v:g}"]
        for name, r in power.rails.items()
    )
    table(["rail", "used", "set V", "allowed V"], rows, text_columns=2)


def print_diagnosis(diagnosis: Diagnosis) -> None:
    label(diagnosis.simulated)
    width = max(Console().width, 80) if sys.stdout.isatty() else 10_000
    for check in diagnosis.checks:
        head = f"{'FAULT' if check.verdict == 'fault' else check.verdict:8}{check.name:9}"
        print(
            textwrap.fill(
                printable(check.detail),
                width,
                initial_indent=head,
                subsequent_indent=" " * len(head),
                break_long_words=False,
                break_on_hyphens=False,
            )
        )
    say("No fault was found." if diagnosis.ok else "Fix each fault, and run this again.")


def _print_lines(windows: list[tuple[str, PowerFigures]]) -> None:
    for name, power in windows:
        if shares := [f"{line} {it.high_share:.1%}" for line, it in power.lines.items()]:
            say(f"{name}, time high: {', '.join(shares)}")


def _print_zero(segment: Segment) -> None:
    def scaled(value: float | None, factor: float) -> str:
        return number(None if value is None else value * factor, 3)

    rows = [
        [
            name,
            *(scaled(amps, 1e6) for amps in (zero.offset_a, zero.noise_a)),
            *(scaled(watts, 1e3) for watts in (zero.offset_w, zero.noise_w)),
            f"{zero.clipped_share:.0%}",
        ]
        for name, zero in (segment.zero or {}).items()
    ]
    if rows:
        print()
        table(["rail", "offset µA", "noise µA", "offset mW", "noise mW", "clipped at 0"], rows)


def _segment_row(segment: Segment) -> list[str]:
    power, io, efficiency = segment.power, segment.io, segment.efficiency
    watts = [power.mean_w, power.peak_w["sample"], power.peak_w["100us"], power.energy_j]
    cells = list(map(number, watts))
    if (idle := segment.idle) and idle.mean_w is None:
        cells = ["-"] * len(cells)
    elif idle and idle.text.startswith("<"):
        cells[0], cells[3] = idle.text, "-"
    return [
        segment.name + (" !" if segment.warnings else ""),
        *cells,
        f"{io.iops:,.0f}" if io else "-",
        number(io.mb_per_s, 3) if io else "-",
        number(efficiency.kiops_per_w, 3) if efficiency else "-",
        number(efficiency.mb_per_s_per_w, 3) if efficiency else "-",
        f"{segment.sync.uncertainty_s * 1000:.1f}",
    ]

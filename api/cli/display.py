"""What the terminal shows of each document."""

import json
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel
from rich.console import Console

from api.cli.drive_display import print_drive_figures, print_idle
from api.cli.figure_tables import print_figures, unknown_note
from api.cli.terminal import label, say, table
from rig.figures.claim_table import CLAIM_COLUMNS, claim_notes, claim_row
from rig.figures.table import FIGURES
from rig.models.bench import Diagnosis
from rig.models.labels import DriveLabel
from rig.models.meta import meta_pairs
from rig.models.outcomes import LimitCheck
from rig.models.power import PowerState
from rig.models.requests import Plan, PlannedStep
from rig.models.run import PowerFigures, Run, RunSummary, Segment, WindowFigures
from rig.models.segment_labels import segment_labels
from rig.text import printable
from rig.units import format_number, format_quantity, format_seconds, rough_bytes, rough_duration

_MOST_ALIKE = 4
ContentT = TypeVar("ContentT", bound=BaseModel | Sequence[BaseModel])


def print_json(content: BaseModel | Sequence[BaseModel]) -> None:
    if isinstance(content, BaseModel):
        print(json.dumps(content.model_dump(mode="json"), indent=2))
    else:
        print(json.dumps([model.model_dump(mode="json") for model in content], indent=2))


def show(content: ContentT, as_json: bool, print_text: Callable[[ContentT], None]) -> None:
    if as_json:
        print_json(content)
    else:
        print_text(content)


def print_labels(drives: Sequence[DriveLabel]) -> None:
    rows = (
        [
            drive.name,
            ", ".join(drive.tags),
            " ".join(run_id[:8] for run_id in drive.runs[:4])
            + (" …" if len(drive.runs) > 4 else ""),
            rough_bytes(drive.capacity_bytes) if drive.capacity_bytes else "-",
            f"{drive.rated_power_w:g}" if drive.rated_power_w else "-",
        ]
        for drive in drives
    )
    table(["drive", "tags", "runs", "capacity", "rated W"], rows, text_columns=3)


def print_run(run: Run) -> None:
    facts = [run.drive.model if run.drive else None]
    if run.period_s:
        facts.append(f"{run.samples:,} samples at {format_seconds(run.period_s)}")
    engines = dict.fromkeys(
        f"{s.io.engine.name} {s.io.engine.version}" for s in run.segments if s.io
    )
    facts += [f"engine {engine}" for engine in engines]
    say(f"{run.name}: {run.state} (run {run.id})")
    say(", ".join(filter(None, facts)))
    say(", ".join(meta_pairs(run.meta)))
    if run.kind == "import" and run.capture:
        read = (it.name for it in run.capture.channels if it.type not in ("time", "digital"))
        say(f"Columns read: {', '.join(read)}")
    label(run.simulated)
    if segments := run.current_segments:
        print_figures(segments)
        print_idle(segments)
        print_drive_figures(segments)
        _print_lines([(segment.name, segment.power) for segment in segments])
        _print_precision(segments)
        _print_zero(segments[0])
        _print_calibration(segments[0])
    if run.entered:
        rows = (
            [it.drive, it.test, it.date or "", it.unit, f"{it.value:,.12g}"] for it in run.entered
        )
        table(["drive", "test", "date", "unit", "entered value"], rows, text_columns=4)
    for step in run.unsupported:
        say(f"{step.name}: unsupported. {step.reason}")
    for source in run.sources[:1]:
        for capture, pause_s in zip(source.captures, source.pauses_s, strict=False):
            if pause_s is not None:
                say(f"It paused at {capture.end_s:.1f} s for {rough_duration(pause_s)}.")
    for entry in run.log:
        say(f"log: {entry.text}")
    for finding in run.findings:
        say(f"warning: {finding}")
    _print_warnings(segments)
    _print_outcomes(run)


def print_runs(runs: list[RunSummary]) -> None:
    rows = (
        [
            run.id[:8],
            f"{run.created_at.astimezone():%Y-%m-%d %H:%M}",
            " ".join([run.name, *(f"#{tag}" for tag in run.tags), *meta_pairs(run.meta)]),
            ", ".join(filter(None, [run.state, run.verdict, "simulated" if run.simulated else ""])),
        ]
        for run in runs
    )
    table(["run", "created", "name", "state"], rows, text_columns=4)


def print_stats(power: WindowFigures) -> None:
    say(f"{power.start_s:g} s to {power.end_s:g} s: {power.samples:,} samples")
    label(power.simulated)
    figures = power.figures
    times = {f"peak_{name}": f"{it.start_s:.6f}" for name, it in power.peaks.items() if it}
    rows = ([FIGURES[key].title, it.text, times.get(key, "")] for key, it in figures.items())
    table(["figure", "value", "at s"], rows)
    say(unknown_note(figures.values()))
    _print_lines([("window", power)])
    for finding in power.findings:
        say(f"warning: {finding}")


def print_plan(plan: Plan) -> None:
    steps = "1 step" if len(plan.steps) == 1 else f"{len(plan.steps)} steps"
    say(f"{plan.name}: {steps}, {plan.time_text}, and {rough_bytes(plan.disk_bytes)} of trace")
    label(plan.simulated)
    rows = (
        [
            step.name + (f" ({step.phase})" if step.phase != "steps" else ""),
            step.engine or "-",
            (step.target or "") if step.overwrites else "-",
            "reused" if step.reused else "left out" if step.unsupported else _planned_time(step),
        ]
        for step in plan.steps
    )
    table(["step", "engine", "overwrites", "time"], rows, text_columns=3)
    for step in plan.steps:
        if step.unsupported:
            say(f"{step.name}: unsupported. {step.unsupported}")
    for name, count in Counter(step.name for step in plan.steps if step.cuts_power).items():
        say(f"{name}: cuts the drive's power{f' {count} times' if count > 1 else ''}.")
    for risk in plan.risks:
        say(f"RISKS: {risk}")
    for destroyed in plan.destroys or ["nothing"]:
        say(f"DESTROYS: {destroyed}")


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
        [name, "yes" if r.used else "no", format_number(r.set_v), f"{r.min_v:g} to {r.max_v:g}"]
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


def _planned_time(step: PlannedStep) -> str:
    if step.range_s:
        return " to ".join(rough_duration(round(it, 1)) for it in step.range_s)
    return rough_duration(step.planned_s) if step.planned_s else "-"


def _print_warnings(segments: list[Segment]) -> None:
    """Prints findings, and folds one that many segments share into a single line."""
    alike = defaultdict(list)
    for segment, name in zip(segments, segment_labels(segments), strict=True):
        for finding in segment.findings:
            alike[finding.code].append(f"! {name}: {finding}")
    for lines in alike.values():
        more = f"{lines[0]} ({len(lines) - 1} more segments have the like: see --json.)"
        for line in lines if len(lines) <= _MOST_ALIKE else [more]:
            say(line)


def _print_outcomes(run: Run) -> None:
    if run.results:
        print()
    shown = {warning for segment in run.segments for warning in segment.warnings}
    for result in run.results:
        own = [f". {warning}" for warning in result.warnings if warning not in shown]
        say(f"{result.name}{' !' if result.findings else ''}: {result.text}{''.join(own)}")
        if result.table:
            table(result.table[0], result.table[1:])
            print()
    _print_claims([it for it in run.checks if it.claim])
    if limits := [it for it in run.checks if not it.claim]:
        print()
        rows = ([it.outcome.upper(), it.name, it.figure, it.detail] for it in limits)
        table(["limit", "step", "figure", "found"], rows, text_columns=4)
    if run.checks:
        for line in ["", *run.gate.summary.splitlines(), ""] if run.gate else ():
            print(printable(line))
        say(f"verdict: {run.verdict}" if run.verdict else "")
    if run.kind == "sequence" and run.ended and run.state != "finished":
        bench = "" if "simulator" in (run.bench or {}) else " --bench FILE"
        say(f"To go on from the step that it lost: rig resume {run.id[:8]}{bench}")


def _print_claims(checks: list[LimitCheck]) -> None:
    if checks:
        print()
        table(CLAIM_COLUMNS, map(claim_row, checks), text_columns=len(CLAIM_COLUMNS))
        for note in claim_notes(checks):
            say(note)


def _print_lines(windows: list[tuple[str, PowerFigures]]) -> None:
    for name, power in windows:
        if shares := [f"{line} {it.high_share:.1%}" for line, it in power.lines.items()]:
            say(f"{name}, time high: {', '.join(shares)}")


def _print_precision(segments: list[Segment]) -> None:
    for segment, name in zip(segments, segment_labels(segments), strict=True):
        if (found := segment.precision) and found.reached:
            asked = format_quantity(found.asked_w, "W", 2)
            say(f"{name}: its scatter was within ±{asked} after {rough_duration(found.spent_s)}.")


def _print_zero(segment: Segment) -> None:
    def scaled(value: float | None, factor: float) -> str:
        return format_number(None if value is None else value * factor, 3)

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


def _print_calibration(segment: Segment) -> None:
    def bar(watts: float | None) -> str:
        return "not known" if watts is None else f"±{format_quantity(watts, 'W', 2)}"

    for rail, found in (segment.calibration or {}).items():
        amps = (found.entry.read_current_a, found.true_a, found.from_a, found.to_a)
        read, true, low, high = (format_quantity(it, "A") for it in amps)
        print()
        say(f"{rail}: the meter reads {read} where {true} flows.")
        say(f"  This corrects the currents from {low} to {high}, and no others.")
        if found.entry.multimeter_v:
            say("  The multimeter corrects this rail's voltage at any current.")
        if found.after_w is None:
            say("  One load shows no gain error, so bars stay unknown. Give the `accuracy`.")
            continue
        say(
            f"  At {format_quantity(found.load_w, 'W', 3)}, the meter's part of the bar goes from "
            f"{bar(found.before_w)} to {bar(found.after_w)}."
        )
        if not found.entry.multimeter_v:
            say("  A resistor cannot show the voltage's own error. A multimeter can, with --volts.")

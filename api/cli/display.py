"""What the terminal shows. Users' text goes in as `Text`, so that it is never taken for markup."""

import json
import sys
from collections.abc import Iterable, Sequence

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rig.models.bench import PowerState
from rig.models.requests import Plan
from rig.models.run import PowerFigures, Run, RunSummary, Segment

_SIMULATED = "SIMULATED: no physical drive was measured"
_RUN_COLUMNS = (
    "segment", "mean\nW", "peak W\nsample", "peak W\n100 µs", "energy\nJ",
    "IOPS", "MB/s", "kIOPS\n/W", "MB/s\n/W", "sync\n± ms",
)  # fmt: skip


def print_json(content: BaseModel | Sequence[BaseModel]) -> None:
    print(json.dumps(to_jsonable_python(content), indent=2))


def print_run(run: Run) -> None:
    facts = [run.drive.model if run.drive else None]
    if run.period_s:
        facts.append(f"{run.samples:,} samples at {_time(run.period_s)}")
    engines = dict.fromkeys(
        f"{s.io.engine.name} {s.io.engine.version}" for s in run.segments if s.io
    )
    facts += [f"engine {engine}" for engine in engines]
    _say(f"{run.name}: {run.state} (run {run.id})")
    _say(", ".join(filter(None, facts)))
    _label(run.simulated)
    if run.segments:
        _table(_RUN_COLUMNS, map(_segment_row, run.segments))
    for warning in run.warnings:
        _say(f"warning: {warning}")
    for segment in run.segments:
        for warning in segment.warnings:
            _say(f"! {segment.name}: {warning}")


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
    _table(["run", "created", "name", "state"], rows, text_columns=4)


def print_stats(power: PowerFigures) -> None:
    _say(f"{power.start_s:g} s to {power.end_s:g} s: {power.samples:,} samples")
    _label(power.simulated)
    rows = [["mean W", _number(power.mean_w), ""], ["min W", _number(power.min_w), ""]]
    for name, peak in power.peaks.items():
        at = f"{peak.start_s:.6f}" if peak else ""
        rows.append([f"peak W, {name}", _number(power.peak_w[name]), at])
    _table(["figure", "value", "at s"], [*rows, ["energy J", _number(power.energy_j), ""]])
    for warning in power.warnings:
        _say(f"warning: {warning}")


def print_plan(plan: Plan) -> None:
    _say(f"{plan.name}: about {plan.planned_s:g} s, and {plan.disk_bytes / 1e6:,.1f} MB of trace")
    _label(plan.simulated)
    rows = (
        [s.name, s.engine or "-", (s.target or "") if s.overwrites else "-", f"{s.planned_s:g}"]
        for s in plan.steps
    )
    _table(["step", "engine", "overwrites", "seconds"], rows, text_columns=3)


def print_power(power: PowerState) -> None:
    state = {True: "on", False: "off", None: "in an unknown state"}[power.on]
    _say(f"Outputs are {state}, in {power.mode or 'an unknown'} mode")
    _label(power.simulated)
    rows = (
        [name, "yes" if r.used else "no", _number(r.set_v), f"{r.min_v:g} to {r.max_v:g}"]
        for name, r in power.rails.items()
    )
    _table(["rail", "used", "set V", "allowed V"], rows, text_columns=2)


def _segment_row(segment: Segment) -> list[str]:
    power, io, efficiency = segment.power, segment.io, segment.efficiency
    return [
        segment.name + (" !" if segment.warnings else ""),
        *map(
            _number, [power.mean_w, power.peak_w["sample"], power.peak_w["100us"], power.energy_j]
        ),
        f"{io.iops:,.0f}" if io else "-",
        _number(io.mb_per_s, 3) if io else "-",
        _number(efficiency.kiops_per_w, 3) if efficiency else "-",
        _number(efficiency.mb_per_s_per_w, 3) if efficiency else "-",
        f"{segment.sync.uncertainty_s * 1000:.1f}",
    ]


def _number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def _time(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:g} µs"
    return f"{seconds * 1e3:g} ms" if seconds < 1 else f"{seconds:g} s"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _say(text: str) -> None:
    if text:
        print(_printable(text))


def _label(simulated: bool) -> None:
    if simulated:
        Console().print(Text(_SIMULATED, style="bold yellow"))


def _table(headings: Sequence[str], rows: Iterable[list[str]], text_columns: int = 1) -> None:
    # A figure is never cut to fit: names wrap first, and then the terminal wraps the lines.
    width = max(Console().width, 80) if sys.stdout.isatty() else 200
    padding = (0, int(width >= 100), 0, 0)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=padding, show_edge=False)
    for at, heading in enumerate(headings):
        is_text = at < text_columns
        table.add_column(
            heading, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    Console(width=width).print(table, crop=False)

"""Baselines, and the options that hold a run against one and write JUnit XML."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.comparing import run_names
from api.cli.context import Backend, Data, Json, Url
from api.cli.measure import report
from rig.errors import BadInput, Refused

if TYPE_CHECKING:
    from rig.models.baseline import Baseline, BaselineSummary, GateRequest
    from rig.models.run import Run

Baselines = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME|FILE|RUN", help="Fail on a regression against this. Join runs with commas."
    ),
]
Tolerances = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[[STEP:]FIGURE=]AMOUNT",
        help="How much worse it may be, like 3%, iops=10%, idle=5mW or idle:wakeups=off.",
    ),
]
Accept = Annotated[
    list[str] | None, typer.Option(metavar="CODE", help="Let a gate overlook this finding.")
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the checks as JUnit XML.")]


@dataclass(frozen=True)
class Judging:
    backend: Backend
    gate: tuple[GateRequest, Baseline] | None
    junit: Path | None

    @classmethod
    def of(
        cls,
        backend: Backend,
        baselines: list[str] | None,
        tolerances: list[str] | None,
        accept: list[str] | None,
        junit: Path | None,
    ) -> Judging:
        """Checks the options now, so that a mistake does not show only after a long run."""
        from rig.client.baselines import gate_request
        from rig.gate.baselines import baseline_for

        if junit and (junit.is_dir() or not junit.parent.is_dir()):
            raise BadInput(f"--junit {junit} is not a file in a folder that exists. Change it.")
        if not baselines:
            if tolerances or accept:
                raise BadInput("--tolerance and --accept need a baseline. Name it with --baseline.")
            return cls(backend, None, junit)
        if len(baselines) > 1:
            raise BadInput(
                "--baseline is given twice, and a run has one. Join runs of one build with commas."
            )
        names = run_names(baselines[0])
        request = gate_request(names[0] if len(names) == 1 else names, tolerances, accept or [])
        with backend.runs() as stored:
            return cls(backend, (request, baseline_for(request, stored)), junit)

    def report(self, run: Run, as_json: bool) -> None:
        from rig.junit import junit_xml

        run = self._gated(run, *self.gate) if self.gate else run
        if self.junit:
            self.junit.write_text(junit_xml(run), encoding="utf-8")
        report(run, as_json)

    def _gated(self, run: Run, request: GateRequest, baseline: Baseline) -> Run:
        from rig.gate.judge import gated

        try:
            with self.backend.runs() as stored:
                return stored.gate(run.id, request)
        except Refused as refusal:  # a reader may still judge a run
            print(f"rig: the gate's result is not stored. {refusal}", file=sys.stderr)
            return gated(run, baseline)


def baseline(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Default: list them.")
    ] = None,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Make it of these runs, or from a saved file."),
    ] = None,
    tolerance: Tolerances = None,
    accept: Accept = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite one of that name.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it, to commit.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete it. Its runs stay.")] = False,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Name some runs of a good build, for later builds to be held against."""
    from api.cli import display
    from api.cli.publishing import write_output
    from rig.client.baselines import baseline_request

    if not runs and (tolerance or accept or replace or ((output or delete) and not name)):
        raise BadInput("Give the baseline's name and, to make or change it, its runs.")
    if delete and (runs or output):
        raise BadInput("--delete takes only the baseline's name. Leave out the rest.")
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise BadInput(f"-o {output} is not a file in a folder that exists. Change it.")
    with Backend.of(context, data, url).runs() as stored:
        if name is None:
            display.show(stored.baselines(), as_json, _print_baselines)
            return
        if delete:
            stored.delete_baseline(name)
            print(f"Deleted the baseline {name}.", file=sys.stderr)
            return
        if runs:
            sources = [it for each in runs for it in run_names(each)]
            fields = {"name": name, "tolerances": tolerance, "accept": accept, "replace": replace}
            stored.add_baseline(baseline_request(sources, **fields))
        found = stored.baseline(name)
    if output:
        write_output([found.document().encode()], output)
    if str(output) != "-":
        display.show(found.summary, as_json, lambda _: _print_baseline(found))


def _print_baselines(listed: list[BaselineSummary]) -> None:
    from api.cli.terminal import table

    rows = (
        [
            it.name,
            f"{it.created_at.astimezone():%Y-%m-%d}",
            (it.drive or "") + (", simulated" if it.simulated else ""),
            it.firmware or "",
            str(len(it.runs)),
        ]
        for it in listed
    )
    table(["baseline", "created", "drive", "firmware", "runs"], rows, text_columns=4)


def _print_baseline(found: Baseline) -> None:
    from api.cli.terminal import label, say, table
    from rig.gate.judge import gated
    from rig.gate.summary import amount_text

    say(f"{found.name}: {', '.join(run.id[:8] for run in found.runs)}")
    label(found.summary.simulated)
    rows = (
        [it.name, it.figure, amount_text(it, it.detectable)]
        for it in gated(found.runs[0], found).checks
        if it.detectable is not None
    )
    table(["step", "figure", "fails if worse by"], rows, text_columns=2)

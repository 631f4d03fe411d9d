"""Commands that run and judge sequences."""

from __future__ import annotations

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.context import (
    Backend,
    BenchFile,
    Data,
    Json,
    Meta,
    RunId,
    Url,
    deferred_interrupts,
    key_values,
    read_bench,
)
from api.cli.judging import Accept, Baselines, Judging, Junit, Tolerances
from api.cli.measure import report
from api.cli.questions import confirm
from rig.errors import BadInput, Refused

if TYPE_CHECKING:
    from rig.language.library import Library
    from rig.models.bench import BenchConfig
    from rig.models.requests import Suite
    from rig.models.run import Run
    from rig.models.sequence import Sequence
    from rig.service import Bench

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set one of the sequence's parameters."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check and list the steps.")]


def demo(
    context: typer.Context,
    settings: Settings = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Measure the simulated client drive, and print the table."""
    from api.cli.progress import follow

    sequence = _library().load("demo", key_values("--set", "duration=5s", settings))
    with (
        deferred_interrupts() as interrupted,
        Backend.of(context, data, url).service(None) as service,
    ):
        if not service.state().simulated:
            raise Refused("That service has a real bench, and the demo writes. Leave out its URL.")
        run = follow(service, service.sequences.start(sequence), interrupted)
    report(run, as_json)


def run(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SEQUENCE",
            help="A suite, a YAML file or a fio job file; or `--` and a command.",
        ),
    ] = None,
    bench: BenchFile = None,
    settings: Settings = None,
    dry_run: DryRun = False,
    redirect: Annotated[
        bool, typer.Option("--redirect", help="Run a fio job on the target, whatever it names.")
    ] = False,
    meta: Meta = None,
    baseline: Baselines = None,
    tolerance: Tolerances = None,
    accept: Accept = None,
    junit: Junit = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Run a sequence, or measure a command. `rig suites` lists the shipped sequences."""
    from api.cli import display
    from api.cli.progress import follow
    from rig.language.library import with_stored_replays
    from rig.models.meta import meta_from

    backend, config, words = Backend.of(context, data, url), read_bench(bench), words or []
    judging = Judging.of(backend, baseline, tolerance, accept, junit)
    about = meta_from(meta)
    if "--" in sys.argv:
        if words != sys.argv[sys.argv.index("--") + 1 :] or settings or dry_run or redirect:
            raise BadInput("A command takes no sequence, --set or --dry-run. Leave that out.")
        judging.report(_measured_command(backend, config, words, about), as_json)
        return
    if len(words) != 1:
        raise BadInput("Name one sequence, or put `--` before a command. See `rig run --help`.")
    parameters = key_values("--set", "duration=5s", settings)
    targets = config.targets.values() if config else ()
    own_paths = None if redirect else [str(target.device or target.file) for target in targets]
    sequence = _library().load(
        words[0], parameters, partial(_simulates, backend, config), own_paths
    )
    if sequence.simulation and not (config or backend.url):  # this spares starting two simulators
        config = _simulated_bench({"profile": sequence.simulation.profile})
    with deferred_interrupts() as interrupted, backend.service(config) as service:
        sequence = with_stored_replays(sequence, service.runs.add_replay)
        if dry_run:
            display.show(service.sequences.plan(sequence), as_json, display.print_plan)
            return
        ended = follow(service, _start_offering_unfreeze(service, sequence, about), interrupted)
    judging.report(ended, as_json)


def resume(
    context: typer.Context,
    run_id: RunId,
    bench: BenchFile = None,
    dry_run: DryRun = False,
    baseline: Baselines = None,
    tolerance: Tolerances = None,
    accept: Accept = None,
    junit: Junit = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Continue an unfinished run from the step where it stopped."""
    from api.cli import display
    from api.cli.progress import follow

    backend, config = Backend.of(context, data, url), read_bench(bench)
    judging = Judging.of(backend, baseline, tolerance, accept, junit)
    if not (config or backend.url):
        with backend.runs() as stored:
            earlier = stored.get(run_id, first_segment=None)
        if earlier.kind == "sequence" and "simulator" not in (earlier.bench or {}):
            raise BadInput("Name the run's bench file with --bench.")
        config = _simulated_bench((earlier.bench or {}).get("simulator", {}) | {"fault": None})
    with deferred_interrupts() as interrupted, backend.service(config) as service:
        if dry_run:
            display.show(service.sequences.plan_resume(run_id), as_json, display.print_plan)
            return
        ended = follow(service, service.sequences.resume(run_id), interrupted)
    judging.report(ended, as_json)


def check(
    context: typer.Context,
    run_id: RunId,
    baseline: Baselines = None,
    tolerance: Tolerances = None,
    accept: Accept = None,
    junit: Junit = None,
    data: Data = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Judge a stored run by its limits and any baseline. Exit status 1 unless it passes."""
    backend = Backend.of(context, data, url)
    judging = Judging.of(backend, baseline, tolerance, accept, junit)
    with backend.runs() as stored:
        found = stored.get(run_id)
    if found.state == "finished" and not (found.checks or baseline):
        raise BadInput(
            "This run has no limits. Name a baseline to hold it against, with --baseline."
        )
    judging.report(found, as_json)


def suites(
    name: Annotated[
        str | None,
        typer.Argument(help="Print this suite's YAML, to copy, or your own file's parameters."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the shipped suites and their parameters."""
    from api.cli import display
    from rig.models.documents import names_a_file, read_document
    from sequences.library import describe, describe_suites, suite_text

    if name is None or names_a_file(name):
        described = [describe(read_document(Path(name)))] if name else describe_suites()
        display.show(described, as_json, _print_suites)
    else:
        content = _library().suite(name).content
        print(json.dumps(content, indent=2) if as_json else suite_text(name).rstrip())


def schema(as_json: Json = True) -> None:
    """Print the JSON Schema of a sequence, for an editor."""
    from rig.language.source import json_schema

    print(json.dumps(json_schema(_library().kinds.actions), ensure_ascii=False))


def _print_suites(suites: list[Suite]) -> None:
    from api.cli.terminal import say

    for suite in suites:
        say(f"{suite.name}: {suite.description}" if suite.description else suite.name)
        for name, value in suite.parameters.items():
            values = value if isinstance(value, list) else [] if value is None else [value]
            setting = f"{name}={','.join(map(str, values))}"
            say(f"    {setting:<26}  {suite.help.get(name, '')}".rstrip())


def _library() -> Library:
    from rig.language.kinds import StepKinds
    from sequences.library import shipped_library

    return shipped_library(StepKinds())


def _simulates(backend: Backend, config: BenchConfig | None, profile: str) -> bool:
    if config:
        return config.simulator is not None and config.simulator.profile == profile
    if backend.url:
        with backend.client() as client:
            return client.state().simulates(profile)
    return True


def _simulated_bench(simulator: dict[str, object]) -> BenchConfig:
    from rig.models.bench import BenchConfig

    return BenchConfig.model_validate({"name": "simulated bench", "simulator": simulator})


def _measured_command(
    backend: Backend, config: BenchConfig | None, command: list[str], meta: dict[str, str]
) -> Run:
    from api.cli.local_command import check_command, measure_command

    check_command(command)
    if backend.url:
        raise BadInput("A command is never run through a service. Leave out --url and RIG_URL.")
    with deferred_interrupts() as interrupted, backend.local_service(config) as service:
        return measure_command(service, command, meta, interrupted)


def _start_offering_unfreeze(service: Bench, sequence: Sequence, meta: dict[str, str]) -> Run:
    try:
        return service.sequences.start(sequence, meta)
    except Refused as refusal:
        question = "The drive is frozen, and cannot be erased. Cycle its power first?"
        is_frozen = (refusal.field or "").endswith(".unfreeze")
        if not (is_frozen and sys.stdin.isatty() and confirm(question, "`unfreeze: true`")):
            raise
    steps = [
        step.with_action(step.action.model_copy(update={"unfreeze": True}))
        if hasattr(step.action, "unfreeze")
        else step
        for step in sequence.all_steps
    ]
    return service.sequences.start(sequence.with_steps(steps), meta)
